//! Makes a call, follows its redirects, and schedules the undo of a call that has an `until`.

use super::Dispatcher;
use crate::action::call::Call;
use crate::action::operation::Action;
use crate::action::schedule::UndoDraft;
use crate::base::protocol::{ActionOutcome, AgentId, Caller, Refusal, RefusalCode};

const MAX_REDIRECTS: usize = 5;

/// When to undo a call, and whose schedules keep the job that does it.
#[derive(Clone, Copy)]
pub struct Until<'a> {
    phrase: &'a str,
    agent: &'a AgentId,
}

impl<'a> Until<'a> {
    /// Returns `None` for a missing or blank phrase.
    pub fn new(phrase: Option<&'a str>, agent: &'a AgentId) -> Option<Self> {
        phrase.filter(|phrase| !phrase.trim().is_empty()).map(|phrase| Self { phrase, agent })
    }
}

impl Dispatcher {
    /// Each redirect is an action of its own, so that it passes the gate too.
    pub(super) async fn call(&self, caller: &Caller, call: &Call) -> ActionOutcome {
        let mut call = call.clone();
        let mut redirected_from = None;
        for _ in 0..=MAX_REDIRECTS {
            let action = self.targets.validate(caller, &call, redirected_from).await;
            let outcome = self.execute(caller, action, None).await;
            let result = outcome.result.as_ref();
            let Some(next) = result.and_then(|result| self.targets.surfaces.redirect(&call.method, result))
            else {
                return outcome;
            };
            redirected_from = Some(std::mem::replace(&mut call.arguments, next));
        }
        ActionOutcome::failed(format!("it was redirected more than {MAX_REDIRECTS} times"))
    }

    /// Makes a call and schedules its undo. The outcome's reason says when the call will be undone.
    pub(super) async fn call_until(&self, caller: &Caller, call: &Call, until: Until<'_>) -> ActionOutcome {
        let draft = match self.draft_undo(call, until).await {
            Ok(draft) => draft,
            Err(refusal) => {
                let action = self.targets.validate(caller, call, None).await;
                return self.execute(caller, Action { operation: Err(refusal), ..action }, None).await;
            }
        };
        let outcome = self.call(caller, call).await;
        // A call that failed halfway may have an inverse too, so save the job first.
        let note: String = match &outcome.undoable {
            None => "nothing is known to have changed, so nothing will be put back".into(),
            Some(action) => match self.schedules.save_undo(&draft, call, action).await {
                Ok(()) => self.schedules.describe_undo(&draft),
                Err(error) => format!("it will not be put back, since that cannot be saved: {error}"),
            },
        };
        if !outcome.went_ahead() {
            return outcome;
        }
        let reason = match &outcome.reason {
            Some(reason) => format!("{reason}; {note}"),
            None => note,
        };
        ActionOutcome { reason: Some(reason), ..outcome }
    }

    async fn draft_undo(
        &self,
        call: &Call,
        Until { phrase, agent }: Until<'_>,
    ) -> Result<UndoDraft, Refusal> {
        let draft = self.schedules.draft_undo(agent, phrase).await;
        let draft = draft.map_err(|why| RefusalCode::InvalidArgument.because(why))?;
        if self.targets.can_undo(call).await == Ok(false) {
            return Err(call.refuse_until());
        }
        Ok(draft)
    }
}
