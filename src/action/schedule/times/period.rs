//! Reads the days and times of a calendar's events, which may lie in the past.

use std::ops::Range;

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use super::when::When;
use super::{day, moment, phrase, words};
use crate::base::clock::DayOrTime;
use crate::base::text;

const DEFAULT_DAYS: i64 = 7;
const MAX_DAYS: i64 = 5 * 366;

pub fn parse_day_or_time(typed: &str, now: &ZonedDateTime) -> Result<DayOrTime, String> {
    let typed = &text::headline(typed, 200);
    let plain = words::plain(typed);
    let words = moment::bare(&words::borrowed(&plain));
    let day = match words[..] {
        [] | ["tonight"] => None,
        ["yesterday"] => now.date().yesterday().ok(),
        _ => day::parse(&words, now.date()).and_then(|days| days.first().copied()),
    };
    if let Some(day) = day {
        return Ok(DayOrTime::Day(day));
    }
    match phrase::parse(&phrase::clarify(typed, now)?, now) {
        Ok(When::At(time)) => Ok(DayOrTime::Time(time)),
        _ => Err(format!(
            "{typed:?} is not a day or a time that I can read. Try 2027-03-01, or 2027-03-01 15:30"
        )),
    }
}

/// Reads a period that includes its last day. `from` alone is one day, and neither is the coming week.
pub fn parse_period(
    from: Option<&str>,
    to: Option<&str>,
    now: &ZonedDateTime,
) -> Result<Range<Timestamp>, String> {
    let zone = now.time_zone();
    let midnight = |day: Date, later: i64| {
        let day = day.checked_add(later.days()).and_then(|day| day.to_zoned_datetime(zone.clone()));
        day.map(|day| day.timestamp()).map_err(|_| "that day is too far away".to_owned())
    };
    let start = match from.map_or(Ok(DayOrTime::Day(now.date())), |from| parse_day_or_time(from, now))? {
        DayOrTime::Day(day) => midnight(day, 0)?,
        DayOrTime::Time(time) => time,
    };
    let first = start.to_zoned_datetime(zone.clone());
    // "Friday" is the one after the start, but "tomorrow" still counts from today.
    let is_weekday = |to: &str| day::weekday(&to.trim().to_lowercase()).is_some();
    let end =
        match to.map(|to| parse_day_or_time(to, if is_weekday(to) { &first } else { now })).transpose()? {
            Some(DayOrTime::Day(day)) => midnight(day, 1)?,
            Some(DayOrTime::Time(time)) => time,
            None => midnight(first.date(), if from.is_some() { 1 } else { DEFAULT_DAYS })?,
        };
    match end.duration_since(start).as_hours() / 24 {
        _ if end <= start => Err("the period ends before it starts".into()),
        ..=MAX_DAYS => Ok(start..end),
        _ => Err("a period may be at most 5 years long".into()),
    }
}
