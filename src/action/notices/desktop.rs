//! Delivers notices to the current owner of the D-Bus name `org.freedesktop.Notifications`.
//!
//! Each call is a task, so that no notice waits for the answer about another. A notice has one call at a time, and
//! that is not given up early: a slow server has shown the notification long before it tells its number.

use std::collections::BTreeMap;

use futures_util::future::{OptionFuture, join_all, select_all};
use jiff::{SignedDuration, Timestamp};
use tokio_util::task::AbortOnDropHandle;
use zbus::fdo::DBusProxy;
use zbus::{Connection, Message};

use super::Notices;
use super::outbox::{Answer, Link, Notice, Outbox, Shown};
use super::server::{DEPENDENCY, Response, Server};
use crate::base::nervous::{self, Event};
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::{Locked, Opaque};
use crate::device::body::wire::SourceError;
use crate::device::body::wire::bus::{self, NOTIFICATIONS};

const RETRY: SignedDuration = SignedDuration::from_mins(1);

type Call<T> = AbortOnDropHandle<Result<T, SourceError>>;

struct Sender<'a> {
    notices: &'a Notices,
    bus: &'a Connection,
    /// The call that goes before each round of notifications. A server that hangs gets only this, so nothing piles
    /// up for it to show when it wakes.
    probe: Option<Call<Server>>,
    sending: Vec<Sending>,
    /// The responses to unknown numbers, which a call in `sending` may yet return.
    early: Vec<Response>,
    /// When to try again each notice that could not be sent, by id.
    retries: BTreeMap<String, Timestamp>,
}

/// A notification whose number the server has yet to tell.
struct Sending {
    notice: Notice,
    server: Server,
    is_veiled: bool,
    /// The notice's earlier notification, if that was closed for this one.
    closed: Option<u32>,
    call: Call<u32>,
}

impl Notices {
    /// Shows due notices and handles the user's responses, until `bus` closes.
    pub async fn deliver(&self, bus: &Connection) -> zbus::Result<()> {
        *self.bus.locked() = Some(Opaque::new(bus.clone()));
        let filter = format!("interface='{}'", NOTIFICATIONS.interface);
        let mut signals = bus::listen(bus, NOTIFICATIONS.service, &filter).await?;
        let mut events = self.base.event_bus.listen();
        self.body.wait_until_ready().await;
        let (sending, early, retries) = Default::default();
        let mut sender = Sender { notices: self, bus, probe: None, sending, early, retries };
        loop {
            // Count from `began`, or a notice that falls due meanwhile would never wake this loop.
            let began = self.now();
            sender.probe_if_needed().await;
            let (next, is_empty) =
                self.outbox.read(|outbox| (outbox.next_due(began), outbox.0.is_empty())).await;
            let retries = sender.retries.values().copied();
            let next = retries.chain(next).chain(self.next_release(began)).min();
            let is_relevant = |event: &Event| {
                matches!(event, Event::Concerns | Event::Consent)
                    || (!is_empty && matches!(event, Event::Beliefs))
            };
            tokio::select! {
                signal = signals.recv() => match signal {
                    Some(signal) => sender.take_signal(&signal).await,
                    None => return Ok(()),
                },
                Some(server) = OptionFuture::from(sender.probe.as_mut()) => sender.send_all(flatten(server)).await,
                (sent, number) = next_answered(&mut sender.sending) => sender.take_number(sent, number).await,
                () = self.posted.notified() => sender.retries.clear(),
                () = self.base.clock.sleep_from(began, next) => {}
                _ = nervous::next(&mut events, is_relevant) => sender.retry_exposed().await,
            }
        }
    }

