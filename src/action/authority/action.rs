//! The gate's inputs: a request, the action spec by which it is decided, and the action that carries it out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Scope;
use crate::base::protocol::{Access, ActionOutcome, Caller, Effect, Refusal, RefusalCode};

/// A request as the caller made it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub method: &'a str,
    pub arguments: &'a Value,
    /// The id of the action that this request undoes.
    pub undoes: Option<&'a str>,
}

/// What the gate must know of an action to decide on it.
#[derive(Debug, Clone)]
pub struct ActionSpec {
    pub effect: Effect,
    /// An exact description of what will happen, shown to the owner.
    pub summary: String,
    pub always: Always,
    /// The scope that an app needs for the action. Actions that need `Surfaces` are also rate-limited.
    pub needs: Access,
    pub runs_when_locked: bool,
    pub secrecy: Secrecy,
    /// Whether background work may do this without consent, as with the atmosphere and a pass's own notes.
    pub suits_background: bool,
    /// Another method with the same effect, whose policy rule therefore applies too.
    pub amounts_to: Option<String>,
    /// Where the arguments are sent, if private memory must not go there without consent.
    pub sink: Option<Sink>,
    /// Whether the action gives the agent or the service lasting instructions.
    /// After outside text, that needs consent.
    pub is_standing_order: bool,
}

/// How secret the files that an action touches are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    None,
    /// The files may hold secrets. The owner is asked, unless `secrets` in the policy says otherwise.
    Hidden,
    /// The files are known to hold secrets.
    /// The action is refused, unless `secrets` in the policy says otherwise.
    Secret,
}

/// A channel through which text can leave its conversation.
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
    /// The owner is asked once, whatever the policy says, and any yes grants this scope from then on.
    Lasting(Scope),
    /// The action needs consent each time, whatever the policy says.
    Never,
}

/// A validated request, ready to be carried out.
pub trait Action {
    fn spec(&self) -> ActionSpec;

    /// Carries out the action, and then checks whether its effect is visible.
    fn attempt(self) -> impl Future<Output = Attempt> + Send;
}

/// An action made of an action spec and a future.
pub struct FnAction<F>(pub ActionSpec, pub F);

pub struct Attempt {
    pub outcome: ActionOutcome,
    /// How to undo the action, or `None` if nothing changed or it cannot be undone.
    pub inverse: Option<Inverse>,
}

/// How to undo an action, and how to check that the state has not changed since. It is stored in the trail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Inverse {
    /// A surface call. `left` lists the expectations, in manifest form, that the state must still meet.
    /// `place` is equal for calls that change the same thing.
    Surface {
        method: String,
        arguments: Value,
        left: Value,
        place: String,
    },
    /// An atmosphere change. `before` and `left` (the state after it) are each a name and a colour.
    Atmosphere {
        before: (String, String),
        left: (String, String),
        /// The owner made the change during a hold, so the hold does not block the undo for its `until`.
        #[serde(default)]
        was_held: bool,
    },
    Memory {
        agent: String,
        commit: String,
    },
    /// A file change. `before` and `left` (the state after it) are SHA-256 hashes, or `None` for no file.
    /// `before` also names the saved copy.
    File {
        path: PathBuf,
        before: Option<String>,
        left: Option<String>,
        effect: Effect,
        /// The file's modification time before the change.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        modified: Option<jiff::Timestamp>,
    },
}

impl Inverse {
    /// Returns a key for what the action changed. Memory needs none, since git detects conflicts itself.
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Surface { place, .. } => Some(place.clone()),
            Self::Atmosphere { .. } => Some("atmosphere".into()),
            Self::File { path, .. } => Some(path.display().to_string()),
            Self::Memory { .. } => None,
        }
    }
}

/// Returns the refusal for an undo that would overwrite a newer change.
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
