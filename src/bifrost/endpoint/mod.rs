//! The HTTP client for one OpenAI-compatible server.

mod window;

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::TryFutureExt;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout, timeout_at};

use super::sse::{Decoder, Event};
use super::{Delta, Ending, Error, Reply, Request, error};
use crate::base::config::{BaseUrl, Environment, Provider, Replay, Verdict};
use crate::base::sync::Opaque;
use crate::base::sync::{Locked, blocking};
use crate::base::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout of a GET request, such as for the list of models.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_TOKEN_REMOTE: Duration = Duration::from_mins(2);
const FIRST_TOKEN_LOCAL: Duration = Duration::from_mins(10);
/// How long to wait for the usage after the finish reason, since some servers never close the stream.
const AFTER_FINISH: Duration = Duration::from_secs(2);
const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;

pub struct Endpoint {
    pub(super) url: BaseUrl,
    provider: Provider,
    environment: Environment,
    socket: Option<PathBuf>,
    client: OnceCell<Opaque<Client>>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// The cached key headers. They are cleared when the server refuses them, so that a renewed key is looked
    /// up.
    keys: Option<HeaderMap>,
    models: HashMap<String, window::ModelInfo>,
    /// Whether the server has rejected a request for lacking `reasoning_content`.
    requires_reasoning: bool,
}

impl Endpoint {
    /// Returns `None` if the provider has no `base_url`.
    pub fn new(provider: &Provider, environment: &Environment) -> Option<Self> {
        Some(Self {
            url: provider.base_url.clone()?,
            provider: provider.clone(),
            environment: environment.clone(),
            socket: None,
            client: OnceCell::new(),
            cache: Mutex::default(),
        })
    }

    pub(super) fn over_socket(self, socket: PathBuf) -> Self {
        Self { socket: Some(socket), ..self }
    }

    pub fn private_memory(&self) -> Verdict {
        self.provider.private_memory
    }

    pub fn max_retries(&self) -> u32 {
        self.provider.max_retries
    }

    pub async fn models(&self) -> Result<Vec<String>, Error> {
        let listing = self.get(self.url.join("/models")).await?;
        let models = listing["data"].as_array().into_iter().flatten();
        Ok(models.filter_map(|model| Some(model["id"].as_str()?.to_owned())).collect())
    }

    pub(super) async fn window(&self, model: &str) -> Option<u32> {
        match self.provider.context_window {
            Some(window) => Some(window.get()),
            None => self.model_info(model).await.window,
        }
    }

    async fn model_info(&self, model: &str) -> window::ModelInfo {
        if let Some(model_info) = self.cache.locked().models.get(model) {
            return *model_info;
        }
        let Ok(model_info) = window::discover(self, model).await else { return window::ModelInfo::default() };
        self.cache.locked().models.insert(model.to_owned(), model_info);
        model_info
    }

    /// Streams one reply into `reply`.
    pub async fn chat(
        &self,
        model: &str,
        request: &Request,
        reply: &mut Reply,
        mut on: impl FnMut(Delta),
    ) -> Result<Ending, Error> {
        let wait = self.first_token_timeout();
        let deadline = Instant::now() + wait;
        let response = timeout_at(deadline, self.start_chat(model, request)).await;
        let result = match response.unwrap_or_else(|_| Err(timeout_error(wait))) {
            Ok(response) => {
                let keys = self.keys().await?;
                self.read_reply(response, deadline, reply, &mut on)
                    .await
                    .map_err(|error| redact_keys(error, &keys))
            }
            Err(error) => Err(error),
        };
        if let Err(Error::Overflow { window: Some(window), .. }) = &result {
            self.cache.locked().models.entry(model.to_owned()).or_default().window = Some(*window);
        }
        result
    }

    async fn start_chat(&self, model: &str, request: &Request) -> Result<Response, Error> {
        loop {
            let (replay, reports_progress) = {
                let cache = self.cache.locked();
                let replay = if cache.requires_reasoning {
                    Replay::ReasoningContent
                } else {
                    self.provider.replay_reasoning
                };
                (replay, cache.models.get(model).is_some_and(|model_info| model_info.is_llama_server))
            };
            let mut body = request.to_json(model, &self.provider, replay);
            if reports_progress || self.socket.is_some() {
                body["return_progress"] = true.into();
            }
            match self.send(self.client().await?.post(self.url.join("/chat/completions")).json(&body)).await {
                // DeepSeek and Kimi require this field on every earlier tool call, whichever model made it.
                Err(Error::Rejected(why)) if replay == Replay::Auto && why.contains("reasoning_content") => {
                    self.cache.locked().requires_reasoning = true;
                }
                other => return other,
            }
        }
    }

