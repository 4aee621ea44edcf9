//! Parses a schedule's time as users type it. `docs/schedules.md` lists the forms.

use croner::parser::{CronParser, FixedTimeRule, Seconds};
use jiff::civil::Date;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

use super::anniversary::Anniversary;
use super::day::{self, weekday};
use super::daytime::{self, Daytime};
use super::trigger::Trigger;
use super::when::When;
use crate::base::text;

#[rustfmt::skip]
const NUMBERS: [(&str, &str); 15] = [
    ("one", "1"), ("two", "2"), ("three", "3"), ("four", "4"), ("five", "5"),
    ("six", "6"), ("seven", "7"), ("eight", "8"), ("nine", "9"), ("ten", "10"),
    ("eleven", "11"), ("twelve", "12"), ("fifteen", "15"), ("twenty", "20"), ("thirty", "30"),
];
const MIN_PERIOD: SignedDuration = SignedDuration::from_mins(1);
/// The limit on a phrase's words, since parsing tries every way to split them.
const MAX_WORDS: usize = 24;

/// Parses a time phrase. Relative words count from `now`.
pub fn parse(typed: &str, now: &ZonedDateTime) -> Result<When, String> {
    if let Some(when) = typed.trim().parse().ok().map(When::At).or_else(|| cron(typed.trim())) {
        return Ok(when);
    }
    let plain = typed.to_lowercase().replace('’', "'").replace(',', " ");
    // As in "remind me in ten minutes".
    let words: Vec<_> = plain.split_whitespace().skip_while(|word| *word == "me").map(plain_word).collect();
    daytime::refuse_ambiguous(&words)?;
    let after = |words| span(words).and_then(|span| now.checked_add(span).ok()).map(|time| time.timestamp());
    let when = match words[..] {
        _ if words.len() > MAX_WORDS => None,
        _ if let Some((trigger, repeats)) = Trigger::parse(&words) => Some(When::On { trigger, repeats }),
        _ if let Some(anniversary) = Anniversary::parse(&words, now.date()) => Some(When::Each(anniversary)),
        ["every" | "each", ref rest @ ..] => every(rest),
        // As in "at 9am every day".
        _ if let Some(at) = words.iter().position(|word| ["every", "each"].contains(word)) => {
            daytime::parse(&words[..at]).and_then(|_| every(&[&words[at + 1..], &words[..at]].concat()))
        }
        // "in 10" may mean minutes, but must not be read as ten o'clock.
        ["in", count] if count.parse::<u32>().is_ok() => None,
        _ if words.iter().any(|word| day::is_plural(word)) => recurring(&words),
        ["daily", ref rest @ ..] | [ref rest @ .., "daily"] => weekly(0..7, rest),
        ["nightly", ref rest @ ..] | [ref rest @ .., "nightly"] => weekly(0..7, &[&["night"], rest].concat()),
        _ => {
            let span = words.strip_prefix(&["in"]).unwrap_or(&words);
            after(span.strip_suffix(&["from", "now"]).unwrap_or(span))
                .or_else(|| moment(&words, now))
                .map(When::At)
        }
    };
    match when {
        Some(When::Every(period)) if period < MIN_PERIOD => {
            Err("a schedule can repeat at most once a minute".into())
        }
        Some(when) => Ok(when),
        None => Err(format!(
            "{:?} is not a time that I can read. Try \"in 20 minutes\", \"tomorrow 8:00\", \"2027-03-01 15:30\", \
             \"every weekday at 9\" or \"when I plug in\"",
            text::headline(typed, 60)
        )),
    }
}

pub fn plain_word(word: &str) -> &str {
    let number = NUMBERS.iter().find_map(|(name, digits)| (*name == word).then_some(*digits));
    number.unwrap_or(match word {
        "around" => "at",
        "everyday" => "daily",
        _ => word,
    })
}

