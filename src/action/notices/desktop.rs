//! Delivers notices to the current owner of the D-Bus name `org.freedesktop.Notifications`.

use std::collections::HashMap;

use jiff::SignedDuration;
use zbus::fdo::DBusProxy;
use zbus::{Connection, Message, Variant};

use super::Notices;
use super::outbox::{Answer, Link, Notice, Outbox, Shown};
use crate::base::nervous::Event;
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::{Locked, Opaque};
use crate::device::body::wire::bus::{self, NOTIFICATIONS, Object};
use crate::device::body::wire::{SourceError, in_time};

const DEPENDENCY: &str = "notifications";
const SNOOZE: &str = "snooze";
const DONE: &str = "done";
/// The action key for a click on the notification itself.
const OPEN: &str = "default";
const DISMISSED_BY_USER: u32 = 2;
const RETRY: SignedDuration = SignedDuration::from_mins(1);

/// One running instance of a notification server.
struct Server<'a> {
    bus: &'a Connection,
    owner: String,
}

impl Notices {
    /// Shows due notices and handles the user's responses, until `bus` closes.
    pub async fn deliver(&self, bus: &Connection) -> zbus::Result<()> {
        *self.bus.locked() = Some(Opaque::new(bus.clone()));
        let mut signals =
            bus::listen(bus, NOTIFICATIONS.service, &format!("interface='{}'", NOTIFICATIONS.interface))
                .await?;
        let mut events = self.base.event_bus.listen();
        self.body.wait_until_ready().await;
        // After a failure, retry only on a new server, a new notice or at this time.
        let mut retry = None;
        loop {
            let began = self.now();
            if retry.is_none()
                && let Err(error) = self.send_all(bus).await
            {
                tracing::debug!("a notification cannot be sent yet: {}", error.detail);
                retry = self.now().checked_add(RETRY).ok();
            }
            // Count from `began`, or a notice that fell due while sending would never wake this loop.
            let (next, is_empty) =
                self.outbox.read(|outbox| (outbox.next_due(began), outbox.0.is_empty())).await;
            let next = next.into_iter().chain(self.next_release(began)).min();
            let is_relevant = |event: &Event| {
                matches!(event, Event::Concerns | Event::Consent)
                    || (!is_empty && matches!(event, Event::Beliefs))
            };
            tokio::select! {
                signal = signals.recv() => match signal {
                    Some(signal) => self.handle_signal(bus, &signal).await,
                    None => return Ok(()),
                },
                () = self.posted.notified() => {}
                () = self.base.clock.sleep_from(began, retry.or(next)) => {}
                _ = crate::base::nervous::next(&mut events, is_relevant) => {
                    // An event cuts the retry delay short only if a text on screen must be hidden.
                    if !self.has_exposed_notice().await {
                        continue;
                    }
                }
            }
            retry = None;
        }
    }

    async fn has_exposed_notice(&self) -> bool {
        self.outbox.read(|outbox| outbox.0.iter().any(|notice| self.is_exposed(notice))).await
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
            let numbers: Vec<_> = outbox
                .0
                .iter()
                .filter(|it| it.is_private() || it.link.is_some())
                .map(|it| server.number_of(it))
                .collect();
            outbox.forget_read_elsewhere(None);
            for notice in outbox.0.iter_mut().filter(|it| it.is_private() && server.number_of(it).is_some()) {
                notice.shown = None;
                notice.due = Some(self.now());
            }
            numbers
        };
        for number in self.outbox.change(take_off_screen).await {
            server.close(number).await;
        }
    }

    async fn send_all(&self, bus: &Connection) -> Result<(), SourceError> {
        let (ended, is_empty) =
            self.outbox.change(|outbox| (outbox.sync_causes(self.causes()), outbox.0.is_empty())).await;
        if ended.is_empty() && is_empty {
            return Ok(());
        }
        let running = Server::running(bus).await;
        if let Some(server) = &running {
            for notice in &ended {
                server.close(server.number_of(notice)).await;
            }
        }
        let id = running.as_ref().map(Server::id);
        let tidy = |outbox: &mut Outbox| {
            outbox.forget_read_elsewhere(id.as_deref());
            outbox.follow_clock(self.now());
            outbox.digest();
            outbox.0.clone()
        };
        let mut result = Ok(());
        for notice in self.outbox.change(tidy).await.iter().filter(|it| self.needs_sending(it, id.as_deref()))
        {
            result = self.show(bus, notice).await.and(result);
        }
        result
    }

    async fn show(&self, bus: &Connection, notice: &Notice) -> Result<(), SourceError> {
        let server = Server::started(bus).await?;
        let is_veiled = self.hides_text(notice);
        let mut replaces = server.number_of(notice);
        // Close the old notification first, since an update in place would not get the user's attention.
        if notice.is_due(self.now()) {
            server.close(replaces.take()).await;
        }
        let dated = Notice { title: self.title_if_late(&notice.title, notice.since), ..notice.clone() };
        let number = in_time(server.show(&dated, is_veiled, replaces)).await?;
        let shown = Shown { server: server.id(), number, is_veiled };
        self.outbox.change(|outbox| outbox.mark_shown(notice, shown, !self.is_away(), self.now())).await;
        Ok(())
    }

    async fn handle_signal(&self, bus: &Connection, signal: &Message) {
        let header = signal.header();
        let body = signal.body();
        let pressed = |(number, button)| match button {
            SNOOZE => (number, Answer::Later),
            OPEN => (number, Answer::Opened),
            _ => (number, Answer::Done),
        };
        let closed = |(number, why)| {
            (number, if why == DISMISSED_BY_USER { Answer::Dismissed } else { Answer::Later })
        };
        let (answer, is_on_screen) = match header.member().map(zbus::names::MemberName::as_str) {
            Some("ActionInvoked") => (body.deserialize::<(u32, &str)>().ok().map(pressed), true),
            Some("NotificationClosed") => (body.deserialize::<(u32, u32)>().ok().map(closed), false),
            _ => return,
        };
        let Some(((number, answer), owner)) = answer.zip(header.sender()) else { return };
        let server = Server { bus, owner: owner.to_string() };
        let answered =
            self.outbox.change(|outbox| outbox.answer(&server.id(), number, answer, self.now())).await;
        let Some(notice) = answered else { return };
        if notice.is_reminder() {
            let has_ended = self.outbox.read(|outbox| outbox.0.iter().all(|it| it.id != notice.id)).await;
            if let Some(due) = notice.since.filter(|_| has_ended) {
                self.note_done(&notice.id, due).await;
            }
            self.base.event_bus.publish(&Event::Schedules);
        }
        if answer == Answer::Opened
            && let Some(Link { agent, conversation }) = notice.link
        {
            self.base.event_bus.publish(&Event::Opened { agent, conversation });
        }
        if is_on_screen {
            server.close(Some(number)).await;
        }
    }
}

