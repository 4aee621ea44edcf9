//! Derives concerns from beliefs. Each has hysteresis, so that noisy readings do not turn it on and off.

use std::collections::BTreeMap;

use super::key::{self, Key};
use super::{Beliefs, DRAINING};

const LOW_BATTERY: f64 = 10.0;
const RECOVERED_BATTERY: f64 = 15.0;
/// A reading that jumped has less confidence than this until it is confirmed.
const CONFIRMED: f64 = 0.75;
/// A weak charger has caught up once the level is this many points above where the draining was noticed.
const CAUGHT_UP: f64 = 4.0;
const LONG_STEADY_SECONDS: i64 = 30 * 60;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Concerns {
    /// A short description of each concern, keyed by a stable name that programs can rely on.
    pub descriptions: BTreeMap<&'static str, &'static str>,
    /// The battery level at which draining on the charger was noticed.
    draining_from: Option<f64>,
}

impl Concerns {
    /// Returns the concerns that follow from these and the new beliefs. A concern ends if its belief is
    /// unknown.
    pub fn next(&self, beliefs: &Beliefs) -> Self {
        let had = |name| self.descriptions.contains_key(name);
        let value = |key: Key| beliefs[key.name].value.clone().unwrap_or_default();
        let battery = &beliefs[key::BATTERY_LEVEL.name];
        let is_plugged = value(key::POWER_SOURCE) == "ac";
        let level = value(key::BATTERY_LEVEL).as_f64();

        let is_draining = beliefs[key::POWER_SOURCE.name].conflicts.iter().any(|it| it == DRAINING);
        let is_moving = battery.age_seconds.is_some_and(|age| age < LONG_STEADY_SECONDS);
        let still_drains =
            |from: &f64| is_plugged && is_moving && level.is_some_and(|level| level < from + CAUGHT_UP);
        let draining_from = self.draining_from.filter(still_drains).or(level.filter(|_| is_draining));
        let is_discharging = !is_plugged || draining_from.is_some();
        let becomes_low = level.is_some_and(|level| level <= LOW_BATTERY) && battery.confidence >= CONFIRMED;
        let stays_low = had("battery_low") && level.is_some_and(|level| level <= RECOVERED_BATTERY);
        let is_low = is_discharging && (becomes_low || stays_low);
        let is_strained = |name, key| value(key) == "critical" || (had(name) && value(key) == "high");
        let all = [
            ("battery_low", "the battery is low", is_low),
            ("draining", DRAINING, draining_from.is_some()),
            ("hot", "the device is very hot", is_strained("hot", key::THERMAL_STRAIN)),
            ("memory_full", "memory is nearly full", is_strained("memory_full", key::MEMORY_STRAIN)),
            ("disk_full", "the disk is nearly full", is_strained("disk_full", key::DISK_STRAIN)),
        ];
        let descriptions = all
            .into_iter()
            .filter(|(.., holds)| *holds)
            .map(|(name, description, _)| (name, description))
            .collect();
        Self { descriptions, draining_from }
    }
}
