//! A search's text and options, and what its caller may see.

use std::ops::Range;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};

use super::dates::{self, NamedDate};
use super::{english, words};
use crate::base::protocol::{Error, Result, SearchOptions, TurnId};
use crate::base::text;

pub const DEFAULT_LIMIT: usize = 10;
const MAX_HITS: usize = 200;
/// The rest of a longer text would add no term, since their number is limited too.
const MAX_BYTES: usize = 4096;

/// A range of Unix milliseconds.
pub type Period = Range<i64>;

#[derive(Clone)]
pub struct Query {
    pub(super) text: String,
    pub(super) terms: Vec<String>,
    pub(super) limit: usize,
    /// The only time that is searched.
    pub(super) period: Option<Period>,
    /// The date that the text names. Passages from then rank higher.
    pub(super) date: Option<NamedDate>,
    pub(super) zone: TimeZone,
    pub with_private: bool,
    /// Whether the owner's folders of notes are searched.
    pub with_folders: bool,
    /// These turns are left out, with all that follows them in their conversations.
    pub except_turns: Vec<TurnId>,
}

impl Query {
    pub fn new(text: &str, options: &SearchOptions, now: &ZonedDateTime) -> Result<Self> {
        let bound =
            |typed: &Option<String>| typed.as_deref().map(|typed| parse_period(typed, now)).transpose();
        let period = match (bound(&options.since)?, bound(&options.until)?) {
            (None, None) => None,
            (since, until) => {
                Some(since.map_or(i64::MIN, |it| it.start)..until.map_or(i64::MAX, |it| it.end))
            }
        };
        let limit = options.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_HITS);
        Ok(Self { limit, period, ..Self::of(text, now) })
    }

    /// Returns a query with no options, which sees everything.
    pub fn of(text: &str, now: &ZonedDateTime) -> Self {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        Self {
            text: text.to_owned(),
            terms: words::terms(text),
            limit: DEFAULT_LIMIT,
            period: None,
            date: dates::find(text, now.date()),
            zone: now.time_zone().clone(),
            with_private: true,
            with_folders: true,
            except_turns: Vec::new(),
        }
    }

    /// Whether this asks what happened in a period, and names no subject.
    pub fn lists_a_period(&self) -> bool {
        let names_no_subject =
            |term: &String| english::asks_about_a_period(term) || self.is_part_of_date(term);
        self.terms.iter().all(names_no_subject) && (self.date.is_some() || self.period.is_some())
    }

    pub(super) fn is_part_of_date(&self, term: &str) -> bool {
        self.date.as_ref().is_some_and(|date| date.words.split([' ', ',', '-']).any(|word| word == term))
    }
}

pub fn period_of(days: &Range<civil::Date>, zone: &TimeZone) -> Option<Period> {
    let start =
        |day: civil::Date| Some(day.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond());
    Some(start(days.start)?..start(days.end)?)
}

/// Parses a year, month, day or instant.
fn parse_period(typed: &str, now: &ZonedDateTime) -> Result<Period> {
    let zone = now.time_zone();
    let named = dates::find(typed, now.date()).filter(|date| date.words == typed.trim().to_lowercase());
    let numbers =
        typed.trim().split(['-', '/']).map(|part| part.parse::<i16>().ok()).collect::<Option<Vec<_>>>();
    let period = match numbers.as_deref() {
        Some(&[year @ 1000..=9999, ref rest @ ..]) if rest.len() <= 2 => {
            dates::days(year, rest.first().copied(), rest.get(1).copied())
                .and_then(|days| period_of(&days, zone))
        }
        _ if let Some(date) = named => {
            let past = date.ranges.iter().find(|days| days.start <= now.date());
            past.or(date.ranges.first()).and_then(|days| period_of(days, zone))
        }
        _ => typed
            .trim()
            .parse::<Timestamp>()
            .ok()
            .map(|time| time.as_second() * 1000)
            .map(|time| time..time + 1000),
    };
    period.ok_or_else(|| {
        Error::InvalidArgument(format!(
            "{:?} is not a date like 2026-03-06, 2026-03 or 2026, or \"yesterday\" or \"last week\"",
            text::headline(typed, 40)
        ))
    })
}
