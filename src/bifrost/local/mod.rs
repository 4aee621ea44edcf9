//! Runs `llama-server` while it is needed: started on first use, stopped when idle.

mod process;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use process::{Launch, Process};
pub use process::{Task, find_server};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};

use super::discovery::Catalogue;
use super::{Endpoint, Error, library};
use crate::base::config::Settings;
use crate::base::protocol::{Progress, Stage};

const LOAD_TIMEOUT: Duration = Duration::from_mins(10);
/// How often to poll while the model loads, since llama-server cannot announce that it is ready.
const LOAD_POLL: Duration = Duration::from_millis(100);

/// A local model server. It holds one model at a time, which bounds its memory use.
pub struct LocalServer {
    task: Task,
    current: Mutex<Option<Arc<Running>>>,
}

struct Running {
    launch: Launch,
    process: Process,
    catalogue: Arc<Catalogue>,
    /// The number of active leases.
    leases: watch::Sender<usize>,
}

/// Keeps the server running: while a lease exists, it is not stopped for being idle or to load another model.
pub struct Lease(Arc<Running>);

impl LocalServer {
    pub fn new(task: Task) -> Self {
        Self { task, current: Mutex::default() }
    }

    pub async fn lease(
        &self,
        settings: &Settings,
        model: &Path,
        progress: impl Fn(Progress),
    ) -> Result<Lease, Error> {
        let launch = Launch::new(settings, model, self.task)?;
        let mut current = self.current.lock().await;
        let running = match &*current {
            Some(running) if running.launch == launch && running.process.is_alive() => running.clone(),
            other => {
                if let Some(old) = other {
                    let _ = old.leases.subscribe().wait_for(|leases| *leases == 0).await;
                    old.process.stop().await;
                }
                current.insert(Running::start(launch, settings)?).clone()
            }
        };
        let lease = Lease::new(running);
        drop(current);
        lease.until_loaded(&library::name(model), progress).await?;
        Ok(lease)
    }

    pub fn is_running(&self) -> bool {
        // The lock is held only while a server is being started or replaced, which counts as running.
        self.current
            .try_lock()
            .map_or(true, |current| current.as_ref().is_some_and(|running| running.process.is_alive()))
    }

    pub async fn stop(&self) {
        if let Some(running) = self.current.lock().await.take() {
            running.process.stop().await;
        }
    }
}

impl Running {
    fn start(launch: Launch, settings: &Settings) -> Result<Arc<Self>, Error> {
        let process = launch.spawn(settings)?;
        let running =
            Arc::new(Self { launch, process, catalogue: Arc::default(), leases: watch::Sender::new(0) });
        tokio::spawn(running.clone().stop_when_idle(settings.config.local.idle_timeout.0));
        Ok(running)
    }

    async fn stop_when_idle(self: Arc<Self>, idle: Duration) {
        let mut leases = self.leases.subscribe();
        let idled = async {
            while leases.wait_for(|leases| *leases == 0).await.is_ok() {
                let was_used_again = timeout(idle, leases.changed()).await.is_ok();
                if !was_used_again {
                    break;
                }
            }
        };
        tokio::select! {
            _ = self.process.ended() => {}
            () = idled => {
                tracing::info!("stopping llama-server, which is idle");
                self.process.stop().await;
            }
        }
    }
}

impl Lease {
    fn new(running: Arc<Running>) -> Self {
        running.leases.send_modify(|leases| *leases += 1);
        Self(running)
    }

    pub fn endpoint(&self) -> Arc<Endpoint> {
        self.0.process.endpoint.clone()
    }

    pub fn catalogue(&self) -> Arc<Catalogue> {
        self.0.catalogue.clone()
    }

    /// If the server has just died, returns an error that says so. The next lease starts a new server.
    pub async fn exit_error(&self) -> Option<Error> {
        let ended = timeout(Duration::from_millis(200), self.0.process.ended()).await.ok()?;
        Some(Error::transient(format!("The local model's server ended ({ended})")))
    }

    async fn until_loaded(&self, name: &str, progress: impl Fn(Progress)) -> Result<(), Error> {
        let endpoint = self.endpoint();
        let began = Instant::now();
        let loaded = async {
            let mut shown = None;
            while endpoint.get(endpoint.url.beside("/health")).await.is_err() {
                let seconds = began.elapsed().as_secs();
                if shown.replace(seconds) != Some(seconds) {
                    progress(Progress {
                        stage: Stage::Loading,
                        detail: format!("Loading {name}: {seconds} s"),
                    });
                }
                sleep(LOAD_POLL).await;
            }
        };
        tokio::select! {
            ended = self.0.process.ended() => Err(Error::NotSetUp(format!("llama-server could not load {name} ({ended})"))),
            loaded = timeout(LOAD_TIMEOUT, loaded) => {
                loaded.map_err(|_| Error::NotSetUp(format!("llama-server did not load {name} in {LOAD_TIMEOUT:?}")))
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leases.send_modify(|leases| *leases -= 1);
    }
}
