//! What comes of syncing, forgetting and bringing an agent in.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncOptions {
    /// It becomes the agent's remote.
    pub url: Option<String>,
    /// Strangers, each by its glyphs, its key or its commit.
    pub accept: Vec<String>,
    pub after_forget: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "they are the keys of a reply")]
pub struct Synced {
    pub remote: String,
    pub received: bool,
    pub sent: bool,
    /// Another device had forgotten something, and so has this one now.
    pub forgot: bool,
    /// A phrase that one side had forgotten could not be made out, so the other may still have it.
    pub may_remain: bool,
    pub conflicts: Vec<Conflict>,
    /// While there are any, nothing is merged or sent.
    pub waiting: Vec<UnknownSigner>,
}

/// Two devices changed the same lines of `path`. The other device's version is at `copy`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    pub copy: String,
    /// Instead, one renamed `copy` to `path` while the other changed it.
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

/// The maker of commits that the owner has not accepted on this device.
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

    /// What names it beyond doubt.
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

/// How much goes with a phrase that is forgotten.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Phrase,
    /// Each line that holds it.
    Line,
    /// Each file of memory that holds it, and elsewhere each line.
    File,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub found: Vec<Finding>,
    /// Longer words that hold the phrase. They stay.
    pub within: Vec<String>,
    /// Files of the service's that cannot be searched, or cannot lose the phrase, each with the cause.
    pub unsearched: Vec<String>,
    /// Where there may be copies that forgetting leaves.
    pub unreached: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// A file, or a repository's `.git`.
    pub place: String,
    /// The lines or objects that hold the phrase.
    pub count: usize,
    pub sample: String,
    /// Its path in memory, if it is a file that the extent `file` deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// An agent that was imported, cloned or migrated.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportedAgent {
    pub id: String,
    pub name: String,
    pub files: usize,
    pub conversations: usize,
    pub messages: usize,
    pub schedules: usize,
    /// What did not come over as it was, and what the owner should know.
    pub notes: Vec<String>,
}
