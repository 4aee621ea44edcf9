//! Reads a time as people type it. `docs/reminders.md` lists the forms.

use croner::parser::{CronParser, FixedTimeRule, Seconds};
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

use super::trigger::Trigger;
use super::when::When;
use crate::text;

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const SHORTEST_PERIOD: SignedDuration = SignedDuration::from_mins(1);
/// For a day without a time.
const MORNING: i8 = 9;
/// Nobody who says "at 3" means the night.
const EARLIEST_BARE_HOUR: i8 = 6;

/// Relative words start from `now`.
pub fn parse(typed: &str, now: &ZonedDateTime) -> Result<When, String> {
    if let Ok(time) = typed.trim().parse::<Timestamp>() {
        return Ok(When::At(time));
    }
    let plain = typed.to_lowercase().replace('’', "'");
    let words: Vec<_> = plain.split_whitespace().collect();
    let when = match words[..] {
        _ if let Some((trigger, repeats)) = Trigger::parse(&words) => Some(When::On { trigger, repeats }),
        ["in", ref rest @ ..] => {
            span(rest).and_then(|span| now.checked_add(span).ok()).map(|it| When::At(it.timestamp()))
        }
        ["every" | "each", ref rest @ ..] => return every(rest).unwrap_or_else(|| Err(unknown(typed))),
        ["daily", ref rest @ ..] => weekly("*", rest),
        _ => cron(&plain).or_else(|| moment(&words, now).map(When::At)),
    };
    when.ok_or_else(|| unknown(typed))
}

fn unknown(typed: &str) -> String {
    format!(
        "{:?} is not a time that I can read. Try \"in 20 minutes\", \"tomorrow 8:00\", \"2027-03-01 15:30\", \
         \"every weekday at 9\" or \"when I plug in\"",
        text::headline(typed, 60)
    )
}

fn every(words: &[&str]) -> Option<Result<When, String>> {
    let days = words.iter().flat_map(|word| word.split(',')).filter(|word| !["", "and"].contains(word));
    let days: Vec<_> = days.map_while(weekday).map(|day| ((day + 1) % 7).to_string()).collect();
    let when = match words {
        ["day" | "morning", time @ ..] => weekly("*", time),
        ["weekday", time @ ..] => weekly("1-5", time),
        ["weekend", time @ ..] => weekly("0,6", time),
        _ if !days.is_empty() => {
            let is_day = |word: &&str| *word == "and" || word.split(',').any(|it| weekday(it).is_some());
            weekly(&days.join(","), &words[words.iter().copied().take_while(is_day).count()..])
        }
        _ => {
            let span = span(words).or_else(|| span(&[&["1"], words].concat()))?;
            let period = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
            return Some(
                (period >= SHORTEST_PERIOD)
                    .then_some(When::Every(period))
                    .ok_or("once a minute is the most".into()),
            );
        }
    };
    when.map(Ok)
}

fn weekly(days: &str, time: &[&str]) -> Option<When> {
    let time = clock_times(time)?[0];
    cron(&format!("{} {} * * {days}", time.minute(), time.hour()))
}

/// As cron itself has it, a fixed time runs once on the days when the clocks change.
fn cron(line: &str) -> Option<When> {
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(line).ok().map(|cron| When::Cron(Box::new(cron)))
}

fn span(words: &[&str]) -> Option<Span> {
    let text = words.join(" ").replace("half an hour", "30 minutes");
    let words = text
        .split(' ')
        .filter(|word| *word != "and")
        .map(|it| if ["a", "an"].contains(&it) { "1" } else { it });
    words.collect::<Vec<_>>().join(" ").parse().ok().filter(Span::is_positive)
}

/// The first time after `now` that fits a day, a time of day, or both in either order. A whole date may be past.
fn moment(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let joined = words.join(" ").replace(',', " ").replace("tonight", "today evening");
    // As in 2027-03-01T15:30.
    let words = joined.split_whitespace().flat_map(|word| match word.split_once('t') {
        Some((date, time)) if date.parse::<Date>().is_ok() => vec![date, time],
        _ => vec![word],
    });
    let words: Vec<_> = words.filter(|word| !["on", "at", "this", "in", "the"].contains(word)).collect();
    let splits = (0..=words.len()).map(|count| words.split_at(count)).flat_map(|(a, b)| [(a, b), (b, a)]);
    let (days, times) = splits
        .filter(|_| !words.is_empty())
        .find_map(|(day, time)| Some((days(day, now.date())?, clock_times(time)?)))?;
    let all = days.iter().flat_map(|day| times.iter().map(|time| day.to_datetime(*time)));
    let all: Vec<_> =
        all.filter_map(|it| Some(it.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())).collect();
    all.iter().find(|time| **time > now.timestamp()).or(all.first()).copied()
}

