//! Builds the line about the device that is added to each turn. It states facts, and never instructs the
//! agent.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::BeliefState;
use crate::base::text;
use crate::device::plexus::key::{self, Key};

const RECENT: SignedDuration = SignedDuration::from_mins(15);

/// Whether a value is worth mentioning even if it has not changed.
type IsNotable = fn(&Value) -> bool;

/// The beliefs to include when their value matters or has recently changed. The user's activity is not among
/// them: the agent must ask for that.
const SUMMARY_KEYS: [(Key, IsNotable); 14] = [
    (key::BATTERY_LEVEL, |_| true),
    (key::POWER_SOURCE, |_| true),
    (key::TIME_LEFT, |_| true),
    (key::CONNECTIVITY, |value| value != "full"),
    (key::METERED, |value| value == true),
    (key::THERMAL_STRAIN, |value| value != "none"),
    (key::MEMORY_STRAIN, |value| value != "none"),
    (key::DISK_STRAIN, |value| value != "none"),
    (key::LOCKED, |value| value == true),
    (key::QUIET, |value| value == true),
    (key::SHARED, |value| value == true),
    (key::BEARER, |_| false),
    (key::DOCKED, |_| false),
    (key::DISPLAYS, |_| false),
];

pub fn line(state: &BeliefState, now: Timestamp) -> Option<String> {
    let facts = SUMMARY_KEYS.into_iter().filter_map(|(key, is_notable)| {
        let belief = state.plexus.belief(key, now);
        let value = belief.value?;
        let changed = state.changed.get(key.name).map(|changed| now.duration_since(*changed));
        let changed = changed.filter(|age| *age < RECENT && !value.is_number());
        let since =
            changed.map(|age| format!(" (changed {} ago)", text::format_duration(age.as_secs().max(0))));
        let unsure = if belief.confidence < 0.5 { " (unsure)" } else { "" };
        (is_notable(&value) || since.is_some())
            .then(|| format!("{} {}{}{unsure}", key.name, key.describe(&value), since.unwrap_or_default()))
    });
    let line = text::list(facts.chain(state.concerns.descriptions.values().map(ToString::to_string)));
    (!line.is_empty()).then_some(line)
}
