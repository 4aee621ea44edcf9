//! The scheduler loop, which sleeps until a job is due or a file or belief changes, then hands the due jobs
//! to its caller.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use inotify::{EventStream, Inotify, WatchMask, Watches};
use jiff::Timestamp;

use super::job::{Job, Task};
use super::run_log::{Due, RunLog};
use super::times::When;
use super::watchers::{Report, Watchers};
use super::{JobFiles, RUN_LOG, Schedules};
use crate::base::backoff::Backoff;
use crate::base::clock::Timer;
use crate::base::disk;
use crate::base::folder::Folder;
use crate::base::nervous::{self, Event};
use crate::base::protocol::AgentId;
use crate::base::sync::{Locked, blocking};
use crate::device::plexus::key;

/// The debounce delay for file events, since an editor saves in several steps.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// The polling interval, for changes with no reliable event: a new time zone, or an unwatched edit.
const POLL_INTERVAL: Duration = Duration::from_mins(30);
const RETRY: Backoff = Backoff::new(Duration::from_mins(1), Duration::from_hours(6));

/// What became of a due job that the scheduler handed over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// The job has run, or is stored durably elsewhere.
    Taken,
    /// Like `Taken`, but the job's file stays, so that it can be cancelled until its runner removes the file.
    Queued,
    /// The job stays due. It is retried after an unlock, a change of surfaces, another undo, or a delay.
    NotNow,
}

/// The state that the scheduler loop keeps between iterations.
#[derive(Default)]
struct LoopState {
    files: JobFiles,
    /// The inotify events for the job files, or `None` if the kernel has no watch to spare.
    changes: Option<EventStream<[u8; 4096]>>,
    /// A watcher's report that the run log has yet to take.
    report: Option<Report>,
    run_log: RunLog,
    /// The run log as it is on disk. While the file is unreadable it is not written, and jobs run without it.
    saved: Option<RunLog>,
    /// The deferred jobs by id, each with its retry time and the number of its earlier waits.
    deferred: BTreeMap<String, (Timestamp, u32)>,
}

impl Schedules {
    /// Runs the scheduler forever. A one-time job's file is deleted only after `deliver` has taken the job.
    pub async fn run<F: Future<Output = io::Result<Delivery>>>(
        &self,
        agents: impl Fn() -> Vec<AgentId>,
        deliver: impl Fn(Due) -> F,
    ) {
        let mut events = self.base.event_bus.listen();
        let mut state = LoopState::default();
        let mut watchers = Watchers::default();
        self.is_running.store(true, Ordering::Relaxed);
        self.body.wait_until_ready().await;
        self.load(&mut state, agents()).await;
        loop {
            let began = self.base.clock.now().timestamp();
            let was_locked = self.body.value(key::LOCKED) == true;
            self.run_due(&mut state, &deliver).await;
            watchers.follow(|| self.sources(), &state.files.jobs);
            let now = self.base.clock.now();
            let reminder = state.next_reminder(&now);
            let next = state.next_wakeup(&now);
            let has_deferred = !state.deferred.is_empty();
            let is_unwatched = state.changes.is_none();
            let has_triggers = state.files.jobs.iter().any(|job| matches!(job.when, When::On { .. }));
            let is_relevant = |event: &Event| match event {
                Event::Agents => true,
                Event::Beliefs => has_triggers || has_deferred,
                Event::Surfaces => has_deferred,
                Event::Trail { .. } => is_unwatched,
                _ => false,
            };
            let are_files_stale = tokio::select! {
                () = self.base.clock.sleep_until(reminder.filter(|_| self.wakes_device()), true) => true,
                () = self.base.clock.sleep_from(began, next) => true,
                Ok(()) = async { Timer::every(POLL_INTERVAL)?.tick().await }, if next.is_some() || is_unwatched => is_unwatched,
                event = nervous::next(&mut events, is_relevant) => {
                    if matches!(event, Event::Surfaces) || (was_locked && self.body.value(key::LOCKED) != true) {
                        state.deferred.clear();
                    }
                    matches!(event, Event::Agents | Event::Trail { .. })
                }
                () = self.trial_asked.notified() => {
                    let trials = std::mem::take(&mut *self.trials.locked());
                    for job in trials.into_values() {
                        self.deliver_job(&Due::trial(job, self.base.clock.now().timestamp()), &deliver).await;
                    }
                    false
                }
                report = watchers.reports.recv() => {
                    state.report = report;
                    false
                }
                Some(_) = state.next_change() => {
                    while let Ok(Some(Ok(_))) = tokio::time::timeout(DEBOUNCE, state.next_change()).await {}
                    true
                }
            };
            if are_files_stale {
                self.load(&mut state, agents()).await;
                self.base.event_bus.publish(&Event::Schedules);
            }
        }
    }

