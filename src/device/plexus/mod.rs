//! Plexus turns evidence into beliefs. It is pure: evidence and a time go in, beliefs come out.

mod concerns;
mod evidence;
mod explain;
mod fuse;
mod infer;
pub mod key;
mod readings;

use std::collections::BTreeMap;

pub use concerns::Concerns;
pub use evidence::Evidence;
use evidence::Held;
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
    held: BTreeMap<(Key, &'static str), Held>,
}

impl Plexus {
    /// Replaces all the evidence from `source`.
    pub fn hear(&mut self, source: &'static str, evidence: Vec<Evidence>, now: Timestamp) {
        let epoch = self.epoch(source);
        let had_lock = self.has_lock_from(source);
        self.held.retain(|(key, from), held| {
            let is_withdrawn = *from == source && evidence.iter().all(|said| said.key != *key);
            if is_withdrawn {
                held.lose(now);
            }
            !is_withdrawn || held.is_lock()
        });
        let is_unlock =
            had_lock && evidence.iter().any(|said| said.key == key::LOCKED && said.value == false);
        for evidence in evidence {
            self.amend(source, evidence, now);
        }
        if is_unlock {
            self.hear_of_unlock();
        }
        self.notice_new_epoch(source, &epoch);
    }

    /// Updates one piece of evidence from `source`, and keeps the rest.
    pub fn amend(&mut self, source: &'static str, evidence: Evidence, now: Timestamp) {
        let place = (evidence.key, source);
        match self.held.get_mut(&place) {
            _ if evidence.value.is_null() => drop(self.held.remove(&place)),
            Some(held) => held.hear(evidence, now),
            None => drop(self.held.insert(place, Held::new(evidence, now))),
        }
    }

    /// Handles a reported unlock, by dropping the locks whose sources are lost.
    pub fn hear_of_unlock(&mut self) {
        self.held.retain(|_, held| !(held.is_lock() && held.is_lost()));
    }

    /// Marks `source` as lost. Its evidence counts for less and soon expires, though a lock never expires.
    pub fn lose(&mut self, source: &'static str, now: Timestamp) {
        let of_source = self.held.iter_mut().filter(|((_, from), _)| *from == source);
        of_source.for_each(|(_, held)| held.lose(now));
    }

    /// Applies timed changes: drops expired evidence, and accepts the values of switches that are stable
    /// again.
    pub fn settle(&mut self, now: Timestamp) {
        let sources: Vec<_> =
            self.about(key::POWER_SOURCE).map(|(from, _)| (from, self.epoch(from))).collect();
        self.held.retain(|_, held| held.settle(now));
        for (source, epoch) in sources {
            self.notice_new_epoch(source, &epoch);
        }
    }

    /// Returns when a belief will next change without new evidence.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        self.held.values().flat_map(|held| held.deadlines(now)).min()
    }

    pub fn beliefs(&self, now: Timestamp) -> Beliefs {
        key::ALL.iter().map(|key| (key.name.to_owned(), self.belief(*key, now))).collect()
    }

    pub fn belief(&self, key: Key, now: Timestamp) -> Belief {
        fuse::fuse(key, &self.witnesses(key, now))
    }

    fn witnesses(&self, key: Key, now: Timestamp) -> Vec<Witness> {
        let has_live_word = self.about(key).any(|(_, held)| !held.is_lost());
        let counted = self.about(key).filter(|(_, held)| !has_live_word || !held.is_lost() || held.is_lock());
        let counted =
            counted.filter(|(_, held)| self.about(key).all(|(_, other)| !held.is_overtaken_by(other)));
        let stated = counted.map(|(source, held)| self.against_the_trend(held.witness(source, now), key));
        stated.chain(infer::infer(key, self, now)).collect()
    }

    /// Doubts a claim of external power while the battery drains: a weak charger reports "charging" all the
    /// same.
    fn against_the_trend(&self, witness: Witness, key: Key) -> Witness {
        let claims_power = (key == key::POWER_SOURCE && witness.value == "ac")
            || (key == key::BATTERY_STATE && witness.value == "charging");
        if claims_power && self.drain().is_some() {
            return Witness { weight: 0.7 * witness.weight, doubt: Some(DRAINING.into()), ..witness };
        }
        witness
    }

    fn drain(&self) -> Option<Drain> {
        self.about(key::BATTERY_LEVEL).filter_map(|(_, held)| held.readings.drain()).max_by_key(|it| it.span)
    }

    fn about(&self, key: Key) -> impl Iterator<Item = (&'static str, &Held)> {
        let from_here = self.held.range((key, "")..).take_while(move |((about, _), _)| *about == key);
        from_here.map(|((_, source), held)| (*source, held))
    }

    pub fn has_lock_from(&self, source: &'static str) -> bool {
        self.held.get(&(key::LOCKED, source)).is_some_and(Held::is_lock)
    }

    /// Returns the power source and wake time from `source`. A change in either invalidates the battery's
    /// history.
    fn epoch(&self, source: &'static str) -> [Option<serde_json::Value>; 2] {
        [key::POWER_SOURCE, key::WOKE_AT]
            .map(|key| self.held.get(&(key, source)).map(|held| held.evidence.value.clone()))
    }

    fn notice_new_epoch(&mut self, source: &'static str, before: &[Option<serde_json::Value>; 2]) {
        let [power, sleep] = self.epoch(source);
        let was_plugged = power.is_some() && before[0].is_some() && power != before[0];
        if was_plugged || (sleep.is_some() && sleep != before[1]) {
            let levels = self.held.iter_mut().filter(|((key, _), _)| *key == key::BATTERY_LEVEL);
            levels.for_each(|(_, held)| held.readings.start_anew());
        }
    }
}

#[cfg(test)]
mod tests;
