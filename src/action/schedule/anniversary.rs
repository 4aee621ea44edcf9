//! A date that recurs each month or year. Cron cannot express it, since cron skips a month that has no 31st.

use std::fmt;

use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};

use super::day;
use super::daytime::{self, Daytime};

const LEAP_YEAR: i16 = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Anniversary {
    /// The month, or `None` for every month.
    month: Option<i8>,
    /// The day of the month. A shorter month uses its last day.
    day: i8,
    time: Daytime,
}

impl Anniversary {
    /// Parses "every month on the 1st at 8", "March 3 every year" or "every March 3".
    /// The day defaults to today's.
    pub fn parse(words: &[&str], today: Date) -> Option<Self> {
        let (period, rest) = (0..words.len()).find_map(|at| {
            let (period, after) = match &words[at..] {
                ["every" | "each", "month", after @ ..] | ["monthly", after @ ..] => (Some("month"), after),
                ["every" | "each", "year", after @ ..] | ["yearly", after @ ..] => (Some("year"), after),
                ["every" | "each", after @ ..] => (None, after),
                _ => return None,
            };
            Some((period, [&words[..at], after].concat()))
        })?;
        daytime::splits(&rest).find_map(|(date, time)| {
            let is_significant = |word: &&str| !["on", "the", "of", "day"].contains(word);
            let (month, day) =
                match (period, &date.iter().copied().filter(is_significant).collect::<Vec<_>>()[..]) {
                    (Some(period), _) if date.is_empty() => {
                        ((period == "year").then(|| today.month()), today.day())
                    }
                    (Some("month"), ["last"]) => (None, 31),
                    (Some("month"), [word]) => (None, day::number(word)?),
                    (Some("year") | None, [a, b]) => {
                        let (month, day) = day::month_and_day(a, b)?;
                        (Some(month), Date::new(LEAP_YEAR, month, day).ok()?.day())
                    }
                    _ => return None,
                };
            Some(Self { month, day, time: *daytime::parse(time)?.first()? })
        })
    }

    /// Returns the occurrences within 13 months before and after `now`, earliest first.
    pub fn around(self, now: &ZonedDateTime) -> impl DoubleEndedIterator<Item = Timestamp> {
        let months = (-13..=13).filter_map(|count| day::month_after(now.date(), count));
        months.filter(move |first| self.month.is_none_or(|month| month == first.month())).filter_map(
            move |first| {
                self.time
                    .on(first.with().day(self.day.min(first.days_in_month())).build().ok()?, now.time_zone())
            },
        )
    }
}

/// Formats a phrase that parses to the same anniversary on any day.
impl fmt::Display for Anniversary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.month.and_then(|month| Date::new(LEAP_YEAR, month, self.day).ok()) {
            Some(date) => write!(f, "every year on {}", date.strftime("%B %-d")),
            None if self.day == 31 => write!(f, "every month on the last day"),
            None => write!(f, "every month on day {}", self.day),
        }?;
        let form = if self.time.days_later == 0 { "%H:%M" } else { "%-I:%M at night" };
        write!(f, " at {}", self.time.time.strftime(form))
    }
}
