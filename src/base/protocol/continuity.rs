//! Options and results of sync, `memory forget` and importing an agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::AgentId;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "they are the keys of a request")]
pub struct SyncOptions {
    /// A URL to set as the agent's git remote.
    pub url: Option<String>,
    /// The devices or unknown signers to accept, each named by its glyphs, key or commit.
    pub accept: Vec<String>,
    /// Replace the remote's history, where a sync would otherwise stop.
    #[serde(rename = "after_forget")]
    pub replaces: bool,
    /// Sync everything from now on, encrypted.
    pub all: bool,
    /// A device to remove, or a request to decline.
    pub remove: Option<String>,
    /// A new name for this device.
    pub name: Option<String>,
    pub new_recovery_key: bool,
    /// Whether the service has begun the sync by itself, so that nobody reads its result.
    #[serde(skip)]
    pub is_automatic: bool,
    /// How much an encrypted sync may send, and how much it may fetch. Only the service sets it.
    #[serde(skip)]
    pub max_bytes: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "they are the keys of a reply")]
pub struct Synced {
    pub remote: String,
    pub received: bool,
    pub sent: bool,
    /// Another device had run `memory forget`, and this sync applied that here too.
    pub forgot: bool,
    /// A phrase that one device had forgotten could not be inferred, so the other may still have it.
    pub may_remain: bool,
    pub conflicts: Vec<Conflict>,
    /// The signers that await the owner's approval. While there are any, nothing is merged or pushed.
    pub waiting: Vec<UnknownSigner>,
    pub encrypted: bool,
    /// The devices that ask to join.
    pub requests: Vec<JoinRequest>,
    /// This device's own request, while it waits to be admitted.
    pub own_request: Option<JoinRequest>,
    /// A new recovery key. It is stored nowhere, so this is the only time that it is given.
    pub recovery_key: Option<String>,
    pub notes: Vec<String>,
}

/// A device that asks to join an encrypted sync.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JoinRequest {
    pub public_key: String,
    pub glyphs: String,
}

/// The result of `agent clone`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cloned {
    Waiting {
        waiting: bool,
        #[serde(flatten)]
        request: JoinRequest,
    },
    Arrived(ImportedAgent),
}

/// One of the devices that an agent is synced to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceInfo {
    pub name: String,
    pub is_this: bool,
    pub glyphs: String,
    pub public_key: String,
    #[serde(flatten)]
    pub report: DeviceReport,
}

/// What a device last told the others about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceReport {
    /// When it last wrote to the remote. It is `None` for a device that was admitted and has not come yet.
    pub last_contact: Option<Timestamp>,
    /// The value of the belief `device.form_factor`, or "unknown".
    pub kind: String,
    pub is_in_use: bool,
    pub is_on_battery: bool,
    pub battery_percent: Option<u8>,
    /// The names of its surfaces, which is what the agent can do there.
    pub surfaces: Vec<String>,
}

/// A reminder that has fallen due, and is not yet done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FiredReminder {
    pub due: Timestamp,
    pub text: String,
    pub cause: String,
    pub until_done: bool,
    pub provenance: super::Provenance,
}

/// Two devices changed the same lines of `path`. The other device's version is at `copy`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    pub copy: String,
    /// If set, the conflict is that one device renamed `copy` to `path` while the other edited it.
    #[serde(default)]
    pub renamed: bool,
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { path, copy, renamed } = self;
        if *renamed {
            write!(f, "One device renamed {copy} to {path}, and the other changed it. Both files are kept.")
        } else {
            write!(f, "Both changed {path}. The other version is {copy}.")
        }
    }
}

/// A signer or author of commits whom the owner has not accepted on this device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum UnknownSigner {
    Device { glyphs: String, key: String },
    Unsigned { commit: String, author: String },
}

impl UnknownSigner {
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Device { key, .. } => Some(key),
            Self::Unsigned { .. } => None,
        }
    }

    /// Returns an unambiguous identifier: the device's key, or the unsigned commit's id.
    pub fn id(&self) -> &str {
        match self {
            Self::Device { key: id, .. } | Self::Unsigned { commit: id, .. } => id,
        }
    }
}

impl std::fmt::Display for UnknownSigner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Device { glyphs, key } => write!(f, "the device {glyphs} ({key})"),
            Self::Unsigned { commit, author } => write!(f, "the unsigned commit {commit:.12}, by {author}"),
        }
    }
}

/// How much text `memory forget` removes along with the phrase.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Phrase,
    /// Each line that contains the phrase.
    Line,
    /// Each memory file that contains the phrase. Outside memory, each line that does.
    File,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub found: Vec<Finding>,
    /// The phrase's words that also occur by themselves, each with the number of such files. They stay.
    pub words: std::collections::BTreeMap<String, usize>,
    /// Longer words that contain the phrase. They are left unchanged.
    pub within: Vec<String>,
    /// The service's files that cannot be searched or scrubbed, each with the reason.
    pub unsearched: Vec<String>,
    /// Places that may hold copies which `memory forget` does not remove.
    pub unreached: Vec<String>,
    /// Whether an encrypted sync passes the phrase on, to devices that may hold it even if this one does not.
    #[serde(default)]
    pub reaches_other_devices: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The path of a file, or of a repository's `.git`.
    pub place: String,
    /// The number of lines or git objects that contain the phrase.
    pub count: usize,
    pub sample: String,
    /// The file's path in memory, if `Extent::File` would delete it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// An agent that was imported, cloned or migrated.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportedAgent {
    pub id: AgentId,
    pub name: String,
    pub files: usize,
    pub conversations: usize,
    pub messages: usize,
    pub schedules: usize,
    /// Notes for the owner, such as what could not be imported unchanged.
    pub notes: Vec<String>,
}

/// What an import of another program's export added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportedConversations {
    /// The conversations that are new, or have gained messages.
    pub conversations: usize,
    pub messages: usize,
    /// The conversations that had nothing new.
    pub unchanged: usize,
    /// What was left out.
    pub notes: Vec<String>,
}
