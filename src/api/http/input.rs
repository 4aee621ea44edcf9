//! Extractors for a request's body and query. They enforce limits, and say why they reject a request.

use std::str::FromStr;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{ApiError, ApiResult};
use crate::base::protocol::{Attachment, Object};

const MAX_BODY_BYTES: usize = 32 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A JSON request body. An empty body counts as an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        let too_large = || {
            ApiError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                "a request's body may hold at most 32 MiB",
            )
        };
        if hyper::body::Body::size_hint(request.body()).lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let bytes =
            tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES))
                .await;
        let bytes = bytes.map_err(|_| {
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive in 30 s")
        })?;
        let bytes = bytes.map_err(|_| too_large())?;
        let json: Value = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|error| ApiError::invalid(format!("the body is not JSON: {error}")))?;
        serde_path_to_error::deserialize(json)
            .map(Self)
            .map_err(|error| ApiError::invalid(error.to_string().replace(".: ", "")))
    }
}

/// The query parameters. A key may appear more than once.
pub struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(pairs)| Self(pairs))
            .map_err(|error| ApiError::invalid(error.body_text()))
    }
}

impl Params {
    pub fn all(&self, key: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(name, value)| name == key && !value.is_empty())
            .map(|(_, value)| value.as_str())
            .collect()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    pub fn require(&self, key: &str) -> ApiResult<&str> {
        self.get(key).ok_or_else(|| ApiError::invalid(format!("the query needs {key}")))
    }

    pub fn parse<T: FromStr<Err: std::fmt::Display>>(&self, key: &str) -> ApiResult<Option<T>> {
        self.get(key)
            .map(|value| {
                value.to_lowercase().parse().map_err(|error| ApiError::invalid(format!("{key}: {error}")))
            })
            .transpose()
    }
}

/// A message, as Letta, OpenAI and the stock shell all write it.
#[derive(Deserialize, JsonSchema)]
pub struct InputMessage {
    #[serde(default)]
    pub role: String,
    /// Text, or a list of parts: texts, and pictures in base64.
    #[serde(default)]
    pub content: Value,
}

/// The pictures in the messages of one request.
#[derive(Default)]
pub struct Pictures(Vec<String>);

impl Pictures {
    pub const SOURCE: &str = "the app's pictures";

    /// Returns the text of a message's content, and keeps its pictures.
    pub fn take_from(&mut self, content: &Value) -> ApiResult<String> {
        let parts = match content {
            Value::String(text) => return Ok(text.clone()),
            Value::Array(parts) => parts.as_slice(),
            Value::Null => &[],
            _ => return Err(ApiError::invalid("content must be text, or a list of parts")),
        };
        let mut texts = Vec::new();
        for part in parts {
            match (part["type"].as_str(), part["text"].as_str()) {
                (None | Some("text"), Some(text)) => texts.push(text),
                (Some("image_url" | "image"), _) => self.0.push(base64_in(part)?.to_owned()),
                (kind, _) => {
                    let kind = crate::base::text::headline(kind.unwrap_or("none"), 40);
                    return Err(ApiError::unsupported(&format!("content of the type {kind}")));
                }
            }
        }
        Ok(texts.join("\n"))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn keep_last(&mut self, count: usize) {
        self.0.drain(..self.0.len().saturating_sub(count));
    }

    pub fn into_attachments(self, source: &str) -> Vec<Attachment> {
        let attachment = Attachment { source: source.into(), text: String::new(), pictures: self.0 };
        Vec::from_iter(Some(attachment).filter(|it| !it.is_empty()))
    }
}

/// Returns the text of a message that may have no pictures.
pub fn text_of(content: &Value) -> ApiResult<String> {
    let mut pictures = Pictures::default();
    let text = pictures.take_from(content)?;
    if pictures.is_empty() { Ok(text) } else { Err(ApiError::unsupported("a picture in a system message")) }
}

/// An address is refused, since fetching it would let an app reach the network without the gate.
fn base64_in(part: &Value) -> ApiResult<&str> {
    let url = [&part["image_url"]["url"], &part["image_url"], &part["source"]["url"]]
        .into_iter()
        .find_map(Value::as_str);
    let in_url = url.and_then(|url| Some(url.strip_prefix("data:")?.split_once(";base64,")?.1));
    let data = in_url.or(part["source"]["data"].as_str()).or(part["data"].as_str());
    data.ok_or_else(|| {
        ApiError::invalid("a picture must be sent in base64, such as in a data: URL; no address is fetched")
    })
}

/// Fails if any of the `unsupported` fields has a value other than null, false or an empty one.
pub fn refuse_fields(given: &Object, unsupported: &[&str]) -> ApiResult<()> {
    let is_set = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        other => other != "",
    };
    for name in unsupported {
        if given.get(*name).is_some_and(is_set) {
            return Err(ApiError::unsupported(name));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_body_has_30_seconds() {
        let never = futures_util::stream::pending::<std::io::Result<Vec<u8>>>();
        let request = Request::new(axum::body::Body::from_stream(never));
        let began = tokio::time::Instant::now();
        let fault = Body::<Value>::from_request(request, &()).await.err().unwrap();
        assert_eq!((fault.status.as_u16(), began.elapsed().as_secs()), (408, 30));
    }
}
