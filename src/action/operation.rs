//! A request after validation, in the one form that the dispatcher carries out.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::authority::ActionSpec;
use super::inverse::Inverse;
use crate::base::protocol::{ActionOutcome, Refusal};

pub struct Action<'a> {
    /// The name that the policy and the trail know the action by.
    pub method: String,
    /// The arguments, as the trail may store them.
    pub arguments: Value,
    /// What to do, or why validation refused the request. The trail records a refusal too.
    pub operation: Result<Operation<'a>, Refusal>,
}

pub struct Operation<'a> {
    pub spec: ActionSpec,
    /// Makes the change, and then checks whether its effect is visible. It runs only if the gate allows it.
    pub attempt: BoxFuture<'a, Attempt>,
}

pub struct Attempt {
    pub outcome: ActionOutcome,
    /// How to undo the action, or `None` if nothing changed or it cannot be undone.
    pub inverse: Option<Inverse>,
}

impl<'a> Action<'a> {
    pub fn new(method: &str, arguments: Value, operation: Result<Operation<'a>, Refusal>) -> Self {
        Self { method: method.to_owned(), arguments, operation }
    }

    /// Returns an action that changes nothing itself, and only gets the gate's decision on `spec`.
    pub fn question(method: &str, arguments: Value, spec: ActionSpec) -> Self {
        let attempt = std::future::ready(ActionOutcome::done(None).into());
        Self::new(method, arguments, Ok(Operation::new(spec, attempt)))
    }
}

impl<'a> Operation<'a> {
    pub fn new(spec: ActionSpec, attempt: impl Future<Output = Attempt> + Send + 'a) -> Self {
        Self { spec, attempt: Box::pin(attempt) }
    }
}

impl From<ActionOutcome> for Attempt {
    fn from(outcome: ActionOutcome) -> Self {
        Self { outcome, inverse: None }
    }
}
