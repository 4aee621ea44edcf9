//! Reads power supplies, the backlight, displays, input devices, docks and the chassis type from udev. No
//! input device is ever opened, so no keystroke can be seen.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::io::unix::AsyncFd;
use udev::{Device, MonitorBuilder, MonitorSocket};

use super::{FollowResult, Source, upower};
use crate::base::protocol::Health;
use crate::base::sync::blocking;
use crate::device::body::link::Link;
use crate::device::body::wire::sysfs::{Backlight, attribute, devices, number};
use crate::device::body::wire::{SourceError, in_time};
use crate::device::plexus::{Evidence, GAUGE, key};

pub const SOURCE: Source = Source {
    name: "udev",
    fix: "Let the service see /sys, as it does outside a container.",
    socket: None,
    follow: |link| Box::pin(follow(link)),
};

type Scan = fn() -> Vec<Evidence>;

/// Each scan, and the subsystems whose events trigger it.
const SCANS: [(Scan, &[&str]); 6] = [
    (supplies, &["power_supply"]),
    (brightness, &["backlight"]),
    (displays, &["drm"]),
    (inputs, &["input"]),
    (docks, &["platform", "extcon", "thunderbolt"]),
    (chassis, &[]),
];
/// The index of `supplies` in `SCANS`.
const SUPPLIES: usize = 0;

/// Many batteries send no event as they drain, so we poll them when UPower is not there to do it.
const POLL: Duration = Duration::from_mins(1);
const HALF_LIFE: SignedDuration = SignedDuration::from_mins(20);

async fn follow(link: &mut Link) -> FollowResult {
    let mut monitor = monitor()?;
    let mut found: Vec<Vec<Evidence>> = vec![Vec::new(); SCANS.len()];
    let mut due: BTreeSet<_> = (0..SCANS.len()).collect();
    loop {
        let now = link.body.now();
        found = in_time(blocking(move || Ok(rescan(found, &due, now)))).await?;
        let evidence = found.concat();
        if evidence.is_empty() {
            link.report_error(SourceError::absent("it lists no relevant device"));
        } else {
            link.report("listening", evidence);
        }
        let has_upower =
            link.body.sources().iter().any(|it| it.name == upower::SOURCE.name && it.health == Health::Live);
        let must_poll = !has_upower && found[SUPPLIES].iter().any(|it| it.key == key::BATTERY_LEVEL);
        due = tokio::select! {
            ready = monitor.readable_mut() => {
                let mut ready = ready?;
                ready.clear_ready();
                ready.get_inner().iter().filter_map(|event| scan_for(&event)).collect()
            }
            () = link.until_liveness(upower::SOURCE.name, !has_upower) => [SUPPLIES].into(),
            () = link.refresh_requested() => (0..SCANS.len()).collect(),
            () = tokio::time::sleep(POLL), if must_poll => [SUPPLIES].into(),
        };
    }
}

fn monitor() -> std::io::Result<AsyncFd<MonitorSocket>> {
    let mut subsystems = SCANS.iter().flat_map(|(_, subsystems)| *subsystems);
    let socket = subsystems.try_fold(MonitorBuilder::new()?, MonitorBuilder::match_subsystem)?.listen()?;
    // SAFETY: the socket owns its descriptor, and keeps the same one until it is dropped.
    #[expect(unsafe_code)]
    Ok(unsafe { AsyncFd::register(socket) }?)
}

fn scan_for(device: &Device) -> Option<usize> {
    let subsystem = device.subsystem()?.to_str()?;
    SCANS.iter().position(|(_, subsystems)| subsystems.contains(&subsystem))
}

fn rescan(mut found: Vec<Vec<Evidence>>, due: &BTreeSet<usize>, now: Timestamp) -> Vec<Vec<Evidence>> {
    for index in due {
        found[*index] = SCANS[*index].0().into_iter().map(|evidence| evidence.taken(now)).collect();
    }
    found
}

fn supplies() -> Vec<Evidence> {
    let own = devices("power_supply").into_iter().filter(|supply| attribute(supply, "scope") != "Device");
    let (mut batteries, chargers): (Vec<_>, Vec<_>) = own.partition(|it| attribute(it, "type") == "Battery");
    batteries.retain(|battery| attribute(battery, "present") != "0");
    let total = |name| batteries.iter().map(|battery| number(battery, name)).sum::<Option<f64>>();
    let ratio = |part, whole| total(part).zip(total(whole).filter(|whole| *whole > 0.0)).map(|(a, b)| a / b);
    let level = match batteries.len() {
        0 => None,
        1 => total("capacity").or_else(|| Some(100.0 * ratio("energy_now", "energy_full")?)),
        count => ratio("energy_now", "energy_full")
            .map(|it| it * 100.0)
            .or(total("capacity").map(|it| it / count as f64)),
    };
    let states = [
        ("Discharging", "discharging"),
        ("Charging", "charging"),
        ("Not charging", "resting"),
        ("Full", "full"),
    ];
    let state =
        states.into_iter().find(|(status, _)| batteries.iter().any(|it| attribute(it, "status") == *status));
    let state = state.map(|(_, state)| state);
    let source = power_source(state, &chargers);
    let hours = ratio("energy_now", "power_now").or_else(|| ratio("charge_now", "current_now"));
    let evidence = [
        level
            .filter(|it| (0.0..=100.0).contains(it))
            .map(|it| Evidence::new(key::BATTERY_LEVEL, it.round(), 0.9)),
        state.map(|state| Evidence::new(key::BATTERY_STATE, state, 0.85)),
        source.map(|source| Evidence::new(key::POWER_SOURCE, source, 0.9)),
        hours
            .filter(|_| source == Some("battery"))
            .map(|it| Evidence::new(key::TIME_LEFT, (it * 3600.0) as i64, 0.5)),
    ];
    evidence.into_iter().flatten().map(|evidence| evidence.repeating(GAUGE).fading(HALF_LIFE)).collect()
}

