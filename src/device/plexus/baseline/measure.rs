//! Learns the usual size of drain, heat or load for each part of the day, and follows a run of high readings.

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::MIN_DAYS;
use super::histogram::Histogram;
use crate::base::protocol::{Baseline, Topic};

const PARTS_OF_DAY: usize = 8;
const MIN_READINGS: u64 = 12;
/// A part of the day with fewer readings uses those of the whole day, since a few calls would skew its median.
const MIN_READINGS_IN_PART: u64 = 40;
/// How many high readings in a row make a departure, and a lasting one. The latter takes six hours or more,
/// since builds and calls in a row can fill five.
const DEPARTS_AFTER: usize = 2;
const LASTS_AFTER: usize = 18;
/// How many ordinary readings end a lasting departure.
const ENDS_AFTER: u32 = 4;
/// An older reading no longer describes the present.
const CURRENT_FOR: SignedDuration = SignedDuration::from_hours(2);
/// High readings that are further apart are not one run, unless the run is lasting.
const MAX_GAP: SignedDuration = SignedDuration::from_hours(48);
const MAX_GAP_IF_LASTING: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A departure that has lasted this long is the new usual, so learning starts over.
const MAX_LASTING: SignedDuration = SignedDuration::from_hours(14 * 24);
/// A process that began this long before the last ordinary reading may not have shown in it yet.
const ONSET_MARGIN: SignedDuration = SignedDuration::from_mins(30);

pub struct Measure {
    name: &'static str,
    /// A high reading is at least `factor` times the median, and at least `margin` above it.
    factor: f64,
    margin: f64,
    usual: fn(f64) -> String,
    /// Describes a reading, given the median.
    departure: fn(f64, f64) -> String,
}

pub static DRAIN: Measure = Measure {
    name: "drain",
    factor: 1.5,
    margin: 2.0,
    usual: |rate| format!("{rate:.0}% an hour"),
    departure: |rate, usual| format!("the battery is draining {} as fast as usual", times(rate, usual)),
};

pub static IDLE_DRAIN: Measure = Measure {
    name: "idle_drain",
    factor: 1.5,
    margin: 1.0,
    usual: |rate| format!("{rate:.1}% an hour"),
    departure: |rate, usual| {
        format!("the battery is draining {} as fast as usual while nobody uses it", times(rate, usual))
    },
};

pub static HEAT: Measure = Measure {
    name: "heat",
    factor: 1.0,
    margin: 12.0,
    usual: |degrees| format!("{degrees:.0} °C"),
    departure: |degrees, usual| format!("the device is {:.0} °C warmer than usual", degrees - usual),
};

pub static LOAD: Measure = Measure {
    name: "load",
    factor: 2.0,
    margin: 0.2,
    usual: |load| format!("{load:.2} per core"),
    departure: |load, usual| format!("the processor is {} as busy as usual", times(load, usual)),
};

