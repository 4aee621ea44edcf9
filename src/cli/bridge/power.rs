//! The backlight and the ends of a session, for the shell's quick settings. They work without the service.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::base::sync::blocking;
use crate::device::body::wire::logind::{LOGIND, Session};
use crate::device::body::wire::sysfs::Backlight;
use crate::device::body::wire::{SourceError, bus, in_time, power_profiles};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Suspend,
    Reboot,
    PowerOff,
    LogOut,
}

impl Action {
    /// Returns the method of logind's manager. Logging out has none, since it is asked of the session.
    fn method(self) -> Option<&'static str> {
        match self {
            Self::Suspend => Some("Suspend"),
            Self::Reboot => Some("Reboot"),
            Self::PowerOff => Some("PowerOff"),
            Self::LogOut => None,
        }
    }

    pub async fn run(self, session: Option<&str>) -> Result<(), SourceError> {
        let bus = bus::system().await?;
        let may_ask_for_password = true;
        match self.method() {
            Some(method) => LOGIND.call(&bus, method, &may_ask_for_password).await,
            None => Session::own(&bus, session).await?.object().call(&bus, "Terminate", &()).await,
        }
    }
}

/// Returns the actions that this machine offers, and `profiles` if it has power profiles.
pub async fn offered(session: Option<&str>) -> Vec<Value> {
    let Ok(bus) = bus::system().await else { return Vec::new() };
    let mut offered = Vec::new();
    for action in [Action::Suspend, Action::Reboot, Action::PowerOff, Action::LogOut] {
        let is_offered = async {
            let Some(method) = action.method() else {
                return Session::own(&bus, session).await.map(|_| true);
            };
            let answer: String = LOGIND.call(&bus, &format!("Can{method}"), &()).await?;
            Ok(!["no", "na"].contains(&answer.as_str()))
        };
        offered.extend(in_time(is_offered).await.unwrap_or(false).then(|| json!(action)));
    }
    offered.extend(in_time(power_profiles::active(&bus)).await.ok().map(|_| json!("profiles")));
    offered
}

/// Sets the backlight to `percent` or moves it by `step`, if either is given. Returns its percentage, if there is one.
pub async fn brightness(
    percent: Option<f64>,
    step: Option<f64>,
    session: Option<&str>,
) -> Result<Option<f64>, SourceError> {
    // A held key sends many steps, and each must start where the last one ended.
    static ORDER: Mutex<()> = Mutex::const_new(());
    let _turn = ORDER.lock().await;
    let Some(backlight) = blocking(Backlight::find).await else { return Ok(None) };
    let level =
        percent.map(|percent| backlight.level_for(percent)).or(step.map(|step| backlight.level_after(step)));
    let Some(level) = level else { return Ok(Some(backlight.percent())) };
    let bus = bus::system().await?;
    let arguments = ("backlight", &backlight.name, level);
    in_time(async {
        Session::own(&bus, session).await?.object().call::<()>(&bus, "SetBrightness", &arguments).await
    })
    .await?;
    Ok(blocking(Backlight::find).await.map(|backlight| backlight.percent()))
}
