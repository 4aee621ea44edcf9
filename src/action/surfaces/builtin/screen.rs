//! The `screen` surface: locks the session, turns the screen on or off, sets its brightness, and looks at it.

use std::sync::Mutex;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{BuiltIn, Device, or_else, screenshot};
use crate::action::authority::{ActionSpec, Always};
use crate::action::surfaces::provider::{Provider, ProviderError, Reply};
use crate::base::protocol::RefusalCode::{RefusedByState, Unavailable};
use crate::base::sync::{Locked, blocking};
use crate::device::body::wire;
use crate::device::body::wire::bus;
use crate::device::body::wire::logind::Session;
use crate::device::body::wire::sessiond::Op;
use crate::device::body::wire::sysfs::Backlight;
use crate::device::plexus::key;

pub const SURFACE: BuiltIn = BuiltIn {
    manifest: MANIFEST,
    provider: |device| Box::new(Screen { device, requested: Mutex::default() }),
};

const MANIFEST: &str = r#"
surface = "screen"
summary = "The lock, the panel, its brightness and what it shows"

[methods.lock]
summary = "Lock the session"
effect = "disruptive"
when_locked = "allow"
timeout = 8
expect = { at = "/locked", equals = true, within = 3 }

[methods.turn]
summary = "Turn the screen on, or lock it and turn it off"
parameters = [{ name = "on", type = "boolean" }]
effect = "disruptive"
when_locked = "allow"
expect = { at = "/on", equals = "$on", within = 3 }

[methods.look]
summary = "See what is on the screen"
effect = "disruptive"
only_reads = true
timeout = 30

[methods.brightness]
summary = "Set the backlight"
phrases = ["[set] [the] [screen] brightness [to] $percent [percent]"]
parameters = [{ name = "percent", type = "integer", min = 0, max = 100 }]
effect = "reversible"
expect = { at = "/brightness", equals = "$percent" }
undo = { method = "brightness", arguments = { percent = "$before/brightness" } }
"#;

struct Screen {
    device: Device,
    /// The percentage last requested, since a coarse backlight reports only the nearest step.
    requested: Mutex<Option<f64>>,
}

impl Screen {
    /// Asks the shell's lock screen, and then the daemons that another locker listens to. Locking twice is
    /// harmless, so the next is asked even if the last may still respond.
    async fn lock(&self) -> Reply {
        let daemons = Box::pin(async {
            let sessiond = timeout(wire::TIMEOUT, self.device.ask_sessiond(Op::Lock)).await;
            let sessiond =
                sessiond.unwrap_or_else(|_| Err(ProviderError::unavailable("sessiond: it does not answer")));
            or_else(sessiond, &[Unavailable, RefusedByState], ask_session("Lock", &())).await
        });
        let shell = self.device.registered.upgrade().and_then(|all| all.locked().get("lock").cloned());
        let Some(shell) = shell.filter(|surface| surface.manifest.methods.contains_key("now")) else {
            return daemons.await;
        };
        let first = timeout(wire::TIMEOUT, shell.provider.invoke("now", &json!({}))).await;
        let first = first.unwrap_or_else(|_| Err(ProviderError::unavailable("the shell does not answer")));
        let first = first.map(Option::unwrap_or_default);
        or_else(first, &[Unavailable, RefusedByState], async { daemons.await.map(drop) }).await
    }

    async fn set_brightness(&self, percent: f64) -> Reply {
        let backlight = blocking(Backlight::find)
            .await
            .ok_or_else(|| ProviderError::unavailable("this device has no backlight"))?;
        *self.requested.locked() = Some(percent);
        ask_session("SetBrightness", &("backlight", &backlight.name, backlight.level_for(percent))).await?;
        Ok(None)
    }
}

impl Provider for Screen {
    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            match method {
                "lock" => self.lock().await,
                "look" => Box::pin(screenshot::take(&self.device))
                    .await
                    .map(|picture| Some(json!({"pictures": [picture.to_base64()]}))),
                "turn" => {
                    self.device.ask_sessiond(Op::Screen { on: arguments["on"] == true }).await.map(|_| None)
                }
                _ => self.set_brightness(arguments["percent"].as_f64().unwrap_or(100.0)).await,
            }
        })
    }

    fn restrict(&self, method: &str, spec: ActionSpec) -> ActionSpec {
        if method != "look" {
            return spec;
        }
        let summary = "Take one picture of everything on your screens, and send it to the model".into();
        ActionSpec { summary, always: Always::Never, needs_conversation: true, ..spec }
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async {
            // The lock state and the backlight can be read even if sessiond hangs.
            let (sessiond, backlight, ()) = tokio::join!(
                timeout(wire::TIMEOUT, self.device.ask_sessiond(Op::DeviceState)),
                blocking(Backlight::find),
                self.device.body.wait_until_ready()
            );
            let requested = *self.requested.locked();
            let brightness = backlight
                .map(|it| requested.filter(|requested| it.is_at(*requested)).unwrap_or(it.percent()) as u32);
            let on = sessiond.ok().and_then(|state| state.ok()?["panel_on"].as_bool());
            Ok(json!({"locked": self.device.body.value(key::LOCKED), "on": on, "brightness": brightness}))
        })
    }
}

async fn ask_session(method: &str, arguments: &(impl Serialize + zbus::Type)) -> Result<(), ProviderError> {
    let ask = async {
        let bus = bus::system().await?;
        Session::own(&bus, None).await?.object().call(&bus, method, arguments).await
    };
    ask.await.map_err(|error| ProviderError::of("logind", error))
}
