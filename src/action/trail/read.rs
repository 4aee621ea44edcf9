//! Reads the trail from its end, and joins each action's lines.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::ops::ControlFlow;

use jiff::Timestamp;

use super::{Line, Stage};
use crate::action::inverse::Inverse;
use crate::base::protocol::{ActionId, ActionRecord, ActionStatus, UndoState};

/// The most actions that may queue behind a decision whose request line is missing, as it may have been lost.
const MAX_DELAYED: usize = 1000;

pub struct PastAction {
    pub record: ActionRecord,
    pub inverse: Option<Inverse>,
    /// Whether this action is an undo that found the state changed since.
    is_overtaken: bool,
}

/// Calls `visit` for each action, latest decision first, because an action that waited for consent took
/// effect after those decided meanwhile. `lines` go from last to first. Unrecognised ones are skipped.
pub fn walk(
    lines: impl Iterator<Item = io::Result<Vec<u8>>>,
    mut visit: impl FnMut(PastAction) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut undo_states = HashMap::new();
    let mut emit = |mut past: PastAction| {
        past.record.undo =
            undo_states.remove(&past.record.id).or(past.inverse.as_ref().map(|_| UndoState::Possible));
        // An undo that was itself undone leaves its action in effect.
        if past.record.undo != Some(UndoState::Done)
            && let Some(target) = &past.record.request.undoes
            && let Some(state) = past.undoing()
        {
            undo_states.entry(target.clone()).or_insert(state);
        }
        visit(past)
    };
    let mut joiner = Joiner::default();
    for line in lines {
        let Ok(line) = serde_json::from_slice(&line?) else { continue };
        joiner.add_line(line);
        if std::iter::from_fn(|| joiner.next_complete()).try_for_each(&mut emit).is_break() {
            return Ok(());
        }
    }
    let _ = joiner.queue.into_iter().filter_map(|(_, past)| past).try_for_each(emit);
    Ok(())
}

#[derive(Default)]
struct Joiner {
    /// The stages read so far of each action whose request line has not been reached yet.
    later_lines: HashMap<ActionId, Vec<(Timestamp, Stage)>>,
    /// The actions in order of decision. Each is `None` until its request line is reached.
    queue: VecDeque<(ActionId, Option<PastAction>)>,
}

impl Joiner {
    fn add_line(&mut self, Line { action, time, turn, stage, .. }: Line) {
        let Stage::Request(request) = stage else {
            if matches!(stage, Stage::Decision { .. }) {
                self.queue.push_back((action.clone(), None));
            }
            self.later_lines.entry(action).or_default().push((time, stage));
            return;
        };
        let id = action.clone();
        let record =
            ActionRecord { id, time, turn, request, decision: None, attempt: None, result: None, undo: None };
        let mut past = PastAction { record, inverse: None, is_overtaken: false };
        for (time, stage) in self.later_lines.remove(&action).unwrap_or_default() {
            past.add(time, stage);
        }
        match self.queue.iter_mut().rfind(|(id, slot)| slot.is_none() && *id == action) {
            Some((_, slot)) => *slot = Some(past),
            None => self.queue.push_back((action, Some(past))),
        }
    }

    fn next_complete(&mut self) -> Option<PastAction> {
        while self.queue.front()?.1.is_none() && self.queue.len() > MAX_DELAYED {
            self.queue.pop_front();
        }
        self.queue.pop_front_if(|(_, past)| past.is_some())?.1
    }
}

impl PastAction {
    /// If this action is an undo, returns the resulting state of the action that it targeted.
    fn undoing(&self) -> Option<UndoState> {
        match self.record.result.as_ref().map(|result| result.status) {
            Some(ActionStatus::Done) => Some(UndoState::Done),
            Some(ActionStatus::Unconfirmed) => Some(UndoState::Unconfirmed),
            _ => self.is_overtaken.then_some(UndoState::Overtaken),
        }
    }

    fn add(&mut self, time: Timestamp, stage: Stage) {
        match stage {
            Stage::Request(_) => {}
            Stage::Decision { decision, overtaken } => {
                self.record.decision = Some(decision);
                self.is_overtaken |= overtaken;
            }
            Stage::Attempt => self.record.attempt = Some(time),
            Stage::Result { outcome, inverse, overtaken } => {
                self.is_overtaken |= overtaken;
                self.record.result = Some(outcome);
                self.inverse = serde_json::from_value(inverse).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Walks a trail made of these (type, action) lines. Their timestamps run backwards.
    fn walked(lines: &[(&str, &str)]) -> Vec<String> {
        let line = |((kind, action), year): (&(&str, &str), i32)| {
            let time = format!("{year}-01-01T00:00:00Z");
            let line = json!({
                "id": "", "time": time, "type": kind, "action": action,
                "caller": "owner", "method": "a.b", "arguments": {}, "allowed": true,
            });
            line.to_string()
        };
        let mut seen = Vec::new();
        let lines: Vec<_> = lines.iter().zip((2000..9000).rev()).map(line).collect();
        let visit = |past: PastAction| {
            seen.push(past.record.id.into());
            ControlFlow::Continue(())
        };
        walk(lines.into_iter().rev().map(|line| Ok(line.into_bytes())), visit).unwrap();
        seen
    }

    #[test]
    fn an_action_stands_where_it_was_decided_whatever_the_clock_says() {
        let lines = [
            ("request", "waited"),
            ("request", "passed"),
            ("decision", "passed"),
            ("decision", "waited"),
            ("request", "waits"),
        ];
        assert_eq!(walked(&lines), ["waits", "waited", "passed"]);
    }

    #[test]
    fn a_lost_request_hides_no_other_action() {
        for count in [1, MAX_DELAYED + 5] {
            let lines = [vec![("request", "whole"); count], vec![("decision", "lost")]].concat();
            assert_eq!(walked(&lines).len(), count);
        }
    }
}
