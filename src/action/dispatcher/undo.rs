//! Undoes past actions. The inverse of each is an action like any other, and passes the gate.

use serde_json::json;

use super::Dispatcher;
use crate::action::inverse::{Inverse, overtaken};
use crate::action::operation::Action;
use crate::action::trail::PastAction;
use crate::action::undo::{self, Found, Restore, UndoTarget};
use crate::base::protocol::{ActionOutcome, ActionRecord, ActionStatus, Caller, RefusalCode, UndoStep};
use crate::base::sync::blocking;
use crate::base::text;
use crate::store::memfs::MemFs;

impl Dispatcher {
    /// Undoes the actions that `target` names. The result lists each step, and a refused step does not stop
    /// the others.
    pub(super) async fn undo(
        &self,
        caller: &Caller,
        target: UndoTarget,
        memories: &[MemFs],
    ) -> ActionOutcome {
        // Concurrent undos would pick the same action. Only the owner takes the lock, since another caller
        // may wait for consent and must not block the owner.
        let _guard = if *caller == Caller::Owner { Some(self.owner_undo_lock.lock().await) } else { None };
        let trail = self.trail.clone();
        let asker = caller.clone();
        let found = match blocking(move || undo::find(&trail, &asker, &target)).await {
            Ok(found) => found,
            Err(refusal) => return refusal.into(),
        };
        let mut steps = Vec::new();
        for found in found {
            steps.push(self.undo_one(caller, found, memories).await);
        }
        combine_steps(&steps)
    }

    async fn undo_one(&self, caller: &Caller, found: Found, memories: &[MemFs]) -> UndoStep {
        let Found { past: PastAction { record, inverse, .. }, overtaken_by } = found;
        let what = describe(&record, caller);
        let action = match (inverse, overtaken_by) {
            (None, _) => return UndoStep { action: record.id, what, outcome: None },
            (Some(_), Some(later)) => refuse_overtaken(caller, &later),
            (Some(inverse), None) => self.validate_inverse(caller, inverse, &what, memories).await,
        };
        let outcome = self.execute(caller, action, Some(&record.id)).await;
        UndoStep { action: record.id, what, outcome: Some(ActionOutcome { result: None, ..outcome }) }
    }

    async fn validate_inverse<'a>(
        &'a self,
        caller: &Caller,
        inverse: Inverse,
        what: &str,
        memories: &'a [MemFs],
    ) -> Action<'a> {
        match inverse {
            Inverse::Surface { method, arguments, left, .. } => {
                self.targets.surfaces.validate_undo(&method, arguments, left).await
            }
            Inverse::Atmosphere { before, left, was_held, scheme } => {
                self.targets.atmosphere.validate_undo(caller, before, left, was_held, scheme)
            }
            Inverse::Memory { agent, commit } => {
                undo::validate_revert(caller, memories.iter().find(|it| *it.agent() == agent), commit).await
            }
            Inverse::Command { receipt, effect } => {
                undo::validate_reversal(self.base.folder.clone(), receipt, effect, what)
            }
            Inverse::Event(version) => Box::pin(self.calendars.validate_undo(version, what)).await,
            Inverse::File { path, before, left, effect, modified } => {
                Restore { path, before, left, effect, modified }.validate(caller, self.base.settings()).await
            }
        }
    }
}

/// Only the owner is told which later action it was.
fn refuse_overtaken(caller: &Caller, later: &str) -> Action<'static> {
    let later = if *caller == Caller::Owner { later } else { "action" };
    Action::new("undo", json!({}), Err(overtaken(&format!("a later {later} changed the same thing"))))
}

/// Describes an action to `caller`. It leaves out the arguments of another turn's action, which may be
/// private or untrusted text.
fn describe(record: &ActionRecord, caller: &Caller) -> String {
    let knows_arguments = match caller {
        Caller::Owner => true,
        Caller::Delegated(delegate) => record.is_from_turn_of(delegate),
    };
    if knows_arguments { record.request.headline() } else { record.request.method.clone() }
}

/// Combines the steps into one outcome, which has the status of the worst step.
fn combine_steps(steps: &[UndoStep]) -> ActionOutcome {
    let result = Some(json!(steps));
    if steps.iter().all(|step| step.outcome.is_none()) {
        let all = text::list(steps.iter().map(|step| &step.what));
        let refusal = RefusalCode::RefusedByState
            .because(format!("that turn has left nothing to undo, and this cannot be taken back: {all}"));
        return ActionOutcome { result, ..refusal.into() };
    }
    let attempted = steps.iter().filter_map(|step| Some((&step.what, step.outcome.as_ref()?)));
    let not_done: Vec<_> = attempted.filter(|(_, outcome)| outcome.status != ActionStatus::Done).collect();
    let Some((_, worst)) = not_done.iter().min_by_key(|(_, outcome)| outcome.went_ahead()) else {
        return ActionOutcome::done(result);
    };
    let reasons = not_done
        .iter()
        .map(|(what, outcome)| format!("{what}: {}", outcome.reason.as_deref().unwrap_or_default()));
    ActionOutcome { reason: Some(reasons.collect::<Vec<_>>().join("; ")), result, undoable: None, ..**worst }
}
