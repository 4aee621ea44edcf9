//! Plexus turns evidence into beliefs. It is pure: evidence and a time go in, beliefs come out.

mod baseline;
mod concerns;
mod evidence;
mod explain;
mod fuse;
mod infer;
pub mod key;
mod readings;

use std::collections::BTreeMap;

pub use baseline::{Baselines, Observation};
pub use concerns::Concerns;
pub use evidence::Evidence;
use evidence::TrackedEvidence;
use fuse::Witness;
use jiff::Timestamp;
use key::Key;
use readings::Drain;

use crate::base::protocol::Belief;

// The origins that several sources relay. See `Evidence::repeating`.
pub const GAUGE: &str = "the kernel's power supplies";
pub const LOCKED_HINT: &str = "logind's locked hint";
pub const COMPOSITOR: &str = "the compositor";
pub const SENSORS: &str = "the sensors";

const DRAINING: &str = "plugged in but draining";

/// All beliefs, keyed by their key's name.
pub type Beliefs = BTreeMap<String, Belief>;

#[derive(Default)]
pub struct Plexus {
    tracked: BTreeMap<(Key, &'static str), TrackedEvidence>,
}

/// What one source reports of the power source and the wake time. A change in either invalidates the
/// battery's history.
struct PowerState {
    power_source: Option<serde_json::Value>,
    woke_at: Option<serde_json::Value>,
}

impl Plexus {
    /// Replaces all the evidence from `source`.
    pub fn set_evidence(&mut self, source: &'static str, evidence: Vec<Evidence>, now: Timestamp) {
        let power_before = self.power_state(source);
        let had_lock = self.has_lock_from(source);
        self.tracked.retain(|(key, from), tracked| {
            let is_withdrawn = *from == source && evidence.iter().all(|new| new.key != *key);
            if is_withdrawn {
                tracked.lose(now);
            }
            !is_withdrawn || tracked.is_lock()
        });
        let is_unlock = had_lock && evidence.iter().any(|new| new.key == key::LOCKED && new.value == false);
        for evidence in evidence {
            self.amend(source, evidence, now);
        }
        if is_unlock {
            self.drop_lost_locks();
        }
        self.check_power_change(source, &power_before);
    }

    /// Updates one piece of evidence from `source`, and keeps the rest.
    pub fn amend(&mut self, source: &'static str, evidence: Evidence, now: Timestamp) {
        let place = (evidence.key, source);
        if evidence.value.is_null() {
            self.tracked.remove(&place);
        } else if let Some(tracked) = self.tracked.get_mut(&place) {
            tracked.update(evidence, now);
        } else {
            self.tracked.insert(place, TrackedEvidence::new(evidence, now));
        }
    }

    /// Handles a reported unlock, by dropping the locks whose sources are lost.
    pub fn drop_lost_locks(&mut self) {
        self.tracked.retain(|_, tracked| !(tracked.is_lock() && tracked.is_lost()));
    }

    /// Marks `source` as lost. Its evidence counts for less and soon expires, though a lock never expires.
    pub fn lose(&mut self, source: &'static str, now: Timestamp) {
        let of_source = self.tracked.iter_mut().filter(|((_, from), _)| *from == source);
        for (_, tracked) in of_source {
            tracked.lose(now);
        }
    }

    /// Applies timed changes: drops expired evidence, and accepts the values of switches that are stable
    /// again.
    pub fn settle(&mut self, now: Timestamp) {
        let sources: Vec<_> =
            self.evidence_for(key::POWER_SOURCE).map(|(from, _)| (from, self.power_state(from))).collect();
        self.tracked.retain(|_, tracked| tracked.settle(now));
        for (source, power_before) in sources {
            self.check_power_change(source, &power_before);
        }
    }

    /// Returns when a belief will next change without new evidence.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        self.tracked.values().flat_map(|tracked| tracked.deadlines(now)).min()
    }

    pub fn beliefs(&self, now: Timestamp) -> Beliefs {
        key::ALL.iter().map(|key| (key.name.to_owned(), self.belief(*key, now))).collect()
    }

    pub fn belief(&self, key: Key, now: Timestamp) -> Belief {
        fuse::fuse(key, &self.witnesses(key, now))
    }

    fn witnesses(&self, key: Key, now: Timestamp) -> Vec<Witness> {
        let has_live_source = self.evidence_for(key).any(|(_, tracked)| !tracked.is_lost());
        let counted = self
            .evidence_for(key)
            .filter(|(_, tracked)| !has_live_source || !tracked.is_lost() || tracked.is_lock());
        let counted = counted
            .filter(|(_, tracked)| self.evidence_for(key).all(|(_, other)| !tracked.is_superseded_by(other)));
        let stated =
            counted.map(|(source, tracked)| self.discount_if_draining(tracked.witness(source, now), key));
        stated.chain(infer::infer(key, self, now)).collect()
    }

    /// Doubts a claim of external power while the battery drains: a weak charger reports "charging" all the
    /// same.
    fn discount_if_draining(&self, witness: Witness, key: Key) -> Witness {
        let claims_power = (key == key::POWER_SOURCE && witness.value == "ac")
            || (key == key::BATTERY_STATE && witness.value == "charging");
        if claims_power && self.drain().is_some() {
            return Witness { weight: 0.7 * witness.weight, doubt: Some(DRAINING.into()), ..witness };
        }
        witness
    }

    fn drain(&self) -> Option<Drain> {
        self.evidence_for(key::BATTERY_LEVEL)
            .filter_map(|(_, tracked)| tracked.readings.drain())
            .max_by_key(|it| it.span)
    }

    fn evidence_for(&self, key: Key) -> impl Iterator<Item = (&'static str, &TrackedEvidence)> {
        let from_here = self.tracked.range((key, "")..).take_while(move |((other, _), _)| *other == key);
        from_here.map(|((_, source), tracked)| (*source, tracked))
    }

    pub fn has_lock_from(&self, source: &'static str) -> bool {
        self.tracked.get(&(key::LOCKED, source)).is_some_and(TrackedEvidence::is_lock)
    }

    fn power_state(&self, source: &'static str) -> PowerState {
        let value = |key: Key| self.tracked.get(&(key, source)).map(|tracked| tracked.evidence.value.clone());
        PowerState { power_source: value(key::POWER_SOURCE), woke_at: value(key::WOKE_AT) }
    }

    /// Restarts the battery's history if the power source has changed or the device has slept since `before`.
    fn check_power_change(&mut self, source: &'static str, before: &PowerState) {
        let after = self.power_state(source);
        let has_source_changed = after.power_source.is_some()
            && before.power_source.is_some()
            && after.power_source != before.power_source;
        let has_slept = after.woke_at.is_some() && after.woke_at != before.woke_at;
        if has_source_changed || has_slept {
            let levels = self.tracked.iter_mut().filter(|((key, _), _)| *key == key::BATTERY_LEVEL);
            for (_, tracked) in levels {
                tracked.readings.restart();
            }
        }
    }
}

#[cfg(test)]
mod tests;
