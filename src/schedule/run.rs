//! Sleeps until a job is due, a file changes or a belief does, and hands over what is due.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use inotify::{Inotify, WatchMask, Watches};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;

use super::book::{Book, Due};
use super::when::When;
use super::{BOOK, Schedules, Shelf, read_book};
use crate::nervous::{self, Event};
use crate::sync::blocking;
use crate::{clock, disk};

/// An editor saves in several steps.
const SETTLE: Duration = Duration::from_millis(100);
/// Nothing signals a new time zone on every system.
const ZONE_CHECK: SignedDuration = SignedDuration::from_mins(30);

impl Schedules {
    /// Runs for ever. The file of a job that runs once goes only after `deliver` has made it durable.
    pub async fn run<F: Future<Output = io::Result<()>>>(
        &self,
        mut events: mpsc::Receiver<Event>,
        agents: impl Fn() -> Vec<String>,
        deliver: impl Fn(Due) -> F,
    ) -> io::Result<()> {
        let mut changes = Inotify::init()?.into_event_stream([0; 4096])?;
        self.is_running.store(true, Ordering::Relaxed);
        self.body.awake().await;
        let folder = self.folder.clone();
        let mut book = blocking(move || read_book(&folder)).await;
        let mut files = self.load(agents(), changes.watches()).await;
        loop {
            let (next, zone_check) = self.run_due(&files, &mut book, &deliver).await;
            let has_triggers = files.jobs.iter().any(|job| matches!(job.when, When::On { .. }));
            let is_news = |event: &Event| {
                matches!(event, Event::Roster) || (has_triggers && matches!(event, Event::Beliefs))
            };
            let are_files_stale = tokio::select! {
                () = clock::sleep_until(next, self.wakes_device()) => true,
                () = clock::sleep_until(zone_check, false) => false,
                event = nervous::next(&mut events, is_news) => matches!(event, Event::Roster),
                change = changes.next() => {
                    change.transpose()?;
                    while tokio::time::timeout(SETTLE, changes.next()).await.is_ok() {}
                    true
                }
            };
            if are_files_stale {
                files = self.load(agents(), changes.watches()).await;
            }
        }
    }

    /// The watches come first, so that no edit falls between the two.
    async fn load(&self, agents: Vec<String>, mut watches: Watches) -> Shelf {
        let (folder, now) = (self.folder.clone(), self.clock.now());
        let saved = WatchMask::CLOSE_WRITE
            | WatchMask::MOVE
            | WatchMask::CREATE
            | WatchMask::DELETE
            | WatchMask::DELETE_SELF;
        blocking(move || {
            for dir in agents
                .iter()
                .filter(|agent| folder.agent(agent).is_dir())
                .map(|agent| folder.schedules(agent))
            {
                if let Err(error) = disk::create_dirs(&dir).and_then(|()| watches.add(&dir, saved)) {
                    tracing::warn!("new schedules in {} are not noticed: {error}", dir.display());
                }
            }
            Shelf::read(&folder, &agents, now.time_zone())
        })
        .await
    }

    /// Gives the time of the next job, and that at which to look at the time zone.
    async fn run_due<F: Future<Output = io::Result<()>>>(
        &self,
        files: &Shelf,
        book: &mut Book,
        deliver: &impl Fn(Due) -> F,
    ) -> (Option<Timestamp>, Option<Timestamp>) {
        let (before, now) = (book.clone(), self.clock.now());
        for due in book.review(&files.jobs, &now, &self.body.beliefs()) {
            let (file, repeats) = (due.job.file.clone(), due.job.when.repeats());
            let see_through = async {
                if due.is_skipped {
                    tracing::info!("a schedule that was due at {} is skipped", due.time);
                } else {
                    deliver(due.clone()).await?;
                }
                if repeats {
                    Ok(())
                } else {
                    blocking(move || disk::optional(disk::remove(&file)).map(drop)).await
                }
            };
            if let Err(error) = see_through.await {
                tracing::error!("a reminder may come again, or be lost in a crash: {error}");
            }
            book.close(&due, now.timestamp());
        }
        let is_broken = |id: &str| {
            files
                .broken
                .iter()
                .any(|(file, _)| id.rsplit('/').next() == file.file_stem().and_then(|it| it.to_str()))
        };
        book.keep_only(|id| files.jobs.iter().any(|job| job.id() == id) || is_broken(id));
        if *book != before {
            let (file, json) = (self.folder.state(BOOK), format!("{:#}\n", serde_json::json!(book)));
            if let Err(error) = blocking(move || disk::replace(&file, json)).await {
                tracing::error!("the schedules' runs cannot be saved: {error}");
            }
        }
        let follows_the_zone = files.jobs.iter().any(|job| matches!(job.when, When::Cron(_)));
        let zone_check = now.timestamp().checked_add(ZONE_CHECK).ok().filter(|_| follows_the_zone);
        (files.jobs.iter().filter_map(|job| book.next(job, &now)).min(), zone_check)
    }
}
