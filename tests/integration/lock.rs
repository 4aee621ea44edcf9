//! The lock, as far as it needs no compositor: other lockers' processes, and what the bridge tells logind.

use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use zbus::{ObjectPath, OwnedFd};

use crate::bridge::Bridge;
use crate::support::*;

pub const MANAGER: &str = "/org/freedesktop/login1";
const SESSION: &str = "/org/freedesktop/login1/session/c1";

#[tokio::test]
async fn a_locker_that_tells_nobody_is_noticed_even_if_it_forks() {
    let rig = Rig::new().await;
    rig.install("swaylock", r#"exec 3<&0; if [ "$1" = -f ]; then (read -r _ <&3; :) & else read -r _; fi"#);
    let mut server = rig.start().await;
    server.logs("lockers: watching swaylock").await;
    let mut client = rig.client().await;
    assert_eq!(rig.json(&["body"]).await["session.locked"]["value"], json!(null));
    for option in ["-c", "-f"] {
        let mut locker = rig.command("swaylock").arg(option).spawn().unwrap();
        assert_eq!(client.believes("session.locked", true).await["sources"], json!(["lockers"]));
        assert_eq!(rig.surface("apps.launch", json!({"app": "foot"})).await["code"], "refused_by_state");
        drop(locker.stdin.take());
        client.believes("session.locked", false).await;
    }

    let _of_another_session = rig.command("swaylock").env("XDG_RUNTIME_DIR", "/elsewhere").spawn().unwrap();
    assert_eq!(rig.json(&["body"]).await["session.locked"]["value"], false);
}

/// Sends the test its end of each inhibitor.
pub struct Manager(pub mpsc::UnboundedSender<UnixStream>);

#[zbus::interface(name = "org.freedesktop.login1.Manager")]
impl Manager {
    #[expect(clippy::unused_self)]
    fn list_sessions(&self) -> Vec<(&str, u32, &str, &str, ObjectPath<'_>)> {
        vec![("c1", rustix::process::getuid().as_raw(), "ann", "seat0", SESSION.try_into().unwrap())]
    }

    fn inhibit(&self, what: &str, who: &str, why: &str, mode: &str) -> OwnedFd {
        assert_eq!((what, who, why.is_empty(), mode), ("sleep", "Souveraine", false, "delay"));
        let (ours, theirs) = UnixStream::pair().unwrap();
        self.0.send(ours).unwrap();
        std::os::fd::OwnedFd::from(theirs.into_std().unwrap()).into()
    }
}

struct Session(mpsc::UnboundedSender<bool>);

#[zbus::interface(name = "org.freedesktop.login1.Session")]
impl Session {
    fn set_locked_hint(&self, is_locked: bool) {
        self.0.send(is_locked).unwrap();
    }
}

#[tokio::test]
async fn the_bridge_passes_on_requests_to_lock_and_lets_sleep_go_ahead() {
    let rig = Rig::new().await;
    let ((inhibit, mut inhibitors), (hint, mut hints)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let logind = rig.connect().await;
    logind.object_server().at(MANAGER, Manager(inhibit)).await.unwrap();
    logind.object_server().at(SESSION, Session(hint)).await.unwrap();
    logind.request_name("org.freedesktop.login1").await.unwrap();
    let sleeps = async |is_starting: bool| {
        let interface = "org.freedesktop.login1.Manager";
        logind.emit_signal(None::<&str>, MANAGER, interface, "PrepareForSleep", &is_starting).await.unwrap();
    };
    let mut bridge = Bridge::start(&rig);
    bridge.write(json!({"type": "locker", "id": 1, "on": true})).await;
    assert_has(bridge.next("reply").await["result"][0]["obstacle"].as_str().unwrap(), "compositor");
    let mut inhibitor = soon("an inhibitor", inhibitors.recv()).await.unwrap();

    logind.emit_signal(None::<&str>, SESSION, "org.freedesktop.login1.Session", "Lock", &()).await.unwrap();
    bridge.next("lock").await;
    for value in [true, false] {
        bridge.write(json!({"type": "locked", "value": value})).await;
        assert_eq!(soon("the hint", hints.recv()).await, Some(value));
    }

    sleeps(true).await;
    bridge.next("lock").await;
    assert_eq!(soon("its release", inhibitor.read(&mut [0])).await.unwrap(), 0);
    sleeps(false).await;
    let mut inhibitor = soon("the next inhibitor", inhibitors.recv()).await.unwrap();
    bridge.write(json!({"type": "locker", "on": false})).await;
    assert_eq!(soon("its release", inhibitor.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn the_bridge_outlives_its_connection() {
    let (mut rig, _server, _) = Rig::running().await;
    let mut bridge = Bridge::start(&rig);
    bridge.next("online").await;
    rig.stop_bus().await;
    bridge.next("offline").await;
    bridge.write(json!({"type": "locker", "id": 1, "on": true})).await;
    assert_has(bridge.next("reply").await["result"][0]["obstacle"].as_str().unwrap(), "compositor");
    rig.start_bus().await;
    bridge.next("online").await;
}