    /// Reloads the job files. The watches are set before the read, so that no edit is missed in between.
    async fn load(&self, state: &mut LoopState, agents: Vec<AgentId>) {
        let folder = self.base.folder.clone();
        let now = self.base.clock.now();
        let changes = state.changes.take().map_or_else(|| Inotify::init()?.into_event_stream([0; 4096]), Ok);
        (state.changes, state.files) = blocking(move || {
            let watched =
                changes.and_then(|changes| watch(changes.watches(), &folder, &agents).map(|()| changes));
            let watched =
                watched.inspect_err(|error| tracing::warn!("edits to schedules are noticed late: {error}"));
            (watched.ok(), JobFiles::read(&folder, &agents, now.time_zone()))
        })
        .await;
    }

    async fn run_due<F: Future<Output = io::Result<Delivery>>>(
        &self,
        state: &mut LoopState,
        deliver: &impl Fn(Due) -> F,
    ) {
        if state.saved.is_none() {
            state.saved = self.read_run_log().await.ok();
            state.run_log.merge(state.saved.clone().unwrap_or_default());
            state.run_log.begin_session(&state.files.jobs);
        }
        let before = state.run_log.clone();
        let now = self.base.clock.now();
        self.take_report(state, now.timestamp());
        let mut all_due = state.run_log.review(&state.files.jobs, &now, &self.body.beliefs());
        state.deferred.retain(|id, (retry_at, waits)| {
            let is_set_back =
                now.timestamp().checked_add(RETRY.delay(*waits)).is_ok_and(|latest| *retry_at > latest);
            !is_set_back && all_due.iter().any(|due| due.job.id() == *id)
        });
        // Undo the most recent action first, and run all undos before any rule.
        let actions = all_due.iter().filter_map(|due| due.job.undoes()).collect();
        let order = self.trail.newest_first(actions).await;
        all_due
            .sort_by_key(|due| order.iter().take_while(|it| Some(*it) != due.job.undoes().as_ref()).count());
        for due in all_due {
            let earlier = state.deferred.get(&due.job.id()).copied();
            if earlier.is_some_and(|(retry_at, _)| retry_at > now.timestamp()) {
                continue;
            }
            let handover = self.deliver_job(&due, deliver).await;
            if handover == Delivery::NotNow {
                let waits = earlier.map_or(0, |(_, waits)| waits + 1);
                let retry_at = now.timestamp().checked_add(RETRY.delay(waits)).unwrap_or(Timestamp::MAX);
                state.deferred.insert(due.job.id(), (retry_at, waits));
                continue;
            }
            state.run_log.close(&due, now.timestamp());
            if handover == Delivery::Taken && !due.keeps_file {
                remove(&due.job.file).await;
            }
            // An undo may unblock any deferred job, so retry them all.
            if due.job.undoes().is_some() {
                state.deferred.clear();
            } else {
                state.deferred.remove(&due.job.id());
            }
        }
        let has_ended = |job: &mut Job| {
            state.run_log.kept_until(job).map_or(job.has_expired(&now), |end| end <= now.timestamp())
        };
        for job in state.files.jobs.extract_if(.., has_ended).collect::<Vec<_>>() {
            remove(&job.file).await;
        }
        state.run_log.retain(|id| state.files.has(&self.base.folder, id));
        self.save_run_log(state).await;
        if state.run_log != before {
            self.base.event_bus.publish(&Event::Schedules);
        }
    }

