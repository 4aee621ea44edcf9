//! A stand-in for the notification server. `tests/desktop` runs mako.

use std::collections::HashMap;

use tokio::sync::mpsc;
use zbus::{Connection, OwnedVariant};

use super::{Rig, soon};

const SERVICE: &str = "org.freedesktop.Notifications";
const PATH: &str = "/org/freedesktop/Notifications";

#[derive(Debug)]
pub struct Shown {
    pub number: u32,
    pub title: String,
    pub text: String,
    pub has_buttons: bool,
}

struct Server {
    last: u32,
    shown: mpsc::UnboundedSender<Shown>,
    closed: mpsc::UnboundedSender<u32>,
}

#[zbus::interface(name = "org.freedesktop.Notifications")]
#[expect(clippy::too_many_arguments, clippy::needless_pass_by_value, clippy::unused_self)]
impl Server {
    fn get_capabilities(&self) -> Vec<&str> {
        vec!["actions", "body", "body-markup"]
    }

    fn notify(
        &mut self,
        app: &str,
        replaces: u32,
        icon: &str,
        title: String,
        text: String,
        buttons: Vec<String>,
        hints: HashMap<String, OwnedVariant>,
        expiry: i32,
    ) -> u32 {
        let is_sign = title.starts_with("A picture of your screen");
        assert_eq!((app, icon, hints.len(), expiry), ("Souveraine", "", 1, if is_sign { 8000 } else { 0 }));
        self.last += u32::from(replaces == 0);
        let number = if replaces == 0 { self.last } else { replaces };
        self.shown.send(Shown { number, title, text, has_buttons: !buttons.is_empty() }).unwrap();
        number
    }

    fn close_notification(&self, number: u32) {
        self.closed.send(number).unwrap();
    }
}

pub struct Desktop {
    pub connection: Connection,
    shown: mpsc::UnboundedReceiver<Shown>,
    pub closed: mpsc::UnboundedReceiver<u32>,
}

impl Desktop {
    pub async fn start(rig: &Rig) -> Self {
        let (connection, shown, closed) =
            (rig.connect().await, mpsc::unbounded_channel(), mpsc::unbounded_channel());
        connection
            .object_server()
            .at(PATH, Server { last: 0, shown: shown.0, closed: closed.0 })
            .await
            .unwrap();
        connection.request_name(SERVICE).await.unwrap();
        Self { connection, shown: shown.1, closed: closed.1 }
    }

    pub async fn next(&mut self) -> Shown {
        soon("a notification", self.shown.recv()).await.unwrap()
    }

    /// Signals that a notification closed. `why` is 1 if it expired, and 2 if the user dismissed it.
    pub async fn close(&self, number: u32, why: u32) {
        self.connection
            .emit_signal(None::<&str>, PATH, SERVICE, "NotificationClosed", &(number, why))
            .await
            .unwrap();
    }

    /// Presses a notification's button, and returns once the service has handled that.
    pub async fn press(&mut self, number: u32, button: &str) {
        self.connection
            .emit_signal(None::<&str>, PATH, SERVICE, "ActionInvoked", &(number, button))
            .await
            .unwrap();
        assert_eq!(soon("it to be closed", self.closed.recv()).await, Some(number));
    }
}
