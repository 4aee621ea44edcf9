//! Watches a systemd unit through its manager's signals.

use std::convert::Infallible;
use std::fmt::Write;

use jiff::Timestamp;
use zbus::Connection;

use super::{Fact, Failure, Watcher};
use crate::action::schedule::times::Unit;
use crate::device::body::wire::bus::{self, Object, Properties, SYSTEMD};
use crate::device::body::wire::{SourceError, in_time};

const UNIT: &str = "org.freedesktop.systemd1.Unit";

pub async fn watch(watcher: &Watcher, unit: &Unit) -> Failure {
    follow(watcher, unit)
        .await
        .map_err(|error| format!("{} cannot be watched: systemd: {}", unit.name, error.detail))
}

async fn follow(watcher: &Watcher, unit: &Unit) -> Result<Infallible, SourceError> {
    let path = object_path(&unit.name);
    let object = Object { path: &path, interface: UNIT, ..SYSTEMD };
    let is_known = async |is_of_system| {
        let properties = in_time(async { object.properties(&watcher.bus(is_of_system).await?).await }).await;
        properties.is_ok_and(|it| exists(&it))
    };
    let is_of_system = match unit.is_of_system {
        Some(chosen) => chosen,
        None => !is_known(false).await && is_known(true).await,
    };
    let bus = watcher.bus(is_of_system).await?;
    // Signals come only from a unit's own path, and not from that of an alias such as sshd.service.
    let path = object_path(in_time(object.properties(&bus)).await?.text("Id"));
    let mut signals = bus::listen(&bus, SYSTEMD.service, &format!("path='{path}',arg0='{UNIT}'")).await?;
    let mut changed = None;
    loop {
        // A signal's own values are used, since the unit may have restarted or been unloaded since.
        let properties = match changed {
            Some(properties) => properties,
            None => subscribe(&bus, object).await?,
        };
        if watcher.is_check && !exists(&properties) {
            return Err(SourceError::absent("it has no such unit"));
        }
        if !properties.text("ActiveState").is_empty() {
            watcher.report(fact(&bus, object, unit, &properties).await);
        }
        changed = Properties::changed_in(
            &signals.recv().await.ok_or_else(|| SourceError::absent("its bus has closed"))?,
        );
    }
}

/// Asks systemd for signals, and returns the unit's state.
async fn subscribe(bus: &Connection, unit: Object<'_>) -> Result<Properties, SourceError> {
    // It fails if another watcher has subscribed on this connection.
    let _ = in_time(SYSTEMD.call::<()>(bus, "Subscribe", &())).await;
    in_time(unit.properties(bus)).await
}

fn exists(properties: &Properties) -> bool {
    properties.text("LoadState") != "not-found"
}

async fn fact(bus: &Connection, object: Object<'_>, unit: &Unit, properties: &Properties) -> Option<Fact> {
    let microseconds = properties.get::<u64>("InactiveEnterTimestamp").unwrap_or_default();
    let since = if exists(properties) {
        Timestamp::from_microsecond(microseconds.try_into().ok()?).ok()
    } else {
        Some(Timestamp::MAX)
    };
    // The time tells one failure from the next. A unit that has only stopped loses it when it is unloaded.
    let identity = if unit.only_failure { microseconds } else { 0 };
    let text = match properties.text("ActiveState") {
        "failed" => format!("{} has failed{}", unit.name, cause(bus, object).await.unwrap_or_default()),
        "inactive" if !unit.only_failure => format!("{} has stopped", unit.name),
        _ => return None,
    };
    Some(Fact::new(identity.to_le_bytes(), since, text))
}

async fn cause(bus: &Connection, unit: Object<'_>) -> Option<String> {
    let service = in_time(Object { interface: "org.freedesktop.systemd1.Service", ..unit }.properties(bus))
        .await
        .ok()?;
    let status = service.get::<i32>("ExecMainStatus")?;
    Some(match service.text("Result") {
        "" | "success" => return None,
        "exit-code" if status != 0 => format!(" with exit status {status}"),
        "signal" | "core-dump" => format!(" on signal {status}"),
        other => format!(" ({other})"),
    })
}

fn object_path(name: &str) -> String {
    let mut path = format!("{}/unit/", SYSTEMD.path);
    for (index, byte) in name.bytes().enumerate() {
        if byte.is_ascii_alphabetic() || (byte.is_ascii_digit() && index > 0) {
            path.push(byte.into());
        } else {
            let _ = write!(path, "_{byte:02x}");
        }
    }
    path
}
