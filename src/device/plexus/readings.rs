//! Keeps the recent history of a number, to compute its trend and how fast a battery drains.

use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::base::protocol::Trend;

const MAX_VALUES: usize = 32;
/// Readings that are this much older than the newest say little about the present.
const RECENT: SignedDuration = SignedDuration::from_mins(30);
/// A battery's level does not move this far in one reading, unless the gauge or the clock skipped.
pub const JUMP: f64 = 20.0;
/// A jump is believed after this long. A glitch is gone by UPower's next poll, which comes every 30 seconds.
const JUMP_CONFIRMED_AFTER: SignedDuration = SignedDuration::from_secs(45);
/// The smallest change that counts as real, since a battery gauge fluctuates by one point.
pub const MIN_REAL_CHANGE: f64 = 2.0;

/// A number's history: each value that differed from the one before, oldest first.
#[derive(Default)]
pub struct Readings {
    values: Vec<(Timestamp, f64)>,
    /// Whether the first value predates `restart`, and so counts for the trend but not for the drain.
    has_old_start: bool,
    jumped_at: Option<Timestamp>,
}

pub struct Drain {
    pub level: f64,
    pub points: f64,
    pub steps: usize,
    pub span: SignedDuration,
    pub last_drop: Timestamp,
}

impl Readings {
    pub fn add(&mut self, value: &Value, now: Timestamp) {
        let Some(value) = value.as_f64() else { return };
        match self.values.last().copied() {
            Some((since, last)) if (value - last).abs() < f64::EPSILON => {
                if now.duration_since(since) > RECENT {
                    self.values.drain(..self.values.len() - 1);
                }
            }
            last => {
                // Just after boot, a gauge may give a stale or an empty reading.
                let is_jump = last.map_or(value <= 5.0, |(_, last)| (value - last).abs() > JUMP);
                self.jumped_at = is_jump.then_some(now);
                self.values.push((now, value));
                self.values.drain(..self.values.len().saturating_sub(MAX_VALUES));
            }
        }
    }

    /// If the newest value jumped, returns when it will have lasted long enough to be believed.
    pub fn confirmed_at(&self) -> Option<Timestamp> {
        self.jumped_at?.checked_add(JUMP_CONFIRMED_AFTER).ok()
    }

    pub fn settle(&mut self, now: Timestamp) {
        // The clock was set back, so durations across that change are meaningless.
        if self.values.iter().any(|(time, _)| *time > now) {
            self.restart();
            let times = self.values.iter_mut().map(|(time, _)| time).chain(&mut self.jumped_at);
            times.for_each(|time| *time = now.min(*time));
        }
        self.jumped_at.take_if(|jump| now.duration_since(*jump) >= JUMP_CONFIRMED_AFTER);
    }

    /// Drops all but the last value, since the history predicts nothing after a change of power source or a
    /// sleep.
    pub fn restart(&mut self) {
        self.values.drain(..self.values.len().saturating_sub(1));
        self.has_old_start = true;
    }

    /// Compares the newest value with the mean of the few before it, so that noise does not flip the trend.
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

    /// Returns the fall from the recent peak, unless the level has since clearly risen from its low.
    pub fn drain(&self) -> Option<Drain> {
        let (last_drop, level) = *self.values.last()?;
        let last_jump = self.values.windows(2).rposition(|pair| (pair[0].1 - pair[1].1).abs() > JUMP);
        let start = last_jump.map_or(usize::from(self.has_old_start), |before| before + 1);
        let since_jump = &self.values[start..];
        let first_recent =
            since_jump.iter().position(|(time, _)| last_drop.duration_since(*time) <= RECENT)?;
        let recent = &since_jump[first_recent..];
        let (peak, (began, high)) =
            recent.iter().enumerate().rev().max_by(|(_, (_, a)), (_, (_, b))| a.total_cmp(b))?;
        let low = recent[peak..].iter().map(|(_, value)| *value).reduce(f64::min)?;
        let drain = Drain {
            level,
            points: high - level,
            steps: recent.len() - peak - 1,
            span: last_drop.duration_since(*began),
            last_drop,
        };
        (high - low >= MIN_REAL_CHANGE && level - low < MIN_REAL_CHANGE).then_some(drain)
    }
}