/// The dates that the words could mean, the earliest first.
fn days(words: &[&str], today: Date) -> Option<Vec<Date>> {
    let ahead = |days: i8| today.checked_add(Span::new().days(days)).ok();
    let until = |day: i8| (day - today.weekday().to_monday_zero_offset()).rem_euclid(7);
    let number =
        |word: &str| word.trim_end_matches(char::is_alphabetic).trim_end_matches('.').parse::<i8>().ok();
    let yearly = |month: i8, day: i8| {
        (0..=4).filter_map(|years| Date::new(today.year() + years, month, day).ok()).collect()
    };
    match *words {
        [] => Some(vec![today, ahead(1)?]),
        ["today"] => Some(vec![today]),
        ["tomorrow"] => Some(vec![ahead(1)?]),
        [word] if let Some(day) = weekday(word) => Some(vec![ahead(until(day))?, ahead(until(day) + 7)?]),
        ["next", word] => Some(vec![ahead((until(weekday(word)?) + 6) % 7 + 1)?]),
        [date] if date.contains('-') => Some(vec![date.parse().ok()?]),
        [a, b] => {
            Some(month(a).zip(number(b)).or(month(b).zip(number(a))).map(|(month, day)| yearly(month, day))?)
        }
        [a, b, year] if year.len() == 4 => {
            let (month, day) = month(a).zip(number(b)).or(month(b).zip(number(a)))?;
            Some(vec![Date::new(year.parse().ok()?, month, day).ok()?])
        }
        _ => None,
    }
}

/// The times of day that the words could mean, the earliest first.
fn clock_times(words: &[&str]) -> Option<Vec<Time>> {
    let mut words: Vec<_> = words.iter().copied().filter(|word| !["at", "o'clock"].contains(word)).collect();
    let parts = [("morning", MORNING, "am"), ("afternoon", 15, "pm"), ("evening", 20, "pm")];
    let part = parts.into_iter().find(|(name, ..)| words.contains(name));
    words.retain(|word| part.is_none_or(|(name, ..)| *word != name));
    let text = words.concat().replace(".m.", "m");
    let (digits, half) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let only = |hour, minute| Time::new(hour, minute, 0, 0).ok().map(|time| vec![time]);
    let (hour, minute) = match (digits, half) {
        ("", "") => return only(part.map_or(MORNING, |(_, hour, _)| hour), 0),
        ("", "noon") => return only(12, 0),
        ("", "midnight") => return only(0, 0),
        _ => digits.split_once(':').unwrap_or((digits, "00")),
    };
    let (hour, minute) =
        (hour.parse::<u8>().ok()?.try_into().ok()?, minute.parse().ok().filter(|_| minute.len() == 2)?);
    match (Some(half).filter(|half| !half.is_empty()).or(part.map(|(.., half)| half)), hour) {
        (Some("am"), 1..=12) => only(hour % 12, minute),
        (Some("pm"), 1..=12) => only(hour % 12 + 12, minute),
        (Some("pm"), 13..) if half.is_empty() => only(hour, minute),
        (Some(_), _) => None,
        // With minutes, it is read on the 24-hour clock.
        (None, _) if digits.contains(':') => only(hour, minute),
        (None, 1..EARLIEST_BARE_HOUR) => only(hour + 12, minute),
        (None, EARLIEST_BARE_HOUR..12) => Some([only(hour, minute)?, only(hour + 12, minute)?].concat()),
        (None, _) => only(hour, minute),
    }
}

/// From 0 for Monday.
fn weekday(word: &str) -> Option<i8> {
    position(&WEEKDAYS, word).or_else(|| position(&WEEKDAYS, word.strip_suffix('s')?))
}

fn month(word: &str) -> Option<i8> {
    Some(position(&MONTHS, word)? + 1)
}

fn position(names: &[&str], word: &str) -> Option<i8> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))?.try_into().ok()
}
