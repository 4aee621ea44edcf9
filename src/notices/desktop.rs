//! Talks to `org.freedesktop.Notifications`, whoever has that name now.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use zbus::{Connection, Message, Variant};

use super::{Answer, Kind, Notice, Notices, Shown, URGENT_CONCERN};
use crate::body::wire::bus::{self, Object};
use crate::body::wire::{Loss, in_time};
use crate::clock;
use crate::nervous::Event;
use crate::protocol::{Health, Neighbour};

const SERVER: Object<'static> = Object {
    service: "org.freedesktop.Notifications",
    path: "/org/freedesktop/Notifications",
    interface: "org.freedesktop.Notifications",
};
const SNOOZE: &str = "snooze";
const DONE: &str = "done";
const DISMISSED_BY_THE_PERSON: u32 = 2;
const RETRY: SignedDuration = SignedDuration::from_mins(1);

/// One run of a notification server.
struct Server<'a> {
    bus: &'a Connection,
    owner: String,
}

impl Notices {
    /// Shows what is due and hears the answers, for as long as `bus` lasts.
    pub async fn deliver(&self, bus: &Connection) -> zbus::Result<()> {
        let mut heard =
            bus::listen(bus, SERVER.service, &format!("interface='{}'", SERVER.interface)).await?;
        let mut events = self.nerves.listen();
        self.body.awake().await;
        // After a failure, only a new server, a new notice or this time is worth another try.
        let mut retry = None;
        loop {
            if retry.is_none()
                && let Err(loss) = self.send_all(bus).await
            {
                tracing::debug!("a notification waits: {}", loss.detail);
                retry = self.now().checked_add(RETRY).ok();
            }
            let (next, is_empty) = self.next_due().await;
            let is_news = |event: &Event| {
                matches!(event, Event::Concerns) || (!is_empty && matches!(event, Event::Beliefs))
            };
            tokio::select! {
                signal = heard.recv() => match signal {
                    Some(signal) => self.hear(bus, &signal).await,
                    None => return Ok(()),
                },
                () = self.posted.notified() => {}
                () = clock::sleep_until(retry.or(next), false) => {}
                _ = crate::nervous::next(&mut events, is_news) => if !self.is_exposed().await { continue },
            }
            retry = None;
        }
    }

    /// Takes the reminders off the screen until the next start, since nobody would hide them at a lock.
    pub async fn retire(&self, bus: &Connection) {
        let Some(server) = Server::running(bus).await else { return };
        let numbers = self.change(|outbox| {
            let reminders = outbox.iter_mut().filter(|notice| notice.kind != Kind::Concern);
            let on_screen = reminders.filter_map(|notice| {
                let number = server.number_of(notice)?;
                (notice.shown, notice.due) = (None, Some(self.now()));
                Some(number)
            });
            on_screen.collect::<Vec<_>>()
        });
        for number in numbers.await {
            server.close(Some(number)).await;
        }
    }

    /// Whether text is on screen that should be hidden now.
    async fn is_exposed(&self) -> bool {
        self.outbox
            .lock()
            .await
            .iter()
            .any(|it| self.veils(it) && it.shown.as_ref().is_some_and(|shown| !shown.is_veiled))
    }

    async fn next_due(&self) -> (Option<Timestamp>, bool) {
        let outbox = self.outbox.lock().await;
        (
            outbox.iter().filter_map(|notice| notice.due).filter(|due| *due > self.now()).min(),
            outbox.is_empty(),
        )
    }

    async fn send_all(&self, bus: &Connection) -> Result<(), Loss> {
        let (ended, outbox) = (self.follow_concerns().await, self.outbox.lock().await.clone());
        if ended.is_empty() && outbox.is_empty() {
            return Ok(());
        }
        let running = Server::running(bus).await;
        if let Some(server) = &running {
            for notice in &ended {
                server.close(server.number_of(notice)).await;
            }
        }
        let id = running.as_ref().map(Server::id);
        let mut all_went_well = Ok(());
        for notice in outbox.iter().filter(|notice| self.needs_sending(notice, id.as_deref())) {
            all_went_well = self.send(bus, notice).await.and(all_went_well);
        }
        all_went_well
    }

