//! The user's calendars: files, feeds and CalDAV accounts. `docs/calendar.md` describes them.

mod caldav;
mod change;
mod client;
mod edit;
mod expand;
mod files;
mod follow;
mod ics;
mod multistatus;
mod read;
mod remote;
mod time;
mod upcoming;
mod write;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use change::EventChange;
use client::Client;
pub use expand::day_of;
use futures_util::FutureExt;
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use read::Reader;
use remote::LocalCopy;
use tokio::sync::{Notify, watch};
pub use upcoming::MAX_LEAD;

use crate::base::config::Calendar;
use crate::base::protocol::{Agenda, Dependency, Health};
use crate::base::sync::blocking;
use crate::base::{Base, text};
use crate::device::body::Body;

pub const NOT_SET_UP: &str =
    "no calendar is set up. Add a table such as [calendars.home] to the config, with a path or a url";
/// A copy that is older than this is shown with its age.
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(2);

pub struct Calendars {
    base: Base,
    body: Arc<Body>,
    /// The events of the coming days, or `None` until they are first needed. Only these are kept in RAM.
    upcoming: watch::Sender<Option<Arc<Agenda>>>,
    /// Tells `follow` that a copy has changed.
    changed: Notify,
}

/// When to ask a calendar's server.
#[derive(Clone, Copy)]
struct Fetch {
    if_older_than: SignedDuration,
    timeout: Duration,
}

impl Fetch {
    const NOW: Self = Self { if_older_than: SignedDuration::ZERO, timeout: Duration::from_secs(15) };
    /// For a turn, which hardly waits.
    const IF_MISSING: Self = Self { if_older_than: SignedDuration::MAX, timeout: Duration::from_secs(2) };
}

impl Calendars {
    pub fn new(base: Base, body: Arc<Body>) -> Self {
        Self { base, body, upcoming: watch::Sender::default(), changed: Notify::new() }
    }

    pub fn is_set_up(&self) -> bool {
        !self.base.settings().config.calendars.is_empty()
    }

    /// Returns the events that overlap `period`, fresh from each server that answers.
    pub async fn agenda(&self, period: Range<Timestamp>) -> Agenda {
        self.read_all(period, Fetch::NOW).await
    }

    /// Describes the calendars for `status`. With `asks_servers`, each server is tested.
    pub async fn health(&self, asks_servers: bool) -> Option<Dependency> {
        let now = self.base.clock.now().timestamp();
        let names =
            Some(text::list(self.base.settings().config.calendars.keys())).filter(|it| !it.is_empty())?;
        let agenda = if asks_servers { Arc::new(self.agenda(now..now).await) } else { self.upcoming().await };
        Some(match &agenda.problems[..] {
            [] => Dependency::new("calendars", Health::Live, names),
            problems => {
                let health = if agenda.unread.is_empty() { Health::Live } else { Health::Absent };
                Dependency::new("calendars", health, problems.join(" "))
            }
        })
    }

    async fn read_all(&self, period: Range<Timestamp>, fetch: Fetch) -> Agenda {
        let settings = self.base.settings();
        let read = |are_files: bool| {
            let chosen =
                settings.config.calendars.iter().filter(move |(_, it)| it.path.is_some() == are_files);
            join_all(chosen.map(|(name, it)| {
                Box::pin(self.read(name, it, period.clone(), fetch)).map(move |it| (name, it))
            }))
        };
        // The files come last, or they would be stale by the time that a slow server has answered.
        let mut all = BTreeMap::from_iter(read(false).await);
        all.extend(read(true).await);
        let mut whole = Agenda::default();
        for (name, agenda) in all {
            let agenda = agenda.unwrap_or_else(|why| Agenda {
                problems: vec![format!(
                    "The calendar {name} cannot be read, so its events are unknown: {why}."
                )],
                unread: vec![name.clone()],
                ..Agenda::default()
            });
            whole.events.extend(agenda.events);
            whole.problems.extend(agenda.problems.iter().map(|problem| self.base.mask.apply(problem)));
            whole.unread.extend(agenda.unread);
        }
        whole.events.sort_by(|a, b| {
            (a.start, !a.all_day, a.end, &a.summary).cmp(&(b.start, !b.all_day, b.end, &b.summary))
        });
        whole
    }

    async fn read(
        &self,
        name: &str,
        calendar: &Calendar,
        period: Range<Timestamp>,
        fetch: Fetch,
    ) -> Result<Agenda, String> {
        let settings = self.base.settings();
        for key in ["path", "url", "username", "password"] {
            settings.require(&["calendars", name, key]).map_err(|error| error.to_string())?;
        }
        let now = self.base.clock.now();
        let mut reader = Reader::new(name, calendar, now.time_zone());
        if let Some(path) = calendar.path.clone() {
            return blocking(move || reader.add_files(&path).and_then(|()| reader.agenda(&period))).await;
        }
        let (LocalCopy { contents, fetched }, failure) = self.local_copy(calendar, fetch).await?;
        let mut agenda =
            blocking(move || reader.add_remote(&contents).and_then(|()| reader.agenda(&period))).await?;
        let age = now.timestamp().duration_since(fetched);
        if failure.is_some() || age > STALE_AFTER {
            let age = text::format_duration(age.as_secs().max(0));
            let why = failure.map(|why| format!(", since it cannot be reached: {why}")).unwrap_or_default();
            agenda.problems.insert(0, format!("The calendar {name} is shown as it was {age} ago{why}."));
            agenda.events.iter_mut().for_each(|event| event.as_of = Some(fetched));
        }
        Ok(agenda)
    }

    /// Returns a remote calendar's copy, and why it could not be renewed, if it could not.
    async fn local_copy(
        &self,
        calendar: &Calendar,
        fetch: Fetch,
    ) -> Result<(LocalCopy, Option<String>), String> {
        let settings = self.base.settings();
        let file = remote::file(&settings, calendar);
        let path = file.clone();
        let mut earlier = blocking(move || remote::load(&path)).await;
        let now = self.base.clock.now().timestamp();
        if let Some(copy) =
            earlier.take_if(|copy| now.duration_since(copy.fetched).abs() < fetch.if_older_than)
        {
            return Ok((copy, None));
        }
        let known = earlier.as_ref().map(|copy| &copy.contents);
        let fetched = in_time(fetch.timeout, async {
            remote::fetch(&Client::new(calendar, &settings.environment).await?, known).await
        });
        match fetched.await {
            Ok(contents) => {
                let has_changed = known != Some(&contents);
                Ok((self.keep(file, LocalCopy { contents, fetched: now }, has_changed).await, None))
            }
            Err(why) => earlier.map(|copy| (copy, Some(why.clone()))).ok_or(why),
        }
    }

    async fn keep(&self, file: PathBuf, copy: LocalCopy, has_changed: bool) -> LocalCopy {
        let (saved, copy) = blocking(move || (remote::save(&file, &copy, has_changed), copy)).await;
        match saved {
            Ok(()) if has_changed => self.changed.notify_one(),
            Ok(()) => {}
            Err(error) => tracing::warn!("a calendar's copy cannot be saved: {error}"),
        }
        copy
    }
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    tokio::time::timeout(limit, Box::pin(work)).await.map_err(|_| "the server did not answer in time")?
}

#[cfg(test)]
#[path = "../../testing/fuzz/calendars.rs"]
mod fuzz;
#[cfg(test)]
mod tests;
