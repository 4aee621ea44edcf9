//! Follows the desktop's light or dark preference, through the XDG settings portal.

use std::sync::Arc;

use zbus::{Connection, OwnedVariant};

use super::to_json;
use crate::device::body::wire::bus::{Object, listen, owner, portal};
use crate::device::body::wire::in_time;
use crate::service::Service;

const SETTINGS: Object<'static> = portal("org.freedesktop.portal.Settings");
const SETTING: (&str, &str) = ("org.freedesktop.appearance", "color-scheme");
/// Desktops that offer only "default" and "dark" send 0 for light, so every other value counts as light.
const PREFERS_DARK: u32 = 1;

pub async fn follow(bus: Connection, service: Arc<Service>) -> zbus::Result<()> {
    let (group, key) = SETTING;
    let filter = format!("member='SettingChanged',arg0='{group}',arg1='{key}'");
    let mut changes = listen(&bus, SETTINGS.service, &filter).await?;
    loop {
        service.atmosphere.refresh(is_light(&bus).await).await;
        // Drain all queued signals, since one new read covers them all.
        if changes.recv_many(&mut Vec::new(), usize::MAX).await == 0 {
            return Ok(());
        }
    }
}

/// Reads the preference without starting the portal: a portal that starts before the compositor stays broken
/// for the whole session.
async fn is_light(bus: &Connection) -> Option<bool> {
    let owner = owner(bus, SETTINGS.service).await?;
    let portal = Object { service: owner.as_str(), ..SETTINGS };
    let value: OwnedVariant = match in_time(portal.call(bus, "ReadOne", &SETTING)).await {
        Ok(value) => value,
        Err(_) => in_time(portal.call(bus, "Read", &SETTING)).await.ok()?,
    };
    Some(to_json(&value) != PREFERS_DARK)
}
