//! A set of recurrence rules with a start, an end and a zone, and its text in the form of RFC 5545.

use std::fmt;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use super::zone;
use crate::base::rrule::{Frequency, Rule};

/// How many days are searched for the next time. A rule that has none by then counts as ended.
const HORIZON: usize = 30 * 366;
const HORIZON_WITHIN_A_DAY: usize = 2 * 366;
const DATE_TIME: &str = "%Y%m%dT%H%M%S";

#[derive(Debug, Clone, PartialEq)]
pub struct Recurrence {
    /// One rule cannot say "at 8:30 and 20:00", so there may be several.
    pub rules: Vec<Rule>,
    pub start: DateTime,
    /// Without a zone, it follows the device's.
    pub zone: Option<TimeZone>,
    pub until: Option<Timestamp>,
}

impl Recurrence {
    pub fn next(&self, after: &ZonedDateTime) -> Option<Timestamp> {
        let zone = self.zone.as_ref().unwrap_or(after.time_zone());
        let first = zone.to_datetime(after.timestamp()).date().max(self.start.date());
        let days = first.series(1.day()).take(self.horizon());
        let mut days =
            days.take_while(|day| self.until.is_none_or(|until| *day <= zone.to_datetime(until).date()));
        days.find_map(|day| self.times_on(day, zone).filter(|time| *time > after.timestamp()).min())
    }

    /// Returns the last occurrence up to `now`.
    pub fn latest(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let zone = self.zone.as_ref().unwrap_or(now.time_zone());
        let last = self.until.map_or(now.timestamp(), |until| until.min(now.timestamp()));
        let days = zone.to_datetime(last).date().series(-1.day()).take(self.horizon());
        let mut days = days.take_while(|day| *day >= self.start.date());
        days.find_map(|day| self.times_on(day, zone).filter(|time| *time <= last).max())
    }

    /// Returns the occurrences after `after`.
    pub fn following(&self, after: &ZonedDateTime) -> impl Iterator<Item = Timestamp> {
        let zone = after.time_zone().clone();
        std::iter::successors(self.next(after), move |time| self.next(&time.to_zoned_datetime(zone.clone())))
    }

    fn horizon(&self) -> usize {
        if self.rules.iter().any(|rule| rule.frequency < Frequency::Daily) {
            HORIZON_WITHIN_A_DAY
        } else {
            HORIZON
        }
    }

    fn times_on(&self, day: Date, zone: &TimeZone) -> impl Iterator<Item = Timestamp> {
        let times = self.rules.iter().flat_map(move |rule| rule.times_on(day, self.start));
        let times = times.map(move |time| day.to_datetime(time)).filter(|time| *time >= self.start);
        let times = times.filter_map(|time| zone.to_timestamp(time).ok());
        times.filter(|time| self.until.is_none_or(|until| *time <= until))
    }
}

/// Reads what follows `DTSTART`, such as `;TZID=Asia/Tokyo:20270301T090000`.
pub fn parse_start(text: &str) -> Option<(DateTime, Option<TimeZone>)> {
    let (parameters, time) = text.rsplit_once(':')?;
    let named = parameters.split(';').find_map(|parameter| parameter.strip_prefix("TZID="));
    let zone = match named {
        Some(name) => Some(zone::by_name(name.trim_matches('"'))?),
        None => time.ends_with('Z').then_some(TimeZone::UTC),
    };
    Some((time.trim_end_matches('Z').parse().ok()?, zone))
}

/// Reads the value of `UNTIL`. A date alone includes the whole day.
pub fn parse_until(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let time: DateTime = text.trim_end_matches('Z').parse().ok()?;
    let time = if text.contains('T') { time } else { time.date().at(23, 59, 59, 0) };
    if text.ends_with('Z') { TimeZone::UTC } else { zone.clone() }.to_timestamp(time).ok()
}

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = self.zone.as_ref().map(|zone| format!(";TZID={}", zone::name(zone))).unwrap_or_default();
        write!(f, "DTSTART{zone}:{}", self.start.strftime(DATE_TIME))?;
        let until =
            self.until.map(|until| format!(";UNTIL={}Z", until.strftime(DATE_TIME))).unwrap_or_default();
        self.rules.iter().try_for_each(|rule| write!(f, " RRULE:{rule}{until}"))
    }
}
