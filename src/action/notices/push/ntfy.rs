//! The client for one ntfy topic. No error names the topic, which is a secret.

use std::time::Duration;

use futures_util::StreamExt;
use jiff::SignedDuration;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::{Value, json};

use crate::base::config::{self, BaseUrl, Environment};
use crate::base::protocol::Health;
use crate::base::{http, text};
use crate::device::body::wire::SourceError;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TOPIC_LENGTH: usize = 64;
const MAX_ANSWER_BYTES: usize = 64 * 1024;
/// Always the same, since ntfy decodes `=?…?=` in a title, even one that comes as JSON.
const TITLE: &str = "Souveraine";

pub struct Topic {
    /// The server's address, without the topic.
    server: Url,
    name: String,
    token: Option<String>,
}

/// A connection to the topic's server, for one run of requests. A longer-lived one would not survive a suspend.
pub struct Connection<'a> {
    topic: &'a Topic,
    client: Client,
}

pub enum Failed {
    /// The server refuses this request, and may take others.
    Request(SourceError),
    /// The server cannot be reached, or would refuse any request now.
    Server(SourceError),
}

impl Failed {
    pub fn cause(self) -> SourceError {
        let (Self::Request(error) | Self::Server(error)) = self;
        error
    }
}

fn refused(detail: impl Into<String>) -> SourceError {
    SourceError { health: Health::Refused, detail: detail.into() }
}

impl Topic {
    /// Looks up the secrets that `config` refers to.
    pub async fn resolve(config: &config::Push, environment: &Environment) -> Result<Self, SourceError> {
        let url = config.url.resolve(environment).await.map_err(SourceError::absent)?;
        let token = config.token.resolve(environment).await.map_err(SourceError::absent)?;
        let token = token.map(|token| token.expose().to_owned());
        Self::new(url.as_ref().map_or("", |url| url.expose()), token, config.trusted_network)
    }

    pub fn new(url: &str, token: Option<String>, is_network_trusted: bool) -> Result<Self, SourceError> {
        let (server, name) = split(url).ok_or_else(|| {
            refused("push.url must be like https://ntfy.example.org/topic, with a topic of up to 64 letters, digits, - and _")
        })?;
        let has_login = token.is_some() || server.password().is_some() || server.query().is_some();
        let is_safe =
            BaseUrl::try_from(server.to_string()).is_ok_and(|it| it.is_encrypted() || it.is_loopback());
        if has_login && !is_safe && !is_network_trusted {
            return Err(refused(
                "push.url is plain HTTP, so the login would travel in the clear; use https, or set push.trusted_network",
            ));
        }
        Ok(Self { server, name, token })
    }

    /// Returns a hash that changes with the topic and with `message`, and reveals neither.
    pub fn fingerprint(&self, message: &str) -> String {
        super::plan::hash(&format!("{}\n{}\n{message}", self.server, self.name))
    }

    pub fn connect(&self) -> Result<Connection<'_>, SourceError> {
        let builder = http::for_secrets(self.server.scheme() == "https").timeout(TIMEOUT);
        Ok(Connection { topic: self, client: builder.build().map_err(unreachable)? })
    }
}

/// Splits a topic's URL into the server's URL and the topic's name.
fn split(url: &str) -> Option<(Url, String)> {
    let mut server = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let path = server.path().trim_end_matches('/').to_owned();
    let (folder, name) = path.rsplit_once('/')?;
    server.set_path(&format!("{folder}/"));
    let is_valid = (1..=MAX_TOPIC_LENGTH).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_valid.then(|| (server, name.to_owned()))
}

