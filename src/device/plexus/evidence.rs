//! Evidence is what one source reports about one key. `Held` is the state that Plexus keeps for it.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::fuse::Witness;
use super::key::{self, Key, Kind};
use super::readings::Readings;
use crate::base::protocol::Trend;

/// How long a lost source's last evidence still counts, which is about the time that a restart takes.
const GRACE: SignedDuration = SignedDuration::from_secs(3);
/// A switch that changes this often within `FLAP_SPAN` is ignored until it has been stable for `CALM`.
const FLAPS: usize = 4;
const FLAP_SPAN: SignedDuration = SignedDuration::from_secs(10);
const CALM: SignedDuration = SignedDuration::from_secs(2);
/// A fading reading is unknown after this many half-lives.
const HALF_LIVES: i32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    pub key: Key,
    pub value: Value,
    weight: f64,
    origin: Option<&'static str>,
    half_life: Option<SignedDuration>,
    taken: Option<Timestamp>,
}

impl Evidence {
    /// Creates evidence that does not age, for a source that reports every change. `weight` is the trust in
    /// the source, from 0 to 1. A null value means "unknown", and also withdraws a reported lock.
    pub fn new(key: Key, value: impl Into<Value>, weight: f64) -> Self {
        Self {
            key,
            value: value.into(),
            weight: weight.clamp(0.0, 1.0),
            origin: None,
            half_life: None,
            taken: None,
        }
    }

    /// Marks the evidence as relayed from `origin`. All sources with the same origin count as one witness.
    pub fn repeating(self, origin: &'static str) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// Marks the evidence as a sample whose changes are not reported, so its weight decays with `half_life`.
    pub fn fading(self, half_life: SignedDuration) -> Self {
        Self { half_life: Some(half_life), ..self }
    }

    /// Sets the time of the original reading, for evidence that is being reported again.
    pub fn taken(self, time: Timestamp) -> Self {
        Self { taken: Some(time), ..self }
    }

    fn time(&self, now: Timestamp) -> Timestamp {
        self.taken.map_or(now, |taken| taken.min(now))
    }
}

pub(super) struct Held {
    pub evidence: Evidence,
    pub readings: Readings,
    /// When the current value was first reported.
    since: Timestamp,
    heard: Timestamp,
    /// When the source was lost.
    lost: Option<Timestamp>,
    changes: Vec<Timestamp>,
    /// The newest value of a flapping switch, held back until the switch is stable.
    waiting: Option<Value>,
}

impl Held {
    pub fn new(evidence: Evidence, now: Timestamp) -> Self {
        let mut readings = Readings::default();
        readings.add(&evidence.value, now);
        let heard = evidence.time(now);
        Self { evidence, readings, since: now, heard, lost: None, changes: Vec::new(), waiting: None }
    }

    pub fn hear(&mut self, mut evidence: Evidence, now: Timestamp) {
        if evidence.value != *self.waiting.as_ref().unwrap_or(&self.evidence.value) {
            self.changes.retain(|change| now.duration_since(*change) < FLAP_SPAN);
            self.changes.push(now);
            self.changes.drain(..self.changes.len().saturating_sub(FLAPS));
        }
        let is_news = self.changes.last() == Some(&now) && self.changes.len() == FLAPS;
        if evidence.key.kind == Kind::Switch && (is_news || self.waiting.is_some()) {
            self.waiting = Some(std::mem::replace(&mut evidence.value, self.evidence.value.clone()));
        }
        if evidence.value != self.evidence.value {
            self.since = now;
        }
        self.readings.add(&evidence.value, now);
        (self.heard, self.evidence, self.lost) = (evidence.time(now), evidence, None);
    }

    pub fn lose(&mut self, now: Timestamp) {
        self.lost.get_or_insert(now);
    }

    pub fn is_lost(&self) -> bool {
        self.lost.is_some()
    }

    /// Whether this reports a locked session. A lock outlives its source, since a crashed locker unlocks
    /// nothing.
    pub fn is_lock(&self) -> bool {
        self.evidence.key == key::LOCKED && self.evidence.value == true
    }

