//! Schedules: Markdown files that say when to remind the user, wake the agent, or make calls.

mod add;
mod allowance;
mod cancel;
mod job;
mod lanes;
mod limits;
mod remote_copy;
mod rule;
mod run;
mod run_log;
mod times;
mod trial;
mod until;
mod upcoming;
mod watchers;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub use add::NewJob;
use jiff::Timestamp;
pub use job::{Job, Task};
pub use lanes::Delivery;
pub use remote_copy::RemoteCopy;
pub use rule::RuleCommand;
pub(super) use rule::{Step, parse_steps};
pub use run_log::Due;
use run_log::RunLog;
pub use times::{
    describe_period, find_times, in_digits, is_span, is_time_of_day, parse_day_or_time, parse_period,
    split_time_and_text,
};
use tokio::sync::Notify;
pub(super) use until::UndoDraft;

use crate::action::calendar::Calendars;
use crate::action::notices::Notices;
use crate::action::trail::Trail;
use crate::base::folder::Folder;
use crate::base::protocol::{AgentId, Error, Result, ScheduleInfo};
use crate::base::sync::{Locked, blocking};
use crate::base::{Base, clock, disk, persisted};
use crate::device::body::Body;
use crate::device::plexus::key;

const RUN_LOG: &str = "schedules.json";
/// The subfolder of an agent's schedules that holds the jobs awaiting the owner's approval.
pub const HELD: &str = "held";

pub struct Schedules {
    base: Base,
    body: Arc<Body>,
    notices: Arc<Notices>,
    calendars: Arc<Calendars>,
    trail: Trail,
    is_running: AtomicBool,
    /// Why a job's event cannot be watched now, by job id.
    unwatched: Mutex<BTreeMap<String, String>>,
    /// What held when a job was set, by job id. It covers the moment until the job's watcher has started.
    baselines: Mutex<BTreeMap<String, Vec<watchers::Fact>>>,
    /// The jobs that wait for a trial run, by id.
    trials: Mutex<BTreeMap<String, Job>>,
    trial_asked: Notify,
    /// The loop holds it from reading the files until it has saved the run log.
    firing: tokio::sync::Mutex<()>,
    /// Set by `reread`.
    are_files_stale: AtomicBool,
    /// The labels of the remotes whose reminders have a copy among the job files.
    copied_remotes: Mutex<BTreeSet<String>>,
}

/// The parsed jobs, and the files that failed to parse, each with its error.
#[derive(Default)]
struct JobFiles {
    jobs: Vec<Job>,
    broken: Vec<(PathBuf, String)>,
    /// The text files that are no jobs, only because of their names.
    misnamed: Vec<PathBuf>,
}

impl Schedules {
    pub fn new(
        base: Base,
        body: Arc<Body>,
        notices: Arc<Notices>,
        calendars: Arc<Calendars>,
        trail: Trail,
    ) -> Self {
        Self {
            base,
            body,
            notices,
            calendars,
            trials: Mutex::default(),
            trial_asked: Notify::new(),
            firing: tokio::sync::Mutex::default(),
            are_files_stale: AtomicBool::new(false),
            copied_remotes: Mutex::default(),
            trail,
            is_running: AtomicBool::new(false),
            unwatched: Mutex::default(),
            baselines: Mutex::default(),
        }
    }

    /// Returns an agent's jobs and unfinished reminders, soonest first, and the problems with its job files.
    pub async fn list(&self, agent: &AgentId) -> (Vec<ScheduleInfo>, Vec<String>) {
        let JobFiles { jobs, mut broken, misnamed } = self.job_files(agent).await;
        let now = self.base.clock.now();
        let mut faults = Vec::new();
        let run_log =
            self.read_run_log().await.inspect_err(|error| faults.push(error.to_string())).unwrap_or_default();
        let warning = "it was saved at a time in the future, so the clock is or was wrong; check its date";
        broken.extend(
            jobs.iter().filter(|job| job.may_be_misdated(&now)).map(|job| (job.file.clone(), warning.into())),
        );
        broken.extend(
            jobs.iter()
                .filter_map(|job| Some((job.file.clone(), self.unwatched.locked().get(&job.id())?.clone()))),
        );
        broken.extend(jobs.iter().filter_map(|job| Some((job.file.clone(), job.warning.clone()?))));
        broken.extend(
            misnamed
                .into_iter()
                .map(|file| (file, "it never runs, since its name does not end in .md".into())),
        );
        let active = jobs.iter().filter(|job| run_log.kept_until(job).is_none());
        let mut jobs: Vec<_> = active.map(|job| job.describe(run_log.next(job, &now), &now)).collect();
        let mut sent = self.notices.reminders_of(agent).await;
        sent.retain(|sent| jobs.iter().all(|job| job.name != sent.name));
        jobs.extend(sent);
        let held = self.held(agent).await;
        jobs.extend(held.jobs.iter().map(|job| ScheduleInfo { held: true, ..job.describe(None, &now) }));
        faults.extend(
            broken.iter().chain(&held.broken).map(|(file, why)| format!("{}: {why}", file.display())),
        );
        // A reminder that has fired has no file and may have no next time. Sort those first.
        jobs.sort_by_key(|job| (!job.file.is_empty(), job.next.unwrap_or(Timestamp::MAX)));
        (jobs, faults)
    }

