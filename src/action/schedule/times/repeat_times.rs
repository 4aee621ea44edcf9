//! Reads the times of day of a repeat: "at 8:30 and 20:00", or "from 9 to 17".

use std::ops::RangeInclusive;

use jiff::civil::Time;

use super::daytime::{self, Daytime};
use super::words::take;
use crate::base::rrule::Rule;

/// Reads a list of times. No words means the morning's default hour.
pub fn list(words: &[&str]) -> Option<Vec<Daytime>> {
    let words: Vec<_> = words
        .iter()
        .map(|word| word.strip_suffix('s').filter(|it| daytime::is_part(it)).unwrap_or(word))
        .collect();
    let has_hour = |words: &[&str]| {
        words.iter().any(|word| !daytime::is_part(word) && !["at", "in", "the"].contains(word))
    };
    let items: Vec<_> = words
        .split(|word| ["and", ","].contains(word))
        .filter(|item| has_hour(item) || item.iter().any(|word| daytime::is_part(word)))
        .collect();
    // In "at 7 every morning", the hour and its part of the day stand apart.
    let is_one = items.len() < 2
        || (items.len() == 2 && has_hour(items[0]) != has_hour(items[1]) && !words.contains(&"and"));
    if is_one {
        return Some(vec![*daytime::parse(&items.concat())?.first()?]);
    }
    let meanings: Vec<_> = items.iter().map(|item| daytime::parse(item)).collect::<Option<_>>()?;
    // In "at 7 and 9pm", the first hour may be in the evening too.
    let is_unclear = meanings.array_windows().any(|[one, next]| {
        one.get(1).zip(next.first()).is_some_and(|(late, next)| late.days_later == 0 && late.time < next.time)
    });
    let mut times: Vec<_> =
        meanings.iter().map(|meanings| meanings.first().copied()).collect::<Option<_>>()?;
    let count = times.len();
    times.dedup();
    Some(times).filter(|times| !is_unclear && times.len() == count)
}

/// Takes "from 9 to 17" or "between 8am and 6pm" out of `words`.
pub fn take_window(words: &mut Vec<&str>) -> Option<RangeInclusive<Time>> {
    take(words, |run| {
        let (joins, rest): (&[&str], _) = match run {
            ["between", rest @ ..] => (&["and", "-"], rest),
            ["from", rest @ ..] => (&["to", "-", "until", "through"], rest),
            rest => (&["to", "-"], rest),
        };
        let at = rest.iter().position(|word| joins.contains(word))?;
        let [first, last] =
            [&rest[..at], &rest[at + 1..]].map(|words| daytime::parse(words).filter(|_| !words.is_empty()));
        let first = first?.first()?.time;
        let last = last?
            .into_iter()
            .map(|it| if it.days_later > 0 { Time::MAX } else { it.time })
            .find(|last| *last > first)?;
        Some(first..=last)
    })
}

/// Returns `base` at these times. Times with the same minute share a rule.
pub fn rules(base: &Rule, times: &[Daytime]) -> Vec<Rule> {
    let mut rules: Vec<Rule> = Vec::new();
    for Daytime { time, days_later } in times {
        let is_night_after = *days_later > 0;
        let shares = |rule: &&mut Rule| {
            rule.minutes == [time.minute()]
                && rule.is_night_after == is_night_after
                && rule.positions.is_empty()
        };
        match rules.iter_mut().find(shares) {
            Some(rule) => rule.hours.push(time.hour()),
            None => rules.push(Rule {
                hours: vec![time.hour()],
                minutes: vec![time.minute()],
                is_night_after,
                ..base.clone()
            }),
        }
    }
    rules
}
