//! The keys of all beliefs. `docs/body.md` lists each key's values.

use serde_json::Value;

use crate::base::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: &'static str,
    /// The phrase that starts an explanation, such as "the battery's charge" or "is the screen on?".
    pub title: &'static str,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Plain,
    /// A contact or connection state that can flap, and is debounced when it does.
    Switch,
    Percent,
    Seconds,
    Lux,
    Celsius,
    PerCore,
    /// RFC 3339 text.
    Time,
}

macro_rules! keys {
    ($($constant:ident = $name:literal, $kind:ident, $title:literal;)*) => {
        $(pub const $constant: Key = Key { name: $name, title: $title, kind: Kind::$kind };)*
        pub const ALL: &[Key] = &[$($constant),*];
    };
}

keys! {
    BATTERY_LEVEL = "battery.level", Percent, "the battery's charge";
    BATTERY_STATE = "battery.state", Switch, "the battery's state";
    TIME_LEFT = "battery.time_left", Seconds, "the time left on battery";
    COVERED = "device.covered", Switch, "is the proximity sensor covered?";
    DOCKED = "device.docked", Switch, "is the device docked?";
    FORM_FACTOR = "device.form_factor", Plain, "the kind of device";
    INPUTS = "device.inputs", Plain, "the input devices";
    LID = "device.lid", Switch, "the lid";
    MICROPHONE = "device.microphone", Plain, "is the agent's microphone open?";
    ORIENTATION = "device.orientation", Switch, "the device's orientation";
    PERIPHERALS = "device.peripherals", Plain, "the peripherals' charge";
    PLACEMENT = "device.placement", Plain, "the device's placement";
    WOKE_AT = "device.woke_at", Time, "the last waking";
    DEVICE_STATE = "device.state", Plain, "the device's state";
    LIGHT = "light.level", Lux, "the light";
    BEARER = "network.bearer", Switch, "the network's bearer";
    CONNECTIVITY = "network.connectivity", Switch, "connectivity";
    METERED = "network.metered", Plain, "is the network metered?";
    POWER_SOURCE = "power.source", Switch, "the power source";
    BRIGHTNESS = "screen.brightness", Percent, "the screen's brightness";
    DISPLAYS = "screen.displays", Plain, "the connected displays";
    SCREEN_ON = "screen.on", Plain, "is the screen on?";
    SHARED = "screen.shared", Plain, "is the screen being shared?";
    INHIBITORS = "session.inhibitors", Plain, "what holds off idling or sleep";
    KEPT_AWAKE = "session.kept_awake", Plain, "does a window hold off idling?";
    LOCKED = "session.locked", Plain, "is the session locked?";
    SLEEPING = "session.sleeping", Plain, "is the device going to sleep?";
    DISK_STRAIN = "strain.disk", Plain, "the strain on the disk";
    MEMORY_STRAIN = "strain.memory", Plain, "the strain on memory";
    THERMAL_STRAIN = "strain.thermal", Plain, "the strain from heat";
    DISK = "system.disk", Percent, "the share of the disk in use";
    LOAD = "system.load", PerCore, "the load";
    MEMORY = "system.memory", Percent, "the share of memory in use";
    TEMPERATURE = "system.temperature", Celsius, "the highest temperature";
    QUIET = "user.do_not_disturb", Plain, "is do-not-disturb on?";
    FOCUS = "user.focus", Plain, "the focused app";
    FOCUS_TITLE = "user.focus_title", Plain, "the focused window's title";
    FULLSCREEN = "user.fullscreen", Plain, "is the focused app fullscreen?";
    IDLE = "user.idle", Plain, "has input stopped?";
    IN_MEETING = "user.in_meeting", Plain, "is the user in a meeting?";
    INTERRUPTIBLE = "user.interruptible", Plain, "is this a good moment to interrupt?";
    PRESENCE = "user.presence", Plain, "the user's presence";
}

impl Key {
    pub fn named(name: &str) -> Result<Self, String> {
        let found = ALL.iter().find(|key| key.name.eq_ignore_ascii_case(name.trim()));
        found.copied().ok_or_else(|| {
            let wanted = name.trim().to_lowercase();
            let names = || ALL.iter().map(|key| key.name);
            let hint = match text::list(names().filter(|name| name.contains(&wanted))) {
                none if none.is_empty() => text::nearest(name, names()).map(str::to_owned),
                some => Some(some),
            };
            let hint = hint.map(|hint| format!("; try {hint}")).unwrap_or_default();
            format!("there is no belief {:?}{hint}", text::headline(name, 60))
        })
    }

    /// Whether its value is yes or no.
    pub fn is_flag(self) -> bool {
        self.title.ends_with('?')
    }

    /// Formats a value with its unit.
    pub fn describe(self, value: &Value) -> String {
        match (self.kind, value.as_f64(), value) {
            (Kind::Percent, Some(percent), _) => format!("{percent:.0}%"),
            (Kind::Seconds, Some(seconds), _) => text::format_duration(seconds as i64),
            (Kind::Lux, Some(lux), _) => format!("{lux:.0} lux"),
            (Kind::Celsius, Some(degrees), _) => format!("{degrees:.0} °C"),
            (Kind::PerCore, Some(load), _) => format!("{load:.2} per core"),
            (.., Value::Bool(flag)) => if *flag { "yes" } else { "no" }.into(),
            (Kind::Time, _, Value::String(time)) if let Ok(time) = time.parse::<jiff::Timestamp>() => {
                time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%a %H:%M").to_string()
            }
            (.., Value::String(text)) => text.clone(),
            (.., Value::Array(items)) if items.is_empty() => "none".into(),
            (.., Value::Array(items)) => text::list(items.iter().map(|item| self.describe(item))),
            _ => value.to_string(),
        }
    }

    /// Whether two values agree. Numbers get a tolerance, since no two instruments read exactly the same.
    pub(super) fn agree(self, a: &Value, b: &Value) -> bool {
        match (self.kind, a.as_f64().zip(b.as_f64())) {
            (Kind::Percent, Some((a, b))) => (a - b).abs() <= 5.0,
            (_, Some((a, b))) => (a - b).abs() <= 0.25 * a.abs().max(b.abs()),
            _ => a == b,
        }
    }
}
