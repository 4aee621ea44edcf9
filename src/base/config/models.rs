//! The tables of `config.toml` that concern models: their servers, their prices and the spending limit.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::values::{BaseUrl, Seconds, blank_is_none};
use super::{Headers, SecretRef, Verdict};
use crate::base::protocol::{Dialect, Object};

/// A model server: `[bifrost]`, or one of `[providers.NAME]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    #[serde(deserialize_with = "blank_is_none")]
    pub base_url: Option<BaseUrl>,
    pub api_key: SecretRef,
    pub virtual_key: SecretRef,
    /// By default, the one that the server needs.
    pub dialect: Option<Dialect>,
    /// This field and the next three are read from `[bifrost]` only.
    #[serde(deserialize_with = "blank_is_none")]
    pub primary_model: Option<String>,
    #[serde(deserialize_with = "blank_is_none")]
    pub subconscious_model: Option<String>,
    #[serde(deserialize_with = "blank_is_none")]
    pub vision_model: Option<String>,
    pub fallback_models: Vec<String>,
    pub context_window: Option<NonZeroU32>,
    pub max_output_tokens: Option<NonZeroU32>,
    pub output_limit_field: OutputLimitField,
    pub temperature: Option<f64>,
    pub replay_reasoning: Replay,
    /// A level such as `low` or `high`. Each provider has its own set, so it is passed on as it is.
    #[serde(deserialize_with = "blank_is_none")]
    pub reasoning_effort: Option<String>,
    pub tool_calls: ToolCalls,
    pub headers: Headers,
    /// Fields that are merged into each request's body.
    pub extra_body: Object,
    pub first_token_timeout: Seconds,
    /// The default depends on whether the server is known to fall silent while it works.
    pub stall_timeout: Option<Seconds>,
    pub max_retries: u32,
    /// Whether this server may read private memory.
    pub private_memory: Verdict,
}

impl Provider {
    /// Returns what is wrong with this table or its name, if anything.
    pub(super) fn find_problem(&self, name: &str) -> Option<&'static str> {
        if name == "local" {
            return Some("this name is reserved for the local model; pick another");
        }
        self.base_url.is_none().then_some("base_url is missing")
    }

    /// Returns these settings for the server at `url`. If that is another server, they lose its keys and
    /// whatever else only the old server would understand.
    #[must_use]
    pub fn moved_to(&self, url: BaseUrl) -> Self {
        let moved = Self { base_url: Some(url), ..self.clone() };
        if moved.has_server_of(self) {
            return moved;
        }
        Self {
            api_key: SecretRef::None,
            virtual_key: SecretRef::None,
            dialect: None,
            reasoning_effort: None,
            headers: Headers::default(),
            extra_body: Object::new(),
            private_memory: self.private_memory.max(Verdict::Ask),
            ..moved
        }
    }

    pub fn has_server_of(&self, other: &Self) -> bool {
        let url = |provider: &Self| provider.base_url.as_ref().map(|url| url.join(""));
        url(self) == url(other)
    }
}

impl Default for Provider {
    fn default() -> Self {
        Self {
            base_url: None,
            api_key: SecretRef::None,
            virtual_key: SecretRef::None,
            dialect: None,
            primary_model: None,
            fallback_models: Vec::new(),
            subconscious_model: None,
            vision_model: None,
            context_window: None,
            max_output_tokens: None,
            output_limit_field: OutputLimitField::MaxTokens,
            temperature: None,
            replay_reasoning: Replay::Auto,
            reasoning_effort: None,
            headers: Headers::default(),
            extra_body: Object::new(),
            tool_calls: ToolCalls::Auto,
            first_token_timeout: Seconds::new(600),
            stall_timeout: None,
            max_retries: 4,
            private_memory: Verdict::Ask,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputLimitField {
    MaxTokens,
    MaxCompletionTokens,
}

/// How a model makes its tool calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    /// Constrained if the server says that the model is small or has no tools, and otherwise native.
    Auto,
    Native,
    Constrained,
}

/// The request field in which earlier reasoning is sent back to the provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replay {
    /// Use the field in which the provider sent the reasoning.
    Auto,
    None,
    ReasoningContent,
    Reasoning,
}

/// The `llama-server` that the service runs itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Local {
    #[serde(deserialize_with = "blank_is_none")]
    pub server: Option<PathBuf>,
    /// The context size that the server is started with. It bounds the server's RAM use.
    pub context_window: u32,
    #[serde(deserialize_with = "blank_is_none")]
    pub chat_template: Option<PathBuf>,
    pub max_output_tokens: Option<NonZeroU32>,
    pub temperature: Option<f64>,
    pub tool_calls: ToolCalls,
    pub idle_timeout: Seconds,
}

impl Default for Local {
    fn default() -> Self {
        Self {
            server: None,
            context_window: 8192,
            chat_template: None,
            max_output_tokens: None,
            temperature: None,
            tool_calls: ToolCalls::Auto,
            idle_timeout: Seconds::new(15 * 60),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hearing {
    /// The name of a Whisper model in `models/hearing/`.
    #[serde(deserialize_with = "blank_is_none")]
    pub model: Option<String>,
    /// A language's code, or `auto`. By default, that of the user's locale.
    #[serde(deserialize_with = "blank_is_none")]
    pub language: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Speech {
    /// The name of a Piper voice in `models/speech/`.
    #[serde(deserialize_with = "blank_is_none")]
    pub voice: Option<String>,
}

/// A model's prices per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: Money,
    pub cached_input: Option<Money>,
    pub cache_write: Option<Money>,
    pub output: Money,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub daily_limit: Option<Money>,
}

/// An amount in the currency of the user's providers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Money(pub f64);

impl TryFrom<f64> for Money {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let is_amount = amount.is_finite() && amount >= 0.0;
        is_amount.then_some(Self(amount)).ok_or("expected an amount of 0 or more, such as 2.50")
    }
}
