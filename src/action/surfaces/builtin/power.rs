//! The `power` surface: sets the power profile and suspends the device.

use std::sync::Mutex;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{BuiltIn, Device, or_else, text};
use crate::action::surfaces::provider::{Provider, ProviderError, Reply};
use crate::base::protocol::RefusalCode;
use crate::base::sync::Locked;
use crate::device::body::wire::logind::LOGIND;
use crate::device::body::wire::sessiond::Op;
use crate::device::body::wire::{bus, in_time, power_profiles};
use crate::device::plexus::key;

pub const SURFACE: BuiltIn = BuiltIn {
    manifest: MANIFEST,
    provider: |device| Box::new(Power { device, woke_at_before_suspend: Mutex::default() }),
};

const MANIFEST: &str = r#"
surface = "power"
summary = "The power profile, and sleep"

[methods.profile]
summary = "Trade speed for battery"
parameters = [{ name = "profile", type = "choice", options = ["power-saver", "balanced", "performance"] }]
effect = "reversible"
when_locked = "allow"
expect = { at = "/profile", equals = "$profile" }
undo = { method = "profile", arguments = { profile = "$before/profile" } }

[methods.suspend]
summary = "Put the device to sleep"
effect = "disruptive"
when_locked = "allow"
expect = { at = "/has_slept", equals = true, within = 6 }
"#;

struct Power {
    device: Device,
    /// The value of `device.woke_at` at the last suspend request. The next check may come only after waking.
    woke_at_before_suspend: Mutex<Option<Value>>,
}

impl Power {
    async fn suspend(&self) -> Reply {
        self.device.body.wait_until_ready().await;
        *self.woke_at_before_suspend.locked() = Some(self.device.body.value(key::WOKE_AT));
        let first = self.device.ask_sessiond(Op::Power { verb: "suspend" }).await;
        or_else(first, &[RefusalCode::Unavailable], self.suspend_by_logind()).await
    }

    /// Suspends through logind.
    /// It checks inhibitors itself, as logind before systemd 257 ignores the caller's own.
    async fn suspend_by_logind(&self) -> Result<(), ProviderError> {
        let inhibitors = self.device.body.value(key::INHIBITORS);
        let mut inhibitors = inhibitors.as_array().into_iter().flatten();
        if let Some(who) = inhibitors.find_map(|inhibitor| inhibitor.as_str()?.strip_prefix("sleep: ")) {
            return Err(RefusalCode::RefusedByState.because(format!("{who:?} holds off sleep")).into());
        }
        let suspend = async { LOGIND.call(&bus::system().await?, "Suspend", &false).await };
        suspend.await.map_err(|error| ProviderError::of("logind", error))
    }
}

impl Provider for Power {
    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            if method == "suspend" {
                return self.suspend().await;
            }
            let set = async {
                let bus = bus::system().await?;
                let (daemon, _) = power_profiles::active(&bus).await?;
                daemon.set(&bus, "ActiveProfile", text(arguments, "profile")).await
            };
            set.await.map(|()| None).map_err(|error| ProviderError::of("power-profiles-daemon", error))
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async {
            let profile = in_time(async { power_profiles::active(&bus::system().await?).await }).await;
            let profile = profile.ok().map(|(_, profile)| profile);
            let body = &self.device.body;
            let woke_at = body.value(key::WOKE_AT);
            let has_woken = self
                .woke_at_before_suspend
                .locked()
                .as_ref()
                .is_some_and(|it| !woke_at.is_null() && *it != woke_at);
            Ok(json!({"profile": profile, "has_slept": has_woken || body.value(key::SLEEPING) == true}))
        })
    }
}
