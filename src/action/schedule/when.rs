//! `When`: the times or the event at which a job runs.

use croner::Cron;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::anniversary::Anniversary;
use super::trigger::Trigger;

/// A stored time further in the future than this was written by a wrong clock that has since been set back.
pub const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(3);

#[derive(Debug, Clone, PartialEq)]
pub enum When {
    At(Timestamp),
    /// An interval of elapsed time, unaffected by DST and time zones.
    Every(SignedDuration),
    /// A cron line, evaluated in the device's time zone, or in UTC if `is_utc`.
    Cron {
        line: Box<Cron>,
        is_utc: bool,
    },
    Each(Anniversary),
    On {
        trigger: Trigger,
        repeats: bool,
    },
}

impl When {
    pub fn repeats(&self) -> bool {
        !matches!(self, Self::At(_) | Self::On { repeats: false, .. })
    }

    /// Returns the first occurrence after `after`, counting intervals from `since`. A one-time job returns
    /// its time even if that is past.
    pub fn next(&self, since: Timestamp, after: &ZonedDateTime) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(*time),
            Self::Every(period) => self.latest(since, after)?.checked_add(*period).ok(),
            Self::Cron { line, is_utc } => {
                Some(line.find_next_occurrence(&in_cron_zone(after, *is_utc), false).ok()?.timestamp())
            }
            Self::Each(anniversary) => anniversary.around(after).find(|time| *time > after.timestamp()),
            Self::On { .. } => None,
        }
    }

    /// Returns the last occurrence up to `now`.
    pub fn latest(&self, since: Timestamp, now: &ZonedDateTime) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(*time),
            Self::Every(period) => {
                let periods = now.timestamp().duration_since(since).as_secs().max(0) / period.as_secs();
                since.checked_add(SignedDuration::from_secs(periods * period.as_secs())).ok()
            }
            Self::Cron { line, is_utc } => {
                Some(line.find_previous_occurrence(&in_cron_zone(now, *is_utc), true).ok()?.timestamp())
            }
            Self::Each(anniversary) => anniversary.around(now).rfind(|time| *time <= now.timestamp()),
            Self::On { .. } => None,
        }
    }
}

fn in_cron_zone(time: &ZonedDateTime, is_utc: bool) -> ZonedDateTime {
    if is_utc { time.timestamp().to_zoned_datetime(jiff::tz::TimeZone::UTC) } else { time.clone() }
}