    async fn send(&self, bus: &Connection, notice: &Notice) -> Result<(), Loss> {
        let server = Server::started(bus).await?;
        let (is_veiled, mut replaces) = (self.veils(notice), server.number_of(notice));
        // One that is only updated would not catch the eye again.
        if notice.due.is_some_and(|due| due <= self.now()) {
            server.close(replaces.take()).await;
        }
        let number = in_time(server.show(notice, is_veiled, replaces)).await?;
        self.mark_shown(notice, Shown { server: server.id(), number, is_veiled }).await;
        Ok(())
    }

    async fn hear(&self, bus: &Connection, signal: &Message) {
        let (header, body) = (signal.header(), signal.body());
        let pressed =
            |(number, button)| (number, if button == SNOOZE { Answer::Later } else { Answer::Done });
        let closed = |(number, why)| {
            (number, if why == DISMISSED_BY_THE_PERSON { Answer::Dismissed } else { Answer::Later })
        };
        let (answer, is_on_screen) = match header.member().map(zbus::names::MemberName::as_str) {
            Some("ActionInvoked") => (body.deserialize::<(u32, &str)>().ok().map(pressed), true),
            Some("NotificationClosed") => (body.deserialize::<(u32, u32)>().ok().map(closed), false),
            _ => return,
        };
        let Some(((number, answer), owner)) = answer.zip(header.sender()) else { return };
        let server = Server { bus, owner: owner.to_string() };
        if self.answer(&server.id(), number, answer).await && is_on_screen {
            server.close(Some(number)).await;
        }
    }
}

impl<'a> Server<'a> {
    async fn running(bus: &'a Connection) -> Option<Self> {
        Some(Self { bus, owner: bus::owner(bus, SERVER.service).await?.to_string() })
    }

    /// Has the bus start one, if it can.
    async fn started(bus: &'a Connection) -> Result<Self, Loss> {
        in_time(SERVER.call::<Vec<String>>(bus, "GetCapabilities", &())).await?;
        Self::running(bus).await.ok_or_else(|| Loss::absent("not running"))
    }

    /// Unique names start over with each bus.
    fn id(&self) -> String {
        format!("{}{}", self.bus.server_guid().as_str(), self.owner)
    }

    fn object(&self) -> Object<'_> {
        Object { service: &self.owner, ..SERVER }
    }

    fn number_of(&self, notice: &Notice) -> Option<u32> {
        notice.shown.as_ref().filter(|shown| shown.server == self.id()).map(|shown| shown.number)
    }

    async fn show(&self, notice: &Notice, is_veiled: bool, replaces: Option<u32>) -> Result<u32, Loss> {
        let abilities: Vec<String> = self.object().call(self.bus, "GetCapabilities", &()).await?;
        let text =
            if is_veiled { "Its text is hidden until you are alone with the screen." } else { &notice.text };
        let text = if abilities.iter().any(|it| it == "body-markup") {
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        } else {
            text.to_owned()
        };
        // Nobody should settle a reminder that they cannot read.
        let has_buttons = notice.kind != Kind::Concern && !is_veiled;
        let buttons: &[&str] = if has_buttons { &[DONE, "Done", SNOOZE, "Snooze"] } else { &[] };
        let hints =
            HashMap::from([("urgency", Variant::U8(if notice.id == URGENT_CONCERN { 2 } else { 1 }))]);
        let (icon, never_expires) = ("", 0);
        let call =
            ("Souveraine", replaces.unwrap_or(0), icon, &notice.title, text, buttons, hints, never_expires);
        self.object().call(self.bus, "Notify", &call).await
    }

    /// One that is closed already is no fault.
    async fn close(&self, number: Option<u32>) {
        if let Some(number) = number {
            let _ = in_time(self.object().call::<()>(self.bus, "CloseNotification", &number)).await;
        }
    }
}

pub async fn examine() -> Neighbour {
    let ask = async {
        SERVER
            .call::<(String, String, String, String)>(&bus::session().await?, "GetServerInformation", &())
            .await
    };
    match in_time(ask).await {
        Ok((name, ..)) => Neighbour::new("notifications", Health::Live, crate::text::headline(&name, 60)),
        Err(loss) => Neighbour::new("notifications", loss.health, loss.detail)
            .fixed_by("Start a notification server, such as mako or dunst. Reminders wait until then."),
    }
}
