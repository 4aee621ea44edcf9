//! Reads when a repeat starts and ends: "starting monday", "until friday", "for 10 days", "5 times".

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

use super::recurrence::Recurrence;
use super::words::take;
use super::{day, moment, span};
use crate::base::rrule::{Frequency, Rule};

pub const MAX_COUNT: usize = 1000;

#[derive(Default)]
pub struct Bounds {
    pub start: Option<DateTime>,
    pub until: Option<Timestamp>,
    pub count: Option<usize>,
    length: Option<Span>,
    /// Whether `start` names only a day.
    pub starts_on_a_day: bool,
}

impl Bounds {
    /// Takes the clauses out of `words`. Unless `with_times`, a time after a day is left for the repeat itself.
    pub fn take(words: &mut Vec<&str>, now: &ZonedDateTime, with_times: bool) -> Self {
        let instant = |words: &[&str], from: Date, is_end: bool| {
            let is_exact = words.last().is_some_and(|time| time.contains(':')) && !words.contains(&"at");
            let bare = moment::bare(words);
            // A day must not swallow the "at" or the comma after it.
            if words.last().is_none_or(|last| bare.last() != Some(last))
                || words.contains(&"at") && !with_times
            {
                return None;
            }
            match first_day(&bare, from).filter(|_| !words.contains(&"at")) {
                Some(day) => Some((if is_end { day.at(23, 59, 59, 0) } else { day.at(0, 0, 0, 0) }, true)),
                None if with_times || is_exact => {
                    Some((now.time_zone().to_datetime(moment::parse(words, now)?), false))
                }
                None => None,
            }
        };
        let start = take(words, |run| match run {
            ["starting" | "effective", "from", rest @ ..] | ["starting" | "from", rest @ ..] => {
                instant(rest, now.date(), false)
            }
            _ => None,
        });
        let from = start.map_or(now.date(), |(start, _)| start.date());
        let until = take(words, |run| match run {
            ["until" | "through" | "ending", rest @ ..] => instant(rest, from, true),
            ["to", rest @ ..] if start.is_some() => instant(rest, from, true),
            _ => None,
        });
        Self {
            start: start.map(|(start, _)| start),
            starts_on_a_day: start.is_some_and(|(_, is_day)| is_day),
            until: until.and_then(|(until, _)| now.time_zone().to_timestamp(until).ok()),
            length: take(words, |run| match run {
                [.., ","] => None,
                ["for", "the", "next", unit] => span::parse(&["1", unit]),
                ["for", "the", "next", length @ ..] | ["for", "next", length @ ..] | ["for", length @ ..] => {
                    span::parse(length)
                }
                _ => None,
            }),
            count: take(words, |run| match run {
                [count, "times"] | ["for", count, "times"] | [count, "times", "in", "total"] => {
                    count.parse().ok()
                }
                _ => None,
            }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_none() && self.until.is_none() && self.count.is_none() && self.length.is_none()
    }

    /// Completes a recurrence. With `floats`, its steps count from its first possible time,
    /// and not from its start.
    pub fn apply(
        &self,
        rules: Vec<Rule>,
        zone: Option<TimeZone>,
        floats: bool,
        now: &ZonedDateTime,
    ) -> Result<Recurrence, String> {
        let is_within_day = rules.iter().any(|rule| rule.frequency < Frequency::Daily);
        let present =
            now.datetime().with().subsec_nanosecond(0).build().map_err(|error| error.to_string())?;
        let start = self.start.unwrap_or(if is_within_day { present } else { now.date().at(0, 0, 0, 0) });
        let mut recurrence = Recurrence { rules, start, zone, until: None };
        let began = now.time_zone().to_timestamp(start).map_err(|error| error.to_string())?;
        let before = self
            .start
            .map_or(now.timestamp(), |_| began.saturating_sub(SignedDuration::from_secs(1)).unwrap_or(began));
        let before = before.to_zoned_datetime(now.time_zone().clone());
        if floats && !is_within_day && recurrence.rules.iter().any(|rule| rule.interval > 1) {
            let each = recurrence.rules.iter().map(|rule| Rule { interval: 1, ..rule.clone() }).collect();
            let first = Recurrence { rules: each, ..recurrence.clone() }
                .next(&before)
                .ok_or("that time never comes")?;
            let day = now.time_zone().to_datetime(first).date();
            let day = if recurrence.rules.iter().all(|rule| rule.is_night_after) {
                day.yesterday().unwrap_or(day)
            } else {
                day
            };
            recurrence.start = day.at(0, 0, 0, 0).max(start);
        }
        let by_length = self.length.map(|length| {
            before.checked_add(length).map(|end| end.timestamp()).map_err(|error| error.to_string())
        });
        let by_count = self.count.map(|count| {
            let place = count
                .checked_sub(1)
                .filter(|_| count <= MAX_COUNT)
                .ok_or("a repeat can be counted from 1 to 1,000 times")?;
            recurrence.following(&before).nth(place).ok_or("that time does not come so often")
        });
        let ends = [self.until, by_length.transpose()?, by_count.transpose()?];
        recurrence.until =
            ends.into_iter().flatten().min().and_then(|end| Timestamp::from_second(end.as_second()).ok());
        Ok(recurrence)
    }
}

fn first_day(words: &[&str], from: Date) -> Option<Date> {
    match words {
        [] => None,
        // As a bound, "next week" and "next month" begin on their first days.
        ["next", "week"] => day::parse(&["monday", "next", "week"], from)?.pop(),
        ["next", "month"] => day::month_after(from, 1),
        _ => day::parse(words, from)?
            .into_iter()
            .find(|day| *day >= from || words.len() > 1 || words[0].len() >= 8),
    }
}
