//! Parts a time that was typed without quotes from the text after it. Where words could belong to
//! either, it refuses: a time that has lost its end would ring at the wrong hour, or only once.

use jiff::ZonedDateTime;

use super::phrase::{self, plain_word};
use super::{day, daytime};

const MAX_WORDS: usize = 12;

/// These go on with a time, whatever follows them.
#[rustfmt::skip]
const OF_TIME: &[&str] = &[
    "every", "each", "except", "excluding", "until", "till", "til", "starting", "beginning", "whenever", "unless",
    "hourly", "daily", "nightly", "weekly", "biweekly", "fortnightly", "monthly", "quarterly", "yearly", "annually",
    "today", "tomorrow", "tonight", "noon", "midnight", "am", "pm", "a.m.", "p.m.", "o'clock", "twice",
];
/// These go on with a time if more of one follows.
#[rustfmt::skip]
const JOINING: &[&str] = &[
    "and", "&", "or", "to", "-", "through", "thru", "from", "between", "for", "on", "at", "in", "by", "after", "before",
    "during", "of", "the", "this", "next", "last", "but", "not", "only", "then", "again", "also", "plus",
];
/// After these, a bare number is an hour.
const BEFORE_AN_HOUR: [&str; 10] = ["and", "&", "or", "to", "-", "from", "between", "at", "by", "after"];
#[rustfmt::skip]
const ZONES: &[&str] = &[
    "et", "ct", "mt", "pt", "est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt", "akst", "hst", "bst", "cet", "cest",
    "eet", "eest", "msk", "ist", "sgt", "hkt", "jst", "kst", "awst", "acst", "aest", "aedt", "nzst", "nzdt",
    "eastern", "pacific",
];

/// The time is as many words as can be read as one.
pub fn part_time(first: String, rest: &[String]) -> Result<(String, String), String> {
    if first.contains(' ') {
        return Ok((first, rest.join(" ")));
    }
    let now = ZonedDateTime::now();
    let typed = [&[first], rest].concat();
    let lower: Vec<_> = typed.iter().map(|word| word.trim_matches([',', '(', ')']).to_lowercase()).collect();
    let words: Vec<_> = lower.iter().map(|word| plain_word(word)).collect();
    let count = length_of_time(&words, &lower, &now);
    let (time, text) = words.split_at(count);
    let is_read = phrase::parse(&time.join(" "), &now).is_ok();
    let start =
        if goes_on(text) { Some(count) } else { trailing_time(time, text, &now).map(|start| count + start) };
    match start.filter(|_| is_read) {
        Some(start) => Err(format!(
            "nothing was set, since {:?} may be part of the time. Put the whole time in quotes, and the text after it",
            crate::text::headline(&typed[start..].join(" "), 40)
        )),
        None => Ok((typed[..count].join(" "), typed[count..].join(" "))),
    }
}

/// `words` has numbers as digits, and `spelt` as they were typed.
fn length_of_time(words: &[&str], spelt: &[String], now: &ZonedDateTime) -> usize {
    let reads = |count: usize, more: &str| phrase::parse(&(words[..count].join(" ") + more), now).is_ok();
    let is_time = |&count: &usize| match words[..count] {
        [.., "plug" | "plugged", "in"] => reads(count, ""),
        [.., "on" | "at" | "in" | "of" | "the" | "and"] => false,
        // An hour such as 4:30 is refused as ambiguous, which must not make it part of the text.
        [.., hour] if hour.get(1..2) == Some(":") && reads(count, "pm") => true,
        [.., "at" | "on" | "the" | "this" | "every", _] => reads(count, ""),
        [.., hour, "15" | "30"] if is_number(hour) && !is_number(&spelt[count - 1]) => reads(count, ""),
        // "tomorrow 3 eggs" is about eggs, and "at 6pm weekend shopping" about shopping.
        [.., last] if may_begin_a_text(last) && reads(count - 1, "") => false,
        _ => reads(count, ""),
    };
    let count = (1..words.len().min(MAX_WORDS + 1)).rfind(is_time).unwrap_or(0);
    // Nor must one that cannot be read.
    match words[count..] {
        ["at" | "to", hour, _, ..] if starts_with_digit(hour) => count + 2,
        ["in" | "at", _, _, ..] if count == 0 => 2,
        _ => count.max(1),
    }
}

