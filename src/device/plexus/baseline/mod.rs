//! Learns what is usual for this device, and finds departures from it. It does no I/O and reads no clock.

mod disk;
mod drain;
mod histogram;
mod hours;
mod measure;

use disk::DiskUse;
use drain::DrainMeter;
use hours::Hours;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use measure::{Measure, Tracker};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Beliefs;
use super::key::{self, Key};
use crate::base::protocol::{Baseline, Topic};

/// On how many days something must have been read before any reading counts as unusual.
const MIN_DAYS: usize = 5;
/// An older sample has been seen before, or says little about the present.
const MAX_SAMPLE_AGE_SECONDS: i64 = 60;
/// Load and heat count at most this often, so that one busy conversation is not taken for a long time.
const SAMPLE_INTERVAL: SignedDuration = SignedDuration::from_mins(30);

/// The beliefs that are learned from, at one moment. `None` is unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observation {
    pub battery_level: Option<f64>,
    /// Whether the device is awake and on battery.
    pub is_discharging: bool,
    pub woke_at: Option<Value>,
    pub is_present: Option<bool>,
    pub load: Option<f64>,
    pub temperature: Option<f64>,
    pub disk: Option<f64>,
}

impl Observation {
    pub fn of(beliefs: &Beliefs) -> Self {
        let value = |key: Key| beliefs[key.name].value.clone().unwrap_or_default();
        let is_fresh = |key: Key| beliefs[key.name].age_seconds.is_some_and(|it| it < MAX_SAMPLE_AGE_SECONDS);
        let sample = |key: Key| value(key).as_f64().filter(|_| is_fresh(key));
        Self {
            battery_level: value(key::BATTERY_LEVEL).as_f64(),
            is_discharging: value(key::POWER_SOURCE) == "battery" && value(key::SLEEPING) != true,
            woke_at: beliefs[key::WOKE_AT.name].value.clone(),
            is_present: value(key::PRESENCE).as_str().map(|presence| presence == "present"),
            load: sample(key::LOAD),
            temperature: sample(key::TEMPERATURE),
            disk: sample(key::DISK),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baselines {
    drain: Tracker,
    idle_drain: Tracker,
    heat: Tracker,
    load: Tracker,
    disk: DiskUse,
    hours: Hours,
    #[serde(skip)]
    meter: DrainMeter,
}

impl Baselines {
    pub fn observe(&mut self, seen: &Observation, now: &ZonedDateTime) {
        if let Some(drain) = self.meter.observe(seen, now.timestamp()) {
            if drain.is_idle {
                self.idle_drain.add(&measure::IDLE_DRAIN, drain.per_hour, now);
                self.drain.pause();
            } else {
                self.drain.add(&measure::DRAIN, drain.per_hour, now);
                self.idle_drain.pause();
            }
        }
        if !seen.is_discharging {
            self.drain.pause();
            self.idle_drain.pause();
        }
        let samples =
            [(&mut self.heat, &measure::HEAT, seen.temperature), (&mut self.load, &measure::LOAD, seen.load)];
        for (tracker, measure, value) in samples {
            match value {
                Some(value) if tracker.was_read_within(SAMPLE_INTERVAL, now) => {
                    tracker.compare(measure, value, now);
                }
                Some(value) => tracker.add(measure, value, now),
                None => {}
            }
        }
        for tracker in [&mut self.drain, &mut self.idle_drain, &mut self.heat, &mut self.load] {
            tracker.expire(now.timestamp());
        }
        if let Some(percent) = seen.disk {
            self.disk.add(percent, now.date());
        }
        self.hours.observe(seen.is_present == Some(true), now);
    }

    /// Returns the part that is saved, without the measurements that are under way.
    pub fn summaries(mut self) -> Self {
        self.meter = DrainMeter::default();
        self.hours.forget_presence();
        self
    }

    /// Says of each measure what is usual at this time, and how the present departs from that.
    pub fn describe(&self, now: &ZonedDateTime) -> Vec<Baseline> {
        let power = self.trackers().map(|(tracker, measure)| tracker.describe(measure, now));
        power.into_iter().chain([self.disk.describe(now.date()), self.hours.describe(now)]).collect()
    }

    /// Returns the topics that have a lasting departure, even if it does not show at the moment.
    pub fn lasting(&self) -> Vec<Topic> {
        let has_power = self.trackers().iter().any(|(tracker, _)| tracker.is_lasting());
        let all = [(Topic::Power, has_power), (Topic::Disk, self.disk.is_lasting())];
        all.into_iter().filter(|(_, is_lasting)| *is_lasting).map(|(topic, _)| topic).collect()
    }

    /// Returns the span in which the present departure in drain, heat or load began, if there is one.
    pub fn onset(&self, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
        self.trackers().iter().filter_map(|(tracker, _)| tracker.onset(now)).min_by_key(|(_, end)| *end)
    }

    fn trackers(&self) -> [(&Tracker, &'static Measure); 4] {
        [
            (&self.drain, &measure::DRAIN),
            (&self.idle_drain, &measure::IDLE_DRAIN),
            (&self.heat, &measure::HEAT),
            (&self.load, &measure::LOAD),
        ]
    }
}

#[cfg(test)]
mod tests;
