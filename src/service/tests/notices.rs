//! Tests notifications over a real bus, with a manual clock.

use std::process::Stdio;

use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use zbus::connection::Builder;
use zbus::{Message, MessageStream};

use super::soon;
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{AgentId, ConversationId, Provenance};
use crate::testing::simulation::{Simulation, march};

const SERVER: &str = "org.freedesktop.Notifications";

#[tokio::test]
async fn what_falls_due_while_another_is_being_sent_is_sent_too_and_says_when_it_was_due() {
    let sim = Simulation::begin("").await;
    let dir = tempfile::tempdir().unwrap();
    let address = format!("unix:path={}/bus", dir.path().display());
    let mut daemon = tokio::process::Command::new("dbus-daemon");
    daemon.args(["--session", "--nofork", "--print-address", "--address", &address]);
    let mut daemon = daemon.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    BufReader::new(daemon.stdout.take().unwrap()).lines().next_line().await.unwrap();
    let connect = async || Builder::address(address.as_str()).build().await.unwrap();
    let ours = connect().await;
    let server = connect().await;
    let notices = &sim.service().notices;
    let mut calls = MessageStream::from(&server);
    server.request_name(SERVER).await.unwrap();
    let mut next_notify = async || -> Message {
        loop {
            let call = calls.next().await.unwrap().unwrap();
            match call.header().member().map(zbus::names::MemberName::as_str) {
                Some("Notify") => break call.clone(),
                Some("GetCapabilities") => server.reply(&call.header(), &vec!["body"]).await.unwrap(),
                Some("CloseNotification") => server.reply(&call.header(), &()).await.unwrap(),
                _ => {}
            }
        }
    };
    let notification = |id: &str| {
        let link = Link { agent: AgentId::default(), conversation: ConversationId::default() };
        Notification { id: id.into(), title: id.into(), text: String::new(), link }
    };
    let desktop = async {
        let midnight = march(1, 0, 0).timestamp();
        notices
            .remind(notification("Pills"), Provenance::default(), midnight, true, String::new())
            .await
            .unwrap();
        server.reply(&next_notify().await.header(), &1_u32).await.unwrap();
        notices
            .remind(notification("Bread"), Provenance::default(), midnight, false, String::new())
            .await
            .unwrap();
        let bread = next_notify().await;
        sim.jump_to(march(1, 0, 11));
        server.reply(&bread.header(), &2_u32).await.unwrap();
        next_notify().await
    };
    tokio::select! {
        ended = notices.deliver(&ours) => panic!("{ended:?}"),
        again = soon("the first to come again", desktop) => {
            assert!(memchr::memmem::find(again.data(), b"Pills, due Sun 2093-03-01 00:00").is_some());
        }
    }
}
