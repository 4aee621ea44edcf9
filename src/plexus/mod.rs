//! Plexus turns evidence into beliefs. It is pure: evidence and a time go in, beliefs come out.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::protocol::{Belief, Trend};

pub const BATTERY_LEVEL: &str = "battery.level";
pub const BATTERY_TIME_LEFT: &str = "battery.time_left";
pub const POWER_SOURCE: &str = "power.source";
pub const SESSION_LOCKED: &str = "session.locked";

/// Always reported, as unknown while no source speaks of them.
const KEYS: [&str; 10] = [
    BATTERY_LEVEL,
    BATTERY_TIME_LEFT,
    POWER_SOURCE,
    SESSION_LOCKED,
    "user.presence",
    "user.focus",
    "user.interruptible",
    "device.placement",
    "device.form_factor",
    "light.level",
];

pub type Beliefs = BTreeMap<String, Belief>;

/// What one source says about one key.
#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    pub key: &'static str,
    pub value: Value,
    /// How far the source can be trusted on this key, from 0 to 1.
    pub weight: f64,
}

struct Held {
    evidence: Evidence,
    since: Timestamp,
    trend: Trend,
}

#[derive(Default)]
pub struct Plexus {
    by_source: BTreeMap<&'static str, Vec<Held>>,
}

impl Plexus {
    /// Replaces all that `source` said before. Tells whether any of it changed.
    pub fn hear(&mut self, source: &'static str, evidence: Vec<Evidence>, now: Timestamp) -> bool {
        let before = self.by_source.remove(source).unwrap_or_default();
        let changed = !before.iter().map(|held| &held.evidence).eq(&evidence);
        let hold = |evidence: Evidence| match before.iter().find(|held| held.evidence.key == evidence.key) {
            Some(held) if held.evidence.value == evidence.value => {
                Held { evidence, since: held.since, trend: held.trend }
            }
            held => Held {
                trend: trend(held.map(|held| &held.evidence.value), &evidence.value),
                evidence,
                since: now,
            },
        };
        self.by_source.insert(source, evidence.into_iter().map(hold).collect());
        changed
    }

    pub fn beliefs(&self, now: Timestamp) -> Beliefs {
        KEYS.iter().map(|key| ((*key).to_owned(), self.belief(key, now))).collect()
    }

    /// The weightiest witness gives the value.
    pub fn belief(&self, key: &str, now: Timestamp) -> Belief {
        let all =
            self.by_source.iter().flat_map(|(source, held)| held.iter().map(move |held| (source, held)));
        let witnesses = all.filter(|(_, held)| held.evidence.key == key);
        let Some((source, held)) =
            witnesses.max_by(|a, b| a.1.evidence.weight.total_cmp(&b.1.evidence.weight))
        else {
            return Belief::default();
        };
        Belief {
            value: Some(held.evidence.value.clone()),
            confidence: held.evidence.weight,
            trend: held.trend,
            age_seconds: Some(now.duration_since(held.since).as_secs().max(0)),
            sources: vec![(*source).to_owned()],
            conflicts: Vec::new(),
        }
    }
}

fn trend(before: Option<&Value>, now: &Value) -> Trend {
    match now.as_f64().zip(before.and_then(Value::as_f64)).map(|(now, before)| now.total_cmp(&before)) {
        Some(Ordering::Greater) => Trend::Rising,
        Some(Ordering::Less) => Trend::Falling,
        Some(Ordering::Equal) => Trend::Steady,
        None => Trend::Unknown,
    }
}