    /// Approves a held job so that it runs. It keeps its name, unless another job has that name.
    pub async fn allow(&self, agent: &AgentId, name: &str) -> Result<()> {
        let job = self.held(agent).await.jobs.into_iter().find(|job| job.name == name);
        let job = job.ok_or_else(|| {
            Error::NotFound(format!("no schedule {:?} is held", crate::base::text::headline(name, 60)))
        })?;
        let mut file = self.base.folder.schedules(agent).join(format!("{name}.md"));
        blocking(move || {
            while file.try_exists()? {
                file.set_extension("again.md");
            }
            Ok(disk::relocate(&job.file, &file)?)
        })
        .await
    }

    /// Reads the run log. If it is damaged, a repeating job may run one extra time, but no job is lost.
    async fn read_run_log(&self) -> io::Result<RunLog> {
        let file = self.base.folder.state(RUN_LOG);
        blocking(move || persisted::read(&file)).await
    }

    async fn held(&self, agent: &AgentId) -> JobFiles {
        let dir = self.base.folder.schedules(agent).join(HELD);
        let agent = agent.to_owned();
        let now = self.base.clock.now();
        blocking(move || JobFiles::default().with_folder(&agent, &dir, now.time_zone())).await
    }

    async fn job_files(&self, agent: &AgentId) -> JobFiles {
        let folder = self.base.folder.clone();
        let agents = [agent.to_owned()];
        let now = self.base.clock.now();
        blocking(move || JobFiles::read(&folder, &agents, now.time_zone())).await
    }

    /// Returns where an agent's heartbeats are turned off, if they are.
    fn heartbeats_off(&self, are_off_for_agent: bool) -> Option<&'static str> {
        if !self.base.settings().config.consciousness.heartbeats_enabled {
            return Some("in the config");
        }
        are_off_for_agent.then_some("for this agent")
    }

    fn sources(&self) -> watchers::Sources {
        watchers::Sources {
            base: self.base.clone(),
            calendars: self.calendars.clone(),
            wakes_device: self.wakes_device(),
        }
    }

    /// Whether reminders wake the device. Only a phone is woken, never a laptop, which may be in a bag.
    fn wakes_device(&self) -> bool {
        self.body.value(key::FORM_FACTOR) == "phone" && clock::may_wake_device()
    }
}

impl JobFiles {
    /// Reads the job files of these agents. Blocks on disk I/O.
    fn read(folder: &Folder, agents: &[AgentId], zone: &jiff::tz::TimeZone) -> Self {
        agents.iter().fold(Self::default(), |job_files, agent| {
            job_files.with_folder(agent, &folder.schedules(agent), zone)
        })
    }

    /// Whether the job `id` exists, counting one whose file or folder is currently unreadable.
    fn has(&self, folder: &Folder, id: &str) -> bool {
        let (agent, name) = id.split_once('/').unwrap_or_default();
        let agent = AgentId::from(agent);
        let dir = folder.schedules(&agent);
        let may_hold_job = |path: &Path| path == dir || path.with_extension("") == dir.join(name);
        self.jobs.iter().any(|job| job.agent == agent && job.name == name)
            || self.broken.iter().any(|(path, _)| may_hold_job(path))
    }

    /// Adds the job files in `dir`. Blocks on disk I/O.
    fn with_folder(mut self, agent: &AgentId, dir: &Path, zone: &jiff::tz::TimeZone) -> Self {
        let files =
            disk::children(dir).inspect_err(|error| self.broken.push((dir.to_owned(), error.to_string())));
        for file in files.unwrap_or_default() {
            if disk::is_visible_with(&file, "md") {
                match Job::read(agent, &file, zone) {
                    Ok(job) => self.jobs.push(job),
                    Err(why) => self.broken.push((file, why)),
                }
            } else if ["txt", "markdown"].iter().any(|end| disk::is_visible_with(&file, end)) {
                self.misnamed.push(file);
            }
        }
        self
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/schedules.rs"]
mod fuzz;
#[cfg(test)]
mod tests;