fn power_source(battery_state: Option<&str>, chargers: &[Device]) -> Option<&'static str> {
    if chargers.iter().any(|charger| number(charger, "online").is_some_and(|online| online > 0.0)) {
        return Some("ac");
    }
    let is_plugged = match battery_state? {
        "charging" => true,
        "discharging" => false,
        // A battery may still report "Full" for a while after it is unplugged, so trust an offline charger.
        _ => chargers.is_empty(),
    };
    Some(if is_plugged { "ac" } else { "battery" })
}

fn brightness() -> Vec<Evidence> {
    Backlight::find().map(|it| Evidence::new(key::BRIGHTNESS, it.percent(), 0.9)).into_iter().collect()
}

fn displays() -> Vec<Evidence> {
    let connectors = devices("drm").into_iter().filter(|it| attribute(it, "status") == "connected");
    // Connector names look like `card0-eDP-1`.
    let names = connectors.filter_map(|it| Some(it.sysname().to_str()?.split_once('-')?.1.to_owned()));
    listing(key::DISPLAYS, names.filter(|name| !name.starts_with("Writeback")).collect())
}

fn inputs() -> Vec<Evidence> {
    const KINDS: [&str; 6] = ["keyboard", "mouse", "touchpad", "touchscreen", "tablet", "joystick"];
    // Each switch's bit in the kernel's capability mask, and its name.
    const SWITCHES: [(u32, &str); 4] = [(0, "lid"), (1, "tablet mode"), (2, "headphone"), (5, "dock")];
    let mut kinds = BTreeSet::new();
    for device in devices("input") {
        let is = |kind: &&str| {
            device.property_value(format!("ID_INPUT_{}", kind.to_uppercase())).is_some_and(|it| it == "1")
        };
        kinds.extend(KINDS.into_iter().filter(is).map(str::to_owned));
        let map = u64::from_str_radix(attribute(&device, "capabilities/sw"), 16).unwrap_or(0);
        kinds.extend(
            SWITCHES.iter().filter(|(bit, _)| map >> bit & 1 == 1).map(|(_, name)| format!("{name} switch")),
        );
    }
    listing(key::INPUTS, kinds)
}

fn docks() -> Vec<Evidence> {
    let acpi = devices("platform").into_iter().filter(|it| attribute(it, "type") == "dock_station");
    let cables = devices("extcon").into_iter().filter(|it| attribute(it, "state").contains("DOCK="));
    let thunderbolt = devices("thunderbolt").into_iter();
    let is_docked = (acpi.map(|it| attribute(&it, "docked") == "1"))
        .chain(cables.map(|it| attribute(&it, "state").contains("DOCK=1")))
        .chain(thunderbolt.map(|it| attribute(&it, "device_name").to_lowercase().contains("dock")))
        .max();
    // A plain USB dock looks like any hub, so "not docked" gets a low weight.
    is_docked.map(|is| Evidence::new(key::DOCKED, is, if is { 0.9 } else { 0.5 })).into_iter().collect()
}

fn chassis() -> Vec<Evidence> {
    let tree = std::fs::read_to_string("/sys/firmware/devicetree/base/chassis-type").unwrap_or_default();
    let dmi = devices("dmi").iter().find_map(|it| attribute(it, "chassis_type").parse::<u32>().ok());
    let form = match (tree.trim_end_matches('\0'), dmi) {
        ("handset", _) | (_, Some(11)) => "phone",
        ("tablet", _) | (_, Some(30 | 32)) => "tablet",
        ("laptop" | "convertible", _) | (_, Some(8..=10 | 14 | 31)) => "laptop",
        ("desktop", _) | (_, Some(3..=7 | 13 | 15 | 16 | 35 | 36)) => "desktop",
        _ => return Vec::new(),
    };
    vec![Evidence::new(key::FORM_FACTOR, form, 0.7)]
}

fn listing(key: key::Key, names: BTreeSet<String>) -> Vec<Evidence> {
    (!names.is_empty()).then(|| Evidence::new(key, Vec::from_iter(names), 0.95)).into_iter().collect()
}
