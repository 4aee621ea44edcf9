//! The ids of agents, conversations, turns and actions. Each kind is a type, so that none is taken for another.
//!
//! What a user types to name one, which may be a name or part of an id, stays a `&str` until it is resolved.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Pass, wire_name};

const CONVERSATION: &str = "conv";
/// The prefix of incognito conversations and their turns, which are never written to disk.
const INCOGNITO: &str = "incognito";
/// The prefix of the conversations in which subagents, consulted agents and passes run.
const SUBTASK: &str = "errand";

macro_rules! id_types {
    ($($name:ident),*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.to_owned())
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

id_types!(AgentId, ConversationId, TurnId, ActionId);

impl AgentId {
    pub fn generate() -> Self {
        Self(format!("agent-{}", uuid::Uuid::new_v4()))
    }

    /// Whether the id is safe to use in folder names and in a D-Bus object path.
    pub fn is_valid(&self) -> bool {
        (1..=80).contains(&self.len())
            && self.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    }
}

impl ConversationId {
    pub fn generate() -> Self {
        Self(new_id(CONVERSATION))
    }

    pub fn generate_incognito() -> Self {
        Self(new_id(INCOGNITO))
    }

    /// Returns a new id for a subtask of this conversation. A subtask is not listed or searched, and is deleted
    /// with this conversation.
    pub fn generate_subtask(&self) -> Self {
        Self(new_id(&format!("{SUBTASK}-{self}")))
    }

    /// Returns the id of the conversation that holds a pass's last run.
    pub fn of_pass(pass: Pass) -> Self {
        Self(format!("{SUBTASK}-{}", wire_name(pass)))
    }

    /// Whether this is a user's or an app's conversation, and kept on disk.
    pub fn is_ordinary(&self) -> bool {
        self.after(CONVERSATION).is_some()
    }

    pub fn is_incognito(&self) -> bool {
        self.starts_with(INCOGNITO)
    }

    /// If this is a subtask's or a pass's conversation, returns the rest of the id, after the prefix.
    pub fn as_subtask(&self) -> Option<&str> {
        self.after(SUBTASK)
    }

    /// Returns the time at which an ordinary conversation's id was generated.
    pub fn created(&self) -> Option<jiff::Timestamp> {
        let (seconds, _) = self.after(CONVERSATION)?.parse::<uuid::Uuid>().ok()?.get_timestamp()?.to_unix();
        jiff::Timestamp::from_second(seconds.cast_signed()).ok()
    }

    fn after(&self, prefix: &str) -> Option<&str> {
        self.strip_prefix(prefix)?.strip_prefix('-')
    }
}

impl TurnId {
    pub fn generate() -> Self {
        Self(new_id("turn"))
    }

    /// Returns the id of the turn that records one run of a schedule. It is the same on every device.
    pub fn of_occurrence(schedule: &str, time: jiff::Timestamp) -> Self {
        Self(derived_id("turn", time, schedule))
    }

    pub fn generate_incognito() -> Self {
        Self(new_id(INCOGNITO))
    }

    pub fn is_incognito(&self) -> bool {
        self.starts_with(INCOGNITO)
    }
}

impl ActionId {
    pub fn generate() -> Self {
        Self(new_id("action"))
    }
}

/// Returns a new id such as `turn-0193…`. Ids of one kind sort by age.
pub fn new_id(kind: &str) -> String {
    format!("{kind}-{}", uuid::Uuid::now_v7())
}

/// Returns an id's last eight characters. They are random, so they usually identify it.
pub fn short_id(id: &str) -> &str {
    &id[id.floor_char_boundary(id.len().saturating_sub(8))..]
}

/// Whether `typed` is a suffix of `id`, or a prefix of its `short_id` with at least four characters.
pub fn is_named(id: &str, typed: &str) -> bool {
    !typed.is_empty() && (id.ends_with(typed) || (typed.len() >= 4 && short_id(id).starts_with(typed)))
}

/// Like `new_id`, but the same on every device and in every run, given the same time and name.
pub fn derived_id(kind: &str, time: jiff::Timestamp, name: &str) -> String {
    let (time, hash) = (time.as_millisecond().max(0).cast_unsigned(), Sha256::digest(name));
    let uuid = uuid::Builder::from_unix_timestamp_millis(time, hash.first_chunk().unwrap_or(&[0; 10]));
    format!("{kind}-{}", uuid.into_uuid())
}

#[cfg(test)]
#[test]
fn an_id_is_named_by_an_ending_or_by_a_start_of_what_is_shown() {
    let typed = ["c5a717c1", "c1", "c5a7", "c5a", "conv", ""];
    assert_eq!(
        typed.map(|typed| is_named("conv-0193-c5a717c1", typed)),
        [true, true, true, false, false, false]
    );
}
