//! Puts the MCP library's errors into plain words. Its own messages name Rust types.

use std::error::Error;

use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

const NOT_MCP: &str = "its answer is not MCP";

pub fn needs_login(name: &str) -> String {
    format!(
        "it needs a login or a valid key. Run `souveraine mcp login {name}`, or check its api_key or headers"
    )
}

pub fn failed_start(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(&*error.error),
        ClientInitializeError::JsonRpcError(refusal) => format!("it refused to begin: {}", refusal.message),
        ClientInitializeError::ConnectionClosed(_) => "it ended without answering".into(),
        ClientInitializeError::NoCompatibleProtocolVersion { .. } => {
            "it speaks another version of MCP".into()
        }
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => failed_start(fallback),
        _ => NOT_MCP.into(),
    }
}

pub fn failed_call(error: &ServiceError, name: &str) -> String {
    match error {
        ServiceError::TransportSend(error) if is_unauthorized(&*error.error) => needs_login(name),
        ServiceError::TransportSend(error) => of_transport(&*error.error),
        ServiceError::TransportClosed => "it ended before it answered".into(),
        ServiceError::ResponseTooLarge { .. } => "its answer is too large".into(),
        ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => NOT_MCP.into(),
        other => other.to_string(),
    }
}

pub fn is_unauthorized(error: &(dyn Error + 'static)) -> bool {
    matches!(
        error.downcast_ref::<StreamableHttpError<reqwest::Error>>(),
        Some(
            StreamableHttpError::AuthRequired(_)
                | StreamableHttpError::InsufficientScope(_)
                | StreamableHttpError::Auth(AuthError::AuthorizationRequired)
        )
    )
}

fn of_transport(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => of_connection(error),
        Some(StreamableHttpError::HttpStatus(error)) => format!("it answered {}", error.status),
        Some(StreamableHttpError::UnexpectedServerResponse(answer)) => format!("it answered {answer}"),
        Some(StreamableHttpError::UnexpectedContentType(_) | StreamableHttpError::Deserialize(_)) => {
            NOT_MCP.into()
        }
        _ => root_cause(error),
    }
}

/// Leaves out the URL, which may hold a key.
pub fn of_connection(error: &reqwest::Error) -> String {
    let what = if error.is_connect() { "it cannot be reached" } else { "the connection to it failed" };
    error.source().map_or_else(|| what.to_owned(), |source| format!("{what}: {}", root_cause(source)))
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
