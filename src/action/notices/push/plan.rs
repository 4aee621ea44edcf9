//! Compares what the topic should hold with what it was sent. It does no I/O and reads no clock.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::base::disk;

/// How long after its due time the server delivers a reminder, which is the time that a device has to show it and
/// withdraw the push. It must exceed ntfy's shortest delay, which is 10 seconds.
const GRACE: SignedDuration = SignedDuration::from_secs(15);
/// ntfy's longest delay is three days, including `GRACE`.
const HORIZON: SignedDuration = SignedDuration::from_mins(3 * 24 * 60 - 1);
/// ntfy allows a burst of 60 requests by default.
const MAX_AHEAD: usize = 40;

/// A push that the topic should hold, or may keep.
#[derive(Debug, Clone, PartialEq)]
pub struct Wanted {
    /// ntfy's sequence id.
    pub id: String,
    pub message: String,
    pub timing: Timing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Timing {
    /// Nobody saw the notice.
    Now,
    /// The notice may yet be seen here, so its push is neither sent nor withdrawn.
    Undecided,
    /// A reminder falls due at this time.
    At(Timestamp),
}

/// The pushes that the server has accepted, by id. It has no text, so `memory forget` finds nothing to erase here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sent(BTreeMap<String, Receipt>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Receipt {
    /// When a reminder that was handed over falls due.
    due: Option<Timestamp>,
    fingerprint: String,
    /// Whether the push stands for a notice that has waited here, and so ends with it.
    has_waited: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Publish { id: String, message: String, due: Option<Timestamp> },
    Delete { id: String },
}

pub fn hash(text: &str) -> String {
    disk::sha256_hex(text.as_bytes()).chars().take(32).collect()
}

/// Returns the same id on every device that has the reminder, so that their pushes replace one another.
pub fn reminder_id(job_id: &str, due: Timestamp) -> String {
    hash(&format!("{job_id}\n{}", due.as_second()))
}

/// Returns how long the server is to hold a reminder back, or `None` if it has fallen due meanwhile.
pub fn delay(due: Timestamp, now: Timestamp) -> Option<SignedDuration> {
    (due > now).then(|| due.duration_since(now).saturating_add(GRACE))
}

/// Chooses among the times of each reminder, which are in order. Every reminder's next time goes before any
/// reminder's second. Also returns when the next of the others comes within the server's reach.
pub fn choose_ahead(reminders: Vec<Vec<Wanted>>, now: Timestamp) -> (Vec<Wanted>, Option<Timestamp>) {
    let (mut chosen, mut ahead, mut within_reach_at) = (Vec::new(), Vec::new(), Vec::new());
    for times in reminders {
        let mut rank = 0;
        for wanted in times {
            match wanted.timing {
                Timing::At(due) if due.duration_since(now) > HORIZON => {
                    within_reach_at.extend(due.checked_sub(HORIZON));
                }
                Timing::At(due) if due > now => {
                    ahead.push(((rank, due), wanted));
                    rank += 1;
                }
                _ => chosen.push(wanted),
            }
        }
    }
    ahead.sort_by_key(|(order, _)| *order);
    chosen.extend(ahead.into_iter().take(MAX_AHEAD).map(|(_, wanted)| wanted));
    (chosen, within_reach_at.into_iter().min())
}

impl Receipt {
    fn is_delivered(&self, now: Timestamp) -> bool {
        self.due.is_none_or(|due| now.duration_since(due) > GRACE)
    }
}

impl Sent {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts the reminders that the server holds back.
    pub fn count_ahead(&self, now: Timestamp) -> usize {
        self.0.values().filter(|receipt| !receipt.is_delivered(now)).count()
    }

    /// Notes which pushes now stand for a notice, and forgets those that need no withdrawal. A reminder that was
    /// delivered and never fired here, as one with `missed: skip`, stays on the phone.
    pub fn tidy(&mut self, wanted: &[Wanted], now: Timestamp) {
        self.0.retain(|id, receipt| {
            let mut timings = wanted.iter().filter(|it| it.id == *id).map(|it| it.timing).peekable();
            let is_wanted = timings.peek().is_some();
            receipt.has_waited |= timings.any(|timing| !matches!(timing, Timing::At(_)));
            is_wanted || receipt.has_waited || !receipt.is_delivered(now)
        });
    }

