//! Reads one time, such as "in 20 minutes" or "friday at 8".

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::daytime::{self, Daytime};
use super::{day, span};

pub fn parse(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let words: Vec<_> = words.iter().copied().filter(|word| *word != ",").collect();
    let length = match words[..] {
        // A schedule must lie in the future.
        ["now"] => return now.timestamp().checked_add(SignedDuration::from_secs(1)).ok(),
        [word] if let Ok(time) = word.parse() => return Some(time),
        // "in 10" may mean minutes, but must not be read as ten o'clock.
        ["in", count] if count.parse::<u32>().is_ok() => return None,
        ["in", "at", ref length @ ..]
        | ["in", ref length @ .., "time"]
        | ["in", ref length @ .., "from", "now"]
        | ["in" | "after", ref length @ ..]
        | [ref length @ .., "from", "now"]
        | [ref length @ .., "later"] => length,
        // "17h30" is a time of day.
        [word] if daytime::parse(&[word]).is_some() => &[],
        ref length => length,
    };
    let length: Vec<_> =
        length.iter().map(|word| word.trim_end_matches("'s").trim_end_matches('\'')).collect();
    let after = span::parse(&length).and_then(|span| now.checked_add(span).ok());
    after.map(|time| time.timestamp()).or_else(|| at_time_of_day(&words, now))
}

/// Removes the words that only join the parts of a date.
pub fn bare<'a>(words: &[&'a str]) -> Vec<&'a str> {
    words.iter().copied().filter(|word| !["on", "at", "in", "of", "the", "by", ","].contains(word)).collect()
}

/// Parses a day, a time of day, or both in either order.
/// Returns the first match after `now`, or the last match if all are past.
fn at_time_of_day(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let words = words.iter().flat_map(|word| match word.split_once('t') {
        // As in 2027-03-01T15:30.
        Some((date, time)) if date.parse::<Date>().is_ok() => vec![date, time],
        _ if *word == "tonight" => vec!["tonight", "night"],
        _ => vec![*word],
    });
    let mut words: Vec<_> = words.filter(|word| *word == "at" || !bare(&[word]).is_empty()).collect();
    if bare(&words).is_empty() {
        return None;
    }
    let (day, days, mut times) = day_and_times(&words, now.date()).or_else(|| {
        // In "at 8 tomorrow evening", the part of the day belongs with the hour.
        let part = words.pop_if(|word| daytime::is_part(word))?;
        words.insert(0, part);
        day_and_times(&words, now.date())
    })?;
    // "At 8" may be this evening, but "friday at 8" is in the morning.
    if !matches!(day[..], [] | ["today"]) {
        times.truncate(1);
    }
    let all = days.iter().flat_map(|day| times.iter().map(move |time| time.on(*day, now.time_zone())));
    let all: Vec<_> = all.flatten().collect();
    all.iter().find(|time| **time > now.timestamp()).or(all.last()).copied()
}

/// Returns the words of the day, the dates that they could mean, and what the other words could mean.
fn day_and_times<'a>(words: &[&'a str], today: Date) -> Option<(Vec<&'a str>, Vec<Date>, Vec<Daytime>)> {
    daytime::splits(words).find_map(|(day, time)| {
        // In "march at 5", the number is an hour and no day of the month.
        let has_hour = day.array_windows().any(|[at, hour]| *at == "at" && hour.parse::<u16>().is_ok());
        let day = Some(bare(day)).filter(|_| !has_hour && day.last() != Some(&"at"))?;
        // In "march 3 2028 at night", the number is a year and no hour.
        let is_year = |word: &str| {
            word.len() == 4
                && day.len() == 2
                && day::parse(&[day[0], day[1], word], today)
                    .is_some_and(|dates| dates[0].year() / 100 == today.year() / 100)
        };
        let days = day::parse(&day, today).filter(|_| !time.first().is_some_and(|word| is_year(word)))?;
        Some((day, days, daytime::parse(time)?))
    })
}
