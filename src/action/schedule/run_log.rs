//! Tracks which jobs have run and which are due. It does no I/O: the caller passes the time and the beliefs.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::job::{Job, Task};
use super::times::{MAX_CLOCK_SKEW, When};
use super::watchers::Fact;
use crate::base::text;
use crate::device::plexus::Beliefs;

/// How late a run may be before it counts as missed.
const GRACE: SignedDuration = SignedDuration::from_mins(10);
/// A job that ended longer ago than this suggests a wrong clock, so its file is kept this much longer.
const CLOCK_ERROR_MARGIN: SignedDuration = SignedDuration::from_hours(30 * 24);

/// How many of the things that happened together a notice names.
const MAX_CAUSES: usize = 5;

/// The state of each job, by job id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunLog(BTreeMap<String, JobState>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct JobState {
    /// The job's `when` text. If that changes, the job counts as new.
    phrase: String,
    since: Timestamp,
    /// Every occurrence up to this time has been handled.
    done_until: Timestamp,
    is_armed: bool,
    /// When the trigger fired. The job then stays due even if the beliefs change back.
    fired: Option<Timestamp>,
    /// A one-time job's resolved time, so that "tomorrow" does not move when the text is edited.
    at: Option<Timestamp>,
    /// Whether the job has had its last run, though its file may still exist.
    is_over: bool,
    /// When the job's end was first seen to be more than `CLOCK_ERROR_MARGIN` in the past.
    doubted: Option<Timestamp>,
    /// The sorted ids of the facts in a watcher's last report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seen: Option<Vec<u32>>,
    /// What the watcher found when the job fired.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cause: String,
}

#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Due {
    pub job: Job,
    /// The time at which the job was due. If several were missed, this is the last.
    pub time: Timestamp,
    /// What happened, if the job waited for an event on the machine. It may quote the names of files.
    pub cause: String,
    pub is_skipped: bool,
    /// False for a one-time job, and for the last run of a repeat that has an end.
    pub comes_again: bool,
    /// Whether the job's file stays, because the job comes again or a wrong clock may have made it due.
    pub keeps_file: bool,
    /// Whether the user asked for this run, apart from the schedule.
    pub is_trial: bool,
}

impl Due {
    pub(super) fn trial(job: Job, time: Timestamp) -> Self {
        Self {
            job,
            time,
            cause: String::new(),
            is_skipped: false,
            comes_again: true,
            keeps_file: true,
            is_trial: true,
        }
    }
}

impl RunLog {
    /// Returns the jobs that are due. Each stays due until it is passed to `close`.
    pub fn review(&mut self, jobs: &[Job], now: &ZonedDateTime, beliefs: &Beliefs) -> Vec<Due> {
        let is_due = |job: &Job| {
            let state = self.state_of(job);
            state.follow_clock(job, now.timestamp());
            let time = state.due(&job.when, now, beliefs)?;
            let is_skipped =
                (job.skips_missed && now.timestamp().duration_since(time) > GRACE) || job.has_expired(now);
            let is_last = job.when.end().is_some() && job.when.next(state.since, now).is_none();
            let comes_again = job.when.repeats() && !is_last;
            let keeps_file = comes_again || state.doubted.is_some();
            Some(Due {
                job: job.clone(),
                time,
                cause: state.cause.clone(),
                is_skipped,
                comes_again,
                keeps_file,
                is_trial: false,
            })
        };
        jobs.iter().filter_map(is_due).collect()
    }

    /// Lets the start of the service count as an unlock, since nothing is unlocked after a login.
    pub fn begin_session(&mut self, jobs: &[Job]) {
        jobs.iter().filter(|job| job.is_at_first_unlock()).for_each(|job| self.state_of(job).is_armed = true);
    }

    /// Takes a watcher's report. The job fires if any of the facts is new.
    pub fn observe(&mut self, job: &Job, facts: &[Fact], now: Timestamp) {
        let state = self.state_of(job);
        let is_new = |fact: &&Fact| match &state.seen {
            Some(seen) => seen.binary_search(&fact.id).is_err(),
            None => fact.since.is_some_and(|since| since > job.saved),
        };
        let new: Vec<_> = facts.iter().filter(is_new).collect();
        if !new.is_empty() && !state.is_over {
            state.fired.get_or_insert(now);
            state.cause = text::list_some(new.iter().map(|fact| fact.text.clone()), MAX_CAUSES) + ".";
        }
        state.seen.insert(facts.iter().map(|fact| fact.id).collect()).sort_unstable();
    }

    fn state_of(&mut self, job: &Job) -> &mut JobState {
        let state = self.0.entry(job.id()).or_insert_with(|| JobState::new(job));
        if state.phrase != job.phrase {
            *state = JobState::new(job);
        }
        state
    }

    pub fn close(&mut self, due: &Due, now: Timestamp) {
        // A job whose time was edited during its run is a new one.
        if let Some(state) = self.0.get_mut(&due.job.id()).filter(|state| state.phrase == due.job.phrase) {
            state.done_until = now;
            state.is_armed = false;
            state.is_over = !due.comes_again;
            state.fired = None;
            state.cause.clear();
        }
    }

