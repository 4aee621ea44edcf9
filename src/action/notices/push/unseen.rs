//! Decides which notices nobody saw. It does no I/O: the caller passes the time and the beliefs.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::plan::Timing;
use crate::action::notices::outbox::{Kind, Notice};

/// How long a notice that is due has to reach the screen.
const TIME_TO_SHOW: SignedDuration = SignedDuration::from_secs(5);

/// What the body believes of the user.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Attention {
    pub is_away: bool,
    pub is_idle: bool,
    /// Whether messages are held back, as during do-not-disturb.
    pub is_busy: bool,
}

#[derive(Default)]
pub struct Unseen {
    /// When the user's input stopped, while they are idle.
    last_input: Option<Timestamp>,
    /// When each notice that should be on screen, and is not, counts as unseen. The keys are notice ids.
    deadlines: BTreeMap<String, Timestamp>,
}

impl Unseen {
    /// Returns the notices that have or need a push.
    pub fn review<'a>(
        &mut self,
        notices: &'a [Notice],
        attention: Attention,
        idle_after: SignedDuration,
        now: Timestamp,
    ) -> Vec<(Timing, &'a Notice)> {
        self.last_input = self.last_input.or(now.checked_sub(idle_after).ok()).filter(|_| attention.is_idle);
        let earlier = std::mem::take(&mut self.deadlines);
        let review = |notice: &'a Notice| {
            let timing = if notice.is_due(now) && !attention.is_away {
                let is_held_back = attention.is_busy && !notice.is_reminder();
                if is_held_back { Timing::Undecided } else { self.wait_for_screen(&notice.id, &earlier, now) }
            } else {
                self.timing(notice, attention, now)?
            };
            Some((timing, notice))
        };
        notices
            .iter()
            .filter(|it| !matches!(it.kind, Kind::Concern | Kind::Withdrawn))
            .filter_map(review)
            .collect()
    }

    fn wait_for_screen(&mut self, id: &str, earlier: &BTreeMap<String, Timestamp>, now: Timestamp) -> Timing {
        let latest = now.checked_add(TIME_TO_SHOW).unwrap_or(now);
        let deadline = earlier.get(id).map_or(latest, |deadline| latest.min(*deadline));
        self.deadlines.insert(id.to_owned(), deadline);
        if deadline <= now { Timing::Now } else { Timing::Undecided }
    }

    fn timing(&self, notice: &Notice, attention: Attention, now: Timestamp) -> Option<Timing> {
        // The user counts as present for a while after they have left. Without input since, they saw nothing.
        let was_seen = notice.seen.is_some_and(|seen| self.last_input.is_none_or(|input| input >= seen));
        match notice.due {
            Some(due) if due <= now => Some(Timing::Now),
            // It was snoozed or repeats, and the device may be asleep by then.
            Some(due) if was_seen => Some(Timing::At(due)),
            None if was_seen => None,
            _ if attention.is_away && notice.shown.is_some() => Some(Timing::Now),
            _ => Some(Timing::Undecided),
        }
    }

    /// Returns when a notice next runs out of time to reach the screen.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.deadlines.values().copied().filter(|deadline| *deadline > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::notices::outbox::{Answer, Outbox, Shown};

    const PRESENT: Attention = Attention { is_away: false, is_idle: false, is_busy: false };
    const BUSY: Attention = Attention { is_busy: true, ..PRESENT };
    const LOCKED: Attention = Attention { is_away: true, ..BUSY };
    const IDLE: Attention = Attention { is_idle: true, ..LOCKED };

    fn second(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    /// A notice that falls due at second 0.
    struct Case(Outbox, Unseen);

    impl Case {
        fn of(kind: Kind) -> Self {
            let notice = Notice::new("id".into(), kind, String::new(), String::new(), second(0));
            Self(Outbox(vec![notice]), Unseen::default())
        }

        fn show(&mut self, seconds: i64, attention: Attention) {
            let shown = Shown { server: String::new(), number: 1, is_veiled: false };
            self.0.mark_shown(&self.0.0[0].clone(), shown, !attention.is_away, second(seconds));
        }

        fn at(&mut self, seconds: i64, attention: Attention) -> Option<Timing> {
            let idle_after = SignedDuration::from_mins(2);
            self.1.review(&self.0.0, attention, idle_after, second(seconds)).pop().map(|it| it.0)
        }
    }

    #[test]
    fn a_reminder_was_seen_only_if_input_followed() {
        for (idle_at, timing) in [(119, Some(Timing::Now)), (121, None)] {
            let mut case = Case::of(Kind::Reminder);
            case.show(0, PRESENT);
            assert_eq!([case.at(1, PRESENT), case.at(2, LOCKED)], [None, None]);
            assert_eq!([case.at(idle_at, IDLE), case.at(9000, IDLE)], [timing, timing]);
        }
    }

    #[test]
    fn a_message_that_is_held_back_is_pushed_only_when_the_user_leaves() {
        let mut case = Case::of(Kind::Message);
        assert_eq!([case.at(0, BUSY), case.at(60, BUSY), case.at(61, PRESENT)], [Some(Timing::Undecided); 3]);
        assert_eq!(case.at(62, LOCKED), Some(Timing::Now));
    }

    #[test]
    fn what_does_not_reach_the_screen_in_5_seconds_is_pushed() {
        let mut case = Case::of(Kind::Reminder);
        assert_eq!([case.at(10, BUSY), case.at(14, BUSY)], [Some(Timing::Undecided); 2]);
        assert_eq!(case.1.next_deadline(second(14)), Some(second(15)));
        assert_eq!(case.at(15, BUSY), Some(Timing::Now));
        assert_eq!(Case::of(Kind::Concern).at(15, LOCKED), None);
    }

    #[test]
    fn a_snoozed_reminder_is_handed_over_again() {
        let mut case = Case::of(Kind::Reminder);
        case.show(0, PRESENT);
        case.0.answer("", 1, Answer::Later, second(0));
        assert_eq!(case.at(1, PRESENT), Some(Timing::At(second(600))));
        case.show(600, LOCKED);
        assert_eq!(case.at(601, LOCKED), Some(Timing::Now));
    }
}
