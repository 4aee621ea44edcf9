//! What the gate must know of a request to decide on it.

use super::Scope;
use crate::base::protocol::{Access, Caller, Effect};

/// Who asks to call which method.
#[derive(Clone, Copy)]
pub struct AccessRequest<'a> {
    pub caller: &'a Caller,
    pub method: &'a str,
    pub is_undo: bool,
}

/// What the gate must know of an action to decide on it.
#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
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
    /// Whether only the agent that the owner is talking with may ask for this.
    pub needs_conversation: bool,
    /// Another method with the same effect, whose policy rule therefore applies too.
    pub amounts_to: Option<String>,
    /// Where the arguments are sent, if private memory must not go there without consent.
    pub sink: Option<Sink>,
    /// Whether the action gives the agent or the service lasting instructions.
    /// After outside text, that needs consent.
    pub is_standing_order: bool,
    /// The text of a shell command, which an allowance may name.
    pub script: Option<String>,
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
            needs_conversation: false,
            amounts_to: None,
            sink: None,
            is_standing_order: false,
            script: None,
        }
    }

    pub fn needing(self, needs: Access) -> Self {
        Self { needs, ..self }
    }
}
