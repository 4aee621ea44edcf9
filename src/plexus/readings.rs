//! The recent course of a number: its trend, and how fast a battery drains.

use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::protocol::Trend;

const KEPT: usize = 32;
/// Readings further than this before the newest say little about the present.
const RECENT: SignedDuration = SignedDuration::from_mins(30);
/// A battery's level does not move this far in one reading, unless the gauge or the clock skipped.
const JUMP: f64 = 20.0;
/// One event brings a burst of readings, which do not confirm each other.
const BURST: SignedDuration = SignedDuration::from_secs(5);
/// A gauge wobbles by one point.
const BEYOND_WOBBLE: f64 = 2.0;

/// Each value that differed from the one before, the oldest first.
#[derive(Default)]
pub struct Readings {
    values: Vec<(Timestamp, f64)>,
    jumped_at: Option<Timestamp>,
}

pub struct Drain {
    pub level: f64,
    pub points: f64,
    pub span: SignedDuration,
    pub last_drop: Timestamp,
}

impl Readings {
    pub fn add(&mut self, value: &Value, now: Timestamp) {
        let Some(value) = value.as_f64() else { return };
        let last = self.values.last().map(|(_, last)| *last);
        self.jumped_at.take_if(|jump| now.duration_since(*jump) >= BURST);
        // Just after boot, a gauge may give a stale or an empty reading.
        if last.map_or(value <= 5.0, |last| (value - last).abs() > JUMP) {
            self.jumped_at = Some(now);
        }
        if last != Some(value) {
            self.values.push((now, value));
            self.values.drain(..self.values.len().saturating_sub(KEPT));
        }
    }

    pub fn has_just_jumped(&self) -> bool {
        self.jumped_at.is_some()
    }

    /// After a plug or a sleep, the course so far says nothing of what comes.
    pub fn start_anew(&mut self, now: Timestamp) {
        self.values = self.values.pop().map(|(_, last)| (now, last)).into_iter().collect();
    }

    /// The newest value against the mean of the few before it, so that a wobble does not turn it.
    pub fn trend(&self, now: Timestamp) -> Trend {
        let Some(((time, newest), earlier)) = self.values.split_last() else { return Trend::Unknown };
        if now.duration_since(*time) > RECENT / 2 {
            return Trend::Steady;
        }
        let earlier = &earlier[earlier.len().saturating_sub(3)..];
        let mean = earlier.iter().map(|(_, value)| value).sum::<f64>() / earlier.len() as f64;
        match newest.partial_cmp(&mean) {
            Some(Ordering::Greater) => Trend::Rising,
            Some(Ordering::Less) => Trend::Falling,
            Some(Ordering::Equal) => Trend::Steady,
            None => Trend::Unknown,
        }
    }

    /// The fall from the recent peak, unless the level has since climbed clear of its low.
    pub fn drain(&self) -> Option<Drain> {
        let (last_drop, level) = *self.values.last()?;
        let start = self.values.windows(2).rposition(|pair| (pair[0].1 - pair[1].1).abs() > JUMP);
        let course = &self.values[start.map_or(0, |before| before + 1)..];
        let is_recent = |(time, _): &(Timestamp, f64)| last_drop.duration_since(*time) <= RECENT;
        // A slow drain needs its last three readings, however far apart they are.
        let course = &course[course.iter().position(is_recent)?.min(course.len().saturating_sub(3))..];
        let (peak, (began, high)) = course.iter().enumerate().rev().max_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
        let low = course[peak..].iter().map(|(_, value)| *value).reduce(f64::min)?;
        let drain = Drain { level, points: high - level, span: last_drop.duration_since(*began), last_drop };
        (high - low >= BEYOND_WOBBLE && level - low < BEYOND_WOBBLE).then_some(drain)
    }
}
