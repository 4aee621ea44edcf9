//! Keeps the upcoming events current. Without a calendar, it sets no timer and no watch.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use inotify::{EventMask, EventStream, Inotify, WatchMask};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;

use super::{Calendars, Fetch, files, remote};
use crate::base::nervous::{self, Event};
use crate::base::protocol::Agenda;
use crate::base::sync::blocking;
use crate::device::plexus::key;

/// Neither feeds nor CalDAV can tell us of a change.
const POLL_INTERVAL: SignedDuration = SignedDuration::from_mins(15);
const FETCH: Fetch = Fetch { if_older_than: SignedDuration::from_mins(11), timeout: Duration::from_mins(3) };
const FETCH_IF_METERED: Fetch = Fetch { if_older_than: SignedDuration::from_mins(59), ..FETCH };
/// A sync writes many files, and they are read once, when it pauses.
const DEBOUNCE: Duration = Duration::from_millis(300);

impl Calendars {
    /// Runs forever.
    pub async fn follow(&self) {
        let mut events = self.base.event_bus.listen();
        loop {
            let settings = self.base.settings();
            if let Err(error) = blocking(move || remote::prune(&settings)).await {
                tracing::warn!("an old calendar's copy cannot be deleted: {error}");
            }
            let configured = self.base.settings().config.calendars.clone();
            let is_changed = |it: &Event| {
                matches!(it, Event::Settings) && self.base.settings().config.calendars != configured
            };
            tokio::select! {
                () = Box::pin(self.follow_configured()), if self.is_set_up() => {}
                _ = nervous::next(&mut events, is_changed) => {}
            }
            self.upcoming.send_replace(None);
            self.body.set_evidence("calendar", Vec::new());
        }
    }

    async fn follow_configured(&self) {
        let mut events = self.base.event_bus.listen();
        self.upcoming().await;
        loop {
            let settings = self.base.settings();
            let paths: Vec<_> = settings.config.calendars.values().filter_map(|it| it.path.clone()).collect();
            let mut edits = blocking(move || Edits::watch(&paths).ok()).await;
            let began = self.base.clock.now().timestamp();
            let is_metered = self.body.is_metered();
            let mut has_changed = false;
            let agenda = tokio::select! {
                agenda = self.renew_upcoming(if is_metered { FETCH_IF_METERED } else { FETCH }) => agenda,
                never = Box::pin(self.follow_others(&mut edits, &mut has_changed)) => match never {},
            };
            if has_changed {
                continue;
            }
            tokio::select! {
                () = self.until_due(began, &agenda, &mut events) => {}
                () = self.next_change(&mut edits) => {}
            }
        }
    }

    /// Follows the other calendars while one's server is slow, so that a reminder of a new event does not wait for it.
    async fn follow_others(&self, edits: &mut Option<Edits>, has_changed: &mut bool) -> Infallible {
        tokio::time::sleep(Fetch::IF_MISSING.timeout).await;
        loop {
            self.next_change(edits).await;
            *has_changed = true;
            self.renew_upcoming(Fetch::IF_MISSING).await;
        }
    }

    async fn next_change(&self, edits: &mut Option<Edits>) {
        tokio::select! {
            () = self.changed.notified() => {}
            Some(()) = async { edits.as_mut()?.next().await } => {}
        }
    }

    /// Reports each start and end of a meeting, until it is time to read again.
    async fn until_due(&self, began: Timestamp, agenda: &Agenda, events: &mut mpsc::Receiver<Event>) {
        let due = began.checked_add(POLL_INTERVAL).unwrap_or(began);
        let network = self.body.value(key::CONNECTIVITY);
        let is_worth_retrying = |event: &Event| {
            matches!(event, Event::Beliefs)
                && !agenda.problems.is_empty()
                && self.body.value(key::CONNECTIVITY) != network
        };
        while (began..due).contains(&self.base.clock.now().timestamp()) {
            let next = self.report_meeting(agenda).map_or(due, |change| change.min(due));
            tokio::select! {
                () = self.base.clock.sleep_from(began, Some(next)) => {}
                _ = nervous::next(events, is_worth_retrying) => return,
            }
        }
        // After a suspend, the belief must not wait for a slow server.
        self.report_meeting(agenda);
    }
}

/// The changes to the calendars that are files.
struct Edits {
    events: EventStream<[u8; 4096]>,
    paths: Vec<PathBuf>,
}

impl Edits {
    /// Watches folders, since programs replace a file instead of writing to it. Blocks on disk I/O.
    fn watch(paths: &[PathBuf]) -> io::Result<Self> {
        let events = Inotify::init()?.into_event_stream([0; 4096])?;
        let paths: Vec<_> =
            paths.iter().flat_map(|path| [path.clone(), crate::base::disk::resolve(path)]).collect();
        let inner = paths.iter().flat_map(|path| files::list(path).unwrap_or_default().folders);
        for folder in inner.chain(paths.iter().filter_map(|path| path.parent().map(Path::to_owned))) {
            // What cannot be watched is still polled.
            let _ =
                events.watches().add(folder, WatchMask::CLOSE_WRITE | WatchMask::MOVE | WatchMask::DELETE);
        }
        Ok(Self { events, paths })
    }

    async fn next(&mut self) -> Option<()> {
        self.next_event().await?;
        while let Ok(Some(())) = tokio::time::timeout(DEBOUNCE, self.next_event()).await {}
        Some(())
    }

    async fn next_event(&mut self) -> Option<()> {
        loop {
            let event = self.events.next().await?.ok()?;
            let name = PathBuf::from(event.name.unwrap_or_default());
            let is_ours = files::is_calendar(&name) || self.paths.iter().any(|path| path.ends_with(&name));
            if is_ours || event.mask.contains(EventMask::Q_OVERFLOW) {
                return Some(());
            }
        }
    }
}
