//! Reads the days of a repeat: "monday to friday", "the 1st and 15th", "the last friday", "march 3".

use jiff::civil::Date;

use super::day::{self, LEAP_YEAR};
use super::words::take;
use crate::base::rrule::{Frequency, Rule};

const SHORTEST_MONTH: i8 = 28;
/// As a day of the month, the last.
const LAST: i8 = -1;

#[derive(Default)]
pub struct Days {
    /// With 0 for Monday.
    pub weekdays: Vec<i8>,
    /// Which of `weekdays` in the month count, or else days of the month.
    pub places: Vec<i8>,
    pub months: Vec<i8>,
    /// Whether `places` count through all of `weekdays` together, as in "the last weekday".
    counts_together: bool,
}

impl Days {
    /// Takes the days out of `words`. A bare number is a day only in a monthly repeat.
    pub fn take(words: &mut Vec<&str>, is_monthly: bool) -> Self {
        // In "at 8 march 3", the first number is an hour.
        let is_hour_first = words
            .array_windows()
            .any(|[before, _, month]| ["at", "past", "to"].contains(before) && day::month(month).is_some());
        let date = |run: &[&str]| match *run {
            [first, ..] if is_hour_first && day::month(first).is_none() => None,
            [a, b] | [a, "of" | "the", b] => {
                day::month_and_day(a, b).filter(|(month, day)| Date::new(LEAP_YEAR, *month, *day).is_ok())
            }
            _ => None,
        };
        if let Some((month, day)) = take(words, date) {
            return Self { places: vec![day], months: vec![month], ..Self::default() };
        }
        let nth = take(words, |run| {
            let (last, places) = run.split_last()?;
            Some((list(places, place)?, weekdays(&[last])?))
        });
        let months = take(words, |run| {
            list(run.strip_prefix(&["in"]).or(run.strip_prefix(&["of"])).unwrap_or(run), day::month)
        })
        .unwrap_or_default();
        if let Some((places, weekdays)) = nth {
            return Self { counts_together: weekdays.len() > 1, weekdays, places, months };
        }
        let places = take(words, |run| match run {
            [places @ .., "day"] | places if let Some(places) = list(places, place) => Some(places),
            ["day" | "on" | "the", number] if is_monthly => {
                Some(vec![number.parse().ok().filter(|day| (1..=31).contains(day))?])
            }
            _ => None,
        });
        Self {
            weekdays: take(words, weekdays).unwrap_or_default(),
            places: places.unwrap_or_default(),
            months,
            counts_together: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.weekdays.is_empty() && self.places.is_empty()
    }

    /// Returns `base` limited to these days. That may take several rules.
    pub fn rules(&self, base: &Rule, is_nth: bool) -> Vec<Rule> {
        let base = Rule { months: self.months.clone(), ..base.clone() };
        let each = || self.weekdays.iter().map(|day| (0, *day)).collect();
        if self.places.is_empty() {
            return vec![Rule { weekdays: each(), ..base }];
        }
        if is_nth && self.counts_together {
            return vec![Rule { weekdays: each(), positions: self.places.clone(), ..base }];
        }
        if is_nth {
            return vec![Rule {
                weekdays: self.places.iter().map(|nth| (*nth, self.weekdays[0])).collect(),
                ..base
            }];
        }
        // A month that lacks the day uses its last one, where RFC 5545 would skip that month.
        let is_in_every_month =
            |day: &i8| *day <= SHORTEST_MONTH || (base.frequency == Frequency::Yearly && self.months != [2]);
        let (plain, late): (Vec<_>, Vec<_>) = self
            .places
            .iter()
            .map(|day| if *day == 31 && base.months.is_empty() { LAST } else { *day })
            .partition(is_in_every_month);
        let late = late.into_iter().map(|day| Rule {
            month_days: (SHORTEST_MONTH..=day).collect(),
            positions: vec![LAST],
            ..base.clone()
        });
        late.chain((!plain.is_empty()).then(|| Rule { month_days: plain, ..base.clone() })).collect()
    }
}

fn place(word: &str) -> Option<i8> {
    if word == "last" { Some(LAST) } else { day::ordinal(word).filter(|place| (1..=31).contains(place)) }
}

/// Reads "a, b and c". The run must start and end with an item.
fn list(run: &[&str], item: impl Fn(&str) -> Option<i8>) -> Option<Vec<i8>> {
    item(run.first()?).and(item(run.last()?))?;
    run.iter().filter(|word| !["and", ",", "the"].contains(word)).map(|word| item(word)).collect()
}

/// Reads "monday and thursday", "mon - fri" or "weekends".
pub fn weekdays(run: &[&str]) -> Option<Vec<i8>> {
    let mut days = Vec::new();
    let mut rest = run;
    loop {
        let (more, after): (Vec<_>, _) = match rest {
            ["from", first, "to" | "-" | "through", last, after @ ..]
            | [first, "to" | "-" | "through", last, after @ ..] => {
                let (first, last) = (day::weekday(first)?, day::weekday(last)?);
                ((first..=first + (last - first).rem_euclid(7)).map(|day| day % 7).collect(), after)
            }
            ["weekday" | "weekdays", after @ ..] => ((0..5).collect(), after),
            ["weekend" | "weekends", after @ ..] => (vec![5, 6], after),
            [word, after @ ..] => (vec![day::weekday(word)?], after),
            [] => return None,
        };
        days.extend(more);
        if after.is_empty() {
            days.sort_unstable();
            days.dedup();
            return Some(days);
        }
        rest = &after
            [after.iter().take_while(|word| ["and", "or", ",", "every", "on"].contains(word)).count()..];
    }
}
