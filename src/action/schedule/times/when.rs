//! `When`: the times or the event at which a job runs.

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::describe::describe;
use super::recurrence::Recurrence;
use super::trigger::Trigger;
use super::watch::Watch;
use crate::base::rrule::{Frequency, Rule};

/// A stored time further in the future than this was written by a wrong clock that has since been set back.
pub const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(3);

#[derive(Debug, Clone, PartialEq)]
pub enum When {
    At(Timestamp),
    /// An interval of elapsed time, unaffected by DST and time zones.
    Every(SignedDuration),
    /// A cron line, evaluated in `zone`, or else in the device's.
    Cron {
        line: Box<Cron>,
        zone: Option<TimeZone>,
    },
    Recurring(Box<Recurrence>),
    On {
        trigger: Trigger,
        repeats: bool,
    },
    Watching {
        watch: Watch,
        repeats: bool,
    },
}

impl When {
    pub(super) fn recurring(recurrence: Recurrence) -> Self {
        Self::Recurring(Box::new(recurrence))
    }

    /// Returns the text to store for what was typed. It means the same whenever it is read.
    pub fn stored(&self, typed: &str, now: &ZonedDateTime) -> String {
        match self {
            Self::At(time) => time.display_with_offset(now.time_zone().to_offset(*time)).to_string(),
            Self::Recurring(recurrence) if !is_plain(recurrence, now) => recurrence.to_string(),
            Self::On { trigger: Trigger::Focus(app), repeats } => {
                format!("{} I switch to {app}", if *repeats { "whenever" } else { "next time" })
            }
            _ => typed.split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }

    /// Returns a stored text as a person would say it.
    pub fn said(&self, stored: &str, now: &ZonedDateTime) -> String {
        match self {
            Self::Recurring(recurrence) if stored.to_uppercase().contains("FREQ=") => {
                describe(recurrence, now)
            }
            _ => None,
        }
        .unwrap_or_else(|| stored.to_owned())
    }

    /// Returns the time after which a repeat does not come again.
    pub fn end(&self) -> Option<Timestamp> {
        if let Self::Recurring(recurrence) = self { recurrence.until } else { None }
    }

    /// Returns the occurrences after `now`, counting intervals from `since`.
    pub fn following(&self, since: Timestamp, now: &ZonedDateTime) -> impl Iterator<Item = Timestamp> {
        let zone = now.time_zone().clone();
        let after = move |time: &Timestamp| {
            self.next(since, &time.to_zoned_datetime(zone.clone())).filter(|next| next > time)
        };
        std::iter::successors(self.next(since, now), after)
    }

    pub fn is_event(&self) -> bool {
        matches!(self, Self::On { .. } | Self::Watching { .. })
    }

    pub fn repeats(&self) -> bool {
        !matches!(self, Self::At(_) | Self::On { repeats: false, .. } | Self::Watching { repeats: false, .. })
    }

    /// Returns the first occurrence after `after`, counting intervals from `since`. A one-time job returns
    /// its time even if that is past.
    pub fn next(&self, since: Timestamp, after: &ZonedDateTime) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(*time),
            Self::Every(period) => self.latest(since, after)?.checked_add(*period).ok(),
            Self::Cron { line, zone } => {
                Some(line.find_next_occurrence(&in_cron_zone(after, zone.as_ref()), false).ok()?.timestamp())
            }
            Self::Recurring(recurrence) => recurrence.next(after),
            Self::On { .. } | Self::Watching { .. } => None,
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
            Self::Cron { line, zone } => {
                Some(line.find_previous_occurrence(&in_cron_zone(now, zone.as_ref()), true).ok()?.timestamp())
            }
            Self::Recurring(recurrence) => recurrence.latest(now),
            Self::On { .. } | Self::Watching { .. } => None,
        }
    }
}

fn in_cron_zone(time: &ZonedDateTime, zone: Option<&TimeZone>) -> ZonedDateTime {
    time.timestamp().to_zoned_datetime(zone.unwrap_or(time.time_zone()).clone())
}

/// Whether this is a time on some days of every week, whose words are clearer than its rule, and never change
/// their meaning.
fn is_plain(Recurrence { rules, start, zone, until }: &Recurrence, now: &ZonedDateTime) -> bool {
    let is_weekly = |rule: &Rule| {
        rule.frequency == Frequency::Daily
            || (rule.frequency == Frequency::Weekly && !rule.weekdays.is_empty())
    };
    matches!(&rules[..], [rule] if is_weekly(rule) && rule.interval == 1 && rule.hours.len() == 1)
        && zone.is_none()
        && until.is_none()
        && *start == now.date().at(0, 0, 0, 0)
}
