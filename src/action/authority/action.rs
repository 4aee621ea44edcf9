//! What the gate is handed: a request, the terms on which to decide it, and a way to carry it out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Scope;
use crate::base::protocol::{Access, ActionOutcome, Caller, Effect, Refusal, RefusalCode};

/// What is asked for, as the caller put it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub method: &'a str,
    pub arguments: &'a Value,
    /// The action that this one takes back.
    pub undoes: Option<&'a str>,
}

/// What the gate must know of an action to decide on it.
#[derive(Debug, Clone)]
pub struct ActionSpec {
    pub effect: Effect,
    /// Exactly what will happen, for the owner to read.
    pub summary: String,
    pub always: Always,
    /// The scope that an app needs for it. Calls under `Surfaces` are also limited in rate.
    pub needs: Access,
    pub runs_when_locked: bool,
    pub secrecy: Secrecy,
    /// Background work may make this change unasked: the atmosphere, and a pass's own notes.
    pub suits_background: bool,
    /// Another method that does the same, and whose rule therefore binds too.
    pub amounts_to: Option<String>,
    /// Where its arguments go, if private memory must not go there unasked.
    pub sink: Option<Sink>,
    /// It instructs the agent or the service from now on, which outside text must not do unasked.
    pub is_standing_order: bool,
}

/// Of the files that an action touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    None,
    /// They may hold secrets. The owner is asked, unless `secrets` in the policy says otherwise.
    Hidden,
    /// They are known to. It is refused, unless `secrets` in the policy says otherwise.
    Secret,
}

/// A way by which words leave the conversation that they were said in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sink {
    /// Memory outside `private/`, which is synced and which apps can read.
    SharedMemory,
    /// The network, or a program that may use it.
    Network,
    /// Background work, whose notes are shared memory.
    Background,
}

/// What the answer "always" would cover.
#[derive(Debug, Clone)]
pub enum Always {
    ThisMethod,
    Within(Scope),
    /// It is asked about once, whatever the policy says, and any yes covers this scope from then on.
    Lasting(Scope),
    /// It needs consent each time, whatever the policy says.
    Never,
}

/// A request that its provider has found valid.
pub trait Action {
    fn spec(&self) -> ActionSpec;

    /// Carries it out, and then looks whether the effect is there.
    fn attempt(self) -> impl Future<Output = Attempt> + Send;
}

/// An action that is no more than its terms and a piece of work.
pub struct FnAction<F>(pub ActionSpec, pub F);

pub struct Attempt {
    pub outcome: ActionOutcome,
    /// `None` if nothing changed, or it cannot be changed back.
    pub inverse: Option<Inverse>,
}

/// How to take an action back, and how to tell that the state has not moved on since. The trail keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Inverse {
    /// `left` is a list of expectations, in a manifest's form, that the state must still meet. `place`
    /// is the same for calls that change the same thing.
    Surface {
        method: String,
        arguments: Value,
        left: Value,
        place: String,
    },
    /// Both are a name and a colour.
    Atmosphere {
        before: (String, String),
        left: (String, String),
        /// The owner set it while holding it, so the hold does not keep its `until` from ending.
        #[serde(default)]
        was_held: bool,
    },
    Memory {
        agent: String,
        commit: String,
    },
    /// Both are SHA-256 sums, or `None` for no file. `before` names a kept copy.
    File {
        path: PathBuf,
        before: Option<String>,
        left: Option<String>,
        effect: Effect,
        /// Of the file as it was before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        modified: Option<jiff::Timestamp>,
    },
}

impl Inverse {
    /// What the action changed. Memory has no need of one, since git finds a conflict by itself.
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Surface { place, .. } => Some(place.clone()),
            Self::Atmosphere { .. } => Some("atmosphere".into()),
            Self::File { path, .. } => Some(path.display().to_string()),
            Self::Memory { .. } => None,
        }
    }
}

/// Refuses an undo that would overwrite something newer.
pub fn moved_on(how: &str) -> Refusal {
    let reason = format!("the state has moved on, and stays as it is: {how}");
    Refusal { code: RefusalCode::RefusedByState, reason, is_overtaken: true }
}

impl<'a> Request<'a> {
    pub fn new(caller: &'a Caller, method: &'a str, arguments: &'a Value) -> Self {
        Self { caller, method, arguments, undoes: None }
    }

    pub fn undoing(self, action: &'a str) -> Self {
        Self { undoes: Some(action), ..self }
    }
}

impl ActionSpec {
    pub fn new(effect: Effect, summary: impl Into<String>) -> Self {
        Self {
            effect,
            summary: summary.into(),
            always: Always::ThisMethod,
            needs: Access::All,
            runs_when_locked: true,
            secrecy: Secrecy::None,
            suits_background: false,
            amounts_to: None,
            sink: None,
            is_standing_order: false,
        }
    }

    pub fn needing(self, needs: Access) -> Self {
        Self { needs, ..self }
    }
}

impl<F: Future<Output = Attempt> + Send> Action for FnAction<F> {
    fn spec(&self) -> ActionSpec {
        self.0.clone()
    }

    fn attempt(self) -> impl Future<Output = Attempt> + Send {
        self.1
    }
}

impl From<ActionOutcome> for Attempt {
    fn from(outcome: ActionOutcome) -> Self {
        Self { outcome, inverse: None }
    }
}