    /// Adopts the job states in `saved`, except for jobs that have run since.
    pub fn merge(&mut self, saved: Self) {
        for (id, state) in saved.0 {
            if self.0.get(&id).is_none_or(|own| own.done_until <= state.done_until) {
                self.0.insert(id, state);
            }
        }
    }

    /// Returns a copy in which these jobs are as `other` has them.
    pub fn with_states_of<'a>(&self, other: &Self, jobs: impl Iterator<Item = &'a Job>) -> Self {
        let mut copy = self.clone();
        for id in jobs.map(Job::id) {
            copy.0.remove(&id);
            copy.0.extend(other.0.get(&id).map(|state| (id, state.clone())));
        }
        copy
    }

    /// Forgets the jobs whose files are gone.
    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        self.0.retain(|id, _| exists(id));
    }

    /// For a job that a possibly wrong clock has ended, returns when its file may be deleted. If the clock is
    /// corrected before then, the job becomes active again.
    pub fn kept_until(&self, job: &Job) -> Option<Timestamp> {
        let state = self.0.get(&job.id()).filter(|state| state.phrase == job.phrase)?;
        let has_ended = |since: &Timestamp| state.is_over || job.expires.is_some_and(|end| end <= *since);
        state.doubted.filter(has_ended)?.checked_add(CLOCK_ERROR_MARGIN).ok()
    }

    pub fn next(&self, job: &Job, now: &ZonedDateTime) -> Option<Timestamp> {
        self.copy_of_state(job).next(&job.when, now)
    }

    /// Returns the times for which the job has yet to run: the one for which it is due now, if any, and up to
    /// `count` that are to come.
    pub fn open_times(&self, job: &Job, now: &ZonedDateTime, count: usize) -> Vec<Timestamp> {
        let mut state = self.copy_of_state(job);
        let mut times = Vec::from_iter(state.last_missed(&job.when, now));
        if state.at.is_some() {
            times = Vec::from_iter(state.next(&job.when, now));
        } else {
            state.done_until = state.done_until.max(now.timestamp());
            let next = || state.next(&job.when, now).inspect(|time| state.done_until = *time);
            times.extend(std::iter::from_fn(next).take(count));
        }
        times.retain(|time| job.expires.is_none_or(|end| *time < end));
        times
    }

    fn copy_of_state(&self, job: &Job) -> JobState {
        let state = self.0.get(&job.id()).filter(|state| state.phrase == job.phrase).cloned();
        state.unwrap_or_else(|| JobState::new(job))
    }
}

impl JobState {
    fn new(job: &Job) -> Self {
        let is_armed = matches!(&job.when, When::On { trigger, .. } if trigger.starts_armed())
            || job.task == Task::Undo { is_armed: true };
        let at = if let When::At(time) = job.when { Some(time) } else { None };
        Self {
            phrase: job.phrase.clone(),
            since: job.written,
            done_until: job.saved,
            is_armed,
            fired: None,
            at,
            is_over: false,
            doubted: None,
            seen: None,
            cause: String::new(),
        }
    }

    /// Reverts the effects of a wrong clock that has since been corrected.
    fn follow_clock(&mut self, job: &Job, now: Timestamp) {
        if self.done_until.duration_since(now) > MAX_CLOCK_SKEW {
            self.since = self.since.min(now);
            self.done_until = now;
        }
        let last_run = self.at.or(job.when.end());
        let end = last_run.into_iter().chain(job.expires).min();
        if end.is_some_and(|end| now.duration_since(end.max(job.saved)) > CLOCK_ERROR_MARGIN) {
            self.doubted = Some(self.doubted.map_or(now, |since| since.min(now)));
        } else if self.doubted.take().is_some() && last_run.is_some() {
            self.is_over = false;
        }
    }

    fn next(&self, when: &When, now: &ZonedDateTime) -> Option<Timestamp> {
        if self.is_over {
            return None;
        }
        let after = self.done_until.to_zoned_datetime(now.time_zone().clone());
        self.at.or_else(|| when.next(self.since, &after))
    }

    fn due(&mut self, when: &When, now: &ZonedDateTime, beliefs: &Beliefs) -> Option<Timestamp> {
        if let When::On { trigger, .. } = when {
            let holds = trigger.holds(beliefs);
            self.is_armed |= holds == Some(false);
            if holds == Some(true) && self.is_armed && !self.is_over {
                self.is_armed = trigger.may_fire(self.done_until, now);
                self.fired = self.fired.or(self.is_armed.then(|| now.timestamp()));
            }
        }
        if when.is_event() {
            return self.fired;
        }
        self.last_missed(when, now)
    }

    fn last_missed(&self, when: &When, now: &ZonedDateTime) -> Option<Timestamp> {
        let first = self.next(when, now).filter(|first| *first <= now.timestamp())?;
        Some(self.at.or_else(|| when.latest(self.since, now)).map_or(first, |latest| latest.max(first)))
    }
}
