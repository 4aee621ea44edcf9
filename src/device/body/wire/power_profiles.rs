//! The client of power-profiles-daemon.

use zbus::Connection;

use super::SourceError;
use super::bus::Object;

/// The daemon, under its name since 0.20 and the one before.
const POWER_PROFILES: [Object<'static>; 2] = [
    Object {
        service: "org.freedesktop.UPower.PowerProfiles",
        path: "/org/freedesktop/UPower/PowerProfiles",
        interface: "org.freedesktop.UPower.PowerProfiles",
    },
    Object {
        service: "net.hadess.PowerProfiles",
        path: "/net/hadess/PowerProfiles",
        interface: "net.hadess.PowerProfiles",
    },
];

/// Returns the daemon's object and its active profile.
pub async fn active(bus: &Connection) -> Result<(Object<'static>, String), SourceError> {
    let [new, old] = POWER_PROFILES;
    let (daemon, properties) = match new.properties(bus).await {
        Ok(properties) => (new, properties),
        Err(_) => (old, old.properties(bus).await?),
    };
    Ok((daemon, properties.text("ActiveProfile").to_owned()))
}