impl Connection<'_> {
    /// Publishes a message, which replaces an earlier one with the same id. The delay is relative, so the two
    /// machines' clocks need not agree.
    pub async fn publish(
        &self,
        id: &str,
        message: &str,
        delay: Option<SignedDuration>,
    ) -> Result<(), Failed> {
        let mut body =
            json!({"topic": self.topic.name, "sequence_id": id, "title": TITLE, "message": message});
        if let Some(delay) = delay {
            body["delay"] = format!("{}s", delay.as_secs()).into();
        }
        self.send(self.client.post(self.topic.server.clone()).json(&body)).await
    }

    /// Cancels a delayed message, or takes a delivered one off the phone. An unknown id is no error.
    pub async fn delete(&self, id: &str) -> Result<(), Failed> {
        let mut url = self.topic.server.clone();
        url.set_path(&format!("{}{}/{id}", self.topic.server.path(), self.topic.name));
        self.send(self.client.delete(url)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<(), Failed> {
        let request = match &self.topic.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        };
        let response = request.send().await.map_err(unreachable).map_err(Failed::Server)?;
        let status = response.status();
        let (mut chunks, mut body) = (response.bytes_stream(), Vec::new());
        while body.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = chunks.next().await
        {
            body.extend(chunk.map_err(unreachable).map_err(Failed::Server)?);
        }
        self.check(status, &serde_json::from_slice(&body).unwrap_or_default())
    }

    fn check(&self, status: StatusCode, answer: &Value) -> Result<(), Failed> {
        if status.is_success() && answer["id"].is_string() {
            return Ok(());
        }
        let error = refused(match (status, answer["error"].as_str()) {
            (StatusCode::UNAUTHORIZED, _) => "the server does not accept push.token".into(),
            (StatusCode::FORBIDDEN, _) => "the server wants a push.token that may write to the topic".into(),
            (StatusCode::NOT_FOUND, _) | (_, None) => {
                format!("the server answers {status}, and not as ntfy 2.16 or later does")
            }
            (_, Some(why)) => {
                let why = text::headline(&why.replace(&self.topic.name, "…"), 200);
                format!("the server answers {status}: {why}")
            }
        });
        // More requests with a bad token or over the limit could get this address banned. A 403 that is not in
        // ntfy's words comes from a proxy, which may forbid only one method.
        let concerns_all = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS)
            || (status == StatusCode::FORBIDDEN && answer["error"].is_string());
        Err(if concerns_all { Failed::Server(error) } else { Failed::Request(error) })
    }
}

fn unreachable(error: reqwest::Error) -> SourceError {
    if error.is_timeout() {
        return SourceError::silent();
    }
    SourceError::absent(format!("the server cannot be reached: {}", text::causes(&error.without_url())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::timeouts::{Silent, timed};

    #[test]
    fn a_url_is_a_server_and_a_topic() {
        let parts = |url| split(url).map(|(server, name)| format!("{server} {name}"));
        assert_eq!(parts("https://example.org/a_B-1/").unwrap(), "https://example.org/ a_B-1");
        assert_eq!(parts("https://example.org/ntfy/a?auth=x").unwrap(), "https://example.org/ntfy/?auth=x a");
        let [longest, too_long] =
            [64, 65].map(|length| format!("https://example.org/{}", "a".repeat(length)));
        assert!(parts(&longest).is_some());
        for url in
            ["", "example.org/a", "https://example.org/", "ftp://example.org/a", "http://x/a b", &too_long]
        {
            assert_eq!(parts(url), None, "{url}");
        }
    }

    #[test]
    fn a_login_crosses_only_a_trusted_network_in_the_clear() {
        let is_allowed =
            |url, token: Option<&str>, is_trusted| Topic::new(url, token.map(Into::into), is_trusted).is_ok();
        assert!(is_allowed("http://example.org/a", None, false));
        assert!(is_allowed("https://example.org/a", Some("tk"), false));
        assert!(is_allowed("http://example.org/a", Some("tk"), true));
        assert!(!is_allowed("http://example.org/a", Some("tk"), false));
        assert!(!is_allowed("http://me:word@example.org/a", None, false));
    }

    #[tokio::test(start_paused = true)]
    async fn the_server_has_10_seconds_to_answer() {
        let server = Silent::after_connecting();
        let topic = Topic::new(&format!("http://{}/a", server.address), None, false).unwrap();
        let (sent, seconds) = timed(topic.connect().unwrap().publish("id", "text", None)).await;
        assert_eq!((sent.unwrap_err().cause().health, seconds), (Health::Silent, 10));
    }
}
