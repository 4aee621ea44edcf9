//! Tests against a fake sessiond that follows the documented protocol.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::broadcast;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

struct Phone {
    state: Value,
    usb_mode: Value,
    /// If set, every action gets this answer and is not carried out.
    answer: Option<Value>,
    is_hung: bool,
    ops: Vec<String>,
    pushes: broadcast::Sender<String>,
}

struct Sessiond {
    phone: Arc<Mutex<Phone>>,
    _task: AbortOnDropHandle<()>,
}

impl Sessiond {
    fn start(rig: &Rig) -> Self {
        let state = json!({"ok": true, "device_state": "active", "locked": false, "panel_on": true, "idle_secs": 0,
            "sensor_health": {"proximity": "live", "light": "down", "charge": "live"},
            "charge": {"plugged": false, "status": "Discharging", "capacity": 45, "conclusion": "on_battery"}});
        let (pushes, usb_mode) = (broadcast::Sender::new(16), json!("charging_only"));
        let phone = Arc::new(Mutex::new(Phone {
            state,
            usb_mode,
            answer: None,
            is_hung: false,
            ops: vec![],
            pushes,
        }));
        let socket = rig.path("souveraine/sessiond.sock");
        std::fs::create_dir_all(socket.parent().unwrap()).unwrap();
        let _ = std::fs::remove_file(&socket);
        let (listener, served) = (UnixListener::bind(socket).unwrap(), phone.clone());
        let accept = async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, served.clone()));
            }
        };
        Self { phone, _task: AbortOnDropHandle::new(tokio::spawn(accept)) }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Phone) -> T) -> T {
        work(&mut self.phone.lock().unwrap())
    }
}

async fn serve(stream: UnixStream, phone: Arc<Mutex<Phone>>) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        let request: Value = serde_json::from_str(&line).unwrap();
        let mut pushes = phone.lock().unwrap().pushes.subscribe();
        let Some(reply) = phone.lock().unwrap().reply(&request) else { continue };
        writer.write_all(format!("{reply}\n").as_bytes()).await?;
        if request["op"] == "subscribe" {
            while let Ok(entry) = pushes.recv().await {
                writer.write_all(entry.as_bytes()).await?;
            }
        }
    }
    Ok(())
}

impl Phone {
    fn reply(&mut self, request: &Value) -> Option<Value> {
        let op = request["op"].as_str().unwrap();
        self.ops.push(op.into());
        match op {
            _ if self.is_hung => return None,
            "subscribe" => return Some(json!({"ok": true, "subscribed": true, "from_seq": 1})),
            "device_state" => return Some(self.state.clone()),
            "bearer" => return Some(json!({"ok": true, "wifi": "carrying", "applied": "wifi"})),
            "forensic_log" => return Some(json!({"ok": true, "count": 0, "entries": []})),
            "usb" => return Some(json!({"ok": true, "mode": self.usb_mode})),
            _ if self.answer.is_some() => return self.answer.clone(),
            "lock" => self.transition_to("locked", "table"),
            "power" => self.transition_to("suspending", "table"),
            "screen" => self.state["panel_on"] = request["on"].clone(),
            "set_usb_mode" => self.usb_mode = request["mode"].clone(),
            _ => return Some(json!({"ok": false, "code": "unsupported_op", "reason": "unknown"})),
        }
        Some(json!({"ok": true}))
    }

    fn transition_to(&mut self, state: &str, placement: &str) {
        (self.state["device_state"], self.state["locked"]) = (state.into(), (state != "active").into());
        // `screen_locked` is a constant in the real sessiond too.
        let snapshot = json!({"screen_locked": false, "placement": {"belief": placement, "confidence": 0.7}});
        let entry =
            json!({"ts": 1, "event": {"transition": {"to": state, "legal": true}}, "snapshot": snapshot});
        let _ = self.pushes.send(format!("not JSON\n{entry}\n"));
    }
}

