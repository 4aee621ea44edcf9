//! The finished turns that the passes have yet to read. A command that runs without the service adds turns
//! too.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::protocol::{ConversationId, Pass, TurnId};

/// The backlog's size limit. Beyond it, the oldest turns are dropped unread.
const MAX_TURNS: usize = 500;
/// The context pressure, in percent, at which the archivist becomes due.
const PRESSURE_THRESHOLD: u64 = 70;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    /// The unread turns, oldest first.
    turns: Vec<FinishedTurn>,
    /// When the last turn ended, whether the owner or an app started it.
    pub last_message: Option<Timestamp>,
    /// The number of the owner's turns, from which heartbeats tell that the owner is back. Unlike a
    /// timestamp, a count is not affected by a wrong clock.
    pub owners_turns: u64,
    /// The conversation that is at or above `PRESSURE_THRESHOLD`. Only the turn that first reaches that makes
    /// the archivist due.
    pressed: Option<ConversationId>,
    /// The turns that are set aside for another device's passes, until a sync has sent them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub offered: Vec<FinishedTurn>,
    /// The turns that were taken from other devices, so that none is taken twice.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    taken: BTreeSet<TurnId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinishedTurn {
    pub conversation: ConversationId,
    pub turn: TurnId,
    pub time: Timestamp,
    /// The number of messages in the turn, from both the user and the agent.
    pub messages: usize,
    pub has_reply: bool,
    /// Whether the turn was only a courtesy, such as thanks, and so left nothing open.
    #[serde(default)]
    pub is_small_talk: bool,
    pub reached_pressure: bool,
    pub unread_by: BTreeSet<Pass>,
}

impl Backlog {
    pub fn push(&mut self, mut finished: FinishedTurn, percent_full: Option<u64>) {
        let was_over_threshold = self.pressed.take_if(|it| *it == finished.conversation).is_some();
        if percent_full >= Some(PRESSURE_THRESHOLD) {
            finished.reached_pressure = !was_over_threshold;
            self.pressed = Some(finished.conversation.clone());
        }
        self.last_message = Some(finished.time);
        if !finished.unread_by.is_empty() {
            self.turns.push(finished);
        }
        self.turns.drain(..self.turns.len().saturating_sub(MAX_TURNS));
    }

    pub fn drop_conversations(&mut self, ids: &[ConversationId]) {
        self.turns.retain(|finished| !ids.contains(&finished.conversation));
    }

    /// Sets aside what `passes` have yet to read of the turns that `may_offer`.
    pub fn offer(&mut self, passes: &[Pass], may_offer: impl Fn(&FinishedTurn) -> bool) {
        for finished in self.turns.iter_mut().filter(|finished| may_offer(finished)) {
            if self.offered.iter().any(|offered| offered.turn == finished.turn) {
                continue;
            }
            let unread_by: BTreeSet<_> =
                finished.unread_by.extract_if(.., |pass| passes.contains(pass)).collect();
            if !unread_by.is_empty() {
                self.offered.push(FinishedTurn { unread_by, ..finished.clone() });
            }
        }
        self.turns.retain(|finished| !finished.unread_by.is_empty());
    }

    /// Adds those of `assigned`, the turns that are now this device's to read, that it has not added before.
    /// Returns whether there were any.
    pub fn take(&mut self, assigned: Vec<FinishedTurn>) -> bool {
        let ids = assigned.iter().map(|finished| finished.turn.clone()).collect();
        let before = std::mem::replace(&mut self.taken, ids);
        for new in assigned.into_iter().filter(|finished| !before.contains(&finished.turn)) {
            let place = self.turns.partition_point(|finished| finished.time <= new.time);
            self.turns.insert(place, new);
        }
        self.turns.drain(..self.turns.len().saturating_sub(MAX_TURNS));
        !self.taken.is_subset(&before)
    }

    pub fn unread_by(&self, pass: Pass) -> impl Iterator<Item = &FinishedTurn> {
        self.turns.iter().filter(move |finished| finished.unread_by.contains(&pass))
    }

    pub fn mark_read(&mut self, pass: Pass, read: &[FinishedTurn]) {
        for finished in
            self.turns.iter_mut().filter(|finished| read.iter().any(|it| it.turn == finished.turn))
        {
            finished.unread_by.remove(&pass);
        }
        self.turns.retain(|finished| !finished.unread_by.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_500_turns_the_oldest_go_unread() {
        let ended = |number: usize| FinishedTurn {
            conversation: ConversationId::default(),
            turn: number.to_string().into(),
            time: Timestamp::UNIX_EPOCH,
            messages: 2,
            has_reply: true,
            is_small_talk: false,
            reached_pressure: false,
            unread_by: [Pass::Reflection].into(),
        };
        for (count, oldest) in [(500, 1), (501, 2)] {
            let mut backlog = Backlog::default();
            (1..=count).for_each(|number| backlog.push(ended(number), None));
            assert!(backlog.unread_by(Pass::Reflection).cloned().eq((oldest..=count).map(ended)));
        }
    }
}
