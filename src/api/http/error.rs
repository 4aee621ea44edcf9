//! HTTP error responses, in a shape that the clients of each API dialect can read.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::base::protocol::Error;

pub type ApiResult<T = Json<Value>> = Result<T, ApiError>;

#[derive(Debug, Clone)]
pub struct ApiError {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_argument", message)
    }

    /// The error for an unsupported field or value that cannot be ignored without changing the request's
    /// meaning.
    pub fn unsupported(what: &str) -> Self {
        Self::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "unsupported",
            format!("Souveraine does not support {what}"),
        )
    }

    pub fn turn_failed(detail: String) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "turn_failed", detail)
    }

    /// Returns the JSON body. Letta's clients read `detail`, and OpenAI's clients read `error`.
    pub fn body(&self) -> Value {
        json!({"detail": self.message, "error": {"message": self.message, "type": self.code, "code": self.code}})
    }

    pub fn with_body(&self, body: Value) -> Response {
        let mut response = (self.status, Json(body)).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "5"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            // Without this header, both official clients would retry a failed turn twice.
            _ => (header::HeaderName::from_static("x-should-retry"), "false"),
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response.extensions_mut().insert(self.clone());
        response
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.with_body(self.body())
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let (status, code) = match error {
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Error::InvalidArgument(_) => (StatusCode::UNPROCESSABLE_ENTITY, "invalid_argument"),
            Error::NotPermitted(_) => (StatusCode::FORBIDDEN, "not_permitted"),
            Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Error::Failed(_) | Error::Repository(_) => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
        };
        Self::new(status, code, error.to_string())
    }
}
