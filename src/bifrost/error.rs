//! Classifies a model server's errors. Servers differ widely, so the body matters as much as the status code.

use std::time::Duration;

use serde_json::Value;

use crate::base::text;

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

const OVERFLOW: &[&str] = &[
    "exceed_context_size",
    "context_length_exceeded",
    "context_window_exceeded",
    "maximum context length",
    "exceeded model token limit",
    "exceeds the available context",
    "prompt is too long",
    "prompt exceeds max length",
];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "credit balance",
    "out of credit",
    "no credit",
    "credits exhausted",
    "credit is gone",
    "budget_exceeded",
    "budget exceeded",
    "exceeded your current quota",
];
/// llama-server answers 500 for a history that its template cannot render.
const BAD_HISTORY: &[&str] = &["failed to parse tool call", "jinja"];
const GLM_OVERFLOW: u64 = 1261;
const GLM_NO_CREDIT: u64 = 1113;

impl Error {
    pub fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), retry_after: None }
    }

    /// Classifies an error body. An error inside a stream has no HTTP `status`, but its body may state one.
    pub fn from_body(status: Option<u16>, retry_after: Option<Duration>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        let code = number(&error["code"]);
        let status_in_body = number(&outer["status_code"]).or(code).filter(|code| (400..600).contains(code));
        let status = status.map(u64::from).or(status_in_body);
        let server_message = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
        let server_message = text::headline(server_message.unwrap_or(body), 300);
        let message = match status {
            Some(status) => format!("The model's server answered {status}: {server_message}"),
            None => format!("The model's server failed: {server_message}"),
        };
        let body = body.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));

        if mentions(OVERFLOW) || code == Some(GLM_OVERFLOW) || status == Some(413) {
            let tokens = |key: &str| number(&error[key]).and_then(|count| count.try_into().ok());
            let window = tokens("n_ctx").or_else(|| stated_window(&body)).filter(|window| *window > 0);
            return Self::Overflow {
                message: server_message,
                window,
                prompt_tokens: tokens("n_prompt_tokens"),
            };
        }
        let is_out_of_credit =
            mentions(NO_CREDIT) && (retry_after.is_none() || body.contains("insufficient"));
        // A 402 with `Retry-After` is a spending cap that lifts by itself.
        if status == Some(402) && retry_after.is_some() {
            return Self::Transient { message, retry_after };
        }
        if status == Some(402) || code == Some(GLM_NO_CREDIT) {
            return Self::out_of_credit(&message);
        }
        match status {
            Some(429) | None if is_out_of_credit => Self::out_of_credit(&message),
            Some(401 | 403) => Self::Refused(format!("{message} (check the api_key in config.toml)")),
            Some(500) if mentions(BAD_HISTORY) => Self::Rejected(message),
            Some(408 | 409 | 425 | 429 | 500 | 502..) | None => Self::Transient { message, retry_after },
            Some(_) => Self::Rejected(message),
        }
    }

    /// Removes `key` from the message, since some servers quote the key in their errors.
    pub(super) fn hide(&mut self, key: &str) {
        let (Self::NotSetUp(message)
        | Self::Refused(message)
        | Self::Rejected(message)
        | Self::Transient { message, .. }
        | Self::Overflow { message, .. }) = self;
        if key.len() >= 8 {
            *message = message.replace(key, "[key]");
        }
    }

    fn out_of_credit(message: &str) -> Self {
        Self::Refused(format!("{message} (the account is out of credit, so this was not retried)"))
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn stated_window(body: &str) -> Option<u32> {
    let (_, rest) =
        ["maximum context length is", "token limit:"].iter().find_map(|lead| body.split_once(lead))?;
    rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Parses `Retry-After`, which is a number of seconds or a date.
pub fn retry_after(header: &str, now: jiff::Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let then = jiff::fmt::rfc2822::parse(header).ok()?.timestamp();
    Some(then.duration_since(now).try_into().unwrap_or_default())
}
