//! Tests notifications over a real bus, with a manual clock.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use zbus::connection::Builder;
use zbus::{Connection, Message, MessageStream, OwnedVariant};

use super::soon;
use crate::action::notices::{Link, Notices, Notification};
use crate::base::protocol::{AgentId, Provenance};
use crate::device::body::wire;
use crate::testing::simulation::{Simulation, march};

const SERVER: &str = "org.freedesktop.Notifications";

/// A notification server on a bus of its own.
pub struct Screen {
    server: Connection,
    calls: MessageStream,
    shown: u32,
    address: String,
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
        let ours = connect().await;
        (Self { server, calls, shown: 0, address, _bus: (daemon, dir) }, ours)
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

    /// Returns the number of the next notification that is closed. Nothing may be shown before that.
    async fn next_closed(&mut self) -> u32 {
        loop {
            let call = self.calls.next().await.unwrap().unwrap();
            match call.header().member().map(zbus::names::MemberName::as_str) {
                Some("CloseNotification") => return call.body().deserialize().unwrap(),
                Some(member @ ("Notify" | "GetCapabilities")) => panic!("{member} came first"),
                _ => {}
            }
        }
    }

    async fn press_done(&self, number: u32) {
        let path = "/org/freedesktop/Notifications";
        self.server
            .emit_signal(None::<&str>, path, SERVER, "ActionInvoked", &(number, "done"))
            .await
            .unwrap();
    }

    async fn answer(&mut self, call: &Message) {
        self.shown += 1;
        self.server.reply(&call.header(), &self.shown).await.unwrap();
    }

    pub async fn next_title(&mut self) -> String {
        let call = self.next_call().await;
        self.answer(&call).await;
        title(&call)
    }
}

fn title(call: &Message) -> String {
    type Notify = (String, u32, String, String, String, Vec<String>, HashMap<String, OwnedVariant>, i32);
    call.body().deserialize::<Notify>().unwrap().3
}

/// Delivers notifications over `bus` until `story` has ended.
pub async fn while_delivering<T>(sim: &Simulation, bus: &Connection, story: impl Future<Output = T>) -> T {
    tokio::select! {
        ended = sim.service().notices.deliver(bus) => panic!("{ended:?}"),
        result = soon("the notifications", story) => result,
    }
}

/// Posts a reminder that was due when the simulation began.
pub async fn remind(notices: &Notices, title: &str, until_done: bool) {
    let link = Link::to_agent(AgentId::default());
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
    assert_eq!(while_delivering(&sim, &ours, desktop).await, "Pills, due Sun 2093-03-01 00:00");
}

#[tokio::test]
async fn a_slow_server_shows_each_reminder_once_and_done_counts_before_it_has_answered() {
    let sim = Simulation::begin("").await;
    let (mut screen, ours) = Screen::start().await;
    let notices = &sim.service().notices;
    let desktop = async {
        remind(notices, "Pills", true).await;
        let pills = screen.next_call().await;
        // The server takes longer than the other daemons may.
        tokio::time::sleep(wire::TIMEOUT + Duration::from_millis(500)).await;
        screen.press_done(2).await;
        remind(notices, "Bread", false).await;
        assert_eq!(screen.next_title().await, "Bread");
        screen.answer(&pills).await;
        assert_eq!(screen.next_closed().await, 2);
    };
    while_delivering(&sim, &ours, desktop).await;
    assert_eq!(notices.reminder_ids().await, ["Bread"]);
}

#[tokio::test]
async fn a_reminder_that_is_cancelled_before_the_server_has_answered_is_closed_then() {
    let sim = Simulation::begin("").await;
    let (mut screen, ours) = Screen::start().await;
    let notices = &sim.service().notices;
    let desktop = async {
        remind(notices, "Pills", false).await;
        let pills = screen.next_call().await;
        notices.withdraw("Pills").await;
        screen.answer(&pills).await;
        assert_eq!(screen.next_closed().await, 1);
    };
    while_delivering(&sim, &ours, desktop).await;
}

#[tokio::test]
async fn a_server_that_replaces_one_that_hangs_gets_the_reminder() {
    let sim = Simulation::begin("").await;
    let (mut screen, ours) = Screen::start().await;
    let desktop = async {
        remind(&sim.service().notices, "Pills", false).await;
        screen.next_call().await;
        screen.server.release_name(SERVER).await.unwrap();
        let server = Builder::address(screen.address.as_str()).build().await.unwrap();
        screen.calls = MessageStream::from(&server);
        server.request_name(SERVER).await.unwrap();
        let _hung = std::mem::replace(&mut screen.server, server);
        screen.next_title().await
    };
    assert_eq!(while_delivering(&sim, &ours, desktop).await, "Pills");
}
