//! The inverse of an action, which the trail stores for `undo`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::changes::Receipt;
use crate::base::config::Scheme;
use crate::base::protocol::{AgentId, Effect, Refusal, RefusalCode};
use crate::store::memfs::MemFs;

/// How to undo an action, and how to check that the state has not changed since. It is stored in the trail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Inverse {
    /// A surface call. `left` lists the expectations, in manifest form, that the state must still meet.
    /// `place` is equal for calls that change the same thing.
    Surface {
        method: String,
        arguments: Value,
        left: Value,
        place: String,
    },
    /// An atmosphere change. `before` and `left` (the state after it) are each a name and a colour.
    Atmosphere {
        before: (String, String),
        left: (String, String),
        /// The owner made the change during a hold, so the hold does not block the undo for its `until`.
        #[serde(default)]
        was_held: bool,
        /// The scheme that was chosen before, if the change chose another.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        scheme: Option<Scheme>,
    },
    Memory {
        agent: AgentId,
        commit: String,
    },
    /// A file change. `before` and `left` (the state after it) are SHA-256 hashes, or `None` for no file.
    /// `before` also names the saved copy.
    File {
        path: PathBuf,
        before: Option<String>,
        left: Option<String>,
        effect: Effect,
        /// The file's modification time before the change.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        modified: Option<jiff::Timestamp>,
    },
    /// A command's changes to files.
    Command {
        #[serde(flatten)]
        receipt: Receipt,
        effect: Effect,
    },
    Event(EventVersion),
}

/// A change to an event on a CalDAV server. `None` stands for no event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventVersion {
    /// The calendar's `remote::account_id`.
    pub account: String,
    /// Relative to the calendar's address if it can be, since that address is a secret.
    pub href: String,
    /// The name of the saved copy.
    pub before: Option<String>,
    /// The event's fingerprint after the change.
    pub left: Option<String>,
    pub effect: Effect,
}

impl Inverse {
    pub fn of_commit(memory: &MemFs, commit: String) -> Self {
        Self::Memory { agent: memory.agent().to_owned(), commit }
    }

    /// Returns a key for what the action changed. The other kinds need none, since each detects its own conflicts.
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Surface { place, .. } => Some(place.clone()),
            Self::Atmosphere { .. } => Some("atmosphere".into()),
            Self::File { path, .. } => Some(path.display().to_string()),
            Self::Memory { .. } | Self::Command { .. } | Self::Event(_) => None,
        }
    }
}

/// Returns the refusal for an undo that would overwrite a newer change.
pub fn overtaken(how: &str) -> Refusal {
    let reason = format!("the state has moved on, so nothing was undone: {how}");
    Refusal { code: RefusalCode::RefusedByState, reason, is_overtaken: true }
}
