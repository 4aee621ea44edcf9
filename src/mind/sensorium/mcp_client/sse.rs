//! MCP's older HTTP transport, which the library no longer has. A GET opens a stream of the server's messages,
//! whose first event names the URL to post ours to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::auth::AuthClient;
use sse_stream::{Sse, SseStream};

use super::explain;

/// It leaves room for the largest image that a result may hold.
const MAX_EVENT_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SseError {
    #[error("it does not speak MCP's older transport")]
    NotSse,
    #[error("{0}")]
    Failed(String),
}

pub struct SseTransport {
    sender: Sender,
    post_url: Url,
    events: BoxStream<'static, Sse>,
}

#[derive(Clone)]
struct Sender {
    name: String,
    client: Client,
    login: Option<AuthClient<Client>>,
}

impl SseTransport {
    pub async fn open(
        name: &str,
        client: Client,
        login: Option<AuthClient<Client>>,
        url: Url,
    ) -> Result<Self, SseError> {
        let sender = Sender { name: name.to_owned(), client, login };
        let response = sender.send(sender.client.get(url).header(ACCEPT, "text/event-stream")).await?;
        let kind = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        if !response.status().is_success() || !kind.starts_with(b"text/event-stream") {
            return Err(SseError::NotSse);
        }
        let url = response.url().clone();
        let mut events = events(response);
        let first = events.next().await.filter(|event| event.event.as_deref() == Some("endpoint"));
        let post_url = first.and_then(|event| url.join(event.data?.trim()).ok()).ok_or(SseError::NotSse)?;
        if post_url.origin() != url.origin() {
            return Err(SseError::Failed(
                "it asks for messages at another host, which would get its key".into(),
            ));
        }
        Ok(Self { sender, post_url, events })
    }
}

/// Returns a response's events. They end at an error, or at one that is too large.
fn events(response: Response) -> BoxStream<'static, Sse> {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counter = unparsed.clone();
    let chunks = response.bytes_stream().try_take_while(move |chunk| {
        std::future::ready(Ok(counter.fetch_add(chunk.len(), Ordering::Relaxed) <= MAX_EVENT_BYTES))
    });
    let events = SseStream::from_bytes_stream(chunks).inspect(move |_| unparsed.store(0, Ordering::Relaxed));
    events.scan((), |(), event| std::future::ready(event.ok())).boxed()
}

impl Sender {
    /// Sends a request, and sends it again with a new token if the server has revoked the old one.
    async fn send(&self, request: RequestBuilder) -> Result<Response, SseError> {
        let again = request.try_clone();
        let mut response = self.send_once(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some((login, again)) = self.login.as_ref().zip(again)
            && login.auth_manager.lock().await.refresh_token().await.is_ok()
        {
            response = self.send_once(again).await?;
        }
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.needs_login()),
            _ => Ok(response),
        }
    }

    async fn send_once(&self, mut request: RequestBuilder) -> Result<Response, SseError> {
        if let Some(login) = &self.login {
            request = request.bearer_auth(login.get_access_token().await.map_err(|_| self.needs_login())?);
        }
        request.send().await.map_err(|error| SseError::Failed(explain::of_connection(&error)))
    }

    fn needs_login(&self) -> SseError {
        SseError::Failed(explain::needs_login(&self.name))
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = SseError;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), SseError>> + Send + 'static {
        let sender = self.sender.clone();
        let request = sender.client.post(self.post_url.clone()).json(&message);
        async move {
            match sender.send(request).await?.status() {
                status if status.is_success() => Ok(()),
                status => Err(SseError::Failed(format!("it answered {status}"))),
            }
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let data = self.events.next().await?.data.unwrap_or_default();
            if let Ok(message) = serde_json::from_str(&data) {
                return Some(message);
            }
        }
    }

    fn close(&mut self) -> impl Future<Output = Result<(), SseError>> + Send {
        self.events = futures_util::stream::empty().boxed();
        std::future::ready(Ok(()))
    }
}
