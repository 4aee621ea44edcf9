//! One source's tie to the body, which it takes up again whenever it breaks.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use inotify::{Inotify, WatchMask};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::sources::Source;
use super::wire::Loss;
use super::{Attention, Body, LINGER};
use crate::config::Settings;
use crate::plexus::Evidence;
use crate::protocol::{Health, Neighbour};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
/// A socket listens by this long after its file is made. Later, only a new file is worth a try.
const LAST_SOCKET_RETRY: Duration = Duration::from_secs(1);
/// A tie that held this long was no part of a crash loop.
const SOUND: Duration = Duration::from_secs(2);

pub struct Link {
    pub body: Arc<Body>,
    pub settings: Arc<Settings>,
    source: &'static Source,
    attention: watch::Receiver<Attention>,
}

impl Link {
    pub fn new(body: Arc<Body>, source: &'static Source) -> Self {
        let settings = body.settings.borrow().clone();
        Self { attention: body.attention.subscribe(), body, settings, source }
    }

    /// Follows the source for ever.
    pub async fn keep(mut self) {
        while self.settings.config.body.is_off(self.source.name) {
            let off = Neighbour::new(self.source.name, Health::Absent, "turned off in the config");
            self.body.report(self.source.name, &off, Some(Vec::new()));
            self.asked().await;
        }
        let mut pause = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let Err(loss) = (self.source.follow)(&mut self).await;
            if began.elapsed() > SOUND && loss.health != Health::Silent {
                pause = FIRST_RETRY;
            }
            self.lose(loss);
            pause = self.rest(pause).await;
        }
    }

    /// All that the source says now.
    pub fn report(&self, detail: &str, evidence: Vec<Evidence>) {
        self.body.report(
            self.source.name,
            &Neighbour::new(self.source.name, Health::Live, detail),
            Some(evidence),
        );
    }

    pub fn lose(&self, Loss { health, detail }: Loss) {
        let fix = match health {
            Health::Silent => "It runs but does not answer. Restart it.",
            Health::Refused => "Run the service in a local login, and check the polkit and bus rules.",
            Health::Absent | Health::Live => self.source.fix,
        };
        self.body.report(
            self.source.name,
            &Neighbour::new(self.source.name, health, detail).fixed_by(fix),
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

    /// Waits for a reason to try again, and gives the next pause.
    async fn rest(&mut self, pause: Duration) -> Duration {
        let runtime_dir = self.settings.environment.get("XDG_RUNTIME_DIR").map(Path::new);
        let new_file =
            runtime_dir.zip(self.source.socket).and_then(|(dir, socket)| new_file(dir, socket).ok());
        let has_timer = new_file.is_none() || pause <= LAST_SOCKET_RETRY;
        tokio::select! {
            () = sleep(pause), if has_timer => (pause * 4).min(LONGEST_RETRY),
            Some(()) = async { new_file?.await } => FIRST_RETRY,
            () = self.asked() => pause,
        }
    }
}

/// Returns when a file appears in `dir` whose path could be, or lead to, `socket`.
fn new_file(dir: &Path, socket: &'static str) -> std::io::Result<impl Future<Output = Option<()>> + use<>> {
    let mut events = Inotify::init()?.into_event_stream([0; 1024])?;
    let appears = WatchMask::CREATE | WatchMask::MOVED_TO;
    events.watches().add(dir, appears)?;
    if let Some((folder, _)) = socket.split_once('/') {
        let _ = events.watches().add(dir.join(folder), appears);
    }
    Ok(async move {
        loop {
            let name = events.next().await?.ok()?.name.unwrap_or_default();
            if socket.split('/').any(|part| name.to_string_lossy().starts_with(part)) {
                return Some(());
            }
        }
    })
}
