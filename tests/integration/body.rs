//! Beliefs from fake daemons on the bus. `tests/desktop` runs the real daemons.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use zbus::object_server::SignalEmitter;

use crate::support::*;

const BATTERY: &str = "/org/freedesktop/UPower/devices/DisplayDevice";

struct Daemon {
    on_battery: bool,
}

#[zbus::interface(name = "org.freedesktop.UPower")]
impl Daemon {
    #[zbus(property)]
    fn on_battery(&self) -> bool {
        self.on_battery
    }
}

struct Battery {
    percentage: f64,
    is_present: bool,
}

#[zbus::interface(name = "org.freedesktop.UPower.Device")]
impl Battery {
    #[zbus(property)]
    fn percentage(&self) -> f64 {
        self.percentage
    }

    #[zbus(property)]
    fn is_present(&self) -> bool {
        self.is_present
    }
}

async fn upower(rig: &Rig, percentage: Option<f64>) -> zbus::Connection {
    let connection = rig.connect().await;
    let battery = Battery { percentage: percentage.unwrap_or(0.0), is_present: percentage.is_some() };
    connection.object_server().at(BATTERY, battery).await.unwrap();
    connection
        .object_server()
        .at("/org/freedesktop/UPower", Daemon { on_battery: percentage.is_some() })
        .await
        .unwrap();
    connection.request_name("org.freedesktop.UPower").await.unwrap();
    connection
}

struct NetworkManager(u32);

#[zbus::interface(name = "org.freedesktop.NetworkManager")]
impl NetworkManager {
    #[zbus(property)]
    fn connectivity(&self) -> u32 {
        self.0
    }

    #[zbus(property)]
    #[expect(clippy::unused_self)]
    fn metered(&self) -> u32 {
        3
    }
}

#[tokio::test]
async fn the_battery_is_believed_followed_and_unknown_again_when_upower_goes() {
    let (rig, _server, mut client) = Rig::running().await;
    let daemon = upower(&rig, Some(80.0)).await;
    client.believes("battery.level", 80.0).await;
    let battery = daemon.object_server().interface::<_, Battery>(BATTERY).await.unwrap();
    battery.get_mut().await.percentage = 79.0;
    battery.get().await.percentage_changed(battery.signal_emitter()).await.unwrap();
    let belief = client.believes("battery.level", 79.0).await;
    assert_eq!((&belief["trend"], &belief["sources"]), (&json!("falling"), &json!(["upower"])));
    let explanation = "The battery's charge: 79% and falling, 95% sure. The source upower said \"79%\"";
    assert_has(&rig.ok(&["body", "explain", "Battery.Level"]).await, explanation);
    assert_has(&rig.fails(&["body", "explain", "batery.level"]).await, "try battery.level");

    let outputs = rig.call_all(&[("body", json!({})), ("body", json!({"key": "battery.level"}))]).await;
    assert_has(outputs[0].as_ref().unwrap(), "battery.level: 79% (confidence 0.95, falling)");
    assert_has(outputs[1].as_ref().unwrap(), explanation);
    let first = rig.model.request(0).await;
    assert!(first.last().contains("battery.level 79%") && !first.system().contains("79"));

    drop(battery);
    daemon.close().await.unwrap();
    assert_eq!(client.believes("battery.level", 79.0).await["conflicts"][0], "stale, since upower has gone");
    client.believes("battery.level", Value::Null).await;
    let _daemon = upower(&rig, Some(78.0)).await;
    client.believes("battery.level", 78.0).await;
}

