//! Searches, their hits, and the state of the index.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{ConversationId, Provenance, short_id};

/// What the address of a message starts with. The agent reads such an address as it would a memory path.
const ADDRESS_PREFIX: &str = "conversation/";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SearchOptions {
    pub limit: Option<usize>,
    pub since: Option<String>,
    pub until: Option<String>,
}

/// A search result: one message, or one passage of a note.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub text: String,
    pub time: Timestamp,
    /// A copy of `path` or `conversation`, whichever is set.
    pub source: String,
    /// A memory path, or the absolute path of a file outside memory.
    pub path: Option<String>,
    pub conversation: Option<ConversationId>,
    pub entry: Option<String>,
    pub role: Option<String>,
    pub speaker: Option<String>,
    pub score: f64,
    #[serde(skip)]
    pub provenance: Provenance,
}

/// A search's hits, and a sentence on what it could not cover, if there is anything.
#[derive(Debug, Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    pub caveat: Option<String>,
}

/// A hit as a model is shown it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub text: String,
    pub day: Date,
    /// A note's path, or who said it.
    pub from: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
}

impl Quote {
    /// `text` is the part of the hit to show.
    pub fn new(hit: &Hit, text: &str, zone: &TimeZone) -> Self {
        let from = hit.path.as_deref().or(hit.speaker.as_deref()).or(hit.role.as_deref()).unwrap_or("title");
        Self {
            text: text.replace('\n', " "),
            day: zone.to_datetime(hit.time).date(),
            from: from.replace('\n', " "),
            conversation: hit.conversation.clone(),
            entry: hit.entry.clone(),
        }
    }

    /// Returns how the address of each of a conversation's messages starts.
    pub fn address_of(conversation: &ConversationId) -> String {
        format!("{ADDRESS_PREFIX}{}/", short_id(conversation))
    }

    /// Splits a message's address into the ends of its conversation's id and of its own.
    pub fn parse_address(address: &str) -> Option<(&str, &str)> {
        let is_id = |id: &str| id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let ids = address.trim().trim_end_matches(".md").strip_prefix(ADDRESS_PREFIX)?.split_once('/');
        ids.filter(|(conversation, entry)| is_id(conversation) && is_id(entry))
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}", self.from)?;
        if let Some((conversation, entry)) = self.conversation.as_ref().zip(self.entry.as_ref()) {
            write!(f, " in {}{}", Self::address_of(conversation), short_id(entry))?;
        }
        write!(f, ", {}] {}", self.day, self.text)
    }
}

/// How far an agent's search has caught up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexStatus {
    /// The notes and conversations whose words are not indexed yet.
    pub unread: usize,
    /// The model that makes the vectors. Without one, search is by words alone, and the rest is 0.
    pub model: Option<String>,
    /// The passages that the model may read, and how many of those have no vector yet.
    pub passages: usize,
    pub missing: usize,
    /// The passages that are private, and that the model may not read.
    pub withheld: usize,
    /// Why the model's last request failed.
    pub problem: Option<String>,
}

impl IndexStatus {
    /// Returns a sentence for the user or the model if a search by meaning is incomplete.
    pub fn caveat(&self) -> Option<String> {
        let Self { passages, missing, .. } = self;
        match &self.problem {
            Some(problem) => Some(format!("This search was by words alone. {problem}")),
            None if *missing > 0 => Some(format!(
                "{missing} of {passages} passages are not yet indexed by meaning, and were searched by words alone."
            )),
            None => None,
        }
    }
}
