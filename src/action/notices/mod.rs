//! Notifications: a durable outbox, and delivery to the desktop's notification server and to a phone.

mod desktop;
mod devices;
mod outbox;
mod push;
mod server;
mod unrecorded;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
pub use outbox::Link;
use outbox::{Kind, MessagePush, Notice, Outbox, Shown};
pub use push::{Push, Upcoming};
pub use server::examine;
use tokio::sync::Notify;
pub use unrecorded::SentReminder;
use unrecorded::Unrecorded;

use crate::action::authority::Gate;
use crate::base::nervous::Event;
use crate::base::persisted::{self, Persisted};
use crate::base::protocol::{
    AgentId, ConsentRequest, ConversationId, Provenance, ScheduleInfo, ScheduleKind,
};
use crate::base::sync::Opaque;
use crate::base::{Base, clock, text};
use crate::device::body::Body;
use crate::device::plexus::key;

/// How long a client has to report that it shows a consent request, before a notification is sent.
const TIME_TO_SHOW: SignedDuration = SignedDuration::from_secs(2);
const LATE_AFTER: SignedDuration = SignedDuration::from_mins(2);
const MAX_MESSAGE_LENGTH: usize = 2000;
const MAX_FAILURES_KEPT: usize = 200;

pub struct Notices {
    pub unrecorded: Unrecorded,
    /// It is changed only through `try_change`.
    outbox: Persisted<Outbox>,
    /// The ids of the failures that the user has been told of, and that have not ended.
    told: Persisted<Vec<String>>,
    /// The reminders of synced agents that are done.
    done: Persisted<devices::Done>,
    /// The reminders that wait in case the user is at another device, by id.
    holds: Mutex<BTreeMap<String, devices::Hold>>,
    /// Wakes the delivery to the desktop.
    posted: Notify,
    /// Wakes the pushes, at every change of the outbox.
    changed: Notify,
    /// The bus last used for delivery. It is `None` in a standalone command, which delivers nothing.
    bus: Mutex<Option<Opaque<zbus::Connection>>>,
    gate: Arc<Gate>,
    body: Arc<Body>,
    base: Base,
}

/// A notification's content, and the conversation that it opens.
pub struct Notification {
    pub id: String,
    pub title: String,
    pub text: String,
    pub link: Link,
}

impl Notices {
    /// Blocks on disk I/O.
    pub fn load(base: Base, body: Arc<Body>, gate: Arc<Gate>) -> Self {
        let outbox = Persisted::load(base.folder.state("outbox.json"));
        let told = Persisted::load(base.folder.state("failures.json"));
        let done = Persisted::load(base.folder.state("reminders-done.json"));
        Self {
            unrecorded: Unrecorded::load(base.folder.state("reminders-unrecorded.json")),
            outbox,
            told,
            done,
            holds: Mutex::default(),
            posted: Notify::new(),
            changed: Notify::new(),
            bus: Mutex::default(),
            gate,
            body,
            base,
        }
    }

    /// Queues a reminder. An error means that saving failed; the reminder is still shown.
    pub async fn remind(
        &self,
        notification: Notification,
        provenance: Provenance,
        due: Timestamp,
        until_done: bool,
        cause: String,
    ) -> io::Result<()> {
        let kind = if until_done { Kind::ReminderUntilDone } else { Kind::Reminder };
        self.hold_if_unattended(&notification.id);
        let saved = self
            .post(Notice { since: Some(due), provenance, cause, ..self.notice(kind, notification) })
            .await;
        for ended in self.change(Outbox::end_oldest_reminders).await {
            self.note_done(&ended.id, ended.since.unwrap_or(due)).await;
        }
        saved
    }

    /// Like `remind`, for a message from the agent. It waits until the user can be interrupted. Its text counts as
    /// private, since it may quote anything.
    pub async fn send(&self, notification: Notification) -> io::Result<()> {
        self.send_with(notification, &Provenance::private()).await
    }

    /// Like `send`, for a text whose provenance is known.
    pub async fn send_with(&self, notification: Notification, provenance: &Provenance) -> io::Result<()> {
        let text = text::clip(&notification.text, MAX_MESSAGE_LENGTH).replace('\0', "");
        let notice = self.notice(Kind::Message, Notification { text, ..notification });
        let may_push_text = push::may_have_text(&self.base.settings().config.push, provenance);
        let text = may_push_text.then(|| format!("{}: {}", notice.title, notice.text));
        let push = MessagePush { id: uuid::Uuid::new_v4().simple().to_string(), text };
        self.post(Notice { pushes: vec![push], ..notice }).await
    }

    /// Like `send`, for a failure that may come again. It is sent once, until `resolve` is called with its id.
    pub async fn send_once(&self, notification: Notification) -> io::Result<()> {
        let id = notification.id.clone();
        if self.told.read(|told| told.contains(&id)).await {
            return Ok(());
        }
        self.send(notification).await?;
        let remember = |told: &mut Vec<String>| {
            told.push(id);
            told.drain(..told.len().saturating_sub(MAX_FAILURES_KEPT));
        };
        self.told.try_change(remember).await.1
    }

    pub async fn resolve(&self, id: &str) -> io::Result<()> {
        self.told.try_change(|told| told.retain(|it| it != id)).await.1
    }

    fn notice(&self, kind: Kind, Notification { id, title, text, link }: Notification) -> Notice {
        Notice { link: Some(link), ..Notice::new(id, kind, title, text, self.now()) }
    }

    async fn post(&self, notice: Notice) -> io::Result<()> {
        let ((), saved) = self.try_change(|outbox| outbox.post(notice)).await;
        self.posted.notify_one();
        saved
    }

