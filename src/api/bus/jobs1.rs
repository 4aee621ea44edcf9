//! The `Jobs1` D-Bus interface: lists, reads and stops an agent's background commands and subagents.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error, without_nul};
use crate::base::mask::Mask;
use crate::base::protocol::{AgentId, JobInfo};
use crate::mind::sensorium::Jobs;

pub struct Jobs1 {
    pub agent: AgentId,
    pub jobs: Arc<Jobs>,
    pub mask: Mask,
}

#[interface(
    name = "org.souveraine.Jobs1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Jobs1 {
    /// The jobs that run, and the last that have ended, the oldest first: id, title and started (s), kind
    /// (s: command or subagent) and status (s: running, done, failed or stopped).
    fn list(&self) -> Vec<Dict<JobInfo>> {
        self.jobs.of(&self.agent).iter().map(|job| Dict(job.info())).collect()
    }

    /// A job's output so far, or its report once it has ended. The id may be only its end.
    fn read(&self, id: &str) -> Result<String, Error> {
        Ok(without_nul(self.mask.apply(&self.jobs.find(&self.agent, id)?.output().text())))
    }

    /// Stops a job, and returns it once it has ended.
    async fn stop(&self, id: &str) -> Result<Dict<JobInfo>, Error> {
        let job = self.jobs.find(&self.agent, id)?;
        job.stop_and_wait().await;
        Ok(Dict(job.info()))
    }
}
