//! Types that describe actions: consent requests, the gate's decisions, outcomes and trail records.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ActionId, AgentId, DelegatedCaller, Error, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConsentRequest {
    pub id: String,
    pub time: Timestamp,
    pub agent: AgentId,
    pub asker: String,
    pub turn: TurnId,
    pub method: String,
    /// An exact description of what will happen.
    pub action: String,
    /// What "always" would cover, if that answer can be given.
    pub always: Option<String>,
    /// Whether this is a one-time question, for which any yes counts as "always".
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lasting: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Once,
    Always,
    No,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GrantInfo {
    pub id: String,
    pub time: Timestamp,
    pub caller: String,
    pub scope: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Reversible,
    /// It cannot be undone, or it discloses something.
    Disruptive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionStatus {
    /// The action ran, and its effect was observed.
    Done,
    /// The provider accepted the call, but its effect was not observed.
    Unconfirmed,
    Refused,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalCode {
    UnknownMethod,
    InvalidArgument,
    NotPermitted,
    RefusedByState,
    Unavailable,
    Declined,
}

impl RefusalCode {
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { code: self, reason: reason.into(), is_overtaken: false }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    pub code: RefusalCode,
    pub reason: String,
    /// Whether this refuses an undo that would have overwritten a newer change.
    pub is_overtaken: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionOutcome {
    pub status: ActionStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<RefusalCode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// The action's id, if it can be undone.
    #[serde(skip)]
    pub undoable: Option<ActionId>,
    /// See `Refusal::is_overtaken`.
    #[serde(skip)]
    pub is_overtaken: bool,
}

impl ActionOutcome {
    pub fn done(result: Option<Value>) -> Self {
        Self {
            status: ActionStatus::Done,
            code: None,
            reason: None,
            result,
            undoable: None,
            is_overtaken: false,
        }
    }

    pub fn unconfirmed(reason: impl Into<String>, result: Option<Value>) -> Self {
        Self { status: ActionStatus::Unconfirmed, reason: Some(reason.into()), ..Self::done(result) }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self { status: ActionStatus::Failed, reason: Some(reason.into()), ..Self::done(None) }
    }

    /// Converts the outcome of an action that was not attempted into an error.
    pub fn into_error(self) -> Error {
        let reason = self.reason.unwrap_or_default();
        if self.code.is_some() { Error::NotPermitted(reason) } else { Error::Failed(reason) }
    }

    /// Whether the action was carried out, confirmed or not.
    pub fn went_ahead(&self) -> bool {
        matches!(self.status, ActionStatus::Done | ActionStatus::Unconfirmed)
    }
}

impl From<Refusal> for ActionOutcome {
    fn from(Refusal { code, reason, is_overtaken }: Refusal) -> Self {
        Self {
            status: ActionStatus::Refused,
            code: Some(code),
            reason: Some(reason),
            is_overtaken,
            ..Self::done(None)
        }
    }
}

/// One action in the trail. The fields of stages that it did not reach are `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    pub id: ActionId,
    pub time: Timestamp,
    pub turn: Option<TurnId>,
    pub request: ActionRequest,
    pub decision: Option<Decision>,
    pub attempt: Option<Timestamp>,
    /// The outcome, without the returned value, which may be private.
    pub result: Option<ActionOutcome>,
    pub undo: Option<UndoState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionRequest {
    /// `owner`, an agent's id, or a kind of caller.
    pub caller: String,
    /// The caller's display name.
    #[serde(default)]
    pub asker: String,
    pub method: String,
    pub arguments: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<ActionId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub allowed: bool,
    /// Whether the owner was asked for consent.
    #[serde(default)]
    pub asked: bool,
    /// The action's effect class, or `None` if the request was invalid.
    pub effect: Option<Effect>,
    pub code: Option<RefusalCode>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoState {
    Possible,
    Done,
    Unconfirmed,
    /// An undo found that the state had changed since. It is retried only if the action is named explicitly.
    Overtaken,
}

/// The result of an undo for one action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoStep {
    pub action: ActionId,
    pub what: String,
    /// The undo's outcome, or `None` if the action has no inverse.
    pub outcome: Option<ActionOutcome>,
}

impl ActionRecord {
    /// Whether `delegate` requested this action in its current turn. A subtask shares the turn id of the turn
    /// that began it, so the names are compared too.
    pub fn is_from_turn_of(&self, delegate: &DelegatedCaller) -> bool {
        self.turn.is_some() && self.turn == delegate.turn && self.request.asker == delegate.title
    }
}

impl ActionRequest {
    /// Returns a one-line summary: the method and the start of its arguments.
    pub fn headline(&self) -> String {
        let mut arguments = self.arguments.clone();
        // Omit a tool's `command` argument, which is already part of the method's name.
        if let Some(fields) = arguments.as_object_mut() {
            fields
                .retain(|name, value| name != "command" || value.as_str() != self.method.rsplit('.').next());
        }
        crate::base::text::headline(&format!("{} {arguments}", self.method), 100)
    }
}
