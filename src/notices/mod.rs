//! Notifications: a durable outbox, and its way to the desktop's notification server.

mod desktop;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use desktop::examine;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify};

use crate::authority::Gate;
use crate::body::Body;
use crate::clock::Clock;
use crate::disk;
use crate::nervous::Nerves;
use crate::plexus::key;
use crate::protocol::ScheduleInfo;
use crate::sync::blocking;

/// How long a snooze lasts, and how often a reminder repeats until it is done.
const AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(10);
const URGENT_CONCERN: &str = "battery_low";

pub struct Notices {
    /// Held while saving, so that the file and the list agree.
    outbox: Mutex<Vec<Notice>>,
    posted: Notify,
    file: PathBuf,
    gate: Arc<Gate>,
    body: Arc<Body>,
    clock: Clock,
    nerves: Nerves,
}

/// It stays in the outbox until the person has dealt with it, or its cause has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Notice {
    /// A later notice with this id takes its place.
    id: String,
    kind: Kind,
    title: String,
    text: String,
    /// When it must be shown, or shown again.
    due: Option<Timestamp>,
    shown: Option<Shown>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Reminder,
    ReminderUntilDone,
    Concern,
    /// It is only left to be taken off the screen.
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Shown {
    /// A number means nothing to another server, or to the same one after a restart.
    server: String,
    number: u32,
    is_veiled: bool,
}

#[derive(Clone, Copy)]
enum Answer {
    Done,
    Dismissed,
    /// Snoozed, or taken off the screen by the server, perhaps unseen.
    Later,
}

impl Notices {
    /// Blocks on the disk.
    pub fn load(gate: Arc<Gate>, body: Arc<Body>, clock: Clock, nerves: Nerves) -> Self {
        let file = gate.settings().folder.state("outbox.json");
        let saved = std::fs::read(&file).ok().and_then(|json| {
            let set_aside = |error: &_| {
                tracing::error!("{} is damaged, and is set aside: {error}", file.display());
                let _ = std::fs::rename(&file, file.with_added_extension("damaged"));
            };
            serde_json::from_slice(&json).inspect_err(set_aside).ok()
        });
        Self {
            outbox: Mutex::new(saved.unwrap_or_default()),
            posted: Notify::new(),
            file,
            gate,
            body,
            clock,
            nerves,
        }
    }

    /// It will be shown even if it cannot be saved, which is the error.
    pub async fn remind(&self, id: String, title: String, text: String, until_done: bool) -> io::Result<()> {
        let kind = if until_done { Kind::ReminderUntilDone } else { Kind::Reminder };
        let ((), saved) = self
            .try_change(|outbox| {
                let shown = outbox
                    .extract_if(.., |earlier| earlier.id == id)
                    .next()
                    .and_then(|earlier| earlier.shown);
                outbox.push(Notice { id, kind, title, text, due: Some(self.now()), shown });
            })
            .await;
        self.posted.notify_one();
        saved
    }

    /// Those that have been sent and are not yet done, named by their ids.
    pub async fn reminders(&self) -> Vec<ScheduleInfo> {
        let describe = |notice: &Notice| ScheduleInfo {
            name: notice.id.clone(),
            when: "sent, and not yet done".into(),
            next: notice.due,
            repeats: false,
            text: notice.text.clone(),
            until_done: notice.kind == Kind::ReminderUntilDone,
            file: String::new(),
        };
        let outbox = self.outbox.lock().await;
        outbox
            .iter()
            .filter(|it| matches!(it.kind, Kind::Reminder | Kind::ReminderUntilDone))
            .map(describe)
            .collect()
    }

    pub async fn withdraw(&self, id: &str) {
        self.change(|outbox| {
            outbox.iter_mut().filter(|it| it.id == id).for_each(|it| it.kind = Kind::Withdrawn);
        })
        .await;
        self.posted.notify_one();
    }

