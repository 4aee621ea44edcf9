//! The commands and subagents that run in the background. They are kept in memory, and end with the service.

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::action::sandbox::OutputBuffer;
use crate::base::protocol::{AgentId, Content, Error, JobInfo, JobStatus, Provenance, Result, is_named};
use crate::base::sync::Locked;

/// These two limits are for each agent.
const MAX_RUNNING: usize = 16;
const MAX_ENDED: usize = 20;

/// All agents' jobs, oldest first.
#[derive(Default)]
pub struct Jobs(Mutex<Vec<Arc<Job>>>);

pub struct Job {
    agent: AgentId,
    pub stop: CancellationToken,
    /// It is cancelled once the job's report has been delivered.
    pub ended: CancellationToken,
    state: Mutex<State>,
}

struct State {
    info: JobInfo,
    output: OutputBuffer,
    provenance: Provenance,
}

impl Jobs {
    /// Lists a new job. `provenance` is that of its title and its output.
    pub fn add(
        &self,
        agent: &AgentId,
        info: JobInfo,
        provenance: Provenance,
        stop: CancellationToken,
    ) -> Result<Arc<Job>> {
        let mut all = self.0.locked();
        let (running, ended): (Vec<_>, Vec<_>) =
            all.iter().filter(|job| job.agent == *agent).cloned().partition(|job| job.is_running());
        if running.len() >= MAX_RUNNING {
            return Err(Error::Conflict(format!(
                "{MAX_RUNNING} jobs are running already; stop one, or wait"
            )));
        }
        let too_old = &ended[..ended.len().saturating_sub(MAX_ENDED - 1)];
        all.retain(|job| !too_old.iter().any(|old| Arc::ptr_eq(old, job)));
        let state = State { info, output: OutputBuffer::default(), provenance };
        let job = Arc::new(Job {
            agent: agent.clone(),
            stop,
            ended: CancellationToken::new(),
            state: state.into(),
        });
        all.push(job.clone());
        Ok(job)
    }

    pub fn of(&self, agent: &AgentId) -> Vec<Arc<Job>> {
        self.0.locked().iter().filter(|job| job.agent == *agent).cloned().collect()
    }

    /// Finds a job by its full or short id.
    pub fn find(&self, agent: &AgentId, id: &str) -> Result<Arc<Job>> {
        match &self
            .of(agent)
            .into_iter()
            .filter(|job| is_named(&job.info().id, id.trim()))
            .collect::<Vec<_>>()[..]
        {
            [job] => Ok(job.clone()),
            _ => Err(Error::NotFound(format!("{id:?} does not name one job; jobs end with the service"))),
        }
    }

    /// Drops an agent's ended jobs, since their output may hold what is being erased.
    pub fn clear(&self, agent: &AgentId) {
        self.0.locked().retain(|job| job.agent != *agent || job.is_running());
    }
}

impl Job {
    pub fn info(&self) -> JobInfo {
        self.state.locked().info.clone()
    }

    pub fn is_running(&self) -> bool {
        self.state.locked().info.status == JobStatus::Running
    }

    pub fn output(&self) -> OutputBuffer {
        self.state.locked().output.clone()
    }

    pub fn provenance(&self) -> Provenance {
        self.state.locked().provenance.clone()
    }

    pub fn add_provenance(&self, provenance: &Provenance) {
        self.state.locked().provenance.join(provenance);
    }

    /// Ends the job. Its report replaces its output.
    pub fn finish(&self, status: JobStatus, report: &Content) {
        let mut state = self.state.locked();
        state.info.status = status;
        state.provenance.join(&report.provenance);
        state.output = OutputBuffer::default();
        state.output.push(report.to_text().as_bytes());
    }

    /// Stops the job, and waits until it has ended.
    pub async fn stop_and_wait(&self) {
        self.stop.cancel();
        self.ended.cancelled().await;
    }
}
