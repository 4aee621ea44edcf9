//! The HTTP client for one model server.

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
use tokio::time::{Instant, timeout};

use super::error::{self, Error, ErrorResponse};
use super::presets::Preset;
use crate::base::config::{BaseUrl, Environment, Provider, SecretRef, Verdict};
use crate::base::protocol::Dialect;
use crate::base::sync::{Locked, Opaque, blocking};
use crate::base::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout of a GET request, such as for the list of models.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
/// A model may think in silence for minutes, so only TCP's own probes reveal a dead connection early.
const KEEPALIVE: Duration = Duration::from_secs(15);
const FAILED_LOOKUP_LIFETIME: Duration = Duration::from_secs(10);
const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
/// A shorter key would match ordinary words in a message.
const MIN_HIDDEN_KEY_LENGTH: usize = 8;
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub struct Endpoint {
    pub(super) url: BaseUrl,
    pub(super) provider: Provider,
    pub(super) preset: Option<&'static Preset>,
    environment: Environment,
    socket: Option<PathBuf>,
    client: OnceCell<Opaque<Client>>,
    /// They are cleared when the server refuses them, so that a renewed key is looked up.
    keys: Mutex<Option<Keys>>,
    /// A lookup that has just failed. One request needs the keys several times, and a keyring's dialog that the
    /// user has dismissed must not come straight back.
    failed_lookup: Mutex<Option<(Instant, Error)>>,
}

#[derive(Clone)]
struct Keys {
    api_key: Option<String>,
    /// The virtual key, and the headers from the config.
    others: HeaderMap,
}

/// The outer error means that no response came.
pub type Exchange<T> = Result<Result<T, ErrorResponse>, Error>;

