//! What a device keeps between two syncs, in the agent's folder `sync`. Every function blocks on disk I/O.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::shared::Shared;
use crate::base::protocol::ConversationId;
use crate::base::{disk, persisted};
use crate::store::record::Cursor;

const STATE_FILE: &str = "state.json";
const PUSHED_FILE: &str = "pushed.json";

/// A device that loses this joins again: it reads the whole log, and takes its settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The last batch that was merged or sent. It is `None` until the device has joined.
    pub position: Option<Position>,
    /// The shared state after that batch.
    pub shared: Shared,
    pub cursors: BTreeMap<ConversationId, Cursor>,
    /// The agent's name here, if another agent has its shared one.
    pub alias: Option<String>,
    /// Whether `shared` has removals or forgotten phrases that the log lacks, which only a snapshot can bring.
    pub owes_snapshot: bool,
    /// Whether the current recovery key was made by a sync that ended before it could be shown.
    pub owes_recovery_key: bool,
}

/// The batch that this device last began to push. It is noted first, since a push can succeed unseen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pushed {
    pub digest: String,
    pub has_recovery_key: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub commit: String,
    pub sequence: u64,
    /// The hash of the batch's header, which the next batch names.
    pub digest: String,
    /// The size of the log's first batch, and of all of it.
    pub snapshot_bytes: u64,
    pub log_bytes: u64,
}

impl State {
    pub fn load(dir: &Path) -> io::Result<Self> {
        persisted::read(&dir.join(STATE_FILE))
    }

    pub fn save(&self, dir: &Path) -> io::Result<()> {
        disk::replace(&dir.join(STATE_FILE), serde_json::to_vec(self)?)
    }
}

impl Pushed {
    pub fn load(dir: &Path) -> io::Result<Self> {
        persisted::read(&dir.join(PUSHED_FILE))
    }

    pub fn save(&self, dir: &Path) -> io::Result<()> {
        disk::replace(&dir.join(PUSHED_FILE), serde_json::to_vec(self)?)
    }
}