impl<'a> Server<'a> {
    async fn running(bus: &'a Connection) -> Option<Self> {
        Some(Self { bus, owner: bus::owner(bus, NOTIFICATIONS.service).await?.to_string() })
    }

    /// Returns the server, starting it by D-Bus activation if necessary.
    async fn started(bus: &'a Connection) -> Result<Self, SourceError> {
        in_time(NOTIFICATIONS.call::<Vec<String>>(bus, "GetCapabilities", &())).await?;
        Self::running(bus).await.ok_or_else(|| SourceError::absent("not running"))
    }

    /// Identifies this server instance. It includes the bus's GUID, since unique names restart with each bus.
    fn id(&self) -> String {
        format!("{}{}", self.bus.server_guid().as_str(), self.owner)
    }

    fn object(&self) -> Object<'_> {
        Object { service: &self.owner, ..NOTIFICATIONS }
    }

    fn number_of(&self, notice: &Notice) -> Option<u32> {
        notice.shown.as_ref().filter(|shown| shown.server == self.id()).map(|shown| shown.number)
    }

    async fn show(
        &self,
        notice: &Notice,
        is_veiled: bool,
        replaces: Option<u32>,
    ) -> Result<u32, SourceError> {
        let capabilities: Vec<String> = self.object().call(self.bus, "GetCapabilities", &()).await?;
        let whole = format!("{}\n{}", notice.text, notice.cause);
        let text = if is_veiled {
            "Its text is hidden until you are alone with the screen."
        } else {
            whole.trim_end()
        };
        let text = if capabilities.iter().any(|it| it == "body-markup") {
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        } else {
            text.to_owned()
        };
        // A notification with hidden text has no buttons, so that nobody completes a reminder unread.
        let mut buttons: Vec<&str> = Vec::new();
        if !is_veiled && notice.is_reminder() {
            buttons.extend([DONE, "Done", SNOOZE, "Snooze"]);
        }
        if !is_veiled && notice.link.is_some() {
            buttons.extend([OPEN, "Open"]);
        }
        let hints = HashMap::from([("urgency", Variant::U8(if notice.is_critical() { 2 } else { 1 }))]);
        let icon = "";
        let never_expires = 0;
        let call =
            ("Souveraine", replaces.unwrap_or(0), icon, &notice.title, text, buttons, hints, never_expires);
        self.object().call(self.bus, "Notify", &call).await
    }

    /// Closes a notification. Errors are ignored, since it may be closed already.
    async fn close(&self, number: Option<u32>) {
        if let Some(number) = number {
            let _ = in_time(self.object().call::<()>(self.bus, "CloseNotification", &number)).await;
        }
    }
}

pub async fn examine() -> Dependency {
    let ask = async {
        NOTIFICATIONS
            .call::<(String, String, String, String)>(&bus::session().await?, "GetServerInformation", &())
            .await
    };
    match in_time(ask).await {
        Ok((name, ..)) => Dependency::new(DEPENDENCY, Health::Live, crate::base::text::headline(&name, 60)),
        Err(error) => Dependency::new(DEPENDENCY, error.health, error.detail).fixed_by(
            "Run `souveraine shell`, or a notification server such as mako. Reminders wait until then.",
        ),
    }
}
