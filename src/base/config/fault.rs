//! What an error in the config does to the rest. Its key counts as not set, unless that would allow more than was
//! meant or use the wrong thing. Then the key is as strict as it can be, or what needs it is refused.

use std::fmt;

use super::{Config, Error, Policy, Settings, Verdict};

/// A file with more errors than this is refused whole.
pub const MAX_FAULTS: usize = 20;
/// The tables whose keys are names that the user chooses, each for a table of its own.
pub const GROUPS: [&str; 4] = ["providers", "mcp", "calendars", "prices"];

/// The keys whose default may allow more than was meant, and what an error in each does instead.
const LIMITS: [(&[&str], &str); 13] = [
    (&["policy"], "only you can take actions"),
    (&["server"], "the HTTP API is off"),
    (&["spending"], "only the local model is used"),
    (&["consciousness"], "background work waits"),
    (&["subagent"], "there are no subagents"),
    (&["surfaces"], "only you can call surfaces"),
    (&["reflexes"], "reflexes are off"),
    (&["body", "off"], "the body senses only the lock"),
    (&["body", "learn"], "the body does not learn"),
    (&["recall", "automatic"], "nothing is recalled unasked"),
    (&["bifrost", "private_memory"], "that server gets no private memory"),
    (&["providers", "*", "private_memory"], "that server gets no private memory"),
    (&["mcp", "*", "disabled"], "that MCP server is off"),
];
/// The keys of a model server that say where a request goes, on whose account, and on what terms.
const SERVER_KEYS: [&str; 7] =
    ["base_url", "api_key", "virtual_key", "headers", "extra_body", "dialect", "max_output_tokens"];

/// An error in the config file.
#[derive(Debug, Clone)]
pub struct Fault {
    /// The key that it concerns, or the table if it may concern any key there.
    pub(super) key: Vec<String>,
    /// It names the file, the line and the key.
    pub(super) message: String,
    /// Whether its table has kept the values from before a reload, so that it does no harm.
    pub(super) has_old_values: bool,
}

impl Fault {
    pub(super) fn new(key: &[impl AsRef<str>], Error(message): Error) -> Self {
        Self {
            key: key.iter().map(|part| part.as_ref().to_owned()).collect(),
            message,
            has_old_values: false,
        }
    }

    /// Whether one of the two keys lies within the other. `*` stands for any name.
    pub(super) fn affects(&self, key: &[impl AsRef<str>]) -> bool {
        !self.has_old_values
            && self.key.iter().zip(key).all(|(own, part)| [&**own, "*"].contains(&part.as_ref()))
    }

    pub(super) fn is_in_limit(&self) -> bool {
        self.consequence().is_some()
    }

    fn consequence(&self) -> Option<&'static str> {
        LIMITS.iter().find(|(key, _)| self.affects(key)).map(|(_, consequence)| *consequence)
    }

    /// Returns the name of its table, such as `bifrost` or `mcp.NAME`, in parts.
    pub(super) fn table(&self) -> &[String] {
        let is_in_group = self.key.first().is_some_and(|first| GROUPS.contains(&&**first));
        &self.key[..self.key.len().min(1 + usize::from(is_in_group))]
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.consequence() {
            _ if self.has_old_values => {
                write!(f, "[{}] was not reloaded: {}", self.table().join("."), self.message)
            }
            Some(consequence) => write!(f, "{} (until that is fixed, {consequence})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Gives each of the `LIMITS` that has an error its strictest value. One that has no such value is checked with
/// `Settings::require` where it applies.
pub fn restrict(config: &mut Config, faults: &[Fault]) {
    let is_sound = |key: &[&str]| !faults.iter().any(|fault| fault.affects(key));
    if !is_sound(&["policy"]) {
        config.policy = Policy::denying_all();
    }
    config.server.enabled &= is_sound(&["server"]);
    config.body.learn &= is_sound(&["body", "learn"]);
    config.reflexes.enabled &= is_sound(&["reflexes"]);
    config.recall.automatic &= is_sound(&["recall", "automatic"]);
    if !is_sound(&["bifrost", "private_memory"]) {
        config.bifrost.private_memory = Verdict::Deny;
    }
    for (name, provider) in &mut config.providers {
        if !is_sound(&["providers", name, "private_memory"]) {
            provider.private_memory = Verdict::Deny;
        }
    }
    // The server stays listed, so that its secrets are still masked.
    for (name, server) in &mut config.mcp {
        server.disabled |= !is_sound(&["mcp", name]);
    }
}

impl Settings {
    /// Fails with the cause if the config has an error in this key or table.
    pub fn require(&self, key: &[&str]) -> Result<(), Error> {
        match self.faults.iter().find(|fault| fault.affects(key)) {
            Some(fault) => Err(Error(format!("the config has an error: {}", fault.message))),
            None => Ok(()),
        }
    }

    /// Like `require`, for all that it takes to use a model. `None` is the primary one.
    pub fn require_model(&self, name: Option<&str>) -> Result<(), Error> {
        let Config { bifrost, providers, spending, .. } = &self.config;
        if name.is_none() {
            self.require(&["bifrost", "primary_model"])?;
        }
        let require_all = |table: &[&str], keys: &[&str]| {
            keys.iter().try_for_each(|key| self.require(&[table, &[key]].concat()))
        };
        let require_local = || require_all(&["local"], &["server", "chat_template"]);
        // A provider whose table is unreadable is still no model of the main server.
        let is_provider =
            |name: &str| providers.contains_key(name) || self.require(&["providers", name]).is_err();
        match name.or(bifrost.primary_model.as_deref()).and_then(|name| name.split_once(':')) {
            Some(("local", _)) => return require_local(),
            Some((prefix, _)) if is_provider(prefix) => require_all(&["providers", prefix], &SERVER_KEYS)?,
            _ if bifrost.base_url.is_none() => {
                return self.require(&["bifrost", "base_url"]).and_then(|()| require_local());
            }
            _ => require_all(&["bifrost"], &SERVER_KEYS)?,
        }
        self.require(&["spending"])?;
        spending.daily_limit.map_or(Ok(()), |_| self.require(&["prices"]))
    }
}
