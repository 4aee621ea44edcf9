//! Connects one source to the body, and reconnects whenever the connection breaks.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::future::OptionFuture;
use inotify::{Inotify, WatchMask};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::wire::SourceError;
use super::{Body, CLAIM_DURATION, RefreshRequests, SourceStatus};
use crate::base::backoff::Backoff;
use crate::base::config::{Config, Settings};
use crate::base::protocol::{Dependency, Health};
use crate::device::plexus::{Evidence, key};

pub const FIRST_RETRY: Duration = Duration::from_millis(50);
const RETRY: Backoff = Backoff::new(FIRST_RETRY, Duration::from_mins(5)).with_factor(4.0);
/// The longest retry delay for a source that is running. It is short, since there may be a lock to report.
pub const MAX_RETRY_DELAY_IF_PRESENT: Duration = Duration::from_secs(10);
/// A socket is listening within this time of its file appearing. After that, only a new file prompts a retry.
const LAST_SOCKET_RETRY: Duration = Duration::from_secs(1);
/// A connection that lasted this long was not part of a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(2);

pub struct Source {
    pub name: &'static str,
    /// The advice to show when the source is absent.
    pub fix: &'static str,
    /// The prefix of the source's socket path in the runtime folder, if it has a socket there.
    pub socket: Option<&'static str>,
    /// Reports at once, on each change, and whenever `Link::refresh_requested` returns, until the connection
    /// breaks.
    pub follow: fn(&mut Link) -> BoxFuture<'_, FollowResult>,
}

pub type FollowResult = Result<Infallible, SourceError>;

pub struct Link {
    pub body: Arc<Body>,
    source: &'static Source,
    refresh_requests: watch::Receiver<RefreshRequests>,
}

impl Link {
    pub fn new(body: Arc<Body>, source: &'static Source) -> Self {
        Self { refresh_requests: body.refresh_requests.subscribe(), body, source }
    }

    /// Follows the source forever, except while the config turns it off.
    pub async fn run(mut self) {
        let name = self.source.name;
        loop {
            let is_off = self.settings().config.body.is_off(name);
            let switched = self.until(move |config| config.body.is_off(name) != is_off);
            tokio::select! {
                () = switched => {}
                () = async { if is_off { self.stay_off().await } else { self.follow().await } } => {}
            }
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.body.settings.borrow().clone()
    }

    /// Returns a future that completes once the config satisfies `condition`.
    pub fn until<F: Fn(&Config) -> bool>(&self, condition: F) -> impl Future<Output = ()> + use<F> {
        let mut settings = self.body.settings.clone();
        async move {
            if settings.wait_for(|now| condition(&now.config)).await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Returns a future that completes once the source `other` is live or, if `wanted` is false, is not.
    pub fn until_liveness(&self, other: &'static str, wanted: bool) -> impl Future<Output = ()> + use<> {
        let mut sources = self.body.sources.subscribe();
        let is_live = |status: &SourceStatus| status.dependency.health == Health::Live;
        async move { drop(sources.wait_for(|all| all.get(other).is_some_and(is_live) == wanted).await) }
    }

    async fn stay_off(&mut self) {
        let off = Dependency::new(self.source.name, Health::Absent, "turned off in the config");
        loop {
            self.body.report(
                self.source.name,
                &off,
                Some(vec![Evidence::new(key::LOCKED, Value::Null, 0.0)]),
            );
            self.refresh_requested().await;
        }
    }

    async fn follow(&mut self) {
        let mut waits = 0;
        loop {
            // Start watching before the attempt, so that a socket that appears just after it is not missed.
            let began = Instant::now();
            let new_file = if RETRY.delay(waits) > LAST_SOCKET_RETRY { self.new_socket() } else { None };
            let Err(error) = (self.source.follow)(self).await;
            if began.elapsed() > STABLE_AFTER && error.health != Health::Silent {
                waits = 0;
            }
            let is_present = error.health != Health::Absent;
            self.report_error(error);
            waits = self.wait_to_retry(waits, is_present, new_file).await;
        }
    }

    /// Marks the source as live, and replaces all of its evidence.
    pub fn report(&self, detail: &str, evidence: Vec<Evidence>) {
        self.body.report(
            self.source.name,
            &Dependency::new(self.source.name, Health::Live, detail),
            Some(evidence),
        );
    }

    /// Updates one piece of evidence ahead of the next full report.
    pub fn amend(&self, evidence: Evidence) {
        self.body.update(|plexus, now| plexus.amend(self.source.name, evidence, now));
    }

    pub fn report_error(&self, SourceError { health, detail }: SourceError) {
        let fix = match health {
            Health::Silent => "It runs but does not answer. Restart it.",
            Health::Refused => "Run the service in a local login, and check the polkit and bus rules.",
            Health::Absent | Health::Live => self.source.fix,
        };
        self.body.report(
            self.source.name,
            &Dependency::new(self.source.name, health, detail).fixed_by(fix),
            None,
        );
    }

    /// Waits until someone requests a fresh reading.
    pub async fn refresh_requested(&mut self) {
        // This cannot fail: the sender belongs to the body, which we keep alive.
        let _ = self.refresh_requests.changed().await;
    }

    /// Whether any client currently wants the readings that cost battery.
    pub fn are_sensors_wanted(&self) -> bool {
        let requests = self.refresh_requests.borrow();
        !requests.watchers.is_empty()
            || requests.last_query.is_some_and(|time| time.elapsed() < CLAIM_DURATION)
    }

    /// Returns when `are_sensors_wanted` will become false if nothing else happens.
    pub fn sensors_wanted_until(&self) -> Option<Instant> {
        let requests = self.refresh_requests.borrow();
        requests.last_query.filter(|_| requests.watchers.is_empty()).map(|time| time + CLAIM_DURATION)
    }

    fn new_socket(&self) -> Option<impl Future<Output = ()> + use<>> {
        new_file(Path::new(self.settings().environment.get("XDG_RUNTIME_DIR")?), self.source.socket?).ok()
    }

    /// Waits for a reason to retry, and returns the new count of timed waits.
    async fn wait_to_retry(
        &mut self,
        waits: u32,
        is_present: bool,
        new_file: Option<impl Future<Output = ()>>,
    ) -> u32 {
        let pause = RETRY.delay(waits);
        // A daemon that recovers from a hang creates no new socket file, so it needs a timed retry.
        let has_timer = is_present || new_file.is_none() || pause <= LAST_SOCKET_RETRY;
        let pause = if is_present { pause.min(MAX_RETRY_DELAY_IF_PRESENT) } else { pause };
        tokio::select! {
            () = sleep(pause), if has_timer => waits + 1,
            Some(()) = OptionFuture::from(new_file) => 0,
            () = self.refresh_requested() => waits,
        }
    }
}

/// Returns a future that completes when a file appears in `dir` that could be `socket` or its folder.
fn new_file(dir: &Path, socket: &'static str) -> std::io::Result<impl Future<Output = ()> + use<>> {
    let mut events = Inotify::init()?.into_event_stream([0; 1024])?;
    let appears = WatchMask::CREATE | WatchMask::MOVED_TO;
    events.watches().add(dir, appears)?;
    if let Some((folder, _)) = socket.split_once('/') {
        let _ = events.watches().add(dir.join(folder), appears);
    }
    Ok(async move {
        while let Some(Ok(event)) = events.next().await {
            let name = event.name.unwrap_or_default();
            if socket.split('/').any(|part| name.to_string_lossy().starts_with(part)) {
                return;
            }
        }
    })
}
