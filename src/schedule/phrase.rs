//! Reads a time as people type it. `docs/schedules.md` lists the forms.

use croner::parser::{CronParser, FixedTimeRule, Seconds};
use jiff::civil::Date;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

use super::daytime::{self, Daytime};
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

/// Relative words start from `now`.
pub fn parse(typed: &str, now: &ZonedDateTime) -> Result<When, String> {
    if let Some(when) = typed.trim().parse().ok().map(When::At).or_else(|| cron(typed.trim())) {
        return Ok(when);
    }
    let plain = typed.to_lowercase().replace('’', "'").replace(',', " ");
    let words: Vec<_> = plain.split_whitespace().collect();
    daytime::refuse_ambiguous(&words)?;
    let after = |words| span(words).and_then(|span| now.checked_add(span).ok()).map(|time| time.timestamp());
    let when = match words[..] {
        _ if let Some((trigger, repeats)) = Trigger::parse(&words) => Some(When::On { trigger, repeats }),
        ["every" | "each", ref rest @ ..] => every(rest),
        ["daily", ref rest @ ..] => weekly(0..7, rest),
        _ => {
            let span = words.strip_prefix(&["in"]).unwrap_or(&words);
            after(span.strip_suffix(&["from", "now"]).unwrap_or(span))
                .or_else(|| moment(&words, now))
                .map(When::At)
        }
    };
    match when {
        Some(When::Every(period)) if period < SHORTEST_PERIOD => Err("once a minute is the most".into()),
        Some(when) => Ok(when),
        None => Err(format!(
            "{:?} is not a time that I can read. Try \"in 20 minutes\", \"tomorrow 8:00\", \"2027-03-01 15:30\", \
             \"every weekday at 9\" or \"when I plug in\"",
            text::headline(typed, 60)
        )),
    }
}

pub fn is_time(typed: &str) -> bool {
    parse(typed, &ZonedDateTime::now()).is_ok()
}

/// Reads what follows "until". Gives it without that word too.
pub fn end(typed: &str, now: &ZonedDateTime) -> Result<(String, When), String> {
    let typed = typed.trim();
    let has_word = typed.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("until "));
    let phrase = if has_word { &typed[6..] } else { typed };
    match parse(phrase, now).map_err(|why| format!("until: {why}"))? {
        when if when.repeats() => {
            Err("until: it takes one time or one change, such as \"noon\" or \"I plug in\"".into())
        }
        when => Ok((phrase.to_owned(), when)),
    }
}

fn every(words: &[&str]) -> Option<When> {
    let listed = words.iter().take_while(|word| **word == "and" || weekday(word).is_some()).count();
    match words {
        ["day", time @ ..] => weekly(0..7, time),
        ["morning" | "afternoon" | "evening" | "night", ..] => weekly(0..7, words),
        ["weekday", time @ ..] => weekly(0..5, time),
        ["weekend", time @ ..] => weekly(5..7, time),
        _ if listed > 0 => weekly(words[..listed].iter().filter_map(|word| weekday(word)), &words[listed..]),
        _ => {
            let span = span(words).or_else(|| span(&[&["1"], words].concat()))?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok().map(When::Every)
        }
    }
}

/// `days` count from 0 for Monday.
fn weekly(days: impl Iterator<Item = i8>, time: &[&str]) -> Option<When> {
    let Daytime { time, days_later } = *daytime::parse(time)?.first()?;
    let days: Vec<_> = days.map(|day| ((day + 1 + days_later) % 7).to_string()).collect();
    cron(&format!("{} {} * * {}", time.minute(), time.hour(), days.join(",")))
}

/// As cron itself has it, a fixed time runs once on the days when the clocks change.
fn cron(line: &str) -> Option<When> {
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    let zoned = line
        .rsplit_once(' ')
        .filter(|(_, zone)| zone.eq_ignore_ascii_case("utc"))
        .map(|(line, _)| line.trim_end());
    parser
        .parse(zoned.unwrap_or(line))
        .ok()
        .map(|cron| When::Cron { line: Box::new(cron), is_utc: zoned.is_some() })
}

fn span(words: &[&str]) -> Option<Span> {
    let text =
        words.join(" ").replace("half an hour", "30 minutes").replace("hour and a half", "hour 30 minutes");
    let words = text
        .split(' ')
        .filter(|word| *word != "and")
        .map(|it| if ["a", "an"].contains(&it) { "1" } else { it });
    // jiff would also take 08:00:00 for a span.
    words
        .collect::<Vec<_>>()
        .join(" ")
        .parse()
        .ok()
        .filter(|span: &Span| span.is_positive() && !text.contains(':'))
}

/// The first time after `now` that fits a day, a time of day, or both in either order. If all are
/// past, the last.
fn moment(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let words = words.iter().flat_map(|word| match word.split_once('t') {
        // As in 2027-03-01T15:30.
        Some((date, time)) if date.parse::<Date>().is_ok() => vec![date, time],
        _ if *word == "tonight" => vec!["tonight", "night"],
        _ => vec![*word],
    });
    let words: Vec<_> = words.filter(|word| !["on", "at", "in", "the"].contains(word)).collect();
    let splits = (0..=words.len()).map(|count| words.split_at(count)).flat_map(|(a, b)| [(a, b), (b, a)]);
    let mut splits = splits.filter(|_| !words.is_empty());
    let (day, days, mut times) =
        splits.find_map(|(day, time)| Some((day, days(day, now.date())?, daytime::parse(time)?)))?;
    // "At 8" may be this evening, but "friday at 8" is in the morning.
    if !matches!(day, [] | ["today"]) {
        times.truncate(1);
    }
    let all = days.iter().flat_map(|day| times.iter().map(move |time| time.on(*day, now.time_zone())));
    let all: Vec<_> = all.flatten().collect();
    all.iter().find(|time| **time > now.timestamp()).or(all.last()).copied()
}

/// The dates that the words could mean, the earliest first.
fn days(words: &[&str], today: Date) -> Option<Vec<Date>> {
    let ahead = |days: i8| today.checked_add(Span::new().days(days)).ok();
    let until = |day: i8| (day - today.weekday().to_monday_zero_offset()).rem_euclid(7);
    let number = |word: &str| {
        ["st", "nd", "rd", "th", ".", ""].iter().find_map(|end| word.strip_suffix(end)?.parse::<i8>().ok())
    };
    let month_and_day = |a, b| month(a).zip(number(b)).or(month(b).zip(number(a)));
    let only = match *words {
        [] => return Some(vec![today, ahead(1)?]),
        // After midnight, it is still the night that began yesterday.
        ["tonight"] => return Some(vec![ahead(-1)?, today]),
        [word] | ["this", word] if let Some(day) = weekday(word) => {
            return Some(vec![ahead(until(day))?, ahead(until(day) + 7)?]);
        }
        ["today" | "this"] => today,
        ["tomorrow"] => ahead(1)?,
        ["next", word] => ahead((until(weekday(word)?) + 6) % 7 + 1)?,
        [date] if date.len() == "2027-03-01".len() => date.parse().ok()?,
        [_, "day" | "days" | "week" | "weeks"] => today.checked_add(span(words)?).ok()?,
        [a, b] => {
            let (month, day) = month_and_day(a, b)?;
            (0..=8)
                .filter_map(|years| Date::new(today.year() + years, month, day).ok())
                .find(|date| *date >= today)?
        }
        [a, b, year] if year.len() == 4 => {
            let (month, day) = month_and_day(a, b)?;
            Date::new(year.parse().ok()?, month, day).ok()?
        }
        _ => return None,
    };
    Some(vec![only])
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
