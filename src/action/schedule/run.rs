//! The scheduler loop, which sleeps until a job is due or a file or belief changes. It delivers the reminders
//! itself, hands the other jobs to `lanes`, and so waits for nothing but the disk.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use inotify::{EventStream, Inotify, WatchMask, Watches};
use jiff::{Timestamp, ZonedDateTime};
use tokio::sync::{MutexGuard, mpsc};
use tokio::time::timeout;

use super::job::{Job, Task};
use super::lanes::{self, Delivery, Finished, Lanes};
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

/// An editor saves in several steps, so the files are read after this much quiet, or after `MAX_DEBOUNCE`.
const DEBOUNCE: Duration = Duration::from_millis(100);
const MAX_DEBOUNCE: Duration = Duration::from_secs(1);
/// The polling interval, for changes with no reliable event: a new time zone, or an unwatched edit.
const POLL_INTERVAL: Duration = Duration::from_mins(30);
const RETRY: Backoff = Backoff::new(Duration::from_mins(1), Duration::from_hours(6));

/// The state that the scheduler loop keeps between iterations.
struct LoopState {
    files: JobFiles,
    /// The inotify events for the job files, or `None` if the kernel has no watch to spare.
    changes: Option<EventStream<[u8; 4096]>>,
    watchers: Watchers,
    /// The watchers' reports that the run log has yet to take, oldest first.
    reports: Vec<Report>,
    lanes: Lanes,
    results: mpsc::UnboundedReceiver<Finished>,
    /// A lane's result that the run log has yet to take.
    finished: Option<Finished>,
    run_log: RunLog,
    /// The run log as it is on disk. While the file is unreadable it is not written, and jobs run without it.
    saved: Option<RunLog>,
    /// The deferred jobs by id, each with its retry time and the number of its earlier waits.
    deferred: BTreeMap<String, (Timestamp, u32)>,
    /// Whether a job that is in a lane has missed a reason to try again, and so must not be deferred.
    has_missed_retry: bool,
    was_locked: bool,
}

impl Schedules {
    /// Runs the scheduler forever. A one-time job's file is deleted only after `deliver` has taken the job. For a
    /// reminder, `deliver` must wait for nothing but the disk.
    pub async fn run<F: Future<Output = io::Result<Delivery>>>(
        &self,
        agents: impl Fn() -> Vec<AgentId>,
        deliver: impl Fn(Due) -> F,
    ) {
        let (lanes, [heartbeats, actions]) = Lanes::new();
        let (finished, results) = mpsc::unbounded_channel();
        tokio::join!(
            self.run_loop(LoopState::new(lanes, results), agents, &deliver),
            self.run_lane(heartbeats, &deliver, &finished),
            self.run_lane(actions, &deliver, &finished),
        );
    }

    /// Makes sure that no reminder fires from now on with what its file said earlier.
    pub async fn reread(&self) {
        let _paused = self.pause().await;
        self.are_files_stale.store(true, Ordering::Relaxed);
    }

