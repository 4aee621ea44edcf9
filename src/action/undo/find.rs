//! Finds the actions in the trail that an undo refers to.

use std::collections::HashMap;
use std::ops::ControlFlow;

use jiff::SignedDuration;

use crate::action::inverse::Inverse;
use crate::action::trail::{MAX_SEARCHED, PastAction, Trail};
use crate::base::protocol::{
    ActionRecord, Caller, CallerRole, Effect, Refusal, RefusalCode, TurnId, UndoState, short_id,
};
use crate::base::text;

/// The shortest id suffix accepted. A shorter one could match the wrong action.
const MIN_ID_LENGTH: usize = 6;

/// Methods that change nothing themselves. Any actions that they cause have their own trail entries.
const METHODS_THAT_CHANGE_NOTHING: [&str; 9] = [
    "agent",
    "folder",
    "hold",
    "job.stop",
    "memory.compact",
    "network",
    "private_memory",
    "sign",
    "subagent",
];

/// After a change that could not be undone, a plain `undo` refuses actions that are this much older than it.
const MAX_AGE_GAP: SignedDuration = SignedDuration::from_mins(5);

pub enum UndoTarget {
    /// An action or turn id, or a suffix of one; a method or its part before the dot, meaning its last use;
    /// or `""` for the last action that can be undone.
    Action(String),
    /// The whole turn of the action that this names, in the forms that `Action` accepts.
    TurnOf(String),
    /// The turn with this full id, which may have no actions in the trail.
    Turn(TurnId),
    /// The last undo that is still in effect.
    LastUndo,
}

pub struct Found {
    pub past: PastAction,
    /// A summary of a later action that changed the same thing and is still in effect.
    pub overtaken_by: Option<String>,
}

/// Returns the actions to undo, newest first.
/// For a turn, that includes changes without an inverse. Blocks on disk I/O.
pub fn find(trail: &Trail, caller: &Caller, wanted: &UndoTarget) -> Result<Vec<Found>, Refusal> {
    let (name, whole_turn) = match wanted {
        UndoTarget::Action(name) => (name.trim(), false),
        UndoTarget::TurnOf(name) => (name.trim(), true),
        UndoTarget::Turn(turn) => return find_turn(trail, caller, turn, MAX_SEARCHED),
        UndoTarget::LastUndo => return find_last_undo(trail),
    };
    let named = match newest_named(trail, caller, name, whole_turn) {
        // A turn that only talked is not in the trail.
        Err(refusal)
            if whole_turn && name.starts_with("turn-") && refusal.code == RefusalCode::InvalidArgument =>
        {
            return refuse_empty_turn(trail, caller);
        }
        named => named?,
    };
    if let Some(turn) = &named.turn
        && (whole_turn || (is_id(name) && turn.ends_with(name)))
    {
        return find_turn(trail, caller, turn, usize::MAX);
    }
    match named.undo {
        Some(UndoState::Done) => refuse(format!("that {} is already undone", named.request.method)),
        None => refuse(format!("that {} changed nothing, or cannot be undone", named.request.method)),
        Some(_) => collect_group(trail, 0, usize::MAX, |record| record.id == named.id, |_| true),
    }
}

fn refuse(why: impl Into<String>) -> Result<Vec<Found>, Refusal> {
    Err(RefusalCode::RefusedByState.because(why))
}

