//! What is wrong with the device. Each concern begins once and ends once, however the readings wobble.

use std::collections::BTreeMap;

use super::key::{self, Key};
use super::{Beliefs, DRAINING};

const LOW_BATTERY: f64 = 10.0;
const RECOVERED_BATTERY: f64 = 15.0;
/// A reading that jumped is less sure than this until a second one confirms it.
const CONFIRMED: f64 = 0.75;

/// A few words for each, by a name that programs can rely on.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Concerns(pub BTreeMap<&'static str, &'static str>);

impl Concerns {
    /// The concerns that follow on these.
    pub fn next(&self, beliefs: &Beliefs) -> Self {
        let had = |name| self.0.contains_key(name);
        let value = |key: Key| beliefs[key.name].value.clone().unwrap_or_default();
        let is_draining = beliefs[key::POWER_SOURCE.name].conflicts.iter().any(|it| it == DRAINING);
        let is_low = match value(key::BATTERY_LEVEL).as_f64() {
            _ if value(key::POWER_SOURCE) == "ac" && !is_draining && !had("battery_low") => false,
            Some(level) if had("battery_low") => level <= RECOVERED_BATTERY,
            Some(level) => level <= LOW_BATTERY && beliefs[key::BATTERY_LEVEL.name].confidence >= CONFIRMED,
            None => had("battery_low"),
        };
        let is_strained = |name, key| value(key) == "critical" || (had(name) && value(key) != "none");
        let all = [
            ("battery_low", "the battery is low", is_low),
            ("draining", DRAINING, is_draining),
            ("hot", "the device is very hot", is_strained("hot", key::THERMAL_STRAIN)),
            ("memory_full", "memory is nearly full", is_strained("memory_full", key::MEMORY_STRAIN)),
            ("disk_full", "the disk is nearly full", is_strained("disk_full", key::DISK_STRAIN)),
        ];
        Self(all.into_iter().filter(|(.., holds)| *holds).map(|(name, words, _)| (name, words)).collect())
    }
}
