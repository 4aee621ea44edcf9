//! Heartbeats that are due, and their back-off while the user is away.

use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::transcript;
use crate::base::backoff::Backoff;
use crate::base::protocol::{Allowance, Content, Kind, Pass, Result};
use crate::base::sync::blocking;
use crate::base::{clock, disk, text};
use crate::mind::agent::{Agent, PassInput};
use crate::mind::sensorium::PassRun;

/// How many runs happen on time without a sign of the user. The gaps then double, up to about a day.
const RUNS_BEFORE_BACKOFF: u32 = 2;
const GAPS: Backoff = Backoff::new(Duration::from_hours(2), Duration::from_hours(23));
/// A heartbeat pauses until the user is back after `MAX_ABSENCE`, or after this many runs if the subconscious
/// set it.
const MAX_UNASKED_RUNS: u32 = 4;
const MAX_ABSENCE: SignedDuration = SignedDuration::from_hours(7 * 24);
const LATE_AFTER: SignedDuration = SignedDuration::from_mins(10);
const RECENT_ENTRIES: usize = 30;
const MAX_CAUSE_BYTES: usize = 4000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct QueuedHeartbeat {
    pub text: String,
    pub by_subconscious: bool,
    pub skips_missed: bool,
    pub repeats: bool,
    /// The schedule's file. If the file is gone, the heartbeat has been cancelled.
    pub file: PathBuf,
    pub keeps_file: bool,
    /// When a run last ended unfinished, which lets other heartbeats go first.
    pub tried: Option<Timestamp>,
    /// When the heartbeat was last due. It runs once, however many occurrences were missed.
    pub due: Option<Timestamp>,
    /// The times of the first and last run since the user was last seen, and the number of those runs.
    unseen: Option<(Timestamp, Timestamp, u32)>,
    /// The number of the owner's turns when the heartbeat last fired.
    owners_turns: u64,
    /// Whether the back-off skipped the last occurrence.
    is_resting: bool,
    pub is_brief: bool,
    /// Whether the user asked for the run that is due, to see how it goes.
    pub is_trial: bool,
    /// Whether that run was due anyway, and so is tried again if it fails.
    pub was_due: bool,
    /// When the last run finished.
    finished: Option<Timestamp>,
    pub allowance: Allowance,
    /// What set the run off, if the heartbeat waited for an event.
    pub cause: String,
}

impl QueuedHeartbeat {
    /// Ends the back-off if the owner is present, or has sent a message since the heartbeat last fired.
    pub fn reset_backoff_if_owner_seen(&mut self, is_present: bool, owners_turns: u64) {
        let has_sent_message = self.owners_turns != owners_turns;
        self.owners_turns = owners_turns;
        if is_present || has_sent_message {
            self.unseen = None;
        }
    }

    /// Marks the heartbeat as due at `time`, unless the back-off skips this occurrence.
    pub fn fire(&mut self, time: Timestamp, now: Timestamp) {
        // A run in the future dates from before the clock was set back.
        self.unseen.take_if(|(_, last, _)| *last > now);
        self.is_resting = self.backoff_skips(time);
        if !self.is_resting {
            self.due = Some(time);
        }
    }

    /// Whether the last occurrence was skipped, and the owner has sent no message since.
    pub fn rests(&self, owners_turns: u64) -> bool {
        self.is_resting && self.owners_turns == owners_turns
    }

    /// Whether it rests, or will skip the occurrence at `next` unless the owner is back by then.
    pub fn skips_runs(&self, next: Option<Timestamp>, owners_turns: u64) -> bool {
        self.owners_turns == owners_turns
            && (self.is_resting || next.is_some_and(|time| self.backoff_skips(time)))
    }

    fn backoff_skips(&self, time: Timestamp) -> bool {
        let Some((first, last, runs)) = self.unseen else { return false };
        let Some(extra_runs) = runs.checked_sub(RUNS_BEFORE_BACKOFF) else { return false };
        let is_paused =
            time.duration_since(first) > MAX_ABSENCE || (self.by_subconscious && runs >= MAX_UNASKED_RUNS);
        is_paused || last.checked_add(GAPS.delay(extra_runs)).is_ok_and(|end| time < end)
    }

    /// `due` is the occurrence that this run served. The heartbeat may have fired again since.
    pub fn mark_tried(&mut self, due: Option<Timestamp>, now: Timestamp, is_finished: bool) {
        if is_finished {
            let (first, _, runs) = self.unseen.unwrap_or((now, now, 0));
            self.unseen = Some((first, now, runs + 1));
            self.due.take_if(|next| Some(*next) == due);
            self.tried = None;
            self.finished = Some(now);
        } else {
            self.is_trial &= !self.was_due;
            self.tried = Some(now);
        }
    }