    /// Reports whether a notification could be shown now, without starting a server.
    pub async fn health(&self) -> Option<Dependency> {
        let bus = self.bus.locked().as_deref()?.clone();
        let startable = async { DBusProxy::new(&bus).await.ok()?.list_activatable_names().await.ok() };
        Some(if Server::running(&bus).await.is_some() {
            Dependency::new(DEPENDENCY, Health::Live, "a server is running")
        } else if startable
            .await
            .is_some_and(|names| names.iter().any(|name| name.as_str() == NOTIFICATIONS.service))
        {
            Dependency::new(DEPENDENCY, Health::Live, "a server starts when it is needed")
        } else {
            Dependency::new(DEPENDENCY, Health::Absent, "no server is running, so reminders wait")
        })
    }

    /// Closes private notifications at shutdown, since nothing would hide them when the screen locks.
    /// Reminders are shown again at the next start.
    pub async fn withdraw_all(&self, bus: &Connection) {
        let Some(server) = Server::running(bus).await else { return };
        let take_off_screen = |outbox: &mut Outbox| {
            let ours = outbox.0.iter().filter(|it| it.is_private() || it.link.is_some());
            let numbers: Vec<_> = ours.filter_map(|it| server.number_of(it)).collect();
            outbox.forget_read_elsewhere(None);
            for notice in outbox.0.iter_mut().filter(|it| it.is_private() && server.number_of(it).is_some()) {
                notice.shown = None;
                notice.due = Some(self.now());
            }
            numbers
        };
        let numbers = self.change(take_off_screen).await;
        join_all(numbers.into_iter().map(|number| server.clone().close(number))).await;
    }

    /// Applies a response, and returns whether it was to one of our notifications.
    async fn take_response(&self, Response { server, number, answer, is_on_screen }: &Response) -> bool {
        let answered = self.change(|outbox| outbox.answer(&server.id(), *number, *answer, self.now())).await;
        let Some(notice) = answered else { return false };
        if notice.is_reminder() {
            let has_ended = self.outbox.read(|outbox| outbox.0.iter().all(|it| it.id != notice.id)).await;
            if let Some(due) = notice.since.filter(|_| has_ended) {
                self.note_done(&notice.id, due).await;
            }
            self.base.event_bus.publish(&Event::Schedules);
        }
        if *answer == Answer::Opened
            && let Some(Link { agent, conversation }) = notice.link
        {
            self.base.event_bus.publish(&Event::Opened { agent, conversation });
        }
        server.close_without_waiting(is_on_screen.then_some(*number));
        true
    }
}

