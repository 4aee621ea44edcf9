//! Watches the machine for the jobs that wait on it. Each watcher reports all that holds now, and the run log finds
//! what is new. An event is therefore noticed even if it came while the service was down.

mod apps;
mod calendar;
mod disk;
mod files;
mod network;
mod process;
mod unit;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use calendar::confirm;
use jiff::Timestamp;
use tokio::sync::{Mutex, OnceCell, mpsc};
use tokio::task::JoinSet;
use zbus::Connection;

use super::job::Job;
use super::times::{FileChange, Watch, When};
use crate::action::calendar::Calendars;
use crate::base::Base;
use crate::base::backoff::Backoff;
use crate::base::sync::blocking;
use crate::device::body::wire::{SourceError, bus};

const RETRY: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_mins(5));
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// Something that holds now, such as that a file exists or that a unit has failed.
#[derive(Debug, Clone)]
pub struct Fact {
    /// It stays the same for as long as the fact holds.
    pub id: u32,
    /// When it began to hold, if that is known. It counts only at a job's first report.
    pub since: Option<Timestamp>,
    pub text: String,
}

pub struct Report {
    pub job: String,
    pub phrase: String,
    /// An error says why the watcher does not work now.
    pub facts: Result<Vec<Fact>, String>,
}

/// What a watcher ends with.
type Failure = Result<Infallible, String>;

/// What all watchers share. Each part is opened on first use.
#[derive(Default)]
struct Shared {
    folders: OnceCell<files::Folders>,
    /// The session's bus and the system's.
    buses: Mutex<[Option<Connection>; 2]>,
}

/// The parts of the service that watchers use.
#[derive(Clone)]
pub struct Sources {
    pub base: Base,
    pub calendars: Arc<Calendars>,
    /// Whether a reminder may wake the device.
    pub wakes_device: bool,
}

impl Sources {
    fn expand(&self, path: &str) -> Result<PathBuf, String> {
        self.base
            .settings()
            .environment
            .expand(path.as_ref(), "/".as_ref())
            .map_err(|error| error.to_string())
    }
}

struct Watcher {
    sources: Sources,
    shared: Arc<Shared>,
    reports: mpsc::UnboundedSender<Report>,
    job: Job,
    /// Whether the job is only being checked. A process or a unit that is missing is then a slip, and has not ended.
    is_check: bool,
}

pub struct Watchers {
    /// The id and the phrase of each job that is watched.
    watched: Vec<(String, String)>,
    tasks: JoinSet<()>,
    sender: mpsc::UnboundedSender<Report>,
    pub reports: mpsc::UnboundedReceiver<Report>,
}

impl Default for Watchers {
    fn default() -> Self {
        let (sender, reports) = mpsc::unbounded_channel();
        Self { watched: Vec::new(), tasks: JoinSet::new(), sender, reports }
    }
}

impl Watchers {
    /// If the jobs have changed, starts all watchers anew. That releases whatever is no longer needed.
    pub fn follow(&mut self, sources: impl Fn() -> Sources, jobs: &[Job]) {
        let jobs = jobs.iter().filter(|job| matches!(job.when, When::Watching { .. }));
        let wanted: Vec<_> = jobs.clone().map(|job| (job.id(), job.phrase.clone())).collect();
        if wanted == self.watched {
            return;
        }
        self.watched = wanted;
        self.tasks = JoinSet::new();
        let shared = Arc::new(Shared::default());
        for job in jobs.cloned() {
            let (sources, shared, reports) = (sources(), shared.clone(), self.sender.clone());
            self.tasks.spawn(Watcher { sources, shared, reports, job, is_check: false }.keep_watching());
        }
    }
}

/// Returns what holds now for a new job, or why its event cannot be watched.
pub async fn check(sources: &Sources, job: &Job) -> Result<Vec<Fact>, String> {
    let When::Watching { watch, .. } = &job.when else { return Ok(Vec::new()) };
    let (reports, mut receiver) = mpsc::unbounded_channel();
    let watcher = Watcher {
        sources: sources.clone(),
        shared: Arc::default(),
        reports,
        job: job.clone(),
        is_check: true,
    };
    tokio::select! {
        Err(why) = Box::pin(watcher.watch(watch)) => Err(why),
        Some(report) = receiver.recv() => report.facts,
        () = tokio::time::sleep(CHECK_TIMEOUT) => Err("what it waits on did not answer in time".into()),
    }
}

/// Says why a new job may not run as soon as the user expects, given the facts that `check` has found.
pub async fn caveat(sources: &Sources, job: &Job, facts: &[Fact]) -> Option<String> {
    if let When::Watching { watch: Watch::Files { pattern, change }, .. } = &job.when {
        let folder = sources.expand(pattern).ok()?.parent()?.to_owned();
        let missing = blocking(move || (!folder.is_dir()).then_some(folder)).await;
        // Each file that is there has changed at some time, which is no news.
        if missing.is_some() || *change == FileChange::Changes {
            return missing.map(|folder| format!("The folder {} does not exist yet.", folder.display()));
        }
    }
    facts.first().map(|fact| format!("It waits for the next time, since this was so already: {}.", fact.text))
}

impl Watcher {
    async fn keep_watching(self) {
        let When::Watching { watch, .. } = &self.job.when else { return };
        let mut waits = 0;
        loop {
            let began = tokio::time::Instant::now();
            let Err(why) = Box::pin(self.watch(watch)).await;
            self.send(Err(why));
            waits = if began.elapsed() > RETRY.delay(u32::MAX) { 0 } else { waits + 1 };
            tokio::time::sleep(RETRY.delay(waits)).await;
        }
    }

    async fn watch(&self, watch: &Watch) -> Failure {
        match watch {
            Watch::Files { pattern, change } => files::watch(self, pattern, *change).await,
            Watch::Process(wanted) => process::watch(self, wanted).await,
            Watch::Unit(unit) => unit::watch(self, unit).await,
            Watch::App { name, opens } => apps::watch(self, name, *opens).await,
            Watch::Network(name) => network::watch(self, name).await,
            Watch::Disk { path, percent } => disk::watch(self, path, *percent).await,
            Watch::Event { lead, title } => calendar::watch(self, *lead, title).await,
        }
    }

    fn report(&self, facts: impl IntoIterator<Item = Fact>) {
        self.send(Ok(facts.into_iter().collect()));
    }

    fn send(&self, facts: Result<Vec<Fact>, String>) {
        let _ = self.reports.send(Report { job: self.job.id(), phrase: self.job.phrase.clone(), facts });
    }

    async fn bus(&self, is_of_system: bool) -> Result<Connection, SourceError> {
        let mut buses = self.shared.buses.lock().await;
        let slot = &mut buses[usize::from(is_of_system)];
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.is_closed()) {
            return Ok(connection.clone());
        }
        let connection = if is_of_system { bus::system().await? } else { bus::session().await? };
        Ok(slot.insert(connection).clone())
    }
}

impl Fact {
    /// `identity` must differ between two events that are each worth a notice.
    fn new(identity: impl AsRef<[u8]>, since: Option<Timestamp>, text: String) -> Self {
        Self { id: crc32fast::hash(identity.as_ref()), since, text }
    }
}