    /// Whether this is an old sample that `other` supersedes, with a later reading from the same origin.
    pub fn is_overtaken_by(&self, other: &Self) -> bool {
        let own = &self.evidence;
        let others = &other.evidence;
        let is_later_look = own.origin.is_some() && own.origin == others.origin && self.heard < other.since;
        own.half_life.is_some() && is_later_look && own.value != others.value && !other.is_lost()
    }

    /// Applies the value of a switch that is stable again, and accepts a jump that has lasted. Returns
    /// whether this evidence should still be kept.
    pub fn settle(&mut self, now: Timestamp) -> bool {
        self.follow_clock(now);
        self.readings.settle(now);
        if self.calm_at().is_some_and(|calm| calm <= now) {
            self.changes.clear();
            if let Some(value) = self.waiting.take().filter(|value| *value != self.evidence.value) {
                (self.evidence.value, self.since) = (value, now);
            }
        }
        self.forgotten_at().is_none_or(|end| now < end)
    }

    /// Clamps all times to `now`. Otherwise, setting the clock back would prolong each wait by that amount.
    fn follow_clock(&mut self, now: Timestamp) {
        let times = [&mut self.since, &mut self.heard].into_iter().chain(&mut self.lost);
        times.chain(&mut self.changes).for_each(|time| *time = now.min(*time));
    }

    /// Returns the times at which the belief changes without new evidence.
    pub fn deadlines(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        [self.calm_at(), self.forgotten_at(), self.confirmed_at(), self.faded_at().filter(|end| *end > now)]
            .into_iter()
            .flatten()
    }

    fn confirmed_at(&self) -> Option<Timestamp> {
        self.readings.confirmed_at().filter(|_| self.evidence.key == key::BATTERY_LEVEL)
    }

    fn calm_at(&self) -> Option<Timestamp> {
        self.waiting.as_ref().and(self.changes.last()?.checked_add(CALM).ok())
    }

    fn forgotten_at(&self) -> Option<Timestamp> {
        self.lost.filter(|_| !self.is_lock())?.checked_add(GRACE).ok()
    }

    fn faded_at(&self) -> Option<Timestamp> {
        self.heard.checked_add(self.evidence.half_life? * HALF_LIVES).ok()
    }

    pub fn witness(&self, source: &'static str, now: Timestamp) -> Witness {
        let Evidence { value, weight, origin, half_life, .. } = self.evidence.clone();
        let age = |time| now.duration_since(time).max(SignedDuration::ZERO);
        let (trust, doubt) = self.doubt(source).map_or((1.0, None), |(trust, doubt)| (trust, Some(doubt)));
        let freshness = match half_life {
            _ if self.faded_at().is_some_and(|end| end <= now) => 0.0,
            Some(half_life) => 0.5_f64.powf(age(self.heard).div_duration_f64(half_life)),
            None => 1.0,
        };
        let is_unconfirmed = self.confirmed_at().is_some();
        let basis = match half_life {
            _ if is_unconfirmed => "a jump that nothing has confirmed yet",
            _ if self.is_lost() => "and has gone since",
            Some(_) => "in a sample that counts for less as it ages",
            None => "and would tell of a change",
        };
        Witness {
            source,
            origin: origin.unwrap_or(source),
            weight: weight * trust * if is_unconfirmed { 0.7 } else { 1.0 },
            freshness,
            age: age(if half_life.is_some() { self.heard } else { self.since }),
            trend: if value.is_number() { self.readings.trend(now) } else { Trend::Steady },
            value,
            basis: basis.into(),
            doubt,
        }
    }

    /// If the evidence is doubtful, returns the factor to apply to its weight, and the reason.
    fn doubt(&self, source: &str) -> Option<(f64, String)> {
        if self.is_lost() {
            return Some((0.5, format!("stale, since {source} has gone")));
        }
        self.waiting.as_ref().map(|_| (0.6, format!("{source} keeps changing its word")))
    }
}