impl Endpoint {
    /// Returns `None` if the provider has no `base_url`.
    pub fn new(provider: &Provider, environment: &Environment) -> Option<Self> {
        let url = provider.base_url.clone()?;
        Some(Self {
            preset: Preset::at(&url),
            url,
            provider: provider.clone(),
            environment: environment.clone(),
            socket: None,
            client: OnceCell::new(),
            keys: Mutex::default(),
            failed_lookup: Mutex::default(),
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

    /// Returns the dialect that the config or the address calls for.
    pub(super) fn known_dialect(&self) -> Option<Dialect> {
        self.provider.dialect.or(self.preset.map(|preset| preset.dialect))
    }

    /// Returns the names of the server's models, the newest first.
    pub async fn models(&self) -> Result<Vec<String>, Error> {
        let mut models = self.listing().await.inspect_err(|_| self.allow_new_lookup())?;
        if self.preset.is_some() {
            models.sort_by_key(|model| std::cmp::Reverse(model["created"].as_u64()));
        }
        Ok(models.iter().filter_map(|model| Some(listed_name(model)?.to_owned())).collect())
    }

    pub(super) async fn listing(&self) -> Result<Vec<Value>, Error> {
        let list = async |dialect| {
            let mut url = self.url.join("/models");
            if dialect == Dialect::Messages && self.preset.is_some() {
                url.set_query(Some("limit=1000"));
            }
            self.exchange(self.client().await?.get(url), dialect, METADATA_TIMEOUT).await
        };
        let mut listing = list(self.known_dialect().unwrap_or_default()).await?;
        if listing.as_ref().is_err_and(|refusal| refusal.mentions(&["x-api-key", "anthropic-version"])) {
            listing = list(Dialect::Messages).await?;
        }
        Ok(listing?.get_mut("data").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    pub(super) async fn get(&self, url: Url) -> Result<Value, Error> {
        Ok(self.exchange(self.client().await?.get(url), Dialect::Chat, METADATA_TIMEOUT).await??)
    }

    pub(super) async fn post(&self, url: Url, body: &Value) -> Result<Value, Error> {
        let limit = self.provider.first_token_timeout.0;
        Ok(self.exchange(self.client().await?.post(url).json(body), Dialect::Chat, limit).await??)
    }

    /// Posts JSON, and returns once the response's headers have come.
    pub(super) async fn open(&self, url: Url, headers: HeaderMap, body: String) -> Exchange<Response> {
        let request = self.client().await?.post(url).header(CONTENT_TYPE, "application/json");
        self.send(request.headers(headers).body(body)).await
    }

    async fn exchange(&self, request: RequestBuilder, dialect: Dialect, limit: Duration) -> Exchange<Value> {
        // Look up the keys before the timeout starts, since a slow lookup is not the server's fault.
        let request = request.headers(self.headers(dialect).await?);
        let exchange = async {
            match self.send(request).await? {
                Ok(response) => self.json(response).await.map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            }
        };
        timeout(limit, exchange).await.unwrap_or_else(|_| Err(timeout_error(limit)))
    }

    async fn send(&self, request: RequestBuilder) -> Exchange<Response> {
        let keys = self.keys().await?;
        let response = request.send().await.map_err(|error| self.connection_error(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(Ok(response));
        }
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
            *self.keys.locked() = None;
        }
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|header| header.to_str().ok());
        let retry_after = retry_after.and_then(|header| error::retry_after(header, jiff::Timestamp::now()));
        let body = keys.hide_in(self.body(response).await.unwrap_or_default());
        Ok(Err(ErrorResponse { status: Some(status.as_u16()), retry_after, body }))
    }

    /// Classifies an error that came inside a stream.
    pub(super) async fn stream_error(&self, body: String) -> Error {
        match self.keys().await {
            Ok(keys) => ErrorResponse::in_stream(keys.hide_in(body)).into(),
            Err(error) => error,
        }
    }

    pub(super) async fn json(&self, response: Response) -> Result<Value, Error> {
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

    pub(super) async fn headers(&self, dialect: Dialect) -> Result<HeaderMap, Error> {
        let Keys { api_key, others } = self.keys().await?;
        let mut headers = HeaderMap::new();
        let is_messages = dialect == Dialect::Messages;
        if is_messages {
            headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        if let Some(key) = api_key {
            if is_messages {
                headers.insert("x-api-key", self.secret_header(&key)?);
            }
            // Anthropic needs only its own header, but gateways that speak its dialect may know only this one.
            if !self.preset.is_some_and(|preset| is_messages && preset.dialect == dialect) {
                headers.insert(AUTHORIZATION, self.secret_header(&format!("Bearer {key}"))?);
            }
        }
        headers.extend(others);
        Ok(headers)
    }

    async fn keys(&self) -> Result<Keys, Error> {
        if let Some(keys) = &*self.keys.locked() {
            return Ok(keys.clone());
        }
        let failure = self.failed_lookup.locked().clone();
        if let Some((_, error)) = failure.filter(|(time, _)| time.elapsed() < FAILED_LOOKUP_LIFETIME) {
            return Err(error);
        }
        let keys = self.look_up_keys().await;
        *self.keys.locked() = keys.as_ref().ok().cloned();
        *self.failed_lookup.locked() = keys.as_ref().err().map(|error| (Instant::now(), error.clone()));
        keys
    }

    /// Call this once a failed lookup has been reported, so that the next request looks again.
    pub(super) fn allow_new_lookup(&self) {
        *self.failed_lookup.locked() = None;
    }

    async fn look_up_keys(&self) -> Result<Keys, Error> {
        let missing = |why| Error::NotSetUp(format!("{self} needs a key, but {why}"));
        let look_up = async |reference: &SecretRef| {
            let secret = reference.resolve(&self.environment).await.map_err(missing)?;
            Ok::<_, Error>(secret.map(|secret| secret.expose().to_owned()))
        };
        let api_key = look_up(&self.provider.api_key).await?;
        let mut others = self.provider.headers.resolve(&self.environment).await.map_err(missing)?;
        if let Some(key) = look_up(&self.provider.virtual_key).await? {
            others.insert(HeaderName::from_static("x-bf-vk"), self.secret_header(&key)?);
        }
        Ok(Keys { api_key, others })
    }

    fn secret_header(&self, text: &str) -> Result<HeaderValue, Error> {
        let mut value = HeaderValue::try_from(text)
            .map_err(|_| Error::NotSetUp(format!("The key for {self} holds a control character")))?;
        value.set_sensitive(true);
        Ok(value)
    }

    /// Returns the HTTP client. It is built on first use, since loading the system's certificates takes time
    /// and memory.
    async fn client(&self) -> Result<&Client, Error> {
        let build = || {
            let mut builder = crate::base::http::client()
                .user_agent(concat!("souveraine/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                .tcp_keepalive(KEEPALIVE)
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

    pub(super) fn connection_error(&self, error: reqwest::Error) -> Error {
        let verb = if error.is_connect() { "Cannot reach" } else { "Lost the connection to" };
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::transient(format!("{verb} {self}: {}", causes.last().unwrap_or(&error)))
    }
}

impl Keys {
    /// Removes the keys from an error's body, since some servers quote them.
    fn hide_in(&self, body: String) -> String {
        let others = self.others.values().filter(|it| it.is_sensitive()).filter_map(|it| it.to_str().ok());
        let keys =
            self.api_key.as_deref().into_iter().chain(others.filter_map(|it| it.split(' ').next_back()));
        keys.filter(|key| key.len() >= MIN_HIDDEN_KEY_LENGTH)
            .fold(body, |body, key| body.replace(key, "[key]"))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.socket.is_some() { f.write_str("the local model") } else { self.url.fmt(f) }
    }
}

/// Returns the name of a listed model. Gemini lists its names with a prefix that requests do not need.
pub fn listed_name(model: &Value) -> Option<&str> {
    let id = model["id"].as_str()?;
    Some(id.strip_prefix("models/").filter(|_| model["owned_by"] == "google").unwrap_or(id))
}

pub fn timeout_error(wait: Duration) -> Error {
    Error::transient(format!("The model's server sent nothing new for {wait:?}"))
}
