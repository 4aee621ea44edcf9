//! One source's tie to the body, which it takes up again whenever it breaks.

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
use super::{Body, LINGER, RefreshRequests, SourceStatus};
use crate::base::config::{Config, Settings};
use crate::base::protocol::{Dependency, Health};
use crate::device::plexus::{Evidence, key};

pub const FIRST_RETRY: Duration = Duration::from_millis(50);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(5);
/// One that hangs may have a lock to tell of when it recovers.
pub const MAX_RETRY_DELAY_IF_PRESENT: Duration = Duration::from_secs(10);
/// A socket listens by this long after its file is made. Later, only a new file is worth a try.
const LAST_SOCKET_RETRY: Duration = Duration::from_secs(1);
/// A tie that held this long was no part of a crash loop.
const SOUND: Duration = Duration::from_secs(2);

pub struct Source {
    pub name: &'static str,
    /// What to do when it is absent.
    pub fix: &'static str,
    /// The start of its socket's path in the runtime folder, if it has one there.
    pub socket: Option<&'static str>,
    /// Reports at once, at each change, and whenever it is `asked`, until the tie breaks.
    pub follow: fn(&mut Link) -> BoxFuture<'_, Following>,
}

pub type Following = Result<Infallible, SourceError>;

pub struct Link {
    pub body: Arc<Body>,
    source: &'static Source,
    attention: watch::Receiver<RefreshRequests>,
}

impl Link {
    pub fn new(body: Arc<Body>, source: &'static Source) -> Self {
        Self { attention: body.attention.subscribe(), body, source }
    }

    /// Follows the source for ever, or as long as the config lets it.
    pub async fn keep(mut self) {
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

    /// Returns once the config is so.
    pub fn until<F: Fn(&Config) -> bool>(&self, is_so: F) -> impl Future<Output = ()> + use<F> {
        let mut settings = self.body.settings.clone();
        async move {
            if settings.wait_for(|now| is_so(&now.config)).await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Returns once another source is live, or once it is not.
    pub fn until_liveness(&self, other: &'static str, wanted: bool) -> impl Future<Output = ()> + use<> {
        let mut sources = self.body.sources.subscribe();
        let is_live = |standing: &SourceStatus| standing.dependency.health == Health::Live;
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
            self.asked().await;
        }
    }

    async fn follow(&mut self) {
        let mut pause = FIRST_RETRY;
        loop {
            // Before the try, so that a socket that appears just after it is not missed.
            let began = Instant::now();
            let new_file = (pause > LAST_SOCKET_RETRY).then(|| self.new_socket()).flatten();
            let Err(loss) = (self.source.follow)(self).await;
            if began.elapsed() > SOUND && loss.health != Health::Silent {
                pause = FIRST_RETRY;
            }
            let is_there = loss.health != Health::Absent;
            self.lose(loss);
            pause = self.rest(pause, is_there, new_file).await;
        }
    }

    /// All that the source says now.
    pub fn report(&self, detail: &str, evidence: Vec<Evidence>) {
        self.body.report(
            self.source.name,
            &Dependency::new(self.source.name, Health::Live, detail),
            Some(evidence),
        );
    }

    /// One word, ahead of the next report.
    pub fn amend(&self, evidence: Evidence) {
        self.body.update(|plexus, now| plexus.amend(self.source.name, evidence, now));
    }

    pub fn lose(&self, SourceError { health, detail }: SourceError) {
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

    /// Returns when someone wants a fresh reading.
    pub async fn asked(&mut self) {
        // The sender is the body's, which we keep alive.
        let _ = self.attention.changed().await;
    }

    /// Whether anyone has a use for readings that cost battery.
    pub fn is_attended(&self) -> bool {
        let attention = self.attention.borrow();
        !attention.watchers.is_empty() || attention.looked.is_some_and(|looked| looked.elapsed() < LINGER)
    }

    /// When `is_attended` will cease to hold by itself.
    pub fn attention_ends(&self) -> Option<Instant> {
        let attention = self.attention.borrow();
        attention.looked.filter(|_| attention.watchers.is_empty()).map(|looked| looked + LINGER)
    }

    fn new_socket(&self) -> Option<impl Future<Output = ()> + use<>> {
        new_file(Path::new(self.settings().environment.get("XDG_RUNTIME_DIR")?), self.source.socket?).ok()
    }

    /// Waits for a reason to try again, and gives the next pause.
    async fn rest(
        &mut self,
        pause: Duration,
        is_there: bool,
        new_file: Option<impl Future<Output = ()>>,
    ) -> Duration {
        // A daemon that recovers from a hang makes no new file.
        let has_timer = is_there || new_file.is_none() || pause <= LAST_SOCKET_RETRY;
        let longest = if is_there { MAX_RETRY_DELAY_IF_PRESENT } else { MAX_RETRY_DELAY };
        tokio::select! {
            () = sleep(pause.min(longest)), if has_timer => (pause * 4).min(longest),
            Some(()) = OptionFuture::from(new_file) => FIRST_RETRY,
            () = self.asked() => pause,
        }
    }
}

/// Returns when a file appears in `dir` whose path could be, or lead to, `socket`.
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
