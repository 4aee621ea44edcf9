//! Takes a picture of the screen, through the compositor or else the desktop portal, and shows a sign of that.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use tokio::time::timeout;
use zbus::{Connection, OwnedObjectPath, OwnedVariant, Variant};

use super::Device;
use crate::action::convert::Picture;
use crate::action::surfaces::provider::ProviderError;
use crate::action::surfaces::session;
use crate::base::config::Environment;
use crate::base::protocol::RefusalCode;
use crate::base::text;
use crate::device::body::wire::bus::{self, NOTIFICATIONS, Object};
use crate::device::body::wire::{SourceError, in_time};

const PORTAL: Object<'static> = bus::portal("org.freedesktop.portal.Screenshot");
const MAX_PORTAL_WAIT: Duration = Duration::from_hours(1);

pub async fn take(device: &Device) -> Result<Picture, ProviderError> {
    let environment = &device.base.settings().environment;
    let bus = bus::session().await.map_err(|error| ProviderError::of("the session bus", error))?;
    let file = match from_compositor(environment).await {
        Some(file) => file,
        // The portal may save its picture after this call has timed out, and a task still removes it then.
        None => match tokio::spawn(timeout(MAX_PORTAL_WAIT, from_portal(bus.clone()))).await {
            Ok(Ok(file)) => file?,
            _ => return Err(ProviderError::Failed("the portal did not answer".into())),
        },
    };
    // The portal may have waited for an answer, and the screen been locked meanwhile.
    if device.body.is_locked().await {
        return Err(RefusalCode::RefusedByState.because("the session is locked").into());
    }
    if let Err(error) = in_time(show_sign(&bus)).await {
        tracing::warn!("no notification says that the screen was looked at: {}", error.detail);
    }
    Picture::from_file(&file, environment).await.map_err(ProviderError::Failed)
}

async fn from_compositor(environment: &Environment) -> Option<Vec<u8>> {
    let mut grim = session::command(&environment.find_program("grim")?, environment).await;
    let output = grim.args(["-l", "1", "-"]).kill_on_drop(true).output().await.ok()?;
    output.status.success().then_some(output.stdout)
}

async fn from_portal(bus: Connection) -> Result<Vec<u8>, ProviderError> {
    let uri = ask_portal(&bus).await.map_err(|error| {
        ProviderError::unavailable(format!(
            "neither grim nor the desktop portal can take a picture: {}",
            error.detail
        ))
    })?;
    let uri = uri.ok_or_else(|| RefusalCode::Declined.because("the desktop did not allow a picture"))?;
    let path = Url::parse(&uri).ok().and_then(|url| url.to_file_path().ok());
    let path =
        path.ok_or_else(|| ProviderError::Failed(format!("the portal named {}", text::headline(&uri, 80))))?;
    take_file(&path).await.map_err(|error| ProviderError::Failed(format!("{}: {error}", path.display())))
}

/// The portal saves the picture in `/tmp` or among the user's own, where it must not stay.
async fn take_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = tokio::fs::read(path).await?;
    tokio::fs::remove_file(path).await.map(|()| file)
}

/// Returns the address of the picture's file, or `None` if the user has refused.
async fn ask_portal(bus: &Connection) -> Result<Option<String>, SourceError> {
    let filter = "interface='org.freedesktop.portal.Request',member='Response'";
    let mut signals = bus::listen(bus, PORTAL.service, filter).await?;
    let options = HashMap::from([("interactive", Variant::Bool(false))]);
    let request: OwnedObjectPath = PORTAL.call(bus, "Screenshot", &("", options)).await?;
    while let Some(signal) = signals.recv().await {
        if signal.header().path() == Some(&request) {
            let (_, results): (u32, HashMap<String, OwnedVariant>) = signal.body().deserialize()?;
            return Ok(results.get("uri").and_then(|uri| <&str>::try_from(uri).ok()).map(str::to_owned));
        }
    }
    Err(SourceError::absent("it has gone"))
}

/// The sign bypasses the outbox, since it must not wait for a better moment. It is critical, so that
/// do-not-disturb shows it too.
async fn show_sign(bus: &Connection) -> Result<u32, SourceError> {
    let hints = HashMap::from([("urgency", Variant::U8(2))]);
    let (title, text) = ("A picture of your screen was taken", "It goes to your agent's model.");
    let (replaces, buttons, milliseconds) = (0u32, Vec::<&str>::new(), 8000);
    let call = ("Souveraine", replaces, "", title, text, buttons, hints, milliseconds);
    NOTIFICATIONS.call(bus, "Notify", &call).await
}