/// Refuses an ambiguous phrase for a new schedule. An existing file keeps the meaning that `parse` gives it.
pub fn refuse_guess(typed: &str, now: &ZonedDateTime) -> Result<(), String> {
    let plain = typed.to_lowercase().replace(',', " ");
    let words: Vec<_> =
        plain.split_whitespace().skip_while(|word| ["me", "until"].contains(word)).map(plain_word).collect();
    if let Some((Trigger::Focus(app), _)) = Trigger::parse(&words).filter(|_| !words.contains(&"switch")) {
        return Err(format!(
            "I cannot see an app open, only that it takes the focus; for that, say \"when I switch to {app}\""
        ));
    }
    // Without a day, an hour means its next occurrence, and so is not ambiguous.
    let without_today: Vec<_> = words.iter().copied().filter(|word| *word != "today").collect();
    let has_day = daytime::parse(&without_today).is_none();
    // A bare 1 to 5 is taken for the afternoon, and 8 to 11 for the morning. People mean either by 6 or 7.
    let is_ambiguous = |(index, word): &(usize, &&str)| {
        let with_half = [&words[..=*index], &["pm"], &words[index + 1..]].concat().join(" ");
        matches!(word.as_bytes(), [b'6' | b'7'] | [b'6', b':' | b'.', _, _]) && parse(&with_half, now).is_ok()
    };
    if has_day
        && !daytime::names_half_of_day(&words)
        && let Some((_, hour)) = words.iter().enumerate().find(is_ambiguous)
    {
        return Err(format!("{hour} could be morning or evening; add am or pm"));
    }
    Ok(())
}

/// Parses an `until` phrase. Returns the phrase without a leading "until", and the parsed time.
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

/// Parses a phrase such as "Mondays at 9", with the days and the time in either order.
fn recurring(words: &[&str]) -> Option<When> {
    let words: Vec<_> = words.iter().copied().filter(|word| *word != "on").collect();
    let first = words.iter().position(|word| day::is_plural(word) || weekday(word).is_some())?;
    every(&[&words[first..], &words[..first]].concat())
}

fn every(words: &[&str]) -> Option<When> {
    let listed = words.iter().take_while(|word| **word == "and" || weekday(word).is_some()).count();
    match words {
        ["day", time @ ..] => weekly(0..7, time),
        ["morning" | "afternoon" | "evening" | "night", ..] => weekly(0..7, words),
        ["other", unit] => every(&["2", unit]),
        ["week", "on", days @ ..] if days.first().is_some_and(|day| weekday(day).is_some()) => every(days),
        ["weekday" | "weekdays", time @ ..] => weekly(0..5, time),
        ["weekend" | "weekends", time @ ..] => weekly(5..7, time),
        _ if listed > 0 => weekly(words[..listed].iter().filter_map(|word| weekday(word)), &words[listed..]),
        _ => {
            let span = span(words).or_else(|| span(&[&["1"], words].concat()))?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok().map(When::Every)
        }
    }
}

/// Builds a weekly cron schedule. `days` count from 0 for Monday.
fn weekly(days: impl Iterator<Item = i8>, time: &[&str]) -> Option<When> {
    let Daytime { time, days_later } = *daytime::parse(time)?.first()?;
    let days: Vec<_> = days.map(|day| ((day + 1 + days_later) % 7).to_string()).collect();
    cron(&format!("{} {} * * {}", time.minute(), time.hour(), days.join(",")))
}

/// Parses a cron line. As in cron itself, a fixed time runs once on the days when DST changes.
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

pub fn span(words: &[&str]) -> Option<Span> {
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

/// Parses a day, a time of day, or both in either order.
/// Returns the first match after `now`, or the last match if all are past.
fn moment(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let words = words.iter().flat_map(|word| match word.split_once('t') {
        // As in 2027-03-01T15:30.
        Some((date, time)) if date.parse::<Date>().is_ok() => vec![date, time],
        _ if *word == "tonight" => vec!["tonight", "night"],
        _ => vec![*word],
    });
    let words: Vec<_> = words.filter(|word| !["on", "at", "in", "of", "the"].contains(word)).collect();
    let mut splits = daytime::splits(&words).filter(|_| !words.is_empty());
    let (day, days, mut times) =
        splits.find_map(|(day, time)| Some((day, day::parse(day, now.date())?, daytime::parse(time)?)))?;
    // "At 8" may be this evening, but "friday at 8" is in the morning.
    if !matches!(day, [] | ["today"]) {
        times.truncate(1);
    }
    let all = days.iter().flat_map(|day| times.iter().map(move |time| time.on(*day, now.time_zone())));
    let all: Vec<_> = all.flatten().collect();
    all.iter().find(|time| **time > now.timestamp()).or(all.last()).copied()
}