    fn take_report(&self, state: &mut LoopState, now: Timestamp) {
        let Some(Report { job: id, phrase, facts }) = state.report.take() else { return };
        let Some(job) = state.files.jobs.iter().find(|job| job.id() == id && job.phrase == phrase) else {
            return;
        };
        if let Some(baseline) = self.baselines.locked().remove(&id) {
            state.run_log.observe(job, &baseline, now);
        }
        let mut unwatched = self.unwatched.locked();
        match facts {
            Ok(facts) => {
                unwatched.remove(&id);
                state.run_log.observe(job, &facts, now);
            }
            Err(why) => drop(unwatched.insert(id, why)),
        }
    }

    async fn save_run_log(&self, LoopState { run_log, saved, .. }: &mut LoopState) {
        if saved.as_ref().is_none_or(|saved| saved == run_log) {
            return;
        }
        let file = self.base.folder.state(RUN_LOG);
        let json = format!("{:#}\n", serde_json::json!(run_log));
        match blocking(move || disk::replace(&file, json)).await {
            Ok(()) => *saved = Some(run_log.clone()),
            Err(error) => tracing::error!("the schedules' runs cannot be saved: {error}"),
        }
    }

    async fn deliver_job<F: Future<Output = io::Result<Delivery>>>(
        &self,
        due: &Due,
        deliver: &impl Fn(Due) -> F,
    ) -> Delivery {
        let handover = if due.is_skipped { Ok(Delivery::Taken) } else { deliver(due.clone()).await };
        let handover = handover.unwrap_or_else(|error| {
            tracing::error!("a schedule's run cannot be saved: {error}");
            // A repeating job will have other runs, so only a one-time job is retried.
            if due.comes_again { Delivery::Taken } else { Delivery::NotNow }
        });
        if handover != Delivery::NotNow && !due.is_skipped {
            self.base
                .event_bus
                .publish(&Event::Due { agent: due.job.agent.clone(), kind: due.job.task.kind() });
        }
        handover
    }
}

fn watch(mut watches: Watches, folder: &Folder, agents: &[AgentId]) -> io::Result<()> {
    let names = WatchMask::MOVE | WatchMask::CREATE | WatchMask::DELETE | WatchMask::DELETE_SELF;
    for agent in agents.iter().filter(|agent| folder.agent(agent).is_dir()) {
        disk::create_dirs(&folder.schedules(agent))?;
        watches.add(folder.schedules(agent), names | WatchMask::CLOSE_WRITE)?;
    }
    Ok(())
}

impl LoopState {
    async fn next_change(&mut self) -> Option<io::Result<inotify::EventOwned>> {
        self.changes.as_mut()?.next().await
    }

    fn next_reminder(&self, now: &jiff::ZonedDateTime) -> Option<Timestamp> {
        let reminders = self.files.jobs.iter().filter(|job| matches!(job.task, Task::Reminder { .. }));
        reminders.filter_map(|job| self.next_run(job, now)).min()
    }

    /// Returns the time of the next run or file removal of any kind.
    fn next_wakeup(&self, now: &jiff::ZonedDateTime) -> Option<Timestamp> {
        let runs = self.files.jobs.iter().filter_map(|job| self.next_run(job, now));
        let removals = self.files.jobs.iter().filter_map(|job| self.run_log.kept_until(job).or(job.expires));
        runs.chain(removals).min()
    }

    fn next_run(&self, job: &Job, now: &jiff::ZonedDateTime) -> Option<Timestamp> {
        if self.run_log.kept_until(job).is_some() {
            return None;
        }
        match self.deferred.get(&job.id()) {
            Some((retry_at, _)) => Some(*retry_at),
            None => self.run_log.next(job, now),
        }
    }
}

pub(super) async fn remove(file: &Path) {
    let file = file.to_owned();
    if let Err(error) = blocking(move || disk::optional(disk::remove(&file))).await {
        tracing::error!("a finished schedule cannot be removed: {error}");
    }
}
