//! Types in which the service reports on itself, its agents and its body.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AgentId, ConversationId, Provenance, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentInfo {
    pub id: AgentId,
    pub name: String,
    pub glyphs: String,
    /// The public key in OpenSSH format.
    pub public_key: String,
    pub is_default: bool,
    pub created: Timestamp,
    pub memory_dir: String,
    /// The folder that the agent works in, unless a message names another.
    #[serde(default)]
    pub workspace: String,
    pub model: Option<String>,
    pub context_window: Option<u32>,
    pub max_tool_rounds: u32,
    pub bandwidth: Option<Bandwidth>,
    /// The passes that are switched off for this agent.
    #[serde(default)]
    pub passes_off: Vec<String>,
}

/// Changes to an agent's settings. An empty model or a window of 0 restores the config's value.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub name: Option<String>,
    pub model: Option<String>,
    pub context_window: Option<u32>,
    pub max_tool_rounds: Option<u32>,
    /// The name of a bandwidth class, or "auto".
    pub bandwidth: Option<String>,
    pub description: Option<String>,
    pub tags: Option<Vec<String>>,
    pub metadata: Option<super::Object>,
    /// Switches these passes on or off, and leaves the others as they are.
    pub passes: Option<std::collections::BTreeMap<super::Pass, bool>>,
}

/// How much tool documentation is sent to the model.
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImportedMessage {
    pub role: String,
    pub content: String,
    pub name: Option<String>,
    pub time: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationInfo {
    pub id: ConversationId,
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
    /// The length of the body in characters.
    pub length: usize,
}

/// One commit to memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub commit: String,
    pub time: Timestamp,
    pub author: String,
    pub summary: String,
    pub turn: Option<TurnId>,
    /// The sources of the outside text that the turn had read.
    pub outside: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    /// The believed value. `None` means unknown, not zero.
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

/// The status of an optional dependency of the service.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub name: String,
    pub health: Health,
    pub detail: String,
    /// What the user can do to fix the dependency, if it is not live.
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
    /// The dependency is present but does not respond.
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
#[expect(clippy::struct_excessive_bools, reason = "each is a key that clients read")]
pub struct ScheduleInfo {
    pub name: String,
    pub kind: ScheduleKind,
    /// The time or the event, as written in the schedule's file. A recurrence rule is put into words.
    pub when: String,
    /// The time of the next run, or `None` if the schedule waits for an event.
    pub next: Option<Timestamp>,
    pub repeats: bool,
    pub text: String,
    pub until_done: bool,
    /// When a rule's calls are undone.
    pub until: Option<String>,
    pub expires: Option<Timestamp>,
    pub file: String,
    /// Whether the schedule came with an imported agent, and waits for the owner's approval to run.
    #[serde(default)]
    pub held: bool,
    /// Whether it is a heartbeat that skips runs while the user is away, perhaps the one at `next` too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub backed_off: bool,
    /// What a heartbeat may do without asking, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allows: Vec<String>,
    /// The provenance of `text`.
    #[serde(skip)]
    pub provenance: Provenance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleKind {
    Reminder,
    Heartbeat,
    Rule,
    /// A schedule that undoes a call made with `until`.
    Undo,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenInfo {
    pub name: String,
    pub scopes: Vec<String>,
    pub created: Timestamp,
}

/// A command or a subagent that runs in the background, or has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobInfo {
    pub id: String,
    pub kind: JobKind,
    /// The start of the command or of the task.
    pub title: String,
    pub started: Timestamp,
    pub status: JobStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Command,
    Subagent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Running,
    Done,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReflexInfo {
    pub phrase: String,
    pub method: String,
    /// The arguments that the phrase always has, as JSON.
    pub arguments: String,
    /// Whether the user has added it, and so can remove it.
    pub is_own: bool,
}
