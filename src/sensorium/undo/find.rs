//! Which actions of the trail an undo is about.

use std::collections::HashMap;
use std::ops::ControlFlow;

use jiff::SignedDuration;

use crate::authority::{Gate, Inverse, Past};
use crate::protocol::{
    ActionOutcome, ActionRecord, Caller, Effect, Mandate, Refusal, RefusalCode, Undoing, short_id,
};
use crate::text;

/// An ending shorter than this could name the wrong action.
const SHORTEST_ID: usize = 6;
/// A search that no id guides gives up after this many actions, so that its cost does not grow with the trail.
const LOOK_BACK: usize = 10_000;

/// Past an action that could not be undone, a bare undo takes nothing that is this much older.
const REACH: SignedDuration = SignedDuration::from_mins(5);

pub struct Wanted {
    /// The id of an action or of a turn, or the end of one; a method, or the part before its dot,
    /// for the last use of that; or `""` for the last action that can be undone.
    pub name: String,
    /// The whole turn that the action was part of.
    pub whole_turn: bool,
}

pub struct Found {
    pub past: Past,
    /// A later action that changed the same thing, and still stands.
    pub overlaid_by: Option<String>,
}

/// The newest first. For a turn, also the changes that have no inverse. Blocks on the disk.
pub fn find(gate: &Gate, caller: &Caller, wanted: &Wanted) -> Result<Vec<Found>, Refusal> {
    let name = wanted.name.trim();
    let named = newest_named(gate, caller, name, wanted.whole_turn)?;
    let is_turn = |turn: &&String| wanted.whole_turn || (is_id(name) && turn.ends_with(name));
    let nothing = |why: String| Err(RefusalCode::RefusedByState.because(why));
    let Some(turn) = named.turn.as_ref().filter(is_turn) else {
        return match named.undo {
            Some(Undoing::Done) => nothing(format!("that {} is already undone", named.request.method)),
            None => nothing(format!("that {} changed nothing, or cannot be undone", named.request.method)),
            Some(_) => gather(gate, 0, |record| record.id == named.id, |_| true),
        };
    };
    let is_left = |record: &ActionRecord| match record.undo {
        Some(undo) => [Undoing::Possible, Undoing::Overtaken].contains(&undo),
        None => is_change(record),
    };
    let found = gather(
        gate,
        LOOK_BACK,
        |it| it.turn.as_ref() == Some(turn),
        |it| may_undo(caller, it) && is_left(it),
    )?;
    if found.iter().all(|it| it.past.inverse.is_none()) {
        return nothing("that turn has left nothing to undo".into());
    }
    Ok(found)
}

fn newest_named(gate: &Gate, caller: &Caller, name: &str, in_a_turn: bool) -> Result<ActionRecord, Refusal> {
    let fits = |record: &ActionRecord| {
        let method = &record.request.method;
        let is_method = name.is_empty() || method == name || method.split('.').next() == Some(name);
        let is_open = record.undo == Some(Undoing::Possible) && (record.turn.is_some() || !in_a_turn);
        let has_id =
            [Some(&record.id), record.turn.as_ref()].into_iter().flatten().any(|id| id.ends_with(name));
        if is_id(name) { has_id } else { is_method && is_open }
    };
    let (mut named, mut passed, mut overtaken) = (None, 0, None);
    walk(gate, |Past { record, .. }| {
        if name.is_empty() && record.undo == Some(Undoing::Overtaken) && may_undo(caller, &record) {
            overtaken.get_or_insert(record.time);
        }
        named = Some(record).filter(|record| may_undo(caller, record) && fits(record));
        passed += usize::from(!is_id(name));
        if named.is_some() || passed >= LOOK_BACK {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    let is_far =
        |older: &&ActionRecord| overtaken.is_some_and(|time| time.duration_since(older.time) > REACH);
    if let Some(older) = named.as_ref().filter(is_far) {
        return Err(RefusalCode::RefusedByState.because(format!(
            "the last change cannot be taken back, and the one before is much older: {}. To undo that, name it: {}",
            older.request.headline(),
            short_id(&older.id)
        )));
    }
    named.ok_or_else(|| match text::headline(name, 60) {
        none if none.is_empty() => RefusalCode::RefusedByState.because("there is nothing to undo"),
        name => {
            RefusalCode::InvalidArgument.because(format!("the trail has no action or turn {name:?} to undo"))
        }
    })
}

/// The members of a group that are `wanted`. The group ends where `gap` other actions lie in a row.
fn gather(
    gate: &Gate,
    gap: usize,
    is_member: impl Fn(&ActionRecord) -> bool,
    wanted: impl Fn(&ActionRecord) -> bool,
) -> Result<Vec<Found>, Refusal> {
    let (mut found, mut later, mut since_member) = (Vec::new(), HashMap::new(), None);
    walk(gate, |past| {
        let place = past.inverse.as_ref().and_then(Inverse::place);
        since_member = if is_member(&past.record) { Some(0) } else { since_member.map(|count| count + 1) };
        if since_member == Some(0) && wanted(&past.record) {
            found.push(Found { overlaid_by: place.and_then(|place| later.get(&place).cloned()), past });
        } else if past.record.undo == Some(Undoing::Possible) {
            later.extend(place.map(|place| (place, past.record.request.headline())));
        }
        if since_member == Some(gap) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(found)
}

/// An agent may undo what it did. With fewer rights than that, it must not reach into other turns,
/// or learn what they did. The end of an `until` names the one action that it is for.
fn may_undo(caller: &Caller, record: &ActionRecord) -> bool {
    let Caller::Deputy(deputy) = caller else { return true };
    let is_very_own = record.turn.as_ref() == Some(&deputy.turn) && record.request.asker == deputy.title;
    deputy.mandate == Mandate::Rule
        || (record.request.caller == deputy.id && (deputy.sees_private || is_very_own))
}

fn is_change(record: &ActionRecord) -> bool {
    let is_more_than_a_read =
        record.decision.as_ref().is_some_and(|it| it.effect.is_some_and(|it| it != Effect::Read));
    is_more_than_a_read
        && record.request.undoes.is_none()
        && record.result.as_ref().is_some_and(ActionOutcome::went_ahead)
}

fn is_id(name: &str) -> bool {
    let digits = name.trim_start_matches("action-").trim_start_matches("turn-");
    digits.len() >= SHORTEST_ID && digits.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn walk(gate: &Gate, mut visit: impl FnMut(Past) -> ControlFlow<()>) -> Result<(), Refusal> {
    let walked = gate.walk_trail(|mut past| {
        if is_spent_schedule(&past) {
            (past.inverse, past.record.undo) = (None, None);
        }
        visit(past)
    });
    walked.map_err(|error| RefusalCode::Unavailable.because(error.to_string()))
}

/// The setting of one that has run or was cancelled leaves nothing to take back.
fn is_spent_schedule(Past { record, inverse, .. }: &Past) -> bool {
    record.undo == Some(Undoing::Possible)
        && record.request.method.starts_with("schedule.")
        && matches!(inverse, Some(Inverse::File { path, left: Some(_), .. }) if path.try_exists().is_ok_and(|exists| !exists))
}
