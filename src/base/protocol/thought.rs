//! What goes on between requests: the passes, the thoughts that they surface, and todos.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A kind of background work, in the order in which they get their turn.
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
    /// The messages that it has not read, or the heartbeats that are due.
    pub backlog: usize,
    /// Why it does not run, though it is due.
    pub waiting: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// For the next turn.
    Low,
    /// For now, and a notification.
    High,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thought {
    pub id: String,
    pub time: Timestamp,
    /// The subconscious by its name, or a heartbeat.
    pub source: String,
    pub urgency: Urgency,
    pub text: String,
    /// It has not surfaced yet.
    pub waiting: bool,
    /// The pass that had it had read outside text.
    #[serde(skip)]
    pub is_outside: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    /// Its file under `tasks/`, without `.md`.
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
    /// It gives energy: a wish, a curiosity.
    Generative,
    /// It takes energy: a duty, a chore.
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