    /// Waits until each reminder that has fired is saved as such. No job fires while the guard lives.
    pub async fn pause(&self) -> MutexGuard<'_, ()> {
        self.firing.lock().await
    }

    async fn run_loop<F: Future<Output = io::Result<Delivery>>>(
        &self,
        mut state: LoopState,
        agents: impl Fn() -> Vec<AgentId>,
        deliver: &impl Fn(Due) -> F,
    ) {
        let mut events = self.base.event_bus.listen();
        self.is_running.store(true, Ordering::Relaxed);
        self.body.wait_until_ready().await;
        self.load(&mut state, agents()).await;
        if !self.copied_remotes.locked().is_empty() {
            self.base.event_bus.publish(&Event::Schedules);
        }
        let mut have_files_changed = false;
        loop {
            let firing = self.firing.lock().await;
            if self.are_files_stale.swap(false, Ordering::Relaxed) || have_files_changed {
                self.load(&mut state, agents()).await;
                self.base.event_bus.publish(&Event::Schedules);
            }
            let began = self.base.clock.now().timestamp();
            self.run_due(&mut state, deliver).await;
            drop(firing);
            state.watchers.follow(|| self.sources(), &state.files.jobs);
            have_files_changed = self.wait(&mut state, &mut events, began).await;
        }
    }

    /// Waits until there may be something to do, and returns whether the job files must be read again.
    async fn wait(
        &self,
        state: &mut LoopState,
        events: &mut mpsc::Receiver<Event>,
        began: Timestamp,
    ) -> bool {
        let now = self.base.clock.now();
        let reminder = state.next_reminder(&now).filter(|_| self.wakes_device());
        let next = state.next_wakeup(&now);
        let may_retry = !state.deferred.is_empty() || !state.lanes.are_idle();
        let is_unwatched = state.changes.is_none();
        let has_triggers = state.files.jobs.iter().any(|job| matches!(job.when, When::On { .. }));
        let is_relevant = |event: &Event| match event {
            Event::Agents => true,
            Event::Beliefs => has_triggers || may_retry,
            Event::Surfaces => may_retry,
            Event::Trail { .. } => is_unwatched,
            _ => false,
        };
        let poll = async { Timer::every(POLL_INTERVAL)?.tick().await };
        let has_report = state.next_report().is_some();
        tokio::select! {
            () = self.base.clock.sleep_until(reminder, true) => return true,
            () = self.base.clock.sleep_from(began, next) => return true,
            Ok(()) = poll, if next.is_some() || is_unwatched => return is_unwatched,
            event = nervous::next(events, is_relevant) => match event {
                Event::Surfaces => state.retry_deferred(),
                Event::Beliefs => {}
                _ => return true,
            },
            () = self.trial_asked.notified() => {}
            () = std::future::ready(()), if has_report => {}
            report = state.watchers.reports.recv() => state.reports.extend(report),
            finished = state.results.recv() => state.finished = finished,
            Some(_) = async { state.changes.as_mut()?.next().await } => {
                let _ = timeout(MAX_DEBOUNCE, state.wait_for_quiet()).await;
                return true;
            }
        }
        false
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
        self.note_copies(&state.files.jobs);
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
        let is_locked = self.body.value(key::LOCKED) == true;
        if std::mem::replace(&mut state.was_locked, is_locked) && !is_locked {
            state.retry_deferred();
        }
        if let Some(finished) = state.finished.take() {
            self.close(state, &finished);
        }
        self.take_report(state, now.timestamp());
        let ready = self.ready_jobs(state, &now);
        for reminder in state.lanes.hand_over(ready, now.timestamp()) {
            self.close(state, &Box::pin(lanes::run_job(reminder, now.timestamp(), deliver)).await);
        }
        state.remove_ended(&now).await;
        state.run_log.retain(|id| state.files.has(&self.base.folder, id));
        self.save_run_log(state).await;
        if state.run_log != before {
            self.base.event_bus.publish(&Event::Schedules);
        }
    }

    /// Returns the due jobs and the trials that are neither deferred nor waiting for their lane.
    fn ready_jobs(&self, state: &mut LoopState, now: &ZonedDateTime) -> Vec<Due> {
        let mut all = state.run_log.review(&state.files.jobs, now, &self.body.beliefs());
        let now = now.timestamp();
        state.deferred.retain(|id, (retry_at, waits)| {
            let is_set_back = now.checked_add(RETRY.delay(*waits)).is_ok_and(|latest| *retry_at > latest);
            !is_set_back && all.iter().any(|due| due.job.id() == *id)
        });
        all.retain(|due| {
            let is_deferred = state.deferred.get(&due.job.id()).is_some_and(|(retry_at, _)| *retry_at > now);
            !is_deferred && !state.lanes.is_busy_for(&due.job)
        });
        let mut trials = self.trials.locked();
        let trials = trials.extract_if(.., |_, job| !state.lanes.is_busy_for(job));
        all.extend(trials.map(|(_, job)| Due::trial(job, now)));
        all
    }

    /// Notes how a job's run has ended.
    fn close(&self, state: &mut LoopState, Finished { due, delivery, began }: &Finished) {
        state.lanes.note_finished(&due.job);
        let may_defer = !state.has_missed_retry || matches!(due.job.task, Task::Reminder { .. });
        state.has_missed_retry &= !state.lanes.are_idle();
        if *delivery == Delivery::NotNow {
            if may_defer {
                state.defer(&due.job, *began);
            }
            return;
        }
        if !due.is_skipped {
            let due = Event::Due { agent: due.job.agent.clone(), kind: due.job.task.kind() };
            self.base.event_bus.publish(&due);
        }
        if !due.is_trial {
            state.run_log.close(due, *began);
            // An undo may unblock any deferred job, so retry them all.
            state.deferred.retain(|id, _| *id != due.job.id() && due.job.undoes().is_none());
        }
    }

    fn take_report(&self, state: &mut LoopState, now: Timestamp) {
        let Some(index) = state.next_report() else { return };
        let Report { job: id, phrase, facts } = state.reports.remove(index);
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

    async fn save_run_log(&self, LoopState { run_log, saved, files, lanes, .. }: &mut LoopState) {
        let Some(on_disk) = saved else { return };
        // A rule that is saved as fired would run again after a crash, even if its cause has ended by then.
        let running = files.jobs.iter().filter(|job| lanes.is_busy_for(job));
        let run_log = run_log.with_states_of(on_disk, running);
        if *on_disk == run_log {
            return;
        }
        let file = self.base.folder.state(RUN_LOG);
        let json = format!("{:#}\n", serde_json::json!(run_log));
        match blocking(move || disk::replace(&file, json)).await {
            Ok(()) => *on_disk = run_log,
            Err(error) => tracing::error!("the schedules' runs cannot be saved: {error}"),
        }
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
    fn new(lanes: Lanes, results: mpsc::UnboundedReceiver<Finished>) -> Self {
        Self {
            files: JobFiles::default(),
            changes: None,
            watchers: Watchers::default(),
            reports: Vec::new(),
            lanes,
            results,
            finished: None,
            run_log: RunLog::default(),
            saved: None,
            deferred: BTreeMap::new(),
            has_missed_retry: false,
            was_locked: false,
        }
    }

    async fn wait_for_quiet(&mut self) {
        let Some(changes) = &mut self.changes else { return };
        while let Ok(Some(Ok(_))) = timeout(DEBOUNCE, changes.next()).await {}
    }

    /// Returns the index of the first report whose job is not running. The end of a run would erase what it says.
    fn next_report(&self) -> Option<usize> {
        self.reports.iter().position(|report| {
            !self.files.jobs.iter().any(|job| self.lanes.is_busy_for(job) && job.id() == report.job)
        })
    }

    fn defer(&mut self, job: &Job, now: Timestamp) {
        let waits = self.deferred.get(&job.id()).map_or(0, |(_, waits)| waits + 1);
        self.deferred
            .insert(job.id(), (now.checked_add(RETRY.delay(waits)).unwrap_or(Timestamp::MAX), waits));
    }

    fn retry_deferred(&mut self) {
        self.deferred.clear();
        self.has_missed_retry = !self.lanes.are_idle();
    }

    async fn remove_ended(&mut self, now: &ZonedDateTime) {
        let has_ended = |job: &mut Job| {
            self.run_log.kept_until(job).map_or(job.has_expired(now), |end| end <= now.timestamp())
        };
        for job in self.files.jobs.extract_if(.., has_ended).collect::<Vec<_>>() {
            lanes::remove(&job.file).await;
        }
    }

    fn next_reminder(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let reminders = self.files.jobs.iter().filter(|job| matches!(job.task, Task::Reminder { .. }));
        reminders.filter_map(|job| self.next_run(job, now)).min()
    }

    /// Returns the time of the next run or file removal of any kind.
    fn next_wakeup(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let runs = self.files.jobs.iter().filter_map(|job| self.next_run(job, now));
        let removals = self.files.jobs.iter().filter_map(|job| self.run_log.kept_until(job).or(job.expires));
        runs.chain(removals).min()
    }

    /// A job whose lane is busy has no time, since the lane's result wakes the loop.
    fn next_run(&self, job: &Job, now: &ZonedDateTime) -> Option<Timestamp> {
        if self.run_log.kept_until(job).is_some() || self.lanes.is_busy_for(job) {
            return None;
        }
        match self.deferred.get(&job.id()) {
            Some((retry_at, _)) => Some(*retry_at),
            None => self.run_log.next(job, now),
        }
    }
}
