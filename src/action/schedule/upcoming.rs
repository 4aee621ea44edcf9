//! Lists the coming times of the reminders, so that they can be pushed while the device sleeps.

use super::{JobFiles, Schedules, Task};
use crate::action::notices::Upcoming;
use crate::base::protocol::AgentId;
use crate::base::sync::blocking;

/// How many times of a repeating reminder are listed.
const MAX_TIMES: usize = 12;

impl Schedules {
    pub async fn upcoming_reminders(&self, agents: Vec<AgentId>) -> Vec<Upcoming> {
        let run_log = self.read_run_log().await.unwrap_or_default();
        let (folder, now) = (self.base.folder.clone(), self.base.clock.now());
        blocking(move || {
            let jobs = JobFiles::read(&folder, &agents, now.time_zone()).jobs.into_iter();
            jobs.filter(|job| matches!(job.task, Task::Reminder { .. }))
                .map(|job| Upcoming {
                    id: job.id(),
                    times: run_log.open_times(&job, &now, MAX_TIMES),
                    text: job.text,
                    provenance: job.provenance,
                })
                .collect()
        })
        .await
    }
}
