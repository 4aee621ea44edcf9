//! Classifies a model server's errors. Servers differ widely, so the body matters as much as the status code.

use std::time::Duration;

use serde_json::Value;

use crate::base::{config, text};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The user must install or choose something, and the message says what.
    #[error("{0}")]
    NotSetUp(String),
    /// The key or the account is the problem.
    #[error("{0}")]
    Refused(String),
    /// The same request may succeed if it is retried.
    #[error("{message}")]
    Transient { message: String, retry_after: Option<Duration> },
    /// The request exceeds the context window, and is worth one retry at a smaller size.
    #[error("The request is too large for the model's context window: {message}")]
    Overflow { message: String, window: Option<u32>, prompt_tokens: Option<u32> },
    /// The same request would fail again.
    #[error("{0}")]
    Rejected(String),
}

/// An error as a server sent it.
#[derive(Debug, Clone, PartialEq)]
pub struct ErrorResponse {
    /// An error inside a stream has no HTTP status, but its body may state one.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    pub body: String,
}

const OVERFLOW: &[&str] = &[
    "exceed_context_size",
    "context_length_exceeded",
    "context_window_exceeded",
    "maximum context length",
    "exceeded model token limit",
    "exceeds the available context",
    "prompt is too long",
    "prompt exceeds max length",
    "exceed context limit",
    "exceeds the maximum number of tokens allowed",
    "tokens to keep from the initial prompt",
    "is loaded with context length of only",
    "cannot truncate prompt",
    // One request is over the account's tokens per minute, which no wait will change.
    "request too large",
];
/// What comes just before the size that a request may have, and before the size that it had.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is",
    "token limit:",
    "tokens >",
    "tokens allowed (",
    "n_ctx:",
    "n_ctx (",
    "context length of only",
    "): limit",
];
const BEFORE_PROMPT_TOKENS: &[&str] = &["prompt is too long:", "input token count (", ", requested"];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "credit balance",
    "out of credit",
    "no credit",
    "credits exhausted",
    "credits are depleted",
    "credit is gone",
    "budget_exceeded",
    "budget exceeded",
    "spend_limit",
    "specified api usage limits",
    "exceeded your current quota",
];
/// Gemini answers 400 for a bad key.
const BAD_KEY: &[&str] = &["api key not valid", "pass a valid api key", "api key expired"];
/// The Bifrost gateway's refusals of its own key, and of a model that this key may not use.
const BAD_VIRTUAL_KEY: &[&str] = &["virtual_key", "virtual key"];
const BLOCKED_MODEL: &[&str] = &["model_blocked", "provider_blocked"];
/// llama-server answers 500 for a history that its template cannot render. It and Ollama do so for a picture too.
const BAD_HISTORY: &[&str] = &["failed to parse tool call", "jinja", "image input"];
const GLM_OVERFLOW: u64 = 1261;
const GLM_NO_CREDIT: u64 = 1113;

impl Error {
    pub(super) fn of_config(error: &config::Error) -> Self {
        Self::NotSetUp(text::capitalized(&error.to_string()))
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), retry_after: None }
    }

    /// Whether the model cannot be had at all just now, as opposed to having refused this one request.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::NotSetUp(_) | Self::Refused(_) | Self::Transient { .. } => true,
            Self::Overflow { .. } | Self::Rejected(_) => false,
        }
    }
}

impl ErrorResponse {
    pub fn in_stream(body: String) -> Self {
        Self { status: None, retry_after: None, body }
    }