#[tokio::test]
async fn the_command_says_what_is_usual_what_departs_and_what_is_too_early_to_say() {
    let rig = Rig::new().await;
    assert_has(&rig.ok(&["body"]).await, "It is too early to say what is usual");
    let today = jiff::ZonedDateTime::now().date();
    let day = |ago: i64| today.checked_sub(jiff::SignedDuration::from_hours(24 * ago)).unwrap();
    let lowest: Vec<_> = (0..10).rev().map(|ago| json!([day(ago), 70 - 2 * ago.min(3)])).collect();
    rig.write(".souveraine/state/baselines.json", json!({"disk": {"lowest": lowest}}).to_string());

    let departure = "The disk is filling faster than usual, and would be full in about 15 days.";
    assert_has(&rig.ok(&["body"]).await, departure);
    let usual = rig.ok(&["body", "usual"]).await;
    for part in ["hardly grows", "too little to go on; needs 5 more days", departure] {
        assert_has(&usual, part);
    }
    assert_eq!(rig.json(&["body", "usual"]).await[4]["topic"], "disk");

    rig.write(".souveraine/state/baselines.json", r#"{"disk": {"lowest": 7}}"#);
    assert_has(&rig.ok(&["body", "usual"]).await, "needs 8 more days");
    rig.configure("[body]\nlearn = false");
    assert_has(&rig.ok(&["body", "usual"]).await, "Nothing is learned");
}

struct RefusingLogind;

#[zbus::interface(name = "org.freedesktop.login1.Manager")]
impl RefusingLogind {
    #[expect(clippy::unused_self)]
    fn list_sessions(&self) -> zbus::fdo::Result<()> {
        Err(zbus::fdo::Error::AccessDenied("not for you".into()))
    }
}

#[tokio::test]
async fn a_daemon_that_refuses_is_not_absent() {
    let (rig, mut server, mut client) = Rig::running().await;
    server.logs("logind: not running").await;
    let logind = rig.connect().await;
    logind.object_server().at("/org/freedesktop/login1", RefusingLogind).await.unwrap();
    logind.request_name("org.freedesktop.login1").await.unwrap();
    client.source_is("logind", "refused").await;
    let refusal = json!({"status": "refused", "code": "not_permitted", "reason": "logind: not for you"});
    assert_eq!(rig.surface("screen.lock", json!({})).await, refusal);
}

#[tokio::test]
async fn a_machine_without_a_battery_is_not_at_zero_percent() {
    let (rig, _server, mut client) = Rig::running().await;
    let _daemon = upower(&rig, None).await;
    client.believes("power.source", "ac").await;
    assert_eq!(rig.json(&["body"]).await["battery.level"]["value"], Value::Null);
}

#[tokio::test]
async fn the_network_is_followed_across_a_restart_of_the_bus_and_told_to_the_agent() {
    let (mut rig, mut server, _) = Rig::running().await;
    for (code, connectivity) in [(4, "full"), (2, "portal")] {
        let manager = rig.connect().await;
        manager.object_server().at("/org/freedesktop/NetworkManager", NetworkManager(code)).await.unwrap();
        manager.request_name("org.freedesktop.NetworkManager").await.unwrap();
        server.logs("networkmanager: connected").await;
        if code == 4 {
            assert_eq!(rig.json(&["body"]).await["network.connectivity"]["value"], connectivity);
            rig.stop_bus().await;
            rig.start_bus().await;
        } else {
            rig.ask("hello").await;
            let told = rig.model.last_request().last().to_owned();
            assert_has(&told, &format!("network.connectivity {connectivity}"));
            assert_has(&told, "network.metered yes");
        }
    }
}

#[tokio::test]
async fn a_lock_outlives_the_program_that_reported_it() {
    let (rig, _server, mut client) = Rig::running().await;
    let (bar, locker) = (rig.client().await, rig.client().await);
    bar.report("locked", false).await.unwrap();
    locker.report("locked", true).await.unwrap();
    client.believes("user.presence", "away").await;
    locker.connection.close().await.unwrap();
    assert_has(&client.believes("session.locked", true).await["conflicts"].to_string(), "stale");
    bar.report("locked", false).await.unwrap();
    assert_eq!(rig.json(&["body"]).await["session.locked"]["value"], true);

    rig.client().await.report("locked", false).await.unwrap();
    client.believes("session.locked", false).await;
    assert_has(&bar.report("lokced", true).await.unwrap_err().to_string(), "unknown field `lokced`");
}

#[tokio::test]
async fn a_reported_lock_outlives_the_service() {
    let (rig, mut server, client) = Rig::running().await;
    for is_locked in [true, false] {
        client.report("locked", is_locked).await.unwrap();
        server.end(rustix::process::Signal::KILL).await;
        server = rig.start().await;
        assert_eq!(rig.json(&["body"]).await["session.locked"]["value"], json!(is_locked.then_some(true)));
    }
}

/// Hangs while the test holds the mutex.
struct StallingNetworkManager(std::sync::Arc<tokio::sync::Mutex<()>>);

#[zbus::interface(name = "org.freedesktop.NetworkManager")]
impl StallingNetworkManager {
    #[zbus(property)]
    async fn connectivity(&self) -> u32 {
        drop(self.0.lock().await);
        4
    }
}

#[tokio::test]
async fn a_daemon_that_hung_is_read_again_without_a_query() {
    let (rig, _server, mut client) = Rig::running().await;
    let (manager, stall) = (rig.connect().await, std::sync::Arc::<tokio::sync::Mutex<()>>::default());
    let stalled = stall.lock().await;
    manager
        .object_server()
        .at("/org/freedesktop/NetworkManager", StallingNetworkManager(stall.clone()))
        .await
        .unwrap();
    manager.request_name("org.freedesktop.NetworkManager").await.unwrap();
    client.source_is("networkmanager", "silent").await;
    drop(stalled);
    client.believes("network.connectivity", "full").await;
}

#[tokio::test]
async fn watch_prints_each_change() {
    let (rig, server, client) = Rig::running().await;
    let mut watch = rig.command(PROGRAM).args(["body", "--watch"]).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut next = async || soon("a line", lines.next_line()).await.unwrap().unwrap();
    assert_has(&next().await, "Every belief is unknown");
    client.report("form_factor", "phone").await.unwrap();
    assert_has(&next().await, "device.form_factor  phone  95%");
    server.end(rustix::process::Signal::TERM).await;
    assert!(!soon("the end", watch.wait()).await.unwrap().success());
}

#[tokio::test]
async fn with_no_source_all_is_unknown_and_each_is_logged_once() {
    let mut rig = Rig::new().await;
    rig.variables.retain(|(name, _)| !["SOUVERAINE_BODY_OFF", "DBUS_SYSTEM_BUS_ADDRESS"].contains(name));
    rig.variables.push(("DBUS_SYSTEM_BUS_ADDRESS", format!("unix:path={}", rig.path("none").display())));
    let mut command = rig.command("bwrap");
    command.args([
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        "/sys",
        "--tmpfs",
        "/proc",
        "--die-with-parent",
        PROGRAM,
        "server",
    ]);
    let mut server = rig.spawn(command);
    server.logs("sysinfo: /proc cannot be read").await;
    server.notifies("READY=1").await;
    // Each run of `doctor` retries every source.
    for _ in 0..3 {
        rig.ok(&["doctor"]).await;
    }
    let unknown = json!({"value": null, "confidence": 0.0, "trend": "unknown", "age_seconds": null, "sources": [], "conflicts": []});
    assert!(rig.json(&["body"]).await.as_object().unwrap().values().all(|belief| *belief == unknown));
    let log = rig.read(".souveraine/logs/souveraine.log");
    for source in [
        "sessiond",
        "logind",
        "upower",
        "udev",
        "iio-sensor-proxy",
        "wayland",
        "networkmanager",
        "sysinfo",
        "shell",
    ] {
        assert_eq!(log.matches(&format!(" {source}: ")).count(), 1, "{source} in {log}");
    }
    assert_eq!(rig.surface("screen.lock", json!({})).await["code"], "unavailable");
}

#[tokio::test]
async fn the_machine_is_read_on_demand() {
    let mut rig = Rig::new().await;
    rig.variables.push(("SOUVERAINE_BODY_OFF", "udev".into()));
    let body = rig.json(&["body"]).await;
    for key in ["system.memory", "system.disk"] {
        assert!((0.0..=100.0).contains(&body[key]["value"].as_f64().unwrap()));
    }
    assert_eq!(body["strain.memory"]["sources"], json!(["system.memory"]));
    rig.variables.push(("SOUVERAINE_BODY_OFF", "sysinof".into()));
    assert_has(&rig.fails(&["body"]).await, "expected one of sessiond, logind");
}

#[tokio::test]
async fn doctor_tries_the_model_and_gives_a_fix_for_all_that_is_missing() {
    let rig = Rig::new().await;
    let report = rig.json(&["doctor"]).await;
    assert_has(rig.model.last_request().last(), "ready");
    let health = |name: &str| {
        report.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["health"].clone()
    };
    assert_eq!(["bus", "model", "sandbox"].map(health), ["live"; 3]);
    assert_eq!(["service", "keyring", "shell", "logind"].map(health), ["absent"; 4]);
    for neighbour in report.as_array().unwrap() {
        let needs_fix = neighbour["health"] != "live" && neighbour["detail"] != "turned off in the config";
        assert_eq!(neighbour["fix"].is_string(), needs_fix, "{neighbour}");
    }

    rig.model.script([Reply::http(401, "", "bad key")]);
    let run = rig.run(&["doctor"]).await;
    assert!(run.code == 1 && run.out.contains("Check the key"), "{run:?}");
}

/// Suspends and resumes at once, so that the service reads both signals only after the resume.
struct SuspendingLogind;

#[zbus::interface(name = "org.freedesktop.login1.Manager")]
impl SuspendingLogind {
    #[expect(clippy::unused_self)]
    fn list_sessions(&self) -> Vec<(String, u32, String, String, zbus::OwnedObjectPath)> {
        Vec::new()
    }

    async fn suspend(&self, interactive: bool, #[zbus(signal_emitter)] emitter: SignalEmitter<'_>) {
        assert!(!interactive);
        for is_starting in [true, false] {
            Self::prepare_for_sleep(&emitter, is_starting).await.unwrap();
        }
    }

    #[zbus(signal)]
    async fn prepare_for_sleep(emitter: &SignalEmitter<'_>, is_starting: bool) -> zbus::Result<()>;
}

#[tokio::test]
async fn a_suspend_through_logind_is_done_once_the_resume_is_seen() {
    let (rig, _server, mut client) = Rig::running().await;
    let logind = rig.connect().await;
    logind.object_server().at("/org/freedesktop/login1", SuspendingLogind).await.unwrap();
    logind.request_name("org.freedesktop.login1").await.unwrap();
    client.source_is("logind", "live").await;
    assert_eq!(rig.surface("power.suspend", json!({})).await, json!({"status": "done"}));
    while !rig.json(&["body"]).await["device.woke_at"]["value"].is_string() {
        client.changed("Beliefs").await;
    }
    assert_eq!(rig.json(&["body"]).await["session.sleeping"]["value"], false);
}

const MOUSE: &str = "/org/freedesktop/UPower/devices/mouse";

struct Devices(Vec<zbus::OwnedObjectPath>);

#[zbus::interface(name = "org.freedesktop.UPower")]
impl Devices {
    fn enumerate_devices(&self) -> Vec<zbus::OwnedObjectPath> {
        self.0.clone()
    }
}

#[tokio::test]
async fn a_device_that_has_left_leaves_no_match_rule() {
    let (rig, _server, _) = Rig::running().await;
    let first = rig.connect().await;
    let until_followed = async |is_followed: bool| loop {
        let (bus, stats) = (Some("org.freedesktop.DBus"), Some("org.freedesktop.DBus.Debug.Stats"));
        let reply = first.call_method(bus, "/org/freedesktop/DBus", stats, "GetAllMatchRules", &()).await;
        let rules: std::collections::HashMap<String, Vec<String>> =
            reply.unwrap().body().deserialize().unwrap();
        if rules.values().flatten().any(|rule| rule.contains(MOUSE)) == is_followed {
            break;
        }
    };
    first
        .object_server()
        .at("/org/freedesktop/UPower", Devices(vec![MOUSE.try_into().unwrap()]))
        .await
        .unwrap();
    first.request_name("org.freedesktop.UPower").await.unwrap();
    soon("the mouse's rule to come", until_followed(true)).await;
    first.release_name("org.freedesktop.UPower").await.unwrap();
    let _without_a_mouse = upower(&rig, Some(50.0)).await;
    soon("the mouse's rule to go", until_followed(false)).await;
}
