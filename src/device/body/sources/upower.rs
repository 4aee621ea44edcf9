//! Reads the battery, the charger, the lid and peripherals from UPower.

use futures_util::future::join_all;
use zbus::{Connection, OwnedObjectPath};

use super::Source;
use super::peer::{self, Peer, Reading};
use crate::base::text;
use crate::device::body::link::Link;
use crate::device::body::wire::bus::{Object, Properties};
use crate::device::plexus::{Evidence, GAUGE, key};

pub const SOURCE: Source = Source {
    name: "upower",
    fix: "Install upower, and run `sudo systemctl start upower`.",
    socket: None,
    follow: |link| Box::pin(peer::follow::<UPower>(link)),
};

/// UPower's composite device, which combines all of the machine's batteries.
const BATTERY: &str = "/org/freedesktop/UPower/devices/DisplayDevice";
/// The device `Type` of a charger, and of a battery.
const LINE_POWER: u32 = 1;
const BATTERY_TYPE: u32 = 2;
/// The values of `BatteryLevel`, for a device that measures no percentage.
const COARSE_LEVELS: [(u32, &str); 5] =
    [(3, "low"), (4, "critical"), (6, "normal"), (7, "high"), (8, "full")];

/// The values of a device's `State`.
mod charge {
    pub const CHARGING: u32 = 1;
    pub const DISCHARGING: u32 = 2;
    pub const EMPTY: u32 = 3;
    pub const FULL: u32 = 4;
    pub const PENDING_CHARGE: u32 = 5;
    pub const PENDING_DISCHARGE: u32 = 6;
}

#[derive(Default)]
struct UPower {
    /// The paths of the devices that `BATTERY` does not cover.
    others: Vec<String>,
}

impl Peer for UPower {
    const ROOT: Object<'static> = Object {
        service: "org.freedesktop.UPower",
        path: "/org/freedesktop/UPower",
        interface: "org.freedesktop.UPower",
    };
    const WATCHED: &[&str] = &[
        "OnBattery",
        "LidIsClosed",
        "Percentage",
        "BatteryLevel",
        "State",
        "IsPresent",
        "Online",
        "TimeToEmpty",
    ];

    async fn read(&mut self, bus: &Connection, _: &Link) -> Reading {
        let (daemon, battery, paths) = tokio::join!(
            Self::ROOT.properties(bus),
            device(bus, BATTERY),
            Self::ROOT.call::<Vec<OwnedObjectPath>>(bus, "EnumerateDevices", &()),
        );
        let daemon = daemon?;
        let paths = paths.unwrap_or_default();
        let devices = join_all(paths.iter().map(|path| device(bus, path))).await;
        let is_other =
            |device: &Properties| device.get("Type") == Some(LINE_POWER) || !device.is("PowerSupply");
        self.others = paths
            .iter()
            .zip(&devices)
            .filter(|(_, it)| is_other(it))
            .map(|(path, _)| path.to_string())
            .collect();

        // UPower may report "on battery" when a weak charger cannot keep up.
        let has_charger = devices.iter().any(|it| it.get("Type") == Some(LINE_POWER) && it.is("Online"));
        let source =
            daemon.get("OnBattery").map(|is: bool| if is && !has_charger { "battery" } else { "ac" });
        let time_left =
            battery.get::<i64>("TimeToEmpty").filter(|seconds| *seconds > 0 && daemon.is("OnBattery"));
        let lid = daemon.is("LidIsPresent").then(|| if daemon.is("LidIsClosed") { "closed" } else { "open" });
        let peripherals: Vec<_> = devices.iter().filter_map(peripheral).collect();
        // The numbers are confidences. They are lower for what UPower estimates than for what it reads.
        let evidence = [
            source.map(|source| Evidence::new(key::POWER_SOURCE, source, 0.95).repeating(GAUGE)),
            level(&battery)
                .filter(|_| is_present(&battery))
                .map(|level| Evidence::new(key::BATTERY_LEVEL, level, 0.95).repeating(GAUGE)),
            state(&battery).map(|state| Evidence::new(key::BATTERY_STATE, state, 0.9).repeating(GAUGE)),
            time_left.map(|seconds| Evidence::new(key::TIME_LEFT, seconds, 0.6).repeating(GAUGE)),
            lid.map(|lid| Evidence::new(key::LID, lid, 0.95)),
            (!peripherals.is_empty()).then(|| Evidence::new(key::PERIPHERALS, peripherals, 0.8)),
        ];
        Ok(("connected", evidence.into_iter().flatten().collect()))
    }

    fn children(&self) -> Vec<String> {
        self.others.iter().cloned().chain([BATTERY.to_owned()]).collect()
    }
}

/// Reads a device's properties. They are empty on failure, since a device may vanish after it was listed.
async fn device(bus: &Connection, path: &str) -> Properties {
    let device = Object { path, interface: "org.freedesktop.UPower.Device", ..UPower::ROOT };
    device.properties(bus).await.unwrap_or_default()
}

/// Returns the charge level if it is real. A missing battery and one that has not been read both show 0%.
fn level(device: &Properties) -> Option<f64> {
    device.get("Percentage").filter(|level| {
        let is_read = *level > 0.0 || state(device).is_some();
        is_read && (0.0..=100.0).contains(level)
    })
}

fn is_present(battery: &Properties) -> bool {
    battery.get("IsPresent") != Some(false)
}

fn state(device: &Properties) -> Option<&'static str> {
    match device.get::<u32>("State")? {
        charge::CHARGING => Some("charging"),
        charge::DISCHARGING | charge::EMPTY | charge::PENDING_DISCHARGE => Some("discharging"),
        charge::FULL => Some("full"),
        charge::PENDING_CHARGE => Some("resting"),
        _ => None,
    }
}

fn peripheral(device: &Properties) -> Option<String> {
    // `IsPresent` has no meaning for other types, such as a headset.
    let is_missing = device.get("Type") == Some(BATTERY_TYPE) && !is_present(device);
    let level = level(device).filter(|_| device.get("PowerSupply") == Some(false) && !is_missing)?;
    // With a coarse level, the percentage is one that UPower has made up.
    let coarse = COARSE_LEVELS.iter().find(|(value, _)| device.get("BatteryLevel") == Some(*value));
    let charge = coarse.map_or_else(|| format!("{level:.0}%"), |(_, word)| (*word).to_owned());
    let model = Some(text::headline(device.text("Model"), 40)).filter(|model| !model.is_empty());
    Some(format!("{} {charge}", model.as_deref().unwrap_or("a device")))
}