/// Whether these words, which follow a time, could be more of it.
fn goes_on(words: &[&str]) -> bool {
    let joined = words.iter().take_while(|word| JOINING.contains(word)).count();
    let before = joined.checked_sub(1).map(|last| words[last]);
    let is_span =
        |length: usize| words.get(joined..joined + length).is_some_and(|it| phrase::span(it).is_some());
    let is_date = |a: &str, b: &str| day::month_and_day(a, b).is_some();
    match words[joined..] {
        [] => false,
        [word, ..] if OF_TIME.contains(&word) || is_weekday(word) || is_zone(word) => true,
        [a, b, ..] if is_date(a, b) => true,
        [a, "of", b, ..] if is_date(a, b) => true,
        [count, "times", ..] => is_number(count),
        [place, "time", ..] if is_place(place) => true,
        [word, ..] if starts_with_digit(word) && !is_number(word) && daytime::parse(&[word]).is_some() => {
            true
        }
        [hour, half, ..] if is_number(hour) && ["am", "pm", "o'clock"].contains(&half) => true,
        ["a", "few" | "couple", ..] | ["half", "an" | "past", ..] => before.is_some(),
        _ if is_span(2) => true,
        [word, ..] => before.is_some_and(|before| {
            let is_named = day::is_unit(word) || day::month(word).is_some() || daytime::names_half(&[word]);
            let is_day = ["weekday", "weekend", "holidays", "workdays"].contains(&word)
                || day::ordinal(word).is_some();
            is_named || is_day || is_span(1) || (is_number(word) && BEFORE_AN_HOUR.contains(&before))
        }),
    }
}

/// Where the text ends in a repeat, in a limit to one, or in the hour that the time lacks.
fn trailing_time(time: &[&str], text: &[&str], now: &ZonedDateTime) -> Option<usize> {
    let bare: Vec<_> =
        time.iter().copied().filter(|word| !["on", "the", "in", "of"].contains(word)).collect();
    let own = phrase::parse(&time.join(" "), now).ok()?;
    let lacks_hour = day::parse(&bare, now.date()).is_some()
        || (own.repeats() && !bare.iter().any(|it| starts_with_digit(it)));
    (1..text.len()).find(|start| match text[*start..] {
        ["except" | "until" | "till", ref rest @ ..] => own.repeats() && goes_on(rest),
        ["for", ref rest @ ..] => own.repeats() && phrase::span(rest).is_some(),
        ["every" | "each" | "daily", ..] | ["on", "weekdays" | "weekends"] => {
            phrase::parse(&text[*start..].join(" "), now).is_ok()
        }
        ["at", ref hour @ ..] => lacks_hour && !hour.is_empty() && daytime::parse(hour).is_some(),
        [day @ ("tomorrow" | "tonight")] => daytime::parse(time).is_some() && !time.contains(&day),
        _ => false,
    })
}

fn is_weekday(word: &str) -> bool {
    // These are ordinary words too.
    day::is_plural(word) || (day::weekday(word).is_some() && !["sun", "sat", "wed", "suns"].contains(&word))
}

fn is_zone(word: &str) -> bool {
    let is_offset =
        word.strip_prefix(['+', '-']).is_some_and(|rest| starts_with_digit(rest) && rest.len() >= 2);
    ZONES.contains(&word)
        || is_offset
        || ["utc", "gmt"]
            .iter()
            .any(|zone| word.strip_prefix(zone).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
        || (word.contains('/') && jiff::tz::db().get(word).is_ok())
}

/// As in "Tokyo time".
fn is_place(word: &str) -> bool {
    let ending = format!("/{word}");
    ["local", "central", "mountain", "uk"].contains(&word)
        || jiff::tz::db().available().any(|zone| zone.as_str().to_lowercase().ends_with(&ending))
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

fn is_number(word: &str) -> bool {
    word.parse::<u8>().is_ok()
}

fn may_begin_a_text(word: &str) -> bool {
    day::number(word).is_some()
        || is_number(word)
        || ["daily", "monthly", "yearly", "weekend"].contains(&word)
}
