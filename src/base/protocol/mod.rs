//! The data types that the service and its clients share. Nothing here carries out an action.

mod action;
mod agenda;
mod baseline;
mod caller;
mod content;
mod continuity;
mod entry;
mod error;
mod id;
mod model;
mod report;
mod search;
mod thought;

pub use action::{
    ActionOutcome, ActionRecord, ActionRequest, ActionStatus, Answer, ConsentRequest, Decision, Effect,
    GrantInfo, Refusal, RefusalCode, UndoState, UndoStep,
};
pub use agenda::{Agenda, CalendarEvent};
pub use baseline::*;
pub use caller::{Access, Allowance, Caller, CallerRole, DelegatedCaller};
pub use content::{Attachment, Blob, Content, Part, Provenance};
pub use continuity::{
    Cloned, Conflict, DeviceInfo, DeviceReport, Extent, Finding, Findings, FiredReminder, ImportedAgent,
    ImportedConversations, JoinRequest, SyncOptions, Synced, UnknownSigner,
};
pub use entry::{
    Call, CallResult, Carryover, Compaction, Entry, Kind, Reasoning, ReflexRun, Step, TurnOutcome, View,
};
pub use error::{Error, Result};
pub use id::{ActionId, AgentId, ConversationId, TurnId, derived_id, is_named, new_id, short_id};
pub use model::{Dialect, Purpose, SentRequest, Usage, UsageReport, UsageRow, UsageTotal};
pub use report::{
    AgentInfo, AgentSettings, Bandwidth, Belief, Change, Charge, ConversationInfo, Dependency, Health,
    ImportedMessage, JobInfo, JobKind, JobStatus, MemoryFile, Progress, ReflexInfo, ScheduleInfo,
    ScheduleKind, Stage, TokenInfo, Trend,
};
pub use search::{Found, Hit, IndexStatus, Quote, SearchOptions};
pub use thought::{Energy, Heat, Pass, PassInfo, Thought, Todo, TodoStatus, Urgency};

/// A JSON object whose schema is defined elsewhere, or that must pass through unchanged.
pub type Object = serde_json::Map<String, serde_json::Value>;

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

/// For `skip_serializing_if`.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub const HOW_TO_START: &str =
    "Start it with `systemctl --user start souveraine`, or by hand with `souveraine server`.";