    async fn try_change<R>(&self, change: impl FnOnce(&mut Outbox) -> R) -> (R, io::Result<()>) {
        let change_and_tell = |outbox: &mut Outbox| {
            let before = outbox.clone();
            let result = change(outbox);
            if *outbox != before {
                self.changed.notify_one();
            }
            result
        };
        self.outbox.try_change(change_and_tell).await
    }

    /// Like `try_change`, but only logs a failure to save.
    async fn change<R>(&self, change: impl FnOnce(&mut Outbox) -> R) -> R {
        persisted::log_failure(self.try_change(change).await)
    }

    /// Returns `title`, with the due time appended if the notice is late.
    pub fn title_if_late(&self, title: &str, due: Option<Timestamp>) -> String {
        match due.filter(|due| self.now().duration_since(*due) > LATE_AFTER) {
            Some(due) => format!("{title}, due {}", clock::format_time(due, &self.base.clock.now())),
            None => title.to_owned(),
        }
    }

    /// Returns an agent's reminders that have fired and are not yet done.
    pub async fn reminders_of(&self, agent: &AgentId) -> Vec<ScheduleInfo> {
        let prefix = format!("{agent}/");
        let is_wanted = |notice: &&Notice| notice.is_reminder() && notice.id.starts_with(&prefix);
        let describe = |notice: &Notice| ScheduleInfo {
            name: notice.id[prefix.len()..].to_owned(),
            kind: ScheduleKind::Reminder,
            when: "sent, and not yet done".into(),
            next: notice.due,
            repeats: false,
            text: notice.text.clone(),
            until_done: notice.kind == Kind::ReminderUntilDone,
            until: None,
            expires: None,
            file: String::new(),
            held: false,
            backed_off: false,
            allows: Vec::new(),
            provenance: notice.provenance.clone(),
        };
        self.outbox.read(|outbox| outbox.0.iter().filter(is_wanted).map(describe).collect()).await
    }

    /// Returns the ids of all agents' reminders that have fired and are not yet done.
    pub async fn reminder_ids(&self) -> Vec<String> {
        let ids =
            |outbox: &Outbox| outbox.0.iter().filter(|it| it.is_reminder()).map(|it| it.id.clone()).collect();
        self.outbox.read(ids).await
    }

    pub async fn scrub(&self, scrub: &crate::base::scrub::Scrub) -> io::Result<()> {
        self.told.scrub(scrub).await?;
        self.unrecorded.scrub(scrub).await?;
        let (scrubbed, saved) = self.try_change(|outbox| scrub.value(outbox)).await;
        scrubbed.and(saved)
    }

    /// Withdraws the notifications of the agent's messages in a conversation, and erases their text.
    pub async fn withdraw_messages(&self, conversation: &ConversationId) -> io::Result<()> {
        let ((), saved) = self.try_change(|outbox| outbox.withdraw_messages(conversation)).await;
        self.posted.notify_one();
        saved
    }

    pub async fn withdraw(&self, id: &str) {
        self.note_done(id, self.now()).await;
        self.change(|outbox| {
            outbox.0.iter_mut().filter(|it| it.id == id).for_each(|it| it.kind = Kind::Withdrawn);
        })
        .await;
        self.posted.notify_one();
        self.base.event_bus.publish(&Event::Schedules);
    }

    /// Returns a notice for each of the body's concerns, and for each consent request that no client shows.
    fn causes(&self) -> Vec<Notice> {
        let concern = |(name, words): (&str, &str)| {
            Notice::new(name.to_owned(), Kind::Concern, text::capitalized(words), String::new(), self.now())
        };
        // The notice only points to the request, which may be private. A button would be too easy to press.
        let request = |ConsentRequest { id, time, agent, asker, .. }| {
            let title = format!("{asker} asks for your consent");
            let due = time.checked_add(TIME_TO_SHOW).unwrap_or(time);
            let text = "Answer in the shell, or see: souveraine consent list".into();
            let link = Some(Link::to_agent(agent));
            Notice { link, ..Notice::new(id, Kind::Consent, text::capitalized(&title), text, due) }
        };
        let mut notices = Vec::new();
        if self.base.settings().config.notices.concerns {
            notices.extend(self.body.concerns().descriptions.into_iter().map(concern));
        }
        notices.extend(self.gate.unshown().into_iter().map(request));
        notices
    }

    /// Whether `notice` must be sent to `server` now.
    fn needs_sending(&self, notice: &Notice, server: Option<&str>) -> bool {
        let is_outdated = notice.shown.as_ref().is_some_and(|shown: &Shown| {
            Some(shown.server.as_str()) != server || shown.is_veiled != self.hides_text(notice)
        });
        if (!notice.is_due(self.now()) || self.held_until(notice).is_some()) && !is_outdated {
            return false;
        }
        let is_urgent = notice.is_reminder() || notice.is_critical() || self.is_exposed(notice);
        is_urgent || self.body.value(key::INTERRUPTIBLE) != false
    }

    /// Whether the notice's text is on screen but should now be hidden.
    fn is_exposed(&self, notice: &Notice) -> bool {
        notice.was_read() && self.hides_text(notice)
    }

    /// Whether to hide the notice's text. A lock screen may show notifications, and if the lock state is
    /// unknown, the user's absence counts as locked.
    fn hides_text(&self, notice: &Notice) -> bool {
        let may_be_locked =
            self.body.value(key::LOCKED).as_bool().unwrap_or(self.body.value(key::PRESENCE) == "away");
        notice.is_private() && (may_be_locked || self.body.value(key::SHARED) == true)
    }

    fn now(&self) -> Timestamp {
        self.base.clock.now().timestamp()
    }
}
