//! Beliefs from a stand-in for UPower. `tests/desktop` runs the real one.

use serde_json::json;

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

#[tokio::test]
async fn the_battery_is_believed_followed_and_unknown_again_when_upower_goes() {
    let (rig, _server, mut client) = Rig::running().await;
    let level = async || rig.json(&["body"]).await["battery.level"].clone();
    let unknown = json!({"value": null, "confidence": 0.0, "trend": "unknown", "age_seconds": null, "sources": [], "conflicts": []});
    assert_eq!(level().await, unknown);

    let daemon = upower(&rig, Some(80.0)).await;
    client.changed("Beliefs").await;
    let battery = daemon.object_server().interface::<_, Battery>(BATTERY).await.unwrap();
    battery.get_mut().await.percentage = 79.0;
    battery.get().await.percentage_changed(battery.signal_emitter()).await.unwrap();
    client.changed("Beliefs").await;
    let belief = level().await;
    assert_eq!(
        (&belief["value"], &belief["trend"], &belief["sources"]),
        (&json!(79.0), &json!("falling"), &json!(["upower"]))
    );

    rig.model.script([Reply::calls(&[("body", json!({"key": "battery"}))])]);
    assert_has(rig.ask("how is it?").await[1]["output"].as_str().unwrap(), "battery.level: 79% (confidence");
    let first = rig.model.request(0).await;
    assert!(first.last().contains("battery.level 79%") && !first.system().contains("79"));

    daemon.close().await.unwrap();
    client.changed("Beliefs").await;
    assert_eq!(level().await, unknown);
}

#[tokio::test]
async fn a_machine_without_a_battery_is_not_at_zero_percent() {
    let (rig, _server, mut client) = Rig::running().await;
    let _daemon = upower(&rig, None).await;
    client.changed("Beliefs").await;
    let body = rig.json(&["body"]).await;
    assert_eq!(
        (&body["battery.level"]["value"], &body["power.source"]["value"]),
        (&json!(null), &json!("ac"))
    );
}
