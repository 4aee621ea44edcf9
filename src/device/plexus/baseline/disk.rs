//! Learns how fast the disk usually fills. It keeps each day's lowest use, in which a file that is deleted
//! again within the day does not show. A large file that stays is one step, and only a run of steps departs.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::base::protocol::{Baseline, Topic};

const MAX_DAYS: usize = 28;
/// Enough for a departure, and as many days before it to compare with.
const MIN_DAYS: usize = 8;
/// On how many days in a row the disk must fill fast for a departure.
const DEPARTS_AFTER: usize = 3;
/// A lasting departure needs fast growth on all but one of this many days, since a deletion may hide one.
const LASTS_AFTER: usize = 6;
/// It also needs that growth to have stayed for this many days, which a few downloads in a row do not.
const KEPT_FOR: usize = 3;
/// How many days in a row without that end a lasting departure.
const ENDS_AFTER: usize = 3;
/// Fast is at least this many times the usual growth, and at least `MIN_GROWTH` points a day.
const FACTOR: f64 = 3.0;
const MIN_GROWTH: f64 = 0.5;
/// A disk that has room for longer than this is no news.
const MAX_DAYS_LEFT: f64 = 60.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DiskUse {
    /// The lowest percentage in use on each day with a reading, oldest first.
    lowest: Vec<(Date, f64)>,
    is_lasting: bool,
    /// The first day that the clock showed after it was set back, while that is not yet believed.
    #[serde(skip_serializing_if = "Option::is_none")]
    set_back_to: Option<Date>,
}

impl DiskUse {
    pub fn add(&mut self, percent: f64, today: Date) {
        if self.doubts_clock(today) {
            return;
        }
        // A later day dates from before the clock was set back.
        self.lowest.retain(|(day, _)| *day <= today);
        match self.lowest.last_mut() {
            Some((day, lowest)) if *day == today => *lowest = lowest.min(percent),
            _ => self.lowest.push((today, percent)),
        }
        self.lowest.drain(..self.lowest.len().saturating_sub(MAX_DAYS));
        let has_ended = self.growth().iter().rev().take(ENDS_AFTER).all(|step| *step < self.fast());
        self.is_lasting = self.days_left(self.lasting_pace()).is_some() || (self.is_lasting && !has_ended);
    }

    /// Whether `today` lies before several days that have been read. A clock without a battery starts far in the
    /// past, so those days give way only once the clock has kept to its new time for as long as learning takes.
    fn doubts_clock(&mut self, today: Date) -> bool {
        let is_set_back = self.lowest.iter().filter(|(day, _)| *day > today).count() > 1;
        let since = self.set_back_to.unwrap_or(today);
        let is_doubted = is_set_back && days_between(since, today).abs() < MIN_DAYS as f64;
        self.set_back_to = is_doubted.then_some(since);
        is_doubted
    }

    pub fn is_lasting(&self) -> bool {
        self.is_lasting
    }

    pub fn describe(&self, today: Date) -> Baseline {
        let is_current = self.lowest.last().is_some_and(|(day, _)| days_between(*day, today).abs() <= 1.0);
        let days_left =
            self.days_left(self.recent_pace()).or(self.days_left(self.lasting_pace())).filter(|_| is_current);
        let full = |days: f64| match days {
            ..1.5 => "within a day or so".to_owned(),
            _ => format!("in about {days:.0} days"),
        };
        Baseline {
            usual: self.usual().map(|growth| match growth {
                ..0.1 => "hardly grows".to_owned(),
                _ => format!("grows by {growth:.1}% a day"),
            }),
            departure: days_left.map(|days| {
                format!("the disk is filling faster than usual, and would be full {}", full(days))
            }),
            ..Baseline::new("disk", Topic::Disk, MIN_DAYS.saturating_sub(self.lowest.len()))
        }
    }

    /// Returns the growth from each day to the next, in points a day.
    fn growth(&self) -> Vec<f64> {
        let step =
            |pair: &[(Date, f64)]| (pair[1].1 - pair[0].1) / days_between(pair[0].0, pair[1].0).max(1.0);
        self.lowest.windows(2).map(step).collect()
    }

    /// Returns the median growth before the last few days.
    fn usual(&self) -> Option<f64> {
        let mut earlier = (self.lowest.len() >= MIN_DAYS).then(|| self.growth())?;
        earlier.truncate(earlier.len() - DEPARTS_AFTER);
        earlier.sort_by(f64::total_cmp);
        Some(earlier[(earlier.len() - 1) / 2])
    }

    fn fast(&self) -> f64 {
        MIN_GROWTH.max(FACTOR * self.usual().unwrap_or(f64::INFINITY))
    }

    /// Returns the slowest growth of the last few days, since a download may have added to the others.
    fn recent_pace(&self) -> Option<f64> {
        self.growth().into_iter().rev().take(DEPARTS_AFTER).reduce(f64::min)
    }

    /// If the disk keeps filling fast, returns the part of its growth that has stayed.
    fn lasting_pace(&self) -> Option<f64> {
        let fast = self.fast();
        let is_fast: Vec<_> =
            self.growth().iter().rev().take(LASTS_AFTER).map(|step| *step >= fast).collect();
        let days = self.lowest.last_chunk::<{ LASTS_AFTER + 1 }>()?;
        let ((began, before), later) = (days[0], &days[LASTS_AFTER - KEPT_FOR..]);
        let kept = later.iter().map(|(_, percent)| *percent).reduce(f64::min)?;
        (is_fast[0] && is_fast.iter().filter(|it| !**it).count() <= 1)
            .then(|| (kept - before) / days_between(began, later[0].0).max(1.0))
    }

    /// If `pace` is fast, returns in how many days the disk would be full.
    fn days_left(&self, pace: Option<f64>) -> Option<f64> {
        let pace = pace?;
        let left = (100.0 - self.lowest.last()?.1) / pace;
        (pace >= self.fast() && left <= MAX_DAYS_LEFT).then_some(left)
    }
}

fn days_between(earlier: Date, later: Date) -> f64 {
    later.duration_since(earlier).as_hours() as f64 / 24.0
}