    /// Whether the body has any of these lower-case phrases.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let body = self.body.to_lowercase();
        phrases.iter().any(|phrase| body.contains(phrase))
    }

    /// Returns the number that follows the first of these lower-case phrases to have one.
    pub fn number_after(&self, phrases: &[&str]) -> Option<u32> {
        // Servers written in Go escape `>`.
        let body = self.body.to_lowercase().replace("\\u003e", ">");
        let number_after = |phrase: &&str| {
            let (_, rest) = body.split_once(phrase)?;
            rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };
        phrases.iter().find_map(number_after).filter(|number| *number > 0)
    }

    /// Whether this is one of Gemini's limits per minute. It words them like a lack of credit.
    fn is_limit_per_minute(&self) -> bool {
        self.mentions(&["perminute"]) && !self.mentions(&["perday", "limit: 0"])
    }

    fn is_out_of_credit(&self) -> bool {
        self.mentions(NO_CREDIT)
            && !self.is_limit_per_minute()
            && (self.retry_after.is_none() || self.mentions(&["insufficient", "perday"]))
    }

    /// Returns how long the server asks us to wait, in a header, in Gemini's details or in OpenAI's message.
    fn wait(&self, error: &Value, message: &str) -> Option<Duration> {
        let mut details = error["details"].as_array().into_iter().flatten();
        let in_message = || message.split_once("try again in ")?.1.split_whitespace().next();
        let stated = details.find_map(|detail| detail["retryDelay"].as_str()).or_else(in_message);
        let stated = stated.and_then(|wait| wait.trim_end_matches('.').parse::<jiff::SignedDuration>().ok());
        self.retry_after.or(stated.and_then(|wait| wait.try_into().ok()))
    }

    fn overflow(&self, error: &Value, message: String) -> Error {
        let field =
            |key: &str| number(&error[key]).and_then(|count| count.try_into().ok()).filter(|it| *it > 0);
        Error::Overflow {
            message,
            window: field("n_ctx").or_else(|| self.number_after(BEFORE_WINDOW)),
            prompt_tokens: field("n_prompt_tokens").or_else(|| self.number_after(BEFORE_PROMPT_TOKENS)),
        }
    }
}

impl From<ErrorResponse> for Error {
    fn from(response: ErrorResponse) -> Self {
        let json: Value = serde_json::from_str(&response.body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        let code = number(&error["code"]);
        let status_in_body = number(&outer["status_code"]).or(code).filter(|code| (400..600).contains(code));
        let status = response.status.map(u64::from).or(status_in_body);
        let said = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
        let said = said.unwrap_or(&response.body);
        let retry_after = response.wait(error, said);
        let said = text::headline(said, 300);
        let message = match status {
            Some(status) => format!("The model's server answered {status}: {said}"),
            None => format!("The model's server failed: {said}"),
        };
        let out_of_credit =
            || Self::Refused(format!("{message} (the account is out of credit, so this was not retried)"));
        let bad_key =
            || Self::Refused(format!("{message} (check the api_key of that model's server in config.toml)"));
        match status {
            // Groq's model wrote a bad call. This comes first, since the body quotes the model's text.
            _ if error["code"] == "tool_use_failed" => Self::transient(message),
            _ if response.mentions(OVERFLOW) || code == Some(GLM_OVERFLOW) => response.overflow(error, said),
            Some(413) => response.overflow(error, said),
            // A 402 with `Retry-After` is a spending cap that lifts by itself.
            Some(402) if response.retry_after.is_some() => Self::Transient { message, retry_after },
            Some(402) => out_of_credit(),
            _ if code == Some(GLM_NO_CREDIT) => out_of_credit(),
            Some(400 | 403 | 429) | None if response.is_out_of_credit() => out_of_credit(),
            Some(403) if response.mentions(BLOCKED_MODEL) => {
                Self::Refused(format!("{message} (choose another model, or allow this one in the gateway)"))
            }
            Some(400 | 401 | 403) if response.mentions(BAD_VIRTUAL_KEY) => {
                Self::Refused(format!("{message} (check the virtual_key in config.toml)"))
            }
            Some(401 | 403) => bad_key(),
            Some(400) if response.mentions(BAD_KEY) => bad_key(),
            Some(500) if response.mentions(BAD_HISTORY) => Self::Rejected(message),
            Some(408 | 409 | 425 | 429 | 500 | 502..) | None => Self::Transient { message, retry_after },
            Some(_) => Self::Rejected(message),
        }
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// Parses `Retry-After`, which is a number of seconds or a date.
pub fn retry_after(header: &str, now: jiff::Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let then = jiff::fmt::rfc2822::parse(header).ok()?.timestamp();
    Some(then.duration_since(now).try_into().unwrap_or_default())
}