impl Sender<'_> {
    async fn probe_if_needed(&mut self) {
        let due = self.review().await;
        let now = self.notices.now();
        // A time that is further off than a retry dates from before the clock was set back.
        self.retries.retain(|_, time| *time > now && time.duration_since(now) <= RETRY);
        if self.probe.is_none() && due.iter().any(|notice| !self.retries.contains_key(&notice.id)) {
            self.probe = Some(AbortOnDropHandle::new(tokio::spawn(Server::ready(self.bus.clone()))));
        }
    }

    /// Tidies the outbox, and closes the notifications that have ended. Returns the notices to send, reminders first.
    async fn review(&self) -> Vec<Notice> {
        let notices = self.notices;
        let (ended, is_empty) =
            notices.change(|outbox| (outbox.sync_causes(notices.causes()), outbox.0.is_empty())).await;
        if ended.is_empty() && is_empty {
            return Vec::new();
        }
        let running = Server::running(self.bus).await;
        if let Some(server) = &running {
            for notice in &ended {
                server.close_without_waiting(server.number_of(notice));
            }
        }
        let server = running.as_ref().map(Server::id);
        // A message that is on its way must not be merged into a digest, so the others wait for it.
        let holds_messages = self.sending.iter().any(|it| it.notice.is_waiting_message());
        let is_due = |notice: &&Notice| {
            notices.needs_sending(notice, server.as_deref())
                && !(holds_messages && notice.is_waiting_message())
                && self.sending.iter().all(|it| it.notice.id != notice.id)
        };
        let tidy = |outbox: &mut Outbox| {
            outbox.forget_read_elsewhere(server.as_deref());
            outbox.follow_clock(notices.now());
            if !holds_messages {
                outbox.digest();
            }
            outbox.0.iter().filter(is_due).cloned().collect()
        };
        let mut due: Vec<_> = notices.change(tidy).await;
        due.sort_by_key(|notice| !notice.is_reminder());
        due
    }

    /// The notices are chosen anew, since much may have changed while the probe waited.
    async fn send_all(&mut self, server: Result<Server, SourceError>) {
        self.probe = None;
        for notice in self.review().await {
            match &server {
                Ok(server) => self.send(server.clone(), notice),
                Err(error) => self.retry_later(notice.id, error),
            }
        }
    }

    fn send(&mut self, server: Server, notice: Notice) {
        let is_veiled = self.notices.hides_text(&notice);
        let mut replaces = server.number_of(&notice);
        // Close the old notification first, since an update in place would not get the user's attention.
        let closed = replaces.take_if(|_| notice.is_due(self.notices.now()));
        server.close_without_waiting(closed);
        let dated =
            Notice { title: self.notices.title_if_late(&notice.title, notice.since), ..notice.clone() };
        let call = AbortOnDropHandle::new(tokio::spawn(server.clone().show(dated, is_veiled, replaces)));
        self.retries.remove(&notice.id);
        self.sending.push(Sending { notice, server, is_veiled, closed, call });
    }

    fn retry_later(&mut self, id: String, error: &SourceError) {
        tracing::debug!("a notification cannot be sent yet: {error}");
        self.retries.extend(self.notices.now().checked_add(RETRY).map(|time| (id, time)));
    }

    /// A text on screen that must be hidden does not wait for its retry.
    async fn retry_exposed(&mut self) {
        let notices = self.notices;
        let retry = |outbox: &Outbox| {
            for notice in outbox.0.iter().filter(|notice| notices.is_exposed(notice)) {
                self.retries.remove(&notice.id);
            }
        };
        notices.outbox.read(retry).await;
    }

    async fn take_number(&mut self, sent: Sending, number: Result<u32, SourceError>) {
        let (notices, Sending { notice, server, is_veiled, .. }) = (self.notices, sent);
        match number {
            Ok(number) => {
                let (shown, is_attended) =
                    (Shown { server: server.id(), number, is_veiled }, !notices.body.is_unattended());
                if !notices
                    .change(|outbox| outbox.mark_shown(&notice, shown, is_attended, notices.now()))
                    .await
                {
                    server.close_without_waiting(Some(number));
                }
            }
            Err(error) => self.retry_later(notice.id, &error),
        }
        for response in std::mem::take(&mut self.early) {
            self.take_response(response).await;
        }
    }

    async fn take_signal(&mut self, signal: &Message) {
        if let Some(response) = Response::parse(self.bus, signal) {
            self.take_response(response).await;
        } else if signal.header().member().is_some_and(|name| name.as_str() == "NameOwnerChanged") {
            // A server that was replaced may never answer.
            let running = Server::running(self.bus).await.map(|server| server.id());
            self.sending.retain(|sending| Some(sending.server.id()) == running);
            self.probe = None;
            self.retries.clear();
        }
    }

    async fn take_response(&mut self, response: Response) {
        let is_closed_by_us =
            !response.is_on_screen && self.sending.iter().any(|it| it.closed == Some(response.number));
        if !is_closed_by_us && !self.notices.take_response(&response).await && !self.sending.is_empty() {
            self.early.push(response);
        }
    }
}

/// Waits for one of the calls to end, and removes it.
async fn next_answered(sending: &mut Vec<Sending>) -> (Sending, Result<u32, SourceError>) {
    if sending.is_empty() {
        return std::future::pending().await;
    }
    let (number, index, _) = select_all(sending.iter_mut().map(|it| &mut it.call)).await;
    (sending.remove(index), flatten(number))
}

fn flatten<T>(joined: Result<Result<T, SourceError>, tokio::task::JoinError>) -> Result<T, SourceError> {
    joined.unwrap_or_else(|error| Err(SourceError::absent(error.to_string())))
}
