//! Requests to models: their dialect, their purpose and what they cost.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Object, Pass, is_default};

/// The API in which a model's server is spoken to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// OpenAI's Chat Completions, which nearly every server speaks.
    #[default]
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

/// Why a request was made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// A turn that the user or an app started, or one of its subtasks.
    #[default]
    Conversation,
    /// A chat front end's own request, such as for a title.
    FrontEnd,
    /// A test of the model, such as that of `doctor`.
    Trial,
    /// Making vectors for search by meaning.
    Recall,
    #[serde(untagged)]
    Pass(Pass),
}

/// What one request used, as its server reported it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The whole input, including what was read from the cache or written to it.
    pub prompt_tokens: u32,
    /// The whole output, including reasoning.
    pub completion_tokens: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub cached_tokens: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_tokens: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn total(self) -> u32 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    /// Returns the usage as the OpenAI and Letta APIs report it.
    pub fn with_total(self) -> Value {
        json!({
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.completion_tokens,
            "total_tokens": self.total(),
        })
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens.saturating_add(more.prompt_tokens),
            completion_tokens: self.completion_tokens.saturating_add(more.completion_tokens),
            cached_tokens: self.cached_tokens.saturating_add(more.cached_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(more.cache_write_tokens),
            cost: self.cost.zip(more.cost).map(|(cost, more)| cost + more),
        }
    }
}

/// The sum of some requests.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct UsageTotal {
    /// `None` if the cost of any of the requests is unknown.
    pub cost: Option<f64>,
    /// The cost of those requests whose cost is known.
    pub known_cost: f64,
    pub requests: u64,
    /// How many requests had their tokens estimated, since the server reported none.
    pub estimated_requests: u64,
    /// The whole input, including `cached_tokens`.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

impl Default for UsageTotal {
    fn default() -> Self {
        Self {
            cost: Some(0.0),
            known_cost: 0.0,
            requests: 0,
            estimated_requests: 0,
            input_tokens: 0,
            cached_tokens: 0,
            output_tokens: 0,
        }
    }
}

impl std::ops::Add for UsageTotal {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            cost: self.cost.zip(more.cost).map(|(cost, more)| cost + more),
            known_cost: self.known_cost + more.known_cost,
            requests: self.requests.saturating_add(more.requests),
            estimated_requests: self.estimated_requests.saturating_add(more.estimated_requests),
            input_tokens: self.input_tokens.saturating_add(more.input_tokens),
            cached_tokens: self.cached_tokens.saturating_add(more.cached_tokens),
            output_tokens: self.output_tokens.saturating_add(more.output_tokens),
        }
    }
}

/// The requests of one day that went to one model for one purpose.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UsageRow {
    pub day: Date,
    pub model: String,
    pub purpose: Purpose,
    #[serde(flatten)]
    pub total: UsageTotal,
}

impl UsageRow {
    pub fn sum<'a>(rows: impl IntoIterator<Item = &'a Self>) -> UsageTotal {
        rows.into_iter().fold(UsageTotal::default(), |sum, row| sum + row.total)
    }
}

/// What was used from the start of `since` until now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UsageReport {
    #[serde(flatten)]
    pub total: UsageTotal,
    pub since: Date,
    pub daily_limit: Option<f64>,
    pub rows: Vec<UsageRow>,
}

/// A request as it went to a model's server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SentRequest {
    pub time: Timestamp,
    pub purpose: Purpose,
    pub url: String,
    /// The headers that the service set, with keys hidden.
    pub headers: Object,
    pub body: String,
}
