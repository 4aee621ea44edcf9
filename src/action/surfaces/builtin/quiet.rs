//! The `quiet` surface: turns do-not-disturb on or off.

use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::{BuiltIn, Device};
use crate::action::surfaces::provider::{Provider, ProviderError, Reply};
use crate::base::sync::blocking;
use crate::base::{disk, persisted};
use crate::device::plexus::{Evidence, key};

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |device| Box::new(Quiet::load(device)) };

const MANIFEST: &str = r#"
surface = "quiet"
summary = "Do not disturb"

[methods.set]
summary = "Turn do-not-disturb on or off"
phrases = [
    "[turn on] do not disturb [on]",
    { say = "(turn off do not disturb|do not disturb off)", arguments = { on = false } },
]
parameters = [
    { name = "on", type = "boolean", default = true },
    { name = "minutes", type = "integer", min = 0, max = 10080, default = 0, summary = "0 is until it is turned off" },
]
effect = "reversible"
when_locked = "allow"
expect = { at = "/on", equals = "$on" }
undo = { method = "set", arguments = { on = "$before/on", minutes = "$before/minutes" } }
"#;

const FILE: &str = "quiet.json";

struct Quiet {
    device: Device,
    /// This lock is held while saving.
    current: Mutex<Current>,
}

/// The quiet period and the task that ends it, or `None` until its file can be read.
type Current = Option<(QuietPeriod, AbortOnDropHandle<()>)>;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct QuietPeriod {
    on: bool,
    until: Option<Timestamp>,
}

impl QuietPeriod {
    fn is_active(self, now: Timestamp) -> bool {
        self.on && self.until.is_none_or(|until| now < until)
    }
}

impl Quiet {
    /// Loads the saved quiet period. Blocks on disk I/O.
    fn load(device: Device) -> Self {
        let saved = persisted::read(&device.base.settings().folder.state(FILE)).ok();
        Self { current: Mutex::new(saved.map(|period| (period, start_reporting(period, &device)))), device }
    }

    /// Locks the current period, and first reads its file if `load` could not.
    async fn lock_period(&self) -> Result<(MutexGuard<'_, Current>, QuietPeriod), ProviderError> {
        let mut current = self.current.lock().await;
        if let Some((period, _)) = *current {
            return Ok((current, period));
        }
        let file = self.device.base.settings().folder.state(FILE);
        let period = blocking(move || persisted::read(&file))
            .await
            .map_err(|error| ProviderError::Failed(error.to_string()))?;
        *current = Some((period, start_reporting(period, &self.device)));
        Ok((current, period))
    }
}

/// Reports the period to the body until it ends. It never reports "off", as the shell's own switch may be on.
fn start_reporting(period: QuietPeriod, device: &Device) -> AbortOnDropHandle<()> {
    let body = device.body.clone();
    let is_active = period.is_active(device.base.clock.now().timestamp());
    body.set_evidence("quiet", is_active.then(|| Evidence::new(key::QUIET, true, 1.0)).into_iter().collect());
    let clock = device.base.clock.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        while period.is_active(clock.now().timestamp()) {
            clock.sleep_until(period.until, false).await;
        }
        body.set_evidence("quiet", Vec::new());
    }))
}

impl Provider for Quiet {
    fn invoke<'a>(&'a self, _: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async {
            let minutes =
                arguments["minutes"].as_i64().filter(|minutes| *minutes > 0).map(SignedDuration::from_mins);
            let until = minutes
                .and_then(|minutes| self.device.base.clock.now().timestamp().checked_add(minutes).ok());
            let period = QuietPeriod { on: arguments["on"] == true, until };
            let file = self.device.base.settings().folder.state(FILE);
            let (mut current, _) = self.lock_period().await?;
            let saved = blocking(move || disk::replace(&file, format!("{}\n", json!(period)))).await;
            saved.map_err(|error| ProviderError::Failed(error.to_string()))?;
            *current = Some((period, start_reporting(period, &self.device)));
            Ok(None)
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async {
            let period = self.lock_period().await?.1;
            let now = self.device.base.clock.now().timestamp();
            let seconds_left = period
                .until
                .filter(|_| period.is_active(now))
                .map(|until| until.duration_since(now).as_secs_f64());
            let minutes = (seconds_left.unwrap_or(0.0) / 60.0).ceil() as u32;
            Ok(json!({"on": period.is_active(now), "minutes": minutes}))
        })
    }
}
