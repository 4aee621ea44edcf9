//! Undo: finds actions in the trail, and passes the inverse of each through the gate.

pub mod file;
pub mod memory;

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::Reach;
use crate::authority::{Inverse, Past};
use crate::memfs::MemFs;
use crate::protocol::{ActionOutcome, ActionStatus, Caller, Refusal, RefusalCode, Undoing, wire_name};
use crate::sync::blocking;
use crate::text;

/// An ending shorter than this could name the wrong action.
const SHORTEST_ID: usize = 6;

#[derive(Clone)]
pub struct Wanted {
    /// The id of an action or of a turn, or the end of one. `""` is the last action that can be undone.
    pub id: String,
    /// The whole turn that the action was part of.
    pub whole_turn: bool,
}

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
    for Past { record, inverse } in found {
        let outcome = match inverse {
            Some(Inverse::Surface { method, arguments, left }) => {
                reach.surfaces.undo(caller, &record.id, &method, &arguments, left).await
            }
            Some(Inverse::Atmosphere { before, left }) => {
                reach.atmosphere.undo(caller, &record.id, before, left).await
            }
            Some(Inverse::Memory { agent, commit }) => {
                memory::revert(&reach.gate, caller, &record.id, memory_of(&agent), commit).await
            }
            Some(Inverse::File { path, before, left, effect }) => {
                file::Restore { path, before, left, effect }.pass(&reach.gate, caller, &record.id).await
            }
            None => continue,
        };
        steps.push((record.id, record.request.headline(), outcome));
    }
    sum_up(&steps)
}

/// The newest first. A deputy finds only what it did itself.
fn find(gate: &crate::authority::Gate, caller: &Caller, wanted: &Wanted) -> Result<Vec<Past>, Refusal> {
    let invalid = |why: String| RefusalCode::InvalidArgument.because(why);
    let id = wanted.id.trim();
    if (1..SHORTEST_ID).contains(&id.len()) {
        return Err(invalid(format!("{id:?} is too short for an id")));
    }
    let search = |fits: &dyn Fn(&Past) -> bool, limit: usize| {
        let mut found = Vec::new();
        let walked = gate.walk_trail(|past| {
            if (*caller == Caller::Owner || past.record.request.caller == caller.id()) && fits(&past) {
                found.push(past);
            }
            if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        walked.map(|()| found).map_err(|error| RefusalCode::Unavailable.because(error.to_string()))
    };
    let is_open = |past: &Past| past.record.undo == Some(Undoing::Possible);
    let is_named = |past: &Past| match id {
        "" => is_open(past) && (past.record.turn.is_some() || !wanted.whole_turn),
        id => {
            past.record.id.ends_with(id) || past.record.turn.as_ref().is_some_and(|turn| turn.ends_with(id))
        }
    };
    let named = search(&is_named, 1)?.pop().ok_or_else(|| match id {
        "" => RefusalCode::RefusedByState.because("there is nothing to undo"),
        id => invalid(format!("the trail has no action or turn {:?} to undo", text::headline(id, 60))),
    })?;
    let method = &named.record.request.method;
    let steps = match &named.record.turn {
        Some(turn) if wanted.whole_turn || !named.record.id.ends_with(id) => {
            let steps = search(&|past| is_open(past) && past.record.turn.as_ref() == Some(turn), usize::MAX)?;
            Some(steps)
                .filter(|steps| !steps.is_empty())
                .ok_or("that turn has left nothing to undo".to_owned())
        }
        _ => match named.record.undo {
            Some(Undoing::Possible | Undoing::Unconfirmed) => Ok(vec![named]),
            Some(Undoing::Done) => Err(format!("that {method} is already undone")),
            None => Err(format!("that {method} changed nothing, or cannot be undone")),
        },
    };
    steps.map_err(|why| RefusalCode::RefusedByState.because(why))
}

/// The worst step gives the status.
fn sum_up(steps: &[(String, String, ActionOutcome)]) -> ActionOutcome {
    let listed = steps.iter().map(|(action, what, outcome)| {
        json!({"action": action, "what": what, "status": outcome.status, "reason": outcome.reason})
    });
    let result = Some(listed.collect::<Value>());
    let troubled = || steps.iter().filter(|(.., outcome)| outcome.status != ActionStatus::Done);
    let Some((.., worst)) = troubled().min_by_key(|(.., outcome)| outcome.went_ahead()) else {
        return ActionOutcome::done(result);
    };
    let reasons = troubled().map(|(_, what, outcome)| {
        format!("{what}: {}", outcome.reason.clone().unwrap_or_else(|| wire_name(outcome.status)))
    });
    ActionOutcome { reason: Some(reasons.collect::<Vec<_>>().join("; ")), result, ..worst.clone() }
}