#[tokio::test]
async fn it_is_found_followed_missed_and_found_again() {
    let (rig, _server, mut client) = Rig::running().await;
    let sessiond = Sessiond::start(&rig);
    client.believes("battery.level", 45.0).await;
    sessiond.with(|phone| phone.transition_to("locked", "pocket"));
    client.believes("device.placement", "pocket").await;
    let body = rig.json(&["body"]).await;
    assert_eq!(
        ["session.locked", "device.state", "network.bearer", "power.source", "user.presence"]
            .map(|key| body[key]["value"].clone()),
        [json!(true), json!("locked"), json!("wifi"), json!("battery"), json!("away")]
    );
    assert_has(&rig.ok(&["status"]).await, "silent: light");

    drop(sessiond);
    client.source_is("sessiond", "absent").await;
    client.believes("battery.level", Value::Null).await;
    assert_eq!(rig.json(&["body"]).await["session.locked"]["value"], true);
    let sessiond = Sessiond::start(&rig);
    client.believes("session.locked", false).await;

    sessiond.with(|phone| phone.is_hung = true);
    assert_has(&rig.ok(&["doctor"]).await, "Restart it");
    assert_eq!(rig.json(&["surface", "state", "screen"]).await.get("on"), Some(&Value::Null));
    let lock = rig.surface("screen.lock", json!({})).await;
    assert_eq!(lock["reason"], "sessiond: it does not answer; logind: not running");
    sessiond.with(|phone| phone.is_hung = false);
    client.source_is("sessiond", "live").await;
}

#[tokio::test]
async fn the_lock_that_it_left_ends_when_a_shell_reports_an_unlock_or_it_is_turned_off() {
    let mut rig = Rig::new().await;
    rig.variables.retain(|(name, _)| *name != "SOUVERAINE_BODY_OFF");
    rig.configure("[body]\noff = [\"udev\", \"sysinfo\"]");
    let (_server, mut client) = (rig.start().await, rig.client().await);
    for is_reported in [true, false] {
        let sessiond = Sessiond::start(&rig);
        sessiond.with(|phone| phone.transition_to("locked", "table"));
        client.believes("session.locked", true).await;
        drop(sessiond);
        client.source_is("sessiond", "absent").await;
        assert_has(
            &rig.ok(&["body", "explain", "session.locked"]).await,
            "holds until an unlock is reported",
        );
        if is_reported {
            client.report("locked", false).await.unwrap();
        } else {
            rig.configure("[body]\noff = [\"udev\", \"sysinfo\", \"sessiond\"]");
            client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
        }
        client.believes("session.locked", false).await;
    }
}

#[tokio::test]
async fn an_action_is_done_only_when_observed_and_a_refusal_keeps_its_reason() {
    let rig = Rig::new().await;
    let sessiond = Sessiond::start(&rig);
    let _server = rig.start().await;
    for (method, arguments, answer, expected) in [
        (
            "screen.lock",
            json!({}),
            json!({"ok": false, "code": "refused_by_state", "reason": "a shell holds the lease"}),
            "refused_by_state",
        ),
        (
            "power.suspend",
            json!({}),
            json!({"ok": false, "code": "not_permitted", "reason": "logind says no"}),
            "not_permitted",
        ),
        (
            "usb.mode",
            json!({"mode": "hid"}),
            json!({"ok": false, "code": "unavailable", "reason": "no usb_moded"}),
            "unavailable",
        ),
    ] {
        sessiond.with(|phone| phone.answer = Some(answer.clone()));
        assert_eq!(
            rig.surface(method, arguments).await,
            json!({"status": "refused", "code": expected, "reason": answer["reason"]})
        );
    }
    sessiond.with(|phone| phone.answer = Some(json!({"ok": true})));
    assert_eq!(rig.surface("screen.turn", json!({"on": false})).await["status"], "unconfirmed");

    sessiond.with(|phone| phone.answer = None);
    for (method, arguments) in [
        ("usb.mode", json!({"mode": "hid"})),
        ("screen.lock", json!({})),
        ("screen.turn", json!({"on": false})),
        ("power.suspend", json!({})),
    ] {
        assert_eq!(rig.surface(method, arguments).await, json!({"status": "done"}), "{method}");
    }
    assert_eq!(rig.surface("usb.mode", json!({"mode": "kvm"})).await["reason"], "the session is locked");
    assert_eq!(rig.surface("power.profile", json!({"profile": "balanced"})).await["code"], "unavailable");

    let ours = [
        "subscribe",
        "device_state",
        "bearer",
        "forensic_log",
        "usb",
        "lock",
        "screen",
        "power",
        "set_usb_mode",
    ];
    assert!(sessiond.with(|phone| phone.ops.iter().all(|op| ours.contains(&op.as_str()))));
}
