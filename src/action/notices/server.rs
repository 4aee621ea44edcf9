//! The calls to a notification server, and the signals from it.

use std::collections::HashMap;

use zbus::names::MemberName;
use zbus::{Connection, Message, Variant};

use super::outbox::{Answer, Notice};
use crate::base::protocol::{Dependency, Health};
use crate::device::body::wire::bus::{self, NOTIFICATIONS, Object};
use crate::device::body::wire::{SourceError, in_time};

pub const DEPENDENCY: &str = "notifications";
const SNOOZE: &str = "snooze";
const DONE: &str = "done";
/// The action key for a click on the notification itself.
const OPEN: &str = "default";
const DISMISSED_BY_USER: u32 = 2;

/// One running instance of a notification server. Its calls have the connection's timeout.
#[derive(Clone)]
pub struct Server {
    bus: Connection,
    owner: String,
    has_markup: bool,
}

/// A signal that a notification's button was pressed, or that it has closed.
pub struct Response {
    pub server: Server,
    pub number: u32,
    pub answer: Answer,
    pub is_on_screen: bool,
}

impl Server {
    fn new(bus: &Connection, owner: String) -> Self {
        Self { bus: bus.clone(), owner, has_markup: false }
    }

    /// Asks only the bus, so it does not wait for the server.
    pub async fn running(bus: &Connection) -> Option<Self> {
        Some(Self::new(bus, bus::owner(bus, NOTIFICATIONS.service).await?.to_string()))
    }

    /// Returns the server once it has answered, starting it by D-Bus activation if necessary.
    pub async fn ready(bus: Connection) -> Result<Self, SourceError> {
        let capabilities: Vec<String> = NOTIFICATIONS.call(&bus, "GetCapabilities", &()).await?;
        let server = Self::running(&bus).await.ok_or_else(|| SourceError::absent("not running"))?;
        Ok(Self { has_markup: capabilities.iter().any(|it| it == "body-markup"), ..server })
    }

    /// Identifies this server instance. It includes the bus's GUID, since unique names restart with each bus.
    pub fn id(&self) -> String {
        format!("{}{}", self.bus.server_guid().as_str(), self.owner)
    }

    fn object(&self) -> Object<'_> {
        Object { service: &self.owner, ..NOTIFICATIONS }
    }

    pub fn number_of(&self, notice: &Notice) -> Option<u32> {
        notice.shown.as_ref().filter(|shown| shown.server == self.id()).map(|shown| shown.number)
    }

    pub async fn show(
        self,
        notice: Notice,
        is_veiled: bool,
        replaces: Option<u32>,
    ) -> Result<u32, SourceError> {
        let whole = format!("{}\n{}", notice.text, notice.cause);
        let text = if is_veiled {
            "Its text is hidden until you are alone with the screen."
        } else {
            whole.trim_end()
        };
        let text = if self.has_markup {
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
        self.object().call(&self.bus, "Notify", &call).await
    }

    /// Closes a notification. Errors are ignored, since it may be closed already.
    pub async fn close(self, number: u32) {
        let _ = self.object().call::<()>(&self.bus, "CloseNotification", &number).await;
    }

    pub fn close_without_waiting(&self, number: Option<u32>) {
        if let Some(number) = number {
            tokio::spawn(self.clone().close(number));
        }
    }
}

impl Response {
    pub fn parse(bus: &Connection, signal: &Message) -> Option<Self> {
        let (header, body) = (signal.header(), signal.body());
        let server = Server::new(bus, header.sender()?.to_string());
        match header.member().map(MemberName::as_str)? {
            "ActionInvoked" => {
                let (number, button) = body.deserialize::<(u32, &str)>().ok()?;
                let answer = match button {
                    SNOOZE => Answer::Later,
                    OPEN => Answer::Opened,
                    _ => Answer::Done,
                };
                Some(Self { server, number, answer, is_on_screen: true })
            }
            "NotificationClosed" => {
                let (number, why) = body.deserialize::<(u32, u32)>().ok()?;
                let answer = if why == DISMISSED_BY_USER { Answer::Dismissed } else { Answer::Later };
                Some(Self { server, number, answer, is_on_screen: false })
            }
            _ => None,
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
