//! What the service says about itself, its agents and its body.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Provenance;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentInfo {
    pub id: String,
    pub name: String,
    pub glyphs: String,
    /// In OpenSSH's format.
    pub public_key: String,
    pub is_default: bool,
    pub created: Timestamp,
    pub memory_dir: String,
    pub model: Option<String>,
    pub context_window: Option<u32>,
    pub max_tool_rounds: u32,
    pub bandwidth: Option<Bandwidth>,
}

/// A change to an agent. An empty model or a window of 0 goes back to the config's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub name: Option<String>,
    pub model: Option<String>,
    pub context_window: Option<u32>,
    pub max_tool_rounds: Option<u32>,
    /// A class, or "auto".
    pub bandwidth: Option<String>,
    pub description: Option<String>,
    pub tags: Option<Vec<String>>,
    pub metadata: Option<super::Object>,
}

/// How much prose a model gets up front.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bandwidth {
    Minimal,
    Low,
    Medium,
    High,
}

impl Bandwidth {
    pub fn of_window(tokens: Option<u32>) -> Self {
        match tokens {
            Some(..4000) => Self::Minimal,
            Some(4000..16_000) => Self::Low,
            Some(16_000..32_000) => Self::Medium,
            Some(32_000..) | None => Self::High,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SearchOptions {
    pub limit: Option<usize>,
    pub since: Option<String>,
    pub until: Option<String>,
}

/// One message, or one passage of a memory file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub text: String,
    pub time: Timestamp,
    /// `path` or `conversation`, whichever it has.
    pub source: String,
    pub path: Option<String>,
    pub conversation: Option<String>,
    pub entry: Option<String>,
    pub role: Option<String>,
    pub speaker: Option<String>,
    pub score: f64,
    #[serde(skip)]
    pub provenance: Provenance,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImportedMessage {
    pub role: String,
    pub content: String,
    pub name: Option<String>,
    pub time: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationInfo {
    pub id: String,
    pub title: String,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub is_current: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryFile {
    pub path: String,
    pub description: String,
    pub tags: Vec<String>,
    pub read_only: bool,
    pub limit: Option<usize>,
    /// Characters of the body.
    pub length: usize,
}

/// One commit to memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub commit: String,
    pub time: Timestamp,
    pub author: String,
    pub summary: String,
    pub turn: Option<String>,
    /// The outside text that the turn had read.
    pub outside: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    /// `None` is unknown, which is not zero.
    pub value: Option<Value>,
    pub confidence: f64,
    pub trend: Trend,
    pub age_seconds: Option<i64>,
    pub sources: Vec<String>,
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    #[default]
    Unknown,
    Steady,
    Rising,
    Falling,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub time: Timestamp,
    pub level: f64,
}

/// Something that the service leans on and can live without.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub name: String,
    pub health: Health,
    pub detail: String,
    /// What a person can do about it, unless it is live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Dependency {
    pub fn new(name: &str, health: Health, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), health, detail: detail.into(), fix: None }
    }

    pub fn fixed_by(self, fix: &str) -> Self {
        Self { fix: Some(fix.to_owned()), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Live,
    /// It is there, and does not answer.
    Silent,
    Absent,
    Refused,
}

/// Why a turn has nothing to show yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: Stage,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The local model is starting.
    Loading,
    /// The model is reading the prompt.
    Reading,
    /// A request failed and will be tried again.
    Strain,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScheduleInfo {
    pub name: String,
    pub kind: ScheduleKind,
    /// As it is written in the file.
    pub when: String,
    /// `None` if it waits for an event.
    pub next: Option<Timestamp>,
    pub repeats: bool,
    pub text: String,
    pub until_done: bool,
    /// When a rule's calls are put back.
    pub until: Option<String>,
    pub expires: Option<Timestamp>,
    pub file: String,
    /// It came with an imported agent, and does not run until the owner allows it.
    #[serde(default)]
    pub held: bool,
    /// Of its text.
    #[serde(skip)]
    pub provenance: Provenance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleKind {
    Reminder,
    Heartbeat,
    Rule,
    /// It puts back a call that carried `until`.
    Undo,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenInfo {
    pub name: String,
    pub scopes: Vec<String>,
    pub created: Timestamp,
}