    /// Notes what set the heartbeat off, after whatever did so for a run that is still due.
    pub fn add_cause(&mut self, cause: &str) {
        let earlier = if self.due.is_some() { &*self.cause } else { "" };
        self.cause = text::clip(format!("{earlier}\n{cause}").trim(), MAX_CAUSE_BYTES).into_owned();
    }

    /// Removes the schedule's file after its last run.
    pub async fn remove_if_over(&self) {
        if !self.repeats && !self.keeps_file {
            let file = self.file.clone();
            let _ = blocking(move || disk::remove(&file)).await;
        }
    }

    /// Whether a thought with this timestamp came from the run that is due. Thoughts store only whole
    /// seconds.
    pub fn is_due_run(&self, thought: Timestamp, now: Timestamp) -> bool {
        !self.is_trial
            && self
                .finished
                .is_none_or(|finished| finished > now || finished.as_second() < thought.as_second())
            && self.due.is_some_and(|due| (due.as_second()..=now.as_second()).contains(&thought.as_second()))
    }

    pub fn is_late(&self, now: Timestamp) -> bool {
        self.due.is_some_and(|due| now.duration_since(due) > LATE_AFTER)
    }

    /// Builds the run's input. It has only the end of the current conversation, since sending all of it would
    /// make heartbeats expensive.
    pub async fn input(
        &self,
        name: &str,
        agent: &Agent,
        facts: Option<Content>,
        room: usize,
        now: &ZonedDateTime,
    ) -> Result<PassInput> {
        let prompt = if self.is_brief {
            include_str!("prompts/brief.md")
        } else {
            include_str!("prompts/heartbeat.md")
        };
        let prompt = prompt.replace("{agent}", &agent.profile().name);
        let mut pass_run = PassRun::new(Pass::Heartbeat, format!("heartbeat {name}"), prompt);
        pass_run.is_asked_for = !self.by_subconscious;
        pass_run.is_urgent = self.is_brief;
        pass_run.allowance = self.allowance.clone();
        let entries = agent.records.latest_entries(RECENT_ENTRIES).await?;
        let recent = transcript::recent_turns(&entries, (room / 2).min(3000), now);
        let mut inputs = Vec::new();
        let recent_text = recent.to_text();
        if !recent_text.is_empty() {
            inputs.push(Kind::context("last talk", recent_text));
        }
        if !self.cause.is_empty() {
            inputs.push(Kind::outside("what set this heartbeat off", self.cause.clone()));
        }
        inputs.extend(facts.map(|facts| {
            let text = text::clip(&facts.to_text(), room).into_owned();
            match facts.provenance.sources().last() {
                Some(source) => Kind::outside(source, text),
                None => Kind::context("today", text),
            }
        }));
        inputs.push(self.task(now));
        Ok(PassInput { pass_run, inputs, provenance: recent.provenance })
    }

    fn task(&self, now: &ZonedDateTime) -> Kind {
        let creator = if self.by_subconscious { "Your subconscious" } else { "You or the person" };
        let mut sentences = vec![format!("{creator} set this heartbeat.")];
        let late = self.due.filter(|_| self.is_late(now.timestamp()));
        sentences.extend(late.map(|due| format!("It is late: it was due {}.", clock::format_time(due, now))));
        if let phrases @ [_, ..] = &self.allowance.phrases()[..] {
            sentences.push(format!("Without asking, you may do exactly this: {}.", text::list(phrases)));
        }
        Kind::context("heartbeat", format!("{} The task:\n{}", sentences.join(" "), self.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_two_runs_unseen_an_hourly_heartbeat_skips_runs_and_a_daily_one_does_not() {
        let at = |hour: i64| Timestamp::from_second(hour * 3600).unwrap();
        let mut heartbeat = QueuedHeartbeat::default();
        heartbeat.mark_tried(None, at(1), true);
        assert!(!heartbeat.skips_runs(Some(at(2)), 0));
        heartbeat.mark_tried(None, at(2), true);
        assert_eq!([3, 26].map(|next| heartbeat.skips_runs(Some(at(next)), 0)), [true, false]);
    }

    #[test]
    fn an_event_during_a_run_gets_a_run_of_its_own_with_every_cause() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut heartbeat = QueuedHeartbeat::default();
        for (second, cause) in [(10, "a"), (20, "b")] {
            heartbeat.add_cause(cause);
            heartbeat.fire(at(second), at(second));
        }
        heartbeat.mark_tried(Some(at(10)), at(30), true);
        assert_eq!((heartbeat.due, &*heartbeat.cause), (Some(at(20)), "a\nb"));
        assert_eq!([25, 35].map(|posted| heartbeat.is_due_run(at(posted), at(40))), [false, true]);
    }
}
