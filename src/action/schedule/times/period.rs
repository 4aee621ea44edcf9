//! Reads the days and times of a calendar's events, which may lie in the past.

use std::ops::Range;

use jiff::civil::{Date, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use super::when::When;
use super::{day, moment, phrase, span, words};
use crate::base::clock::{self, DayOrTime};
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

/// Reads a period that includes its last day. `from` alone is the day, week, month or year that it names,
/// and neither is the coming week.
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
    let named = |typed: Option<&str>| named_days(typed?, now.date());
    let start = match (named(from), from) {
        (Some(days), _) => DayOrTime::Day(days.start),
        (None, Some(from)) => parse_day_or_time(from, now)?,
        (None, None) => DayOrTime::Day(now.date()),
    };
    let start = match start {
        DayOrTime::Day(day) => midnight(day, 0)?,
        DayOrTime::Time(time) => time,
    };
    let first = start.to_zoned_datetime(zone.clone());
    // "Friday" is the one after the start, but "tomorrow" still counts from today.
    let is_weekday = |to: &str| day::weekday(&to.trim().to_lowercase()).is_some();
    let end = match (named(to.or(from)), to) {
        (Some(days), _) => midnight(days.end, 0)?,
        (None, Some(to)) => match parse_day_or_time(to, if is_weekday(to) { &first } else { now })? {
            DayOrTime::Day(day) => midnight(day, 1)?,
            DayOrTime::Time(time) => time,
        },
        (None, None) => midnight(first.date(), if from.is_some() { 1 } else { DEFAULT_DAYS })?,
    };
    match end.duration_since(start).as_hours() / 24 {
        _ if end <= start => Err("the period ends before it starts".into()),
        ..=MAX_DAYS => Ok(start..end),
        _ => Err("a period may be at most 5 years long".into()),
    }
}

/// Reads a whole week, weekend, month or year, such as "next week", "march" or 2027-03, or "next 3 days".
fn named_days(typed: &str, today: Date) -> Option<Range<Date>> {
    let plain = words::plain(&text::headline(typed, 200));
    let words = moment::bare(&words::borrowed(&plain));
    let monday = today.checked_sub(today.weekday().to_monday_zero_offset().days()).ok()?;
    let (steps, name) = match words[..] {
        ["last", name] => (-1_i64, name),
        ["this", name] | [name] => (0, name),
        ["next", name] => (1, name),
        ["next", count, unit @ ("days" | "weeks" | "months")] => {
            return Some(today..today.checked_add(span::parse(&[count, unit])?).ok()?);
        }
        [month, year] => return month_of(year, day::month(month)?),
        _ => return None,
    };
    let (first, step, length) = match name {
        "week" => (monday, steps.weeks(), 1.weeks()),
        "weekend" => (monday.checked_add(5.days()).ok()?, steps.weeks(), 2.days()),
        "month" => (today.first_of_month(), steps.months(), 1.months()),
        "year" => (today.first_of_year(), steps.years(), 1.years()),
        _ if steps != 0 => return None,
        _ if let Some((year, month)) = name.split_once('-') => return month_of(year, month.parse().ok()?),
        _ if let Some(month) = day::month(name) => {
            (day::month_after(today, (month - today.month()).rem_euclid(12))?, 0.months(), 1.months())
        }
        year => (month_of(year, 1)?.start, 0.years(), 1.years()),
    };
    let first = first.checked_add(step).ok()?;
    Some(first..first.checked_add(length).ok()?)
}

fn month_of(year: &str, month: i8) -> Option<Range<Date>> {
    // "0900" is a time.
    let first = Date::new(year.parse().ok().filter(|year| *year >= 1970)?, month, 1).ok()?;
    Some(first..day::month_after(first, 1)?)
}

/// Returns a period as it ends a sentence: "on Thu 2027-01-07", or "from … to …".
pub fn describe_period(period: &Range<Timestamp>, now: &ZonedDateTime) -> String {
    let [start, end] = [period.start, period.end].map(|time| time.to_zoned_datetime(now.time_zone().clone()));
    if [&start, &end].iter().any(|time| time.time() != Time::midnight()) {
        let [start, end] = [period.start, period.end].map(|time| clock::format_time(time, now));
        return format!("from {start} to {end}");
    }
    let days = [start.date(), end.date().saturating_sub(1.days())];
    match days.map(|day| day.strftime("%a %Y-%m-%d").to_string()) {
        [first, last] if first == last => format!("on {first}"),
        [first, last] => format!("from {first} to {last}"),
    }
}
