//! Tests notifications over a real bus, with a manual clock.

use std::collections::HashMap;
use std::process::Stdio;

use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use zbus::connection::Builder;
use zbus::{Connection, Message, MessageStream, OwnedVariant};

use super::soon;
use crate::action::notices::{Link, Notices, Notification};
use crate::base::protocol::{AgentId, ConversationId, Provenance};
use crate::testing::simulation::{Simulation, march};

const SERVER: &str = "org.freedesktop.Notifications";

/// A notification server on a bus of its own.
pub struct Screen {
    server: Connection,
    calls: MessageStream,
    shown: u32,
    _bus: (tokio::process::Child, tempfile::TempDir),
}

impl Screen {
    /// Also returns a connection for the service.
    pub async fn start() -> (Self, Connection) {
        let dir = tempfile::tempdir().unwrap();
        let address = format!("unix:path={}/bus", dir.path().display());
        let mut daemon = tokio::process::Command::new("dbus-daemon");
        daemon.args(["--session", "--nofork", "--print-address", "--address", &address]);
        let mut daemon =
            daemon.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        BufReader::new(daemon.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let connect = async || Builder::address(address.as_str()).build().await.unwrap();
        let server = connect().await;
        let calls = MessageStream::from(&server);
        server.request_name(SERVER).await.unwrap();
        (Self { server, calls, shown: 0, _bus: (daemon, dir) }, connect().await)
    }

    /// Returns the next call of `Notify`, unanswered.
    async fn next_call(&mut self) -> Message {
        loop {
            let call = self.calls.next().await.unwrap().unwrap();
            match call.header().member().map(zbus::names::MemberName::as_str) {
                Some("Notify") => break call.clone(),
                Some("GetCapabilities") => self.server.reply(&call.header(), &vec!["body"]).await.unwrap(),
                Some("CloseNotification") => self.server.reply(&call.header(), &()).await.unwrap(),
                _ => {}
            }
        }
    }

    async fn answer(&mut self, call: &Message) {
        self.shown += 1;
        self.server.reply(&call.header(), &self.shown).await.unwrap();
    }

    pub async fn next_title(&mut self) -> String {
        type Notify = (String, u32, String, String, String, Vec<String>, HashMap<String, OwnedVariant>, i32);
        let call = self.next_call().await;
        self.answer(&call).await;
        call.body().deserialize::<Notify>().unwrap().3
    }
}

/// Posts a reminder that was due when the simulation began.
pub async fn remind(notices: &Notices, title: &str, until_done: bool) {
    let link = Link { agent: AgentId::default(), conversation: ConversationId::default() };
    let notification = Notification { id: title.into(), title: title.into(), text: String::new(), link };
    let midnight = march(1, 0, 0).timestamp();
    notices.remind(notification, Provenance::default(), midnight, until_done, String::new()).await.unwrap();
}

#[tokio::test]
async fn what_falls_due_while_another_is_being_sent_is_sent_too_and_says_when_it_was_due() {
    let sim = Simulation::begin("").await;
    let (mut screen, ours) = Screen::start().await;
    let notices = &sim.service().notices;
    let desktop = async {
        remind(notices, "Pills", true).await;
        screen.next_title().await;
        remind(notices, "Bread", false).await;
        let bread = screen.next_call().await;
        sim.jump_to(march(1, 0, 11));
        screen.answer(&bread).await;
        screen.next_title().await
    };
    tokio::select! {
        ended = notices.deliver(&ours) => panic!("{ended:?}"),
        again = soon("the first to come again", desktop) => assert_eq!(again, "Pills, due Sun 2093-03-01 00:00"),
    }
}
