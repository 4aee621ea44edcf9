//! The data types that the service and its clients share. Nothing here carries out an action.

mod action;
mod caller;
mod content;
mod continuity;
mod entry;
mod error;
mod report;
mod thought;

pub use action::{
    ActionOutcome, ActionRecord, ActionStatus, Answer, Asked, ConsentRequest, Decision, Effect, GrantInfo,
    Refusal, RefusalCode, UndoStep, Undoing,
};
pub use caller::{Access, Caller, CallerRole, DelegatedCaller};
pub use content::{Blob, Content, Part, Provenance};
pub use continuity::{
    Conflict, Extent, Finding, Findings, ImportedAgent, SyncOptions, Synced, UnknownSigner,
};
pub use entry::{
    Call, CallResult, Carryover, Compaction, Entry, Kind, Reasoning, Step, TurnOutcome, Usage, View,
};
pub use error::{Error, Result};
pub use report::{
    AgentInfo, AgentSettings, Bandwidth, Belief, Change, Charge, ConversationInfo, Dependency, Health, Hit,
    ImportedMessage, MemoryFile, Progress, ScheduleInfo, ScheduleKind, SearchOptions, Stage, TokenInfo,
    Trend,
};
pub use thought::{Energy, Heat, Pass, PassInfo, Thought, Todo, TodoStatus, Urgency};

/// A JSON object whose schema is defined elsewhere, or that must pass through unchanged.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Returns a new id such as `turn-0193…`. Ids of one kind sort by age.
pub fn new_id(kind: &str) -> String {
    format!("{kind}-{}", uuid::Uuid::now_v7())
}

/// The id prefix of incognito conversations and their turns, which are never written to disk.
pub const INCOGNITO: &str = "incognito";

pub fn is_incognito(id: &str) -> bool {
    id.starts_with(INCOGNITO)
}

/// The id prefix of the conversations in which subagents, consulted agents and passes run.
pub const SUBTASK_PREFIX: &str = "errand";

/// Returns the serialized name of a unit variant.
pub fn wire_name(variant: impl serde::Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

/// Parses a unit variant from its serialized name. The error lists the valid names.
pub fn from_wire_name<T: serde::de::DeserializeOwned>(name: &str) -> Result<T> {
    serde_json::from_value(name.into()).map_err(|error| Error::InvalidArgument(error.to_string()))
}

/// Returns an id's last eight characters. They are random, so they usually identify it.
pub fn short_id(id: &str) -> &str {
    &id[id.floor_char_boundary(id.len().saturating_sub(8))..]
}

/// Whether `typed` is a suffix of `id`, or a prefix of its `short_id` with at least four characters.
pub fn is_named(id: &str, typed: &str) -> bool {
    !typed.is_empty() && (id.ends_with(typed) || (typed.len() >= 4 && short_id(id).starts_with(typed)))
}

pub const HOW_TO_START: &str =
    "Start it with `systemctl --user start souveraine`, or by hand with `souveraine server`.";

#[cfg(test)]
#[test]
fn an_id_is_named_by_an_ending_or_by_a_start_of_what_is_shown() {
    let typed = ["c5a717c1", "c1", "c5a7", "c5a", "conv", ""];
    assert_eq!(
        typed.map(|typed| is_named("conv-0193-c5a717c1", typed)),
        [true, true, true, false, false, false]
    );
}
