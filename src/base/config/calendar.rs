//! The `[calendars.NAME]` config table: one of the user's calendars.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::SecretRef;
use super::values::blank_is_none;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calendar {
    /// An iCalendar file, or a folder of them.
    #[serde(deserialize_with = "blank_is_none")]
    pub path: Option<PathBuf>,
    /// A feed or a CalDAV server. Whoever knows a feed's address can read it, so this is a secret.
    pub url: SecretRef,
    #[serde(deserialize_with = "blank_is_none")]
    pub username: Option<String>,
    pub password: SecretRef,
    /// Whether the login may be sent over plain HTTP.
    pub trusted_network: bool,
    /// Whether its events take the user's time. Those of a colleague's calendar do not.
    pub busy: bool,
}

impl Default for Calendar {
    fn default() -> Self {
        Self {
            path: None,
            url: SecretRef::None,
            username: None,
            password: SecretRef::None,
            trusted_network: false,
            busy: true,
        }
    }
}

impl Calendar {
    /// Returns what is wrong with this table or its name, if anything.
    pub fn find_problem(&self, name: &str) -> Option<&'static str> {
        let has_scheme = |url: &str| {
            ["http://", "https://", "webcal://", "webcals://"]
                .iter()
                .any(|it| url.to_lowercase().starts_with(it))
        };
        match (&self.path, &self.url) {
            _ if name.is_empty() || name.contains('/') => {
                Some("the name must not be empty, or contain a slash")
            }
            (None, SecretRef::Literal(url)) if !has_scheme(url.expose()) => {
                Some("url must start with https://, http:// or webcal://; for a file, use path")
            }
            (path, url) if path.is_some() == (*url != SecretRef::None) => {
                Some("it needs either a path or a url")
            }
            _ if self.password != SecretRef::None && self.username.is_none() => {
                Some("a password needs a username")
            }
            _ => None,
        }
    }
}
