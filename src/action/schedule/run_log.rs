//! Which jobs have run, and which are due. It is pure: the time and the beliefs are given.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::job::{Job, Task};
use super::when::{SET_BACK, When};
use crate::device::plexus::Beliefs;

/// A job that skips missed runs still makes one that is this late.
const GRACE: SignedDuration = SignedDuration::from_mins(10);
/// A job whose end is found further back than this may be the work of a wrong clock, so its file stays this
/// much longer.
const DOUBT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// By the job's id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunLog(BTreeMap<String, JobState>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct JobState {
    /// With another `when`, it is a new job.
    phrase: String,
    since: Timestamp,
    /// Every time up to this one has been dealt with.
    done_until: Timestamp,
    is_armed: bool,
    /// Its trigger has fired, and it stays due whatever the beliefs do next.
    fired: Option<Timestamp>,
    /// Of a job that runs at one time: "tomorrow" does not move when the text is edited.
    at: Option<Timestamp>,
    /// A job that runs once has run, though its file may still be there.
    is_over: bool,
    /// When its end was found to lie more than `DOUBT` back.
    doubted: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Due {
    pub job: Job,
    /// Of several times that were missed, the last.
    pub time: Timestamp,
    pub is_skipped: bool,
    /// It has other times to come, or a wrong clock may have brought this one.
    pub keeps_file: bool,
}

impl RunLog {
    /// The jobs that are due. They stay so until they are `close`d.
    pub fn review(&mut self, jobs: &[Job], now: &ZonedDateTime, beliefs: &Beliefs) -> Vec<Due> {
        let is_due = |job: &Job| {
            let page = self.0.entry(job.id()).or_insert_with(|| JobState::new(job));
            if page.phrase != job.phrase {
                *page = JobState::new(job);
            }
            page.follow_clock(job, now.timestamp());
            let time = page.due(&job.when, now, beliefs)?;
            let is_skipped =
                (job.skips_missed && now.timestamp().duration_since(time) > GRACE) || job.has_expired(now);
            let keeps_file = job.when.repeats() || page.doubted.is_some();
            Some(Due { job: job.clone(), time, is_skipped, keeps_file })
        };
        jobs.iter().filter_map(is_due).collect()
    }

    pub fn close(&mut self, due: &Due, now: Timestamp) {
        if let Some(page) = self.0.get_mut(&due.job.id()) {
            (page.done_until, page.is_armed, page.is_over) = (now, false, !due.job.when.repeats());
            page.fired = None;
        }
    }

    /// Takes over the pages of `saved`, except those of jobs that have run since.
    pub fn take_in(&mut self, saved: Self) {
        for (id, page) in saved.0 {
            if self.0.get(&id).is_none_or(|own| own.done_until <= page.done_until) {
                self.0.insert(id, page);
            }
        }
    }

    /// Forgets the jobs whose files are gone.
    pub fn keep_only(&mut self, exists: impl Fn(&str) -> bool) {
        self.0.retain(|id, _| exists(id));
    }

    /// For a job that has ended by a doubtful clock: when its file may go. If the clock is put right
    /// before that, the job stands again.
    pub fn kept_until(&self, job: &Job) -> Option<Timestamp> {
        let page = self.0.get(&job.id()).filter(|page| page.phrase == job.phrase)?;
        let has_ended = |since: &Timestamp| page.is_over || job.expires.is_some_and(|end| end <= *since);
        page.doubted.filter(has_ended)?.checked_add(DOUBT).ok()
    }

    pub fn next(&self, job: &Job, now: &ZonedDateTime) -> Option<Timestamp> {
        let page = self.0.get(&job.id()).filter(|page| page.phrase == job.phrase).cloned();
        page.unwrap_or_else(|| JobState::new(job)).next(&job.when, now)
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
        }
    }

    /// Takes back what a clock has done that has since been put right.
    fn follow_clock(&mut self, job: &Job, now: Timestamp) {
        if self.done_until.duration_since(now) > SET_BACK {
            (self.since, self.done_until) = (self.since.min(now), now);
        }
        let end = self.at.into_iter().chain(job.expires).min();
        if end.is_some_and(|end| now.duration_since(end.max(job.saved)) > DOUBT) {
            self.doubted = Some(self.doubted.map_or(now, |since| since.min(now)));
        } else if self.doubted.take().is_some() && self.at.is_some() {
            self.is_over = false;
        }
    }

    fn next(&self, when: &When, now: &ZonedDateTime) -> Option<Timestamp> {
        let after = self.done_until.to_zoned_datetime(now.time_zone().clone());
        self.at.or_else(|| when.next(self.since, &after)).filter(|_| !self.is_over)
    }

    fn due(&mut self, when: &When, now: &ZonedDateTime, beliefs: &Beliefs) -> Option<Timestamp> {
        if let When::On { trigger, .. } = when {
            let holds = trigger.holds(beliefs);
            self.is_armed |= holds == Some(false);
            if holds == Some(true) && self.is_armed && !self.is_over {
                self.fired.get_or_insert(now.timestamp());
            }
            return self.fired;
        }
        let first = self.next(when, now).filter(|first| *first <= now.timestamp())?;
        Some(self.at.or_else(|| when.latest(self.since, now)).map_or(first, |latest| latest.max(first)))
    }
}