    async fn read_reply(
        &self,
        mut response: Response,
        mut deadline: Instant,
        reply: &mut Reply,
        on: &mut impl FnMut(Delta),
    ) -> Result<Ending, Error> {
        let max_tokens = self.provider.max_output_tokens.map(u32::from);
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if kind.is_some_and(|kind| kind.starts_with("application/json")) {
            let whole = timeout_at(deadline, self.json(response)).await;
            reply.absorb(&whole.map_err(|_| timeout_error(self.first_token_timeout()))??, on)?;
            reply.cut_if_runaway(max_tokens);
            return reply.end(true, on);
        }
        let mut decoder = Decoder::default();
        let mut wait = self.first_token_timeout();
        loop {
            let (events, is_last) = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(bytes))) => (decoder.feed(&bytes)?, false),
                Ok(Ok(None)) => (decoder.end_line().into_iter().collect(), true),
                _ if reply.has_finished() => return reply.end(false, on),
                Ok(Err(error)) => return Err(self.connection_error(error)),
                Err(_) => return Err(timeout_error(wait)),
            };
            for event in events {
                let had_finished = reply.has_finished();
                let advanced = match event {
                    Event::Done => return reply.end(true, on),
                    Event::Error(body) => return Err(Error::from_body(None, None, &body)),
                    Event::Data(chunk) => reply.absorb(&chunk, on)?,
                };
                if reply.cut_if_runaway(max_tokens) {
                    return reply.end(false, on);
                }
                // Only content extends the deadline, since comments and empty chunks can keep coming forever.
                if !had_finished && (advanced || reply.has_finished()) {
                    wait = self.next_chunk_timeout(reply);
                    deadline = Instant::now() + wait;
                }
            }
            if is_last {
                return reply.end(false, on);
            }
        }
    }

    fn next_chunk_timeout(&self, reply: &Reply) -> Duration {
        if reply.has_finished() {
            AFTER_FINISH
        } else if reply.text.is_empty() && reply.reasoning.text.is_empty() && reply.calls.is_empty() {
            self.first_token_timeout()
        } else {
            self.provider.stall_timeout.0
        }
    }

    fn first_token_timeout(&self) -> Duration {
        let default = if self.url.is_loopback() { FIRST_TOKEN_LOCAL } else { FIRST_TOKEN_REMOTE };
        self.provider.first_token_timeout.map_or(default, |timeout| timeout.0)
    }

    pub(super) async fn get(&self, url: Url) -> Result<Value, Error> {
        self.exchange(self.client().await?.get(url), METADATA_TIMEOUT).await
    }

    pub(super) async fn post(&self, url: Url, body: &Value) -> Result<Value, Error> {
        self.exchange(self.client().await?.post(url).json(body), self.first_token_timeout()).await
    }

    async fn exchange(&self, request: RequestBuilder, limit: Duration) -> Result<Value, Error> {
        // Look up the keys before the timeout starts, since a slow lookup is not the server's fault.
        self.keys().await?;
        let exchange = async { self.json(self.send(request).await?).await };
        timeout(limit, exchange).await.unwrap_or_else(|_| Err(timeout_error(limit)))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let keys = self.keys().await?;
        let response =
            request.headers(keys.clone()).send().await.map_err(|error| self.connection_error(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
            self.cache.locked().keys = None;
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|header| header.to_str().ok());
        let retry_after = retry_after.and_then(|header| error::retry_after(header, jiff::Timestamp::now()));
        let body = self.body(response).await.unwrap_or_default();
        Err(redact_keys(Error::from_body(Some(status.as_u16()), retry_after, &body), &keys))
    }

    async fn json(&self, response: Response) -> Result<Value, Error> {
        let body = self.body(response).await?;
        serde_json::from_str(&body).map_err(|_| Error::Rejected(format!("{self} did not answer with JSON")))
    }

    async fn body(&self, mut response: Response) -> Result<String, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.connection_error(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(Error::Rejected(format!("{self} sent an answer of over 16 MiB")));
            }
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    pub(super) async fn keys(&self) -> Result<HeaderMap, Error> {
        if let Some(keys) = &self.cache.locked().keys {
            return Ok(keys.clone());
        }
        let mut keys = HeaderMap::new();
        for (name, prefix, reference) in [
            (AUTHORIZATION, "Bearer ", &self.provider.api_key),
            (HeaderName::from_static("x-bf-vk"), "", &self.provider.virtual_key),
        ] {
            let secret = reference.resolve(&self.environment).await;
            let secret = secret.map_err(|why| Error::NotSetUp(format!("{self} needs a key, but {why}")))?;
            let Some(secret) = secret else { continue };
            let mut value = HeaderValue::try_from(format!("{prefix}{}", secret.expose()))
                .map_err(|_| Error::NotSetUp(format!("The key for {self} holds a control character")))?;
            value.set_sensitive(true);
            keys.insert(name, value);
        }
        Ok(self.cache.locked().keys.insert(keys).clone())
    }

    /// Returns the HTTP client. It is built on first use, since loading the system's certificates takes time
    /// and memory.
    async fn client(&self) -> Result<&Client, Error> {
        let build = || {
            let mut builder = Client::builder()
                .user_agent(concat!("souveraine/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                // A redirect would carry the virtual key to wherever it points.
                .redirect(reqwest::redirect::Policy::none());
            if let Some(socket) = &self.socket {
                builder = builder.unix_socket(socket.clone());
            }
            if self.url.is_loopback() {
                builder = builder.no_proxy();
            }
            if self.url.join("").scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
            blocking(|| builder.build())
        };
        let client = self.client.get_or_try_init(|| build().map_ok(Opaque::new)).await.map(Deref::deref);
        client.map_err(|error| {
            Error::NotSetUp(format!("Cannot create the HTTP client: {}", text::causes(&error)))
        })
    }

    fn connection_error(&self, error: reqwest::Error) -> Error {
        let verb = if error.is_connect() { "Cannot reach" } else { "Lost the connection to" };
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::transient(format!("{verb} {self}: {}", causes.last().unwrap_or(&error)))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.socket.is_some() { f.write_str("the local model") } else { self.url.fmt(f) }
    }
}

fn redact_keys(mut error: Error, keys: &HeaderMap) -> Error {
    for key in keys.values().filter_map(|key| key.to_str().ok()) {
        error.hide(key.trim_start_matches("Bearer "));
    }
    error
}

fn timeout_error(wait: Duration) -> Error {
    Error::transient(format!("The model's server sent nothing new for {wait:?}"))
}