    /// Returns the requests to make, the most urgent first.
    pub fn steps(
        &self,
        wanted: &[Wanted],
        fingerprint: impl Fn(&str) -> String,
        now: Timestamp,
    ) -> Vec<Step> {
        let publish = |Wanted { id, message, .. }: &Wanted, due| Step::Publish {
            id: id.clone(),
            message: message.clone(),
            due,
        };
        let is_on_its_way =
            |id| self.0.get(id).is_some_and(|sent: &Receipt| sent.due.is_none_or(|due| due <= now));
        let unseen = wanted.iter().filter(|it| it.timing == Timing::Now && !is_on_its_way(&it.id));
        let mut ended: Vec<_> =
            self.0.iter().filter(|(id, _)| wanted.iter().all(|it| it.id != **id)).collect();
        ended.sort_by_key(|(_, receipt)| (receipt.is_delivered(now), receipt.due));
        let ahead = wanted.iter().filter_map(|it| {
            let Timing::At(due) = it.timing else { return None };
            let is_same =
                |sent: &Receipt| sent.due == Some(due) && sent.fingerprint == fingerprint(&it.message);
            (due > now && !self.0.get(&it.id).is_some_and(is_same)).then(|| publish(it, Some(due)))
        });
        let deletes = ended.into_iter().map(|(id, _)| Step::Delete { id: id.clone() });
        unseen.map(|it| publish(it, None)).chain(deletes).chain(ahead).collect()
    }

    pub fn record(&mut self, step: &Step, fingerprint: impl Fn(&str) -> String) {
        match step {
            Step::Publish { id, message, due } => {
                let receipt =
                    Receipt { due: *due, fingerprint: fingerprint(message), has_waited: due.is_none() };
                self.0.insert(id.clone(), receipt);
            }
            Step::Delete { id } => drop(self.0.remove(id)),
        }
    }

    /// Forgets the reminders that the server holds back, and returns their ids.
    pub fn take_ahead(&mut self, now: Timestamp) -> Vec<String> {
        self.0.extract_if(.., |_, receipt| !receipt.is_delivered(now)).map(|(id, _)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minutes: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes)
    }

    fn wanted(id: &str, timing: Timing) -> Wanted {
        Wanted { id: id.into(), message: String::new(), timing }
    }

    /// Takes every step, and returns them as `+id` and `-id`.
    fn follow(sent: &mut Sent, wanted: &[Wanted], now: Timestamp) -> Vec<String> {
        sent.tidy(wanted, now);
        let steps = sent.steps(wanted, str::to_owned, now);
        let take = |step: &Step| {
            sent.record(step, str::to_owned);
            match step {
                Step::Publish { id, .. } => format!("+{id}"),
                Step::Delete { id } => format!("-{id}"),
            }
        };
        steps.iter().map(take).collect()
    }

    #[test]
    fn what_was_delivered_during_sleep_is_not_sent_again_and_ends_only_with_its_notice() {
        let mut sent = Sent::default();
        let both = [wanted("fires", Timing::At(minute(5))), wanted("skipped", Timing::At(minute(6)))];
        assert_eq!(follow(&mut sent, &both, minute(0)), ["+fires", "+skipped"]);
        assert!(follow(&mut sent, &both, minute(60)).is_empty());
        assert!(follow(&mut sent, &[wanted("fires", Timing::Now)], minute(60)).is_empty());
        assert_eq!(follow(&mut sent, &[], minute(61)), ["-fires"]);
        assert!(sent.is_empty());
    }

    #[test]
    fn what_nobody_saw_goes_first() {
        let mut sent = Sent::default();
        follow(&mut sent, &[wanted("cancelled", Timing::At(minute(5)))], minute(0));
        let all =
            [wanted("new", Timing::At(minute(5))), wanted("a", Timing::Undecided), wanted("b", Timing::Now)];
        assert_eq!(follow(&mut sent, &all, minute(0)), ["+b", "-cancelled", "+new"]);
    }

    #[test]
    fn frequent_reminders_do_not_crowd_out_a_later_one() {
        let at = |id, minutes| wanted(id, Timing::At(minute(minutes)));
        let mut reminders = vec![(1..=12).map(|minutes| at("often", minutes)).collect(); 5];
        reminders.extend([vec![at("later", 4319)], vec![at("too late", 4320)]]);
        let (chosen, next) = choose_ahead(reminders, minute(0));
        assert_eq!((chosen.len(), chosen[5].id.as_str(), next), (40, "later", Some(minute(1))));
        assert!(chosen.iter().all(|it| it.id != "too late"));
    }
}
