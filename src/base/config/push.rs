//! The `[push]` config table: the ntfy topic that gets what nobody saw.

use serde::{Deserialize, Serialize};

use super::SecretRef;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Push {
    /// Whoever knows a topic's address can usually read it and write to it, so this is a secret.
    pub url: SecretRef,
    pub token: SecretRef,
    /// Whether a push has the notification's text, unless that is private.
    pub show_text: bool,
    /// Whether a token or a password may be sent over plain HTTP.
    pub trusted_network: bool,
}

impl Push {
    pub fn is_on(&self) -> bool {
        self.url != SecretRef::None
    }
}
