//! The vocabulary that the service and its clients share. Nothing here acts.

mod action;
mod caller;
mod entry;
mod error;
mod report;

pub use action::{
    ActionOutcome, ActionRecord, ActionStatus, Answer, Asked, ConsentRequest, Decision, Effect, GrantInfo,
    Refusal, RefusalCode, UndoStep, Undoing,
};
pub use caller::{Access, Caller, Deputy, Mandate};
pub use entry::{
    Call, CallResult, Carry, Compaction, Entry, Kind, Reasoning, Step, TurnOutcome, Usage, View,
};
pub use error::{Error, Result};
pub use report::{
    AgentInfo, AgentSettings, Bandwidth, Belief, Change, ConversationInfo, Health, Hit, ImportedMessage,
    MemoryFile, Neighbour, Progress, ScheduleInfo, SearchOptions, Stage, Trend,
};

/// A JSON object, where the shape is someone else's or must pass through unchanged.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// A new id such as `turn-0193…`. Ids of one kind sort by age.
pub fn new_id(kind: &str) -> String {
    format!("{kind}-{}", uuid::Uuid::now_v7())
}

/// The name that a variant without fields has on the wire.
pub fn wire_name(variant: impl serde::Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}
