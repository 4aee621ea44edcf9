//! Follows the desktop's choice of light or dark, through the settings portal.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use zbus::fdo::DBusProxy;
use zbus::{Connection, MessageStream, OwnedVariant};

use super::to_json;
use crate::body::wire::bus::Object;
use crate::body::wire::in_time;
use crate::service::Service;

const SETTINGS: Object<'static> = Object {
    service: "org.freedesktop.portal.Desktop",
    path: "/org/freedesktop/portal/desktop",
    interface: "org.freedesktop.portal.Settings",
};
const SETTING: (&str, &str) = ("org.freedesktop.appearance", "color-scheme");
/// Desktops that offer only "default" and "dark" send 0 for light, so all else is light.
const PREFERS_DARK: u32 = 1;

pub async fn follow(bus: Connection, service: Arc<Service>) -> zbus::Result<()> {
    let subscribe = async |rule: String| MessageStream::for_match_rule(rule.as_str(), &bus, None).await;
    let (name, (group, key)) = (SETTINGS.service, SETTING);
    let mut signals = stream::select(
        subscribe(format!("type='signal',member='NameOwnerChanged',arg0='{name}'")).await?,
        subscribe(format!(
            "type='signal',sender='{name}',member='SettingChanged',arg0='{group}',arg1='{key}'"
        ))
        .await?,
    );
    // A stream that is not drained while we read would stall the service's own connection.
    let changed = tokio::sync::Notify::new();
    let drain = async {
        while signals.next().await.is_some() {
            changed.notify_one();
        }
    };
    let refresh = async {
        loop {
            service.reach().atmosphere.refresh(is_light(&bus).await).await;
            changed.notified().await;
        }
    };
    tokio::select! {
        () = drain => Ok(()),
        never = refresh => never,
    }
}

/// Never starts the portal: one that starts before the compositor stays broken for the whole session.
async fn is_light(bus: &Connection) -> Option<bool> {
    let owner =
        DBusProxy::new(bus).await.ok()?.get_name_owner(SETTINGS.service.try_into().ok()?).await.ok()?;
    let portal = Object { service: owner.as_str(), ..SETTINGS };
    let value: OwnedVariant = match in_time(portal.call(bus, "ReadOne", &SETTING)).await {
        Ok(value) => value,
        Err(_) => in_time(portal.call(bus, "Read", &SETTING)).await.ok()?,
    };
    Some(to_json(&value) != PREFERS_DARK)
}
