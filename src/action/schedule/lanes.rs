//! Runs heartbeats, rules and undos beside the scheduler's loop. They may wait for a surface, for consent or for
//! `memory forget`, and no reminder may wait with them.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Schedules;
use super::job::Job;
use super::run_log::Due;
use crate::base::disk;
use crate::base::protocol::ScheduleKind;
use crate::base::sync::blocking;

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

/// Jobs that were found due at one time.
pub struct Batch {
    jobs: Vec<Due>,
    time: Timestamp,
}

pub struct Finished {
    pub due: Due,
    pub delivery: Delivery,
    /// When the job was found due.
    pub began: Timestamp,
}

/// A lane runs one job at a time. It takes a batch only while it is idle, so a job that waits for it stays in the
/// run log, where it can still be edited or cancelled.
struct Lane {
    batches: UnboundedSender<Batch>,
    unfinished: usize,
}

/// The lane of the heartbeats, and that of the rules and undos, whose order matters. A reminder has none.
pub struct Lanes([Lane; 2]);

impl Lanes {
    /// Also returns the queues to give to `Schedules::run_lane`.
    pub fn new() -> (Self, [UnboundedReceiver<Batch>; 2]) {
        let (heartbeats, actions) = (unbounded_channel(), unbounded_channel());
        let lanes = [heartbeats.0, actions.0].map(|batches| Lane { batches, unfinished: 0 });
        (Self(lanes), [heartbeats.1, actions.1])
    }

    fn index(job: &Job) -> Option<usize> {
        match job.task.kind() {
            ScheduleKind::Reminder => None,
            ScheduleKind::Heartbeat => Some(0),
            ScheduleKind::Rule | ScheduleKind::Undo => Some(1),
        }
    }

    pub fn are_idle(&self) -> bool {
        self.0.iter().all(|lane| lane.unfinished == 0)
    }

    pub fn is_busy_for(&self, job: &Job) -> bool {
        Self::index(job).is_some_and(|index| self.0[index].unfinished > 0)
    }

    /// Hands each job to its lane, and returns the reminders.
    pub fn hand_over(&mut self, mut all: Vec<Due>, time: Timestamp) -> Vec<Due> {
        for (index, lane) in self.0.iter_mut().enumerate() {
            let jobs: Vec<_> = all.extract_if(.., |due| Self::index(&due.job) == Some(index)).collect();
            if !jobs.is_empty() {
                lane.unfinished += jobs.len();
                let _ = lane.batches.send(Batch { jobs, time });
            }
        }
        all
    }

    pub fn note_finished(&mut self, job: &Job) {
        if let Some(index) = Self::index(job) {
            self.0[index].unfinished -= 1;
        }
    }
}

impl Schedules {
    pub(super) async fn run_lane<F: Future<Output = io::Result<Delivery>>>(
        &self,
        mut queue: UnboundedReceiver<Batch>,
        deliver: &impl Fn(Due) -> F,
        finished: &UnboundedSender<Finished>,
    ) {
        while let Some(Batch { mut jobs, time }) = queue.recv().await {
            // Undo the most recent action first, and run all undos before any rule.
            let order =
                self.trail.newest_first(jobs.iter().filter_map(|due| due.job.undoes()).collect()).await;
            jobs.sort_by_key(|due| {
                order.iter().take_while(|it| Some(*it) != due.job.undoes().as_ref()).count()
            });
            for due in jobs {
                let _ = finished.send(Box::pin(run_job(due, time, deliver)).await);
            }
        }
    }
}

/// Delivers a job, and removes its file if that was its last run.
pub async fn run_job<F: Future<Output = io::Result<Delivery>>>(
    due: Due,
    began: Timestamp,
    deliver: &impl Fn(Due) -> F,
) -> Finished {
    let delivery = if due.is_skipped { Ok(Delivery::Taken) } else { deliver(due.clone()).await };
    let delivery = delivery.unwrap_or_else(|error| {
        tracing::error!("a schedule's run cannot be saved: {error}");
        // A repeating job will have other runs, so only a one-time job is retried.
        if due.comes_again { Delivery::Taken } else { Delivery::NotNow }
    });
    if delivery == Delivery::Taken && !due.keeps_file {
        remove(&due.job.file).await;
    }
    Finished { due, delivery, began }
}

pub async fn remove(file: &Path) {
    let file = file.to_owned();
    if let Err(error) = blocking(move || disk::optional(disk::remove(&file))).await {
        tracing::error!("a finished schedule cannot be removed: {error}");
    }
}
