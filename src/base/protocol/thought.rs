//! Types for background work: the passes, the thoughts that they surface, and todos.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A kind of background work. The variants are in the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    Subconscious,
    Heartbeat,
    Reflection,
    Archivist,
}

impl Pass {
    pub const ALL: [Self; 4] = [Self::Subconscious, Self::Heartbeat, Self::Reflection, Self::Archivist];
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PassInfo {
    pub name: Pass,
    pub enabled: bool,
    pub running: bool,
    pub last_success: Option<Timestamp>,
    /// The number of messages that the pass has not read, or of heartbeats that are due.
    pub backlog: usize,
    /// Why the pass is not running although it is due.
    pub waiting: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// The thought is shown at the next turn.
    Low,
    /// The thought is shown now, with a notification.
    High,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thought {
    pub id: String,
    pub time: Timestamp,
    /// The thought's author: the subconscious, by its name, or a heartbeat.
    pub source: String,
    pub urgency: Urgency,
    pub text: String,
    /// Whether the thought has yet to surface.
    pub waiting: bool,
    /// Whether the pass that produced the thought had read outside text.
    #[serde(skip)]
    pub is_outside: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    /// The todo's file name under `tasks/`, without `.md`.
    pub name: String,
    pub text: String,
    pub energy: Energy,
    pub status: TodoStatus,
    pub heat: Heat,
    pub touched: Timestamp,
    #[serde(skip)]
    pub provenance: super::Provenance,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Energy {
    /// The task gives energy, like a wish or a curiosity.
    Generative,
    /// The task takes energy, like a duty or a chore.
    #[default]
    Consumptive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Open,
    Done,
    Dropped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Heat {
    Hot,
    Warm,
    Cold,
}
