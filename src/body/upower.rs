//! Battery and power source, from UPower on the system bus.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use zbus::fdo::PropertiesProxy;
use zbus::names::InterfaceName;
use zbus::{Connection, MessageStream, OwnedVariant};

use super::Body;
use crate::plexus::{self, Evidence};
use crate::protocol::Health;

const SOURCE: &str = "upower";
const NAME: &str = "org.freedesktop.UPower";
const DAEMON: &str = "/org/freedesktop/UPower";
/// All of the machine's batteries, as one.
const BATTERY: &str = "/org/freedesktop/UPower/devices/DisplayDevice";
const STATE_UNKNOWN: u32 = 0;
const LONGEST_RETRY: Duration = Duration::from_mins(5);

pub async fn watch(body: &Body) {
    let mut retry = Duration::from_secs(1);
    loop {
        let connection =
            zbus::connection::Builder::system().method_timeout(Duration::from_secs(5)).build().await;
        if let Ok(connection) = connection {
            let _ = follow(&connection, body).await;
            retry = Duration::from_secs(1);
        }
        body.report(SOURCE, Health::Absent, "there is no system bus", Vec::new());
        tokio::time::sleep(retry).await;
        retry = (retry * 2).min(LONGEST_RETRY);
    }
}

/// Reads everything again on any change, including a change of the name's owner.
async fn follow(connection: &Connection, body: &Body) -> zbus::Result<()> {
    let subscribe = async |rule: String| MessageStream::for_match_rule(rule.as_str(), connection, None).await;
    let mut changes = stream::select(
        subscribe(format!("type='signal',member='NameOwnerChanged',arg0='{NAME}'")).await?,
        subscribe(format!("type='signal',member='PropertiesChanged',path_namespace='{DAEMON}'")).await?,
    );
    loop {
        // Signals are drained while we read, or enough of them would stall the connection.
        let mut reading = std::pin::pin!(read(connection));
        let mut is_stale = false;
        let reading = loop {
            tokio::select! {
                reading = &mut reading => break reading,
                Some(_) = changes.next() => is_stale = true,
            }
        };
        match reading {
            Ok(evidence) => body.report(SOURCE, Health::Live, "connected", evidence),
            Err(zbus::fdo::Error::AccessDenied(_)) => {
                body.report(SOURCE, Health::Refused, "access is denied", Vec::new());
            }
            Err(_) => body.report(SOURCE, Health::Absent, "not running; install or start upower", Vec::new()),
        }
        if !is_stale && changes.next().await.transpose()?.is_none() {
            return Ok(());
        }
    }
}

async fn read(connection: &Connection) -> zbus::fdo::Result<Vec<Evidence>> {
    let daemon = properties(connection, DAEMON, NAME).await?;
    let battery = properties(connection, BATTERY, "org.freedesktop.UPower.Device").await.unwrap_or_default();
    let mut evidence = Vec::new();
    let mut add = |key, value, weight| evidence.push(Evidence { key, value, weight });

    let on_battery = get::<bool>(&daemon, "OnBattery");
    if let Some(on_battery) = on_battery {
        add(plexus::POWER_SOURCE, if on_battery { "battery" } else { "ac" }.into(), 0.95);
    }
    // A machine with no battery, and a battery that has not been read, both show 0%.
    let level = get::<f64>(&battery, "Percentage").filter(|level| {
        let is_read = *level > 0.0 || get(&battery, "State").is_some_and(|state: u32| state != STATE_UNKNOWN);
        is_read && (0.0..=100.0).contains(level) && get(&battery, "IsPresent") != Some(false)
    });
    if let Some(level) = level {
        add(plexus::BATTERY_LEVEL, level.into(), 0.95);
    }
    if let (Some(true), Some(seconds @ 1..)) = (on_battery, get::<i64>(&battery, "TimeToEmpty")) {
        add(plexus::BATTERY_TIME_LEFT, seconds.into(), 0.6);
    }
    Ok(evidence)
}

type Properties = HashMap<String, OwnedVariant>;

async fn properties(
    connection: &Connection,
    path: &'static str,
    interface: &'static str,
) -> zbus::fdo::Result<Properties> {
    let proxy = PropertiesProxy::builder(connection).destination(NAME).path(path).build().await?;
    proxy.get_all(InterfaceName::from_static_str_unchecked(interface)).await
}

fn get<T: for<'a> TryFrom<&'a OwnedVariant>>(properties: &Properties, name: &str) -> Option<T> {
    properties.get(name)?.try_into().ok()
}