/// Returns the owner's last undo, with the undos just before it that target the same turn, newest first.
fn find_last_undo(trail: &Trail) -> Result<Vec<Found>, Refusal> {
    // The undos whose actions the walk has yet to reach.
    let mut unmatched = Vec::<PastAction>::new();
    // Each undo whose action has been found, with that action's turn.
    let mut matched = Vec::<(PastAction, Option<TurnId>)>::new();
    let mut visited = 0;
    walk(trail, |mut past| {
        let is_undo = past.record.request.undoes.is_some();
        let undos_of_this =
            unmatched.extract_if(.., |later| later.record.request.undoes.as_ref() == Some(&past.record.id));
        // An undo of an undo puts the first action back, which a plain undo then finds.
        for mut undo in undos_of_this.filter(|_| !is_undo).collect::<Vec<_>>() {
            // Label the undo with the method and arguments of the action that it undid.
            undo.record.request.method.clone_from(&past.record.request.method);
            undo.record.request.arguments = std::mem::take(&mut past.record.request.arguments);
            matched.push((undo, past.record.turn.clone()));
        }
        let is_by_owner = past.record.request.caller == Caller::Owner.id();
        if is_undo && is_by_owner && past.record.undo == Some(UndoState::Possible) && matched.is_empty() {
            unmatched.push(past);
        }
        visited += 1;
        let is_done = !matched.is_empty() && unmatched.is_empty();
        if is_done || visited >= MAX_SEARCHED { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    matched.sort_by(|(a, _), (b, _)| b.record.id.cmp(&a.record.id));
    let Some((_, turn)) = matched.first() else { return refuse("there is no undo to take back") };
    let count = matched.iter().take_while(|(_, other)| turn.is_some() && other == turn).count().max(1);
    Ok(matched.into_iter().take(count).map(|(past, _)| Found { past, overtaken_by: None }).collect())
}

fn find_turn(
    trail: &Trail,
    caller: &Caller,
    turn: &TurnId,
    search_limit: usize,
) -> Result<Vec<Found>, Refusal> {
    let found = collect_group(
        trail,
        MAX_SEARCHED,
        search_limit,
        |it| it.turn.as_ref() == Some(turn),
        |it| may_undo(caller, it) && is_remaining_change(it),
    )?;
    if found.is_empty() {
        return refuse_empty_turn(trail, caller);
    }
    Ok(found)
}

/// Also names the last turn that can be undone, since a "thanks" often lies between a change and the regret.
fn refuse_empty_turn(trail: &Trail, caller: &Caller) -> Result<Vec<Found>, Refusal> {
    let offer = newest_named(trail, caller, "", true).ok().and_then(|record| {
        let turn = short_id(record.turn.as_ref()?);
        Some(format!(
            ". Another turn ended with {}. To undo that turn, name it: undo {turn}",
            record.request.headline()
        ))
    });
    refuse(format!("that turn has left nothing to undo{}", offer.unwrap_or_default()))
}

fn newest_named(
    trail: &Trail,
    caller: &Caller,
    name: &str,
    in_a_turn: bool,
) -> Result<ActionRecord, Refusal> {
    if is_id(name) && !trail.mentions(name).map_err(|error| unavailable(&error))? {
        return Err(not_found(name));
    }
    let mut named: Option<ActionRecord> = None;
    let mut visited = 0;
    let mut overtaken_at = None;
    walk(trail, |PastAction { record, .. }| {
        if name.is_empty() && record.undo == Some(UndoState::Overtaken) && may_undo(caller, &record) {
            overtaken_at.get_or_insert(record.time);
        }
        if may_undo(caller, &record) && matches_name(&record, name, in_a_turn) {
            named = Some(record);
            return ControlFlow::Break(());
        }
        // A search for an id has no limit.
        if !is_id(name) {
            visited += 1;
        }
        if visited >= MAX_SEARCHED { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let named = named.ok_or_else(|| not_found(name))?;
    if overtaken_at.is_some_and(|time| time.duration_since(named.time) > MAX_AGE_GAP) {
        return Err(RefusalCode::RefusedByState.because(format!(
            "the last change cannot be taken back, and the one before is much older: {}. To undo that, name it: {}",
            named.request.headline(),
            short_id(&named.id)
        )));
    }
    Ok(named)
}

fn not_found(name: &str) -> Refusal {
    let name = text::headline(name, 60);
    if name.is_empty() {
        return RefusalCode::RefusedByState.because("there is nothing to undo");
    }
    RefusalCode::InvalidArgument.because(format!("the trail has no action or turn {name:?} to undo"))
}

fn unavailable(error: &std::io::Error) -> Refusal {
    RefusalCode::Unavailable.because(error.to_string())
}

/// Whether `name`, in the forms that `UndoTarget::Action` accepts, refers to this action.
fn matches_name(record: &ActionRecord, name: &str, in_a_turn: bool) -> bool {
    if is_id(name) {
        return record.id.ends_with(name) || record.turn.as_ref().is_some_and(|turn| turn.ends_with(name));
    }
    let method = &record.request.method;
    let is_method = name.is_empty() || method == name || method.split('.').next() == Some(name);
    // Each plain undo goes one action further back, so it skips earlier undos.
    is_method && is_in_effect(record) && (record.turn.is_some() || !in_a_turn)
}

/// Collects the `wanted` actions of the group that `is_member` defines. The group must start within the last
/// `search_limit` actions, and ends after `gap` consecutive non-members.
fn collect_group(
    trail: &Trail,
    gap: usize,
    search_limit: usize,
    is_member: impl Fn(&ActionRecord) -> bool,
    wanted: impl Fn(&ActionRecord) -> bool,
) -> Result<Vec<Found>, Refusal> {
    let mut found = Vec::new();
    // For each place, a summary of a later action that changed it and is still in effect.
    let mut later = HashMap::new();
    let mut since_member = None;
    let mut before_member = 0;
    walk(trail, |past| {
        let place = past.inverse.as_ref().and_then(Inverse::place);
        since_member = if is_member(&past.record) { Some(0) } else { since_member.map(|count| count + 1) };
        if since_member == Some(0) && wanted(&past.record) {
            found.push(Found { overtaken_by: place.and_then(|place| later.get(&place).cloned()), past });
        } else if is_in_effect(&past.record) {
            later.extend(place.map(|place| (place, past.record.request.headline())));
        }
        before_member += usize::from(since_member.is_none());
        if since_member == Some(gap) || before_member >= search_limit {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok(found)
}

/// An agent may undo its own actions. A caller without access to private memory is limited to its own turn,
/// so that it learns nothing of others. A rule may undo any, since an `until` job names its one action.
fn may_undo(caller: &Caller, record: &ActionRecord) -> bool {
    let Caller::Delegated(delegate) = caller else { return true };
    delegate.role == CallerRole::Rule
        || (record.request.caller == delegate.id
            && (delegate.sees_private || record.is_from_turn_of(delegate)))
}

/// Whether the action is a change that has not been undone, and is not itself an undo.
fn is_remaining_change(record: &ActionRecord) -> bool {
    if record.request.undoes.is_some() {
        return false;
    }
    match record.undo {
        Some(undo) => matches!(undo, UndoState::Possible | UndoState::Overtaken),
        None => is_change(record),
    }
}

fn is_change(record: &ActionRecord) -> bool {
    let is_more_than_a_read =
        record.decision.as_ref().is_some_and(|it| it.effect.is_some_and(|it| it != Effect::Read));
    // A command in an overlay has an inverse if it changed anything. Any other has needed consent, and may have
    // changed something even if it failed, or never ended.
    if record.request.method == "bash" {
        let is_disruptive = record.decision.as_ref().is_some_and(|it| it.effect == Some(Effect::Disruptive));
        return is_disruptive && record.attempt.is_some();
    }
    let may_have_acted = match &record.result {
        Some(result) => result.went_ahead(),
        None => record.attempt.is_some(),
    };
    is_more_than_a_read
        && may_have_acted
        && !METHODS_THAT_CHANGE_NOTHING.contains(&record.request.method.as_str())
}

/// Whether the action can be undone and is not itself an undo.
fn is_in_effect(record: &ActionRecord) -> bool {
    record.undo == Some(UndoState::Possible) && record.request.undoes.is_none()
}

fn is_id(name: &str) -> bool {
    let digits = name.trim_start_matches("action-").trim_start_matches("turn-");
    digits.len() >= MIN_ID_LENGTH && digits.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn walk(trail: &Trail, mut visit: impl FnMut(PastAction) -> ControlFlow<()>) -> Result<(), Refusal> {
    let walked = trail.walk(|mut past| {
        if is_finished_schedule(&past) {
            past.inverse = None;
            past.record.undo = None;
        }
        visit(past)
    });
    walked.map_err(|error| unavailable(&error))
}

/// Whether the action set a schedule that has since run or been cancelled, which leaves nothing to undo.
fn is_finished_schedule(PastAction { record, inverse, .. }: &PastAction) -> bool {
    record.undo == Some(UndoState::Possible)
        && record.request.method.starts_with("schedule.")
        && matches!(inverse, Some(Inverse::File { path, left: Some(_), .. }) if path.try_exists().is_ok_and(|exists| !exists))
}
