//! Callers of actions, with their roles and scopes.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Provenance, TurnId, wire_name};

#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    /// The user, acting through the terminal or the shell.
    Owner,
    Delegated(DelegatedCaller),
}

/// An agent or app that acts for the owner. Work that it delegates gets a copy, never with more rights.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DelegatedCaller {
    /// The agent's id, or what else the trail calls this caller, such as `app:NAME`.
    pub id: String,
    /// The display name, such as "a subagent of Mira".
    pub title: String,
    /// The id of the top-level turn that led to this call.
    pub turn: Option<TurnId>,
    pub sees_private: bool,
    /// Whether this is a subagent or a consulted agent, which may run on after the turn that started it.
    pub is_subtask: bool,
    pub role: CallerRole,
    /// The token name of the remote device that the user is at. That device's surfaces take precedence.
    pub remote_device: Option<String>,
    /// The provenance of everything that the caller's model had read when it requested the action.
    pub provenance: Provenance,
    pub allowance: Box<Allowance>,
}

/// What the owner has allowed one heartbeat, or one command of a rule, to use while nobody is there to ask.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowance {
    /// For `web.fetch`, and for commands.
    pub hosts: Vec<String>,
    /// Each is a whole command, which must be run exactly so.
    pub commands: Vec<String>,
    /// Methods as the policy names them, such as `mcp.mail.search`.
    pub tools: Vec<String>,
    /// The folders that a rule's command changes.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

impl Allowance {
    /// Returns a phrase for each thing that is allowed.
    pub fn phrases(&self) -> Vec<String> {
        let hosts = self.hosts.iter().map(|host| format!("reach {host}"));
        let commands = self.commands.iter().map(|command| format!("run `{command}`"));
        hosts.chain(commands).chain(self.tools.iter().map(|tool| format!("use {tool}"))).collect()
    }
}

/// The role that decides a delegated caller's rights, written `agent`, `background` or `app:SCOPE,SCOPE`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum CallerRole {
    /// The agent, in a turn that the owner started.
    #[default]
    Agent,
    Background,
    App(Vec<Access>),
    /// A rule, whose calls the owner approved in advance. No caller can claim this role.
    Rule,
}

/// A scope that an app's token can carry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Chat,
    MemoryRead,
    MemoryWrite,
    Body,
    Surfaces,
    All,
}

impl Caller {
    /// Returns the owner or, with a `role`, a script of the owner's that limits itself to that role's rights.
    pub fn acting_as(role: Option<CallerRole>) -> Self {
        role.map_or(Self::Owner, |role| {
            let id = role.kind().to_owned();
            let title = format!("A script with the rights of {}", role.title());
            Self::Delegated(DelegatedCaller { id, title, role, ..DelegatedCaller::default() })
        })
    }

    pub fn rule(title: String) -> Self {
        Self::Delegated(DelegatedCaller {
            id: "rule".into(),
            title,
            role: CallerRole::Rule,
            ..DelegatedCaller::default()
        })
    }

    /// Returns the provenance of the caller's request. The owner's is neither private nor outside text.
    pub fn provenance(&self) -> Provenance {
        match self {
            Self::Owner => Provenance::default(),
            Self::Delegated(delegate) => delegate.provenance.clone(),
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Owner => "owner",
            Self::Delegated(delegate) => &delegate.id,
        }
    }
}

impl CallerRole {
    /// Returns the role's name without scopes. An "always" grant applies to one such kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Background => "background",
            Self::App(_) => "app",
            Self::Rule => "rule",
        }
    }

    /// Whether this is the agent at work for its owner, in a conversation or in the background.
    pub fn is_own(&self) -> bool {
        matches!(self, Self::Agent | Self::Background)
    }

    /// Whether the role has this scope. Only an app can lack one.
    pub fn covers(&self, scope: Access) -> bool {
        let Self::App(scopes) = self else { return true };
        scopes.contains(&scope) || scopes.contains(&Access::All)
    }

    pub fn title(&self) -> &'static str {
        match self {
            Self::Agent => "the agent",
            Self::Background => "background work",
            Self::App(_) => "an app",
            Self::Rule => "a rule",
        }
    }
}

impl FromStr for CallerRole {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').unwrap_or((text, "")) {
            ("agent", "") => Ok(Self::Agent),
            ("background", "") => Ok(Self::Background),
            ("app", scopes) => {
                let scopes = scopes.split(',').map(str::trim).filter(|scope| !scope.is_empty());
                let scopes =
                    scopes.map(|scope| serde_json::from_value(scope.into())).collect::<Result<_, _>>();
                scopes.map(Self::App).map_err(|_| {
                    "an app's scopes are chat, memory_read, memory_write, body, surfaces and all".into()
                })
            }
            _ => Err("expected agent, background, or app:SCOPE,SCOPE".into()),
        }
    }
}

impl fmt::Display for CallerRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::App(scopes) => {
                write!(f, "app:{}", scopes.iter().map(wire_name).collect::<Vec<_>>().join(","))
            }
            other => f.write_str(other.kind()),
        }
    }
}

impl TryFrom<String> for CallerRole {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<CallerRole> for String {
    fn from(role: CallerRole) -> Self {
        role.to_string()
    }
}
