//! Undo: finds actions in the trail, and passes the inverse of each through the gate.

mod file;
mod find;
pub mod memory;

use std::future::Ready;

pub use find::Wanted;
use find::{Found, find};
use serde_json::json;

use super::Reach;
use crate::authority::{Attempt, Deed, Inverse, Past, Request, moved_on};
use crate::memfs::MemFs;
use crate::protocol::{ActionOutcome, ActionStatus, Caller, RefusalCode, UndoStep};
use crate::sync::blocking;
use crate::text;

/// The result lists each step. A step that is refused does not stop the others.
pub async fn undo(
    reach: &Reach,
    caller: &Caller,
    wanted: Wanted,
    memory_of: impl Fn(&str) -> Option<MemFs>,
) -> ActionOutcome {
    // Two undos at once would pick the same action. One that waits for consent must not hold up the owner.
    let _alone = if *caller == Caller::Owner { Some(reach.undoing.lock().await) } else { None };
    let (gate, asker) = (reach.gate.clone(), caller.clone());
    let found = match blocking(move || find(&gate, &asker, &wanted)).await {
        Ok(found) => found,
        Err(refusal) => return refusal.into(),
    };
    let mut steps = Vec::new();
    for Found { past: Past { record, inverse, .. }, overlaid_by } in found {
        let action = record.id;
        let outcome = match (inverse, overlaid_by) {
            (None, _) => None,
            (Some(_), Some(later)) => Some(refuse(reach, caller, &action, &later).await),
            (Some(inverse), None) => Some(apply(reach, caller, &action, inverse, &memory_of).await),
        };
        let outcome = outcome.map(|outcome| ActionOutcome { result: None, ..outcome });
        // The arguments of an action in another turn may be private, or a stranger's words.
        let is_known = match caller {
            Caller::Owner => true,
            Caller::Deputy(deputy) => {
                record.turn.as_ref() == Some(&deputy.turn) && record.request.asker == deputy.title
            }
        };
        let what = if is_known { record.request.headline() } else { record.request.method };
        steps.push(UndoStep { action, what, outcome });
    }
    sum_up(&steps)
}

async fn apply(
    reach: &Reach,
    caller: &Caller,
    action: &str,
    inverse: Inverse,
    memory_of: impl Fn(&str) -> Option<MemFs>,
) -> ActionOutcome {
    match inverse {
        Inverse::Surface { method, arguments, left, .. } => {
            reach.surfaces.undo(caller, action, &method, &arguments, left).await
        }
        Inverse::Atmosphere { before, left, was_held } => {
            reach.atmosphere.undo(caller, action, before, left, was_held).await
        }
        Inverse::Memory { agent, commit } => {
            memory::revert(&reach.gate, caller, action, memory_of(&agent), commit).await
        }
        Inverse::File { path, before, left, effect, modified } => {
            file::Restore { path, before, left, effect, modified }.pass(&reach.gate, caller, action).await
        }
    }
}

/// Through the gate, so that the trail has it. Only the owner learns what the later action was.
async fn refuse(reach: &Reach, caller: &Caller, action: &str, later: &str) -> ActionOutcome {
    let later = if *caller == Caller::Owner { later } else { "action" };
    let refusal = moved_on(&format!("a later {later} changed the same thing"));
    reach
        .gate
        .pass(
            Request::new(caller, "undo", &json!({})).undoing(action),
            Err::<Deed<Ready<Attempt>>, _>(refusal),
        )
        .await
}

/// The worst step gives the status.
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
