//! Connects to an MCP server at a URL, by Streamable HTTP or else by the older transport.

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Url};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};

use super::sse::{SseError, SseTransport};
use super::{explain, oauth};
use crate::base::config::{BaseUrl, Environment, McpServer};
use crate::base::sync::blocking;

pub async fn connect(
    name: &str,
    config: &McpServer,
    environment: &Environment,
) -> Result<RunningService<RoleClient, ()>, String> {
    let address = config.url.as_deref().unwrap_or_default();
    let url = Url::parse(address).map_err(|error| format!("its url is not valid: {error}"))?;
    let client = client(address, config, environment).await?;
    let login =
        oauth::restore(name, address, environment).await?.map(|login| AuthClient::new(client.clone(), login));
    let settings = StreamableHttpClientTransportConfig::with_uri(address);
    let streamable = match login.clone() {
        Some(login) => ().serve(StreamableHttpClientTransport::with_client(login, settings)).await,
        None => ().serve(StreamableHttpClientTransport::with_client(client.clone(), settings)).await,
    };
    let error = match streamable {
        Ok(running) => return Ok(running),
        Err(ClientInitializeError::TransportError { error, .. })
            if explain::is_unauthorized(&*error.error) =>
        {
            return Err(explain::needs_login(name));
        }
        Err(error) => error,
    };
    match SseTransport::open(name, client, login, url).await {
        Ok(transport) => ().serve(transport).await.map_err(|error| explain::failed_start(&error)),
        Err(SseError::NotSse) => Err(explain::failed_start(&error)),
        Err(error) => Err(error.to_string()),
    }
}

/// Builds a client that sends the server's key and headers with each request.
async fn client(address: &str, config: &McpServer, environment: &Environment) -> Result<Client, String> {
    let mut headers = config.headers.resolve(environment).await?;
    // Pasted configs have these for other clients, and the transport must set them itself.
    headers.remove(ACCEPT);
    headers.remove(CONTENT_TYPE);
    if let Some(key) = config.api_key.resolve(environment).await? {
        let value = HeaderValue::try_from(format!("Bearer {}", key.expose()));
        let mut value = value.map_err(|_| "its api_key holds a control character")?;
        value.set_sensitive(true);
        headers.insert(AUTHORIZATION, value);
    }
    // Many servers redirect `/mcp` to `/mcp/`. A redirect to another origin would carry the headers along.
    let within_origin = reqwest::redirect::Policy::custom(|attempt| {
        let is_within = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        if is_within && attempt.previous().len() < 4 { attempt.follow() } else { attempt.stop() }
    });
    let mut builder = crate::base::http::client().default_headers(headers).redirect(within_origin);
    if BaseUrl::try_from(address.to_owned()).is_ok_and(|url| url.is_loopback()) {
        builder = builder.no_proxy();
    }
    blocking(|| builder.build()).await.map_err(|error| explain::root_cause(&error))
}