    /// Adds a notice for each new concern of the body's. Removes, and gives, those that are over.
    async fn follow_concerns(&self) -> Vec<Notice> {
        let mut concerns = self.body.concerns().words;
        concerns.retain(|_, _| self.gate.settings().config.notices.concerns);
        self.change(|outbox| {
            for (name, words) in &concerns {
                if outbox.iter().all(|notice| notice.id != *name) {
                    let (id, title, due) =
                        ((*name).to_owned(), crate::text::capitalized(words), Some(self.now()));
                    outbox.push(Notice {
                        id,
                        kind: Kind::Concern,
                        title,
                        text: String::new(),
                        due,
                        shown: None,
                    });
                }
            }
            outbox
                .extract_if(.., |it| {
                    it.kind == Kind::Withdrawn
                        || (it.kind == Kind::Concern && !concerns.contains_key(it.id.as_str()))
                })
                .collect()
        })
        .await
    }

    /// Whether `notice` must be sent to `server` now.
    fn needs_sending(&self, notice: &Notice, server: Option<&str>) -> bool {
        let is_out_of_date =
            |shown: &Shown| Some(shown.server.as_str()) != server || shown.is_veiled != self.veils(notice);
        let can_wait = notice.kind == Kind::Concern && notice.id != URGENT_CONCERN;
        let is_wanted = notice.due.is_some_and(|due| due <= self.now())
            || notice.shown.as_ref().is_some_and(is_out_of_date);
        is_wanted && !(can_wait && self.body.value(key::INTERRUPTIBLE) == false)
    }

    /// A lock screen may show notifications, and an unknown lock may be no lock at all.
    fn veils(&self, notice: &Notice) -> bool {
        let is_unattended =
            self.body.value(key::LOCKED).as_bool().unwrap_or(self.body.value(key::PRESENCE) == "away");
        notice.kind != Kind::Concern && (is_unattended || self.body.value(key::SHARED) == true)
    }

    async fn mark_shown(&self, sent: &Notice, shown: Shown) {
        self.change(|outbox| {
            let Some(notice) = outbox.iter_mut().find(|notice| notice.id == sent.id) else { return };
            // Unless a newer one has taken its place meanwhile.
            if notice == sent && notice.due.is_some_and(|due| due <= self.now()) {
                notice.due = self.again().filter(|_| notice.kind == Kind::ReminderUntilDone);
            }
            notice.shown = Some(shown);
        })
        .await;
    }

    /// Tells whether it was ours.
    async fn answer(&self, server: &str, number: u32, answer: Answer) -> bool {
        let is_it = |it: &Notice| {
            it.shown.as_ref().is_some_and(|shown| shown.server == server && shown.number == number)
        };
        self.change(|outbox| {
            let Some(index) = outbox.iter().position(is_it) else { return false };
            // One that was cleared away unread comes back when it can be read.
            if outbox[index].shown.take_if(|shown| !shown.is_veiled).is_none() {
                return true;
            }
            match (outbox[index].kind, answer) {
                (Kind::Concern, _) => {}
                (_, Answer::Later) | (Kind::ReminderUntilDone, Answer::Dismissed) => {
                    outbox[index].due = self.again();
                }
                _ => drop(outbox.remove(index)),
            }
            true
        })
        .await
    }

    async fn change<T>(&self, change: impl FnOnce(&mut Vec<Notice>) -> T) -> T {
        let (result, saved) = self.try_change(change).await;
        if let Err(error) = saved {
            tracing::error!("the outbox cannot be saved: {error}");
        }
        result
    }

    /// What cannot be saved still holds until the service ends.
    async fn try_change<T>(&self, change: impl FnOnce(&mut Vec<Notice>) -> T) -> (T, io::Result<()>) {
        let mut outbox = self.outbox.lock().await;
        let before = outbox.clone();
        let result = change(&mut outbox);
        if *outbox == before {
            return (result, Ok(()));
        }
        let (file, json) = (self.file.clone(), format!("{:#}\n", serde_json::json!(*outbox)));
        (result, blocking(move || disk::replace(&file, json)).await)
    }

    fn again(&self) -> Option<Timestamp> {
        self.now().checked_add(AGAIN_AFTER).ok()
    }

    fn now(&self) -> Timestamp {
        self.clock.now().timestamp()
    }
}
