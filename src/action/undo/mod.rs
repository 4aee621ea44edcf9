//! Undo: finds actions in the trail, and passes the inverse of each through the gate.

mod file;
mod find;
pub mod memory;

use std::future::Ready;
use std::sync::Arc;

pub use find::UndoTarget;
use find::{Found, find};
use serde_json::json;

use crate::action::atmosphere::Atmosphere;
use crate::action::authority::{Attempt, FnAction, Gate, Inverse, PastAction, Request, moved_on};
use crate::action::surfaces::Surfaces;
use crate::base::protocol::{ActionOutcome, ActionStatus, Caller, RefusalCode, UndoStep};
use crate::base::sync::blocking;
use crate::base::text;
use crate::store::memfs::MemFs;

pub struct Undo {
    gate: Arc<Gate>,
    surfaces: Arc<Surfaces>,
    atmosphere: Arc<Atmosphere>,
    /// This lock is held while the owner undoes something.
    in_progress: tokio::sync::Mutex<()>,
}

impl Undo {
    pub fn new(gate: Arc<Gate>, surfaces: Arc<Surfaces>, atmosphere: Arc<Atmosphere>) -> Self {
        Self { gate, surfaces, atmosphere, in_progress: tokio::sync::Mutex::default() }
    }

    /// Undoes the target's actions. The result lists each step, and a refused step does not stop the others.
    pub async fn take_back(
        &self,
        caller: &Caller,
        wanted: UndoTarget,
        memory_of: impl Fn(&str) -> Option<MemFs>,
    ) -> ActionOutcome {
        // Concurrent undos would pick the same action. Only the owner takes the lock, since another caller
        // may wait for consent and must not block the owner.
        let _alone = if *caller == Caller::Owner { Some(self.in_progress.lock().await) } else { None };
        let gate = self.gate.clone();
        let asker = caller.clone();
        let found = match blocking(move || find(&gate, &asker, &wanted)).await {
            Ok(found) => found,
            Err(refusal) => return refusal.into(),
        };
        let mut steps = Vec::new();
        for Found { past: PastAction { record, inverse, .. }, overlaid_by } in found {
            let action = record.id;
            let outcome = match (inverse, overlaid_by) {
                (None, _) => None,
                (Some(_), Some(later)) => Some(self.refuse(caller, &action, &later).await),
                (Some(inverse), None) => Some(self.apply(caller, &action, inverse, &memory_of).await),
            };
            let outcome = outcome.map(|outcome| ActionOutcome { result: None, ..outcome });
            // The arguments of an action in another turn may be private or untrusted text.
            let is_known = match caller {
                Caller::Owner => true,
                Caller::Delegated(delegate) => {
                    record.turn.as_ref() == Some(&delegate.turn) && record.request.asker == delegate.title
                }
            };
            let what = if is_known { record.request.headline() } else { record.request.method };
            steps.push(UndoStep { action, what, outcome });
        }
        sum_up(&steps)
    }

    async fn apply(
        &self,
        caller: &Caller,
        action: &str,
        inverse: Inverse,
        memory_of: impl Fn(&str) -> Option<MemFs>,
    ) -> ActionOutcome {
        match inverse {
            Inverse::Surface { method, arguments, left, .. } => {
                self.surfaces.undo(caller, action, &method, &arguments, left).await
            }
            Inverse::Atmosphere { before, left, was_held } => {
                self.atmosphere.undo(caller, action, before, left, was_held).await
            }
            Inverse::Memory { agent, commit } => {
                memory::revert(&self.gate, caller, action, memory_of(&agent), commit).await
            }
            Inverse::File { path, before, left, effect, modified } => {
                file::Restore { path, before, left, effect, modified }.pass(&self.gate, caller, action).await
            }
        }
    }

    /// Refuses an undo through the gate, so that the trail records it.
    /// Only the owner is told the later action.
    async fn refuse(&self, caller: &Caller, action: &str, later: &str) -> ActionOutcome {
        let later = if *caller == Caller::Owner { later } else { "action" };
        let refusal = moved_on(&format!("a later {later} changed the same thing"));
        self.gate
            .pass(
                Request::new(caller, "undo", &json!({})).undoing(action),
                Err::<FnAction<Ready<Attempt>>, _>(refusal),
            )
            .await
    }
}

/// Combines the steps into one outcome, which has the status of the worst step.
fn sum_up(steps: &[UndoStep]) -> ActionOutcome {
    let result = Some(json!(steps));
    if steps.iter().all(|step| step.outcome.is_none()) {
        let all = text::list(steps.iter().map(|step| &step.what));
        let refusal = RefusalCode::RefusedByState
            .because(format!("that turn has left nothing to undo, and this cannot be taken back: {all}"));
        return ActionOutcome { result, ..refusal.into() };
    }
    let tried = steps.iter().filter_map(|step| Some((&step.what, step.outcome.as_ref()?)));
    let troubled: Vec<_> = tried.filter(|(_, outcome)| outcome.status != ActionStatus::Done).collect();
    let Some((_, worst)) = troubled.iter().min_by_key(|(_, outcome)| outcome.went_ahead()) else {
        return ActionOutcome::done(result);
    };
    let reasons = troubled
        .iter()
        .map(|(what, outcome)| format!("{what}: {}", outcome.reason.as_deref().unwrap_or_default()));
    ActionOutcome { reason: Some(reasons.collect::<Vec<_>>().join("; ")), result, undoable: None, ..**worst }
}
