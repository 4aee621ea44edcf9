//! Evidence is what one source reports about one key. `TrackedEvidence` adds the state that Plexus keeps
//! for it.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::fuse::Witness;
use super::key::{self, Key, Kind};
use super::readings::Readings;
use crate::base::protocol::Trend;

/// How long a lost source's last evidence still counts, which is about the time that a restart takes.
const GRACE: SignedDuration = SignedDuration::from_secs(3);
/// A switch that changes this often within `FLAP_SPAN` is ignored until it has been stable for
/// `STABLE_AFTER`.
const FLAPS: usize = 4;
const FLAP_SPAN: SignedDuration = SignedDuration::from_secs(10);
const STABLE_AFTER: SignedDuration = SignedDuration::from_secs(2);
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

pub(super) struct TrackedEvidence {
    pub evidence: Evidence,
    pub readings: Readings,
    /// When the current value was first reported.
    since: Timestamp,
    reported_at: Timestamp,
    /// When the source was lost.
    lost_at: Option<Timestamp>,
    changes: Vec<Timestamp>,
    /// The newest value of a flapping switch, held back until the switch is stable.
    pending: Option<Value>,
}

impl TrackedEvidence {
    pub fn new(evidence: Evidence, now: Timestamp) -> Self {
        let mut readings = Readings::default();
        readings.add(&evidence.value, now);
        let reported_at = evidence.time(now);
        Self {
            evidence,
            readings,
            since: now,
            reported_at,
            lost_at: None,
            changes: Vec::new(),
            pending: None,
        }
    }

    pub fn update(&mut self, mut evidence: Evidence, now: Timestamp) {
        if evidence.value != *self.pending.as_ref().unwrap_or(&self.evidence.value) {
            self.changes.retain(|change| now.duration_since(*change) < FLAP_SPAN);
            self.changes.push(now);
            self.changes.drain(..self.changes.len().saturating_sub(FLAPS));
        }
        let is_flapping = self.changes.last() == Some(&now) && self.changes.len() == FLAPS;
        if evidence.key.kind == Kind::Switch && (is_flapping || self.pending.is_some()) {
            self.pending = Some(std::mem::replace(&mut evidence.value, self.evidence.value.clone()));
        }
        if evidence.value != self.evidence.value {
            self.since = now;
        }
        self.readings.add(&evidence.value, now);
        self.reported_at = evidence.time(now);
        self.evidence = evidence;
        self.lost_at = None;
    }

    pub fn lose(&mut self, now: Timestamp) {
        self.lost_at.get_or_insert(now);
    }

    pub fn is_lost(&self) -> bool {
        self.lost_at.is_some()
    }

    /// Whether this reports a locked session. A lock outlives its source, since a crashed locker unlocks
    /// nothing.
    pub fn is_lock(&self) -> bool {
        self.evidence.key == key::LOCKED && self.evidence.value == true
    }

    /// Whether this is an old sample that `other` supersedes, with a later reading from the same origin.
    pub fn is_superseded_by(&self, other: &Self) -> bool {
        let own = &self.evidence;
        let others = &other.evidence;
        let is_later_reading =
            own.origin.is_some() && own.origin == others.origin && self.reported_at < other.since;
        own.half_life.is_some() && is_later_reading && own.value != others.value && !other.is_lost()
    }

    /// Applies the value of a switch that is stable again, and accepts a jump that has lasted. Returns
    /// whether this evidence should still be kept.
    pub fn settle(&mut self, now: Timestamp) -> bool {
        self.follow_clock(now);
        self.readings.settle(now);
        if self.stable_at().is_some_and(|time| time <= now) {
            self.changes.clear();
            if let Some(value) = self.pending.take().filter(|value| *value != self.evidence.value) {
                self.evidence.value = value;
                self.since = now;
            }
        }
        self.expires_at().is_none_or(|end| now < end)
    }

    /// Clamps all times to `now`. Otherwise, setting the clock back would prolong each wait by that amount.
    fn follow_clock(&mut self, now: Timestamp) {
        let times = [&mut self.since, &mut self.reported_at].into_iter().chain(&mut self.lost_at);
        times.chain(&mut self.changes).for_each(|time| *time = now.min(*time));
    }

    /// Returns the times at which the belief changes without new evidence.
    pub fn deadlines(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        [self.stable_at(), self.expires_at(), self.confirmed_at(), self.faded_at().filter(|end| *end > now)]
            .into_iter()
            .flatten()
    }

    fn confirmed_at(&self) -> Option<Timestamp> {
        self.readings.confirmed_at().filter(|_| self.evidence.key == key::BATTERY_LEVEL)
    }

    fn stable_at(&self) -> Option<Timestamp> {
        self.pending.as_ref().and(self.changes.last()?.checked_add(STABLE_AFTER).ok())
    }

    fn expires_at(&self) -> Option<Timestamp> {
        if self.is_lock() {
            return None;
        }
        self.lost_at?.checked_add(GRACE).ok()
    }

    fn faded_at(&self) -> Option<Timestamp> {
        self.reported_at.checked_add(self.evidence.half_life? * HALF_LIVES).ok()
    }

    pub fn witness(&self, source: &'static str, now: Timestamp) -> Witness {
        let Evidence { value, weight, origin, half_life, .. } = self.evidence.clone();
        let age = |time| now.duration_since(time).max(SignedDuration::ZERO);
        let (trust, doubt) = self.doubt(source).map_or((1.0, None), |(trust, doubt)| (trust, Some(doubt)));
        let freshness = match half_life {
            None => 1.0,
            Some(_) if self.faded_at().is_some_and(|end| end <= now) => 0.0,
            Some(half_life) => 0.5_f64.powf(age(self.reported_at).div_duration_f64(half_life)),
        };
        let is_unconfirmed = self.confirmed_at().is_some();
        let basis = if is_unconfirmed {
            "a jump that nothing has confirmed yet"
        } else if self.is_lost() {
            "and has gone since"
        } else if half_life.is_some() {
            "in a sample that counts for less as it ages"
        } else {
            "and would tell of a change"
        };
        Witness {
            source,
            origin: origin.unwrap_or(source),
            weight: weight * trust * if is_unconfirmed { 0.7 } else { 1.0 },
            freshness,
            age: age(if half_life.is_some() { self.reported_at } else { self.since }),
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
        self.pending.as_ref().map(|_| (0.6, format!("{source} keeps changing its word")))
    }
}