/// Puts a ratio into words that are no more exact than the readings.
fn times(value: f64, usual: f64) -> String {
    match value / usual {
        ..1.75 => "1.5 times".into(),
        ..2.5 => "twice".into(),
        ratio @ ..10.0 => format!("{:.0} times", ratio.round()),
        _ => "many times".into(),
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracker {
    by_time_of_day: [Histogram; PARTS_OF_DAY],
    /// The number of days with a reading, up to `MIN_DAYS`, and the last of them.
    days: usize,
    last_day: Option<Date>,
    read_at: Option<Timestamp>,
    run: Option<Run>,
}

/// High readings in a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Run {
    /// The times of the reading before the run, and of its first.
    after: Timestamp,
    began: Timestamp,
    /// The first high readings, each with its part of the day. They are learned only if the run ends without
    /// lasting, or a fault would raise the median that it is compared with.
    high: Vec<(usize, f64)>,
    ordinary: u32,
    /// The latest reading and the median, if that reading was high.
    latest: Option<(f64, f64)>,
}

impl Run {
    fn is_lasting(&self) -> bool {
        self.high.len() >= LASTS_AFTER
    }
}

impl Tracker {
    pub fn add(&mut self, measure: &Measure, value: f64, now: &ZonedDateTime) {
        let time = now.timestamp();
        self.expire(time);
        let after = self.read_at.replace(time).unwrap_or(time);
        let limits = self.limits(measure, now);
        if limits.is_some_and(|(_, limit)| value >= limit) {
            let run = self.run.get_or_insert(Run {
                after,
                began: time,
                high: Vec::new(),
                ordinary: 0,
                latest: None,
            });
            run.high.push((part_of_day(now), value));
            run.high.truncate(LASTS_AFTER);
            run.ordinary = 0;
        } else if let Some(run) = &mut self.run {
            // A reading just under the limit does not count, so that one which hovers there is told once.
            let is_ordinary = limits.is_none_or(|(median, limit)| value < median.midpoint(limit));
            run.ordinary = run.ordinary.saturating_add(is_ordinary.into());
            if run.ordinary >= if run.is_lasting() { ENDS_AFTER } else { 1 } {
                self.end_run();
            }
        }
        self.compare(measure, value, now);
        if self
            .run
            .as_ref()
            .is_some_and(|run| run.is_lasting() && time.duration_since(run.began) > MAX_LASTING)
        {
            *self = Self { read_at: self.read_at, ..Self::default() };
        }
        if self.run.is_none() {
            self.learn(value, now);
        }
    }

    /// Updates the present state of a departure, without counting the reading.
    pub fn compare(&mut self, measure: &Measure, value: f64, now: &ZonedDateTime) {
        let limits = self.run.as_ref().and_then(|_| self.limits(measure, now));
        if let Some(run) = &mut self.run {
            run.latest = limits.filter(|(_, limit)| value >= *limit).map(|(median, _)| (value, median));
        }
    }

    /// Notes that the last reading no longer describes the present, as after a charger was plugged in.
    pub fn pause(&mut self) {
        self.run.iter_mut().for_each(|run| run.latest = None);
    }

    /// Ends a run that has had no reading for too long.
    pub fn expire(&mut self, now: Timestamp) {
        let max_gap = if self.is_lasting() { MAX_GAP_IF_LASTING } else { MAX_GAP };
        if self.read_at.is_none_or(|time| now.duration_since(time).abs() > max_gap) {
            self.end_run();
        }
    }

    pub fn was_read_within(&self, span: SignedDuration, now: &ZonedDateTime) -> bool {
        self.read_at.is_some_and(|time| now.timestamp().duration_since(time).abs() < span)
    }

    pub fn is_lasting(&self) -> bool {
        self.run.as_ref().is_some_and(Run::is_lasting)
    }

    pub fn onset(&self, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
        let run = self.departure(now)?;
        Some((run.after.checked_sub(ONSET_MARGIN).ok()?, run.began))
    }

    pub fn describe(&self, measure: &Measure, now: &ZonedDateTime) -> Baseline {
        let latest = self.departure(now.timestamp()).and_then(|run| run.latest);
        Baseline {
            usual: self.limits(measure, now).map(|(median, _)| (measure.usual)(median)),
            departure: latest.map(|(value, median)| (measure.departure)(value, median)),
            ..Baseline::new(measure.name, Topic::Power, MIN_DAYS.saturating_sub(self.days))
        }
    }

    fn departure(&self, now: Timestamp) -> Option<&Run> {
        let is_current = now.duration_since(self.read_at?).abs() < CURRENT_FOR;
        self.run.as_ref().filter(|run| is_current && run.high.len() >= DEPARTS_AFTER && run.latest.is_some())
    }

    fn end_run(&mut self) {
        for (part, value) in
            self.run.take().filter(|run| !run.is_lasting()).into_iter().flat_map(|run| run.high)
        {
            self.by_time_of_day[part % PARTS_OF_DAY].add(value);
        }
    }

    fn learn(&mut self, value: f64, now: &ZonedDateTime) {
        self.by_time_of_day[part_of_day(now)].add(value);
        if self.last_day.replace(now.date()) != Some(now.date()) {
            self.days = self.days.saturating_add(1).min(MIN_DAYS);
        }
    }

    /// Returns the median for this time of day and the lowest high reading, unless too little is known.
    fn limits(&self, measure: &Measure, now: &ZonedDateTime) -> Option<(f64, f64)> {
        let part = &self.by_time_of_day[part_of_day(now)];
        let readings = if part.total() >= MIN_READINGS_IN_PART {
            part.clone()
        } else {
            Histogram::sum(&self.by_time_of_day)
        };
        if self.days < MIN_DAYS || readings.total() < MIN_READINGS {
            return None;
        }
        let median = readings.median()?;
        Some((median, (median * measure.factor).max(median + measure.margin)))
    }
}

fn part_of_day(now: &ZonedDateTime) -> usize {
    now.hour() as usize * PARTS_OF_DAY / 24
}
