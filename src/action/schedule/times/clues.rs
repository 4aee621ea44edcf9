//! Recognises words that seem to belong to a time, whether or not they can be read as one.

use jiff::ZonedDateTime;

use super::{day, daytime, misspelt, phrase, span};

/// With `REPEATS`, the words that always continue a time phrase.
#[rustfmt::skip]
const TIME_WORDS: &[&str] = &[
    "every", "each", "except", "excluding", "until", "till", "til", "starting", "beginning", "whenever", "unless",
    "today", "tomorrow", "tonight", "noon", "midnight", "am", "pm", "a.m.", "p.m.", "o'clock", "twice",
    "everyday", "tmrw", "tmr", "weeknights",
];
/// Words that make a time repeat by themselves.
const REPEATS: [&str; 10] = [
    "hourly",
    "daily",
    "nightly",
    "weekly",
    "biweekly",
    "fortnightly",
    "monthly",
    "quarterly",
    "yearly",
    "annually",
];
/// Words that continue a time phrase if more time words follow them.
#[rustfmt::skip]
pub const JOINING_WORDS: &[&str] = &[
    "and", "&", "or", "to", "-", "through", "thru", "from", "between", "for", "on", "at", "in", "by", "after", "before",
    "during", "of", "the", "this", "next", "last", "but", "not", "only", "then", "again", "also", "plus",
    "about", "approx", "@", "late", "early", "apart", "other", "than", "skip", "skipping", "ending", "as", "without",
];
/// Words after which a bare number is an hour.
const BEFORE_AN_HOUR: &[&str] =
    &["and", "&", "or", "to", "-", "from", "between", "at", "by", "after", "about", "@"];
/// Words that "on" belongs to, so that no day follows it.
#[rustfmt::skip]
const BEFORE_ON: &[&str] = &["turn", "switch", "put", "work", "check", "try", "log", "up", "in", "focus", "decide", "get"];
#[rustfmt::skip]
const OCCASIONS: &[&str] = &[
    "christmas", "xmas", "easter", "thanksgiving", "year", "years", "nye", "eve", "valentine", "valentines", "pentecost",
    "passover", "hanukkah", "eid", "ramadan", "diwali", "anniversary",
];
const MEALS: [&str; 6] = ["breakfast", "lunch", "dinner", "supper", "work", "bed"];
#[rustfmt::skip]
const ZONES: &[&str] = &[
    "et", "ct", "mt", "pt", "est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt", "akst", "hst", "bst", "cet", "cest",
    "eet", "eest", "msk", "ist", "sgt", "hkt", "jst", "kst", "awst", "acst", "aest", "aedt", "nzst", "nzdt",
    "sast", "brt", "pkt", "wib", "ict", "pht", "gst", "akdt", "acdt", "nst", "adt", "mez", "mesz",
    "eastern", "pacific",
];

pub fn is_time_word(word: &str) -> bool {
    TIME_WORDS.contains(&word) || REPEATS.contains(&word)
}

/// Whether these words, which follow a time, could continue it.
pub fn continues_time(words: &[&str]) -> bool {
    let joined = words.iter().take_while(|word| JOINING_WORDS.contains(word)).count();
    let before = joined.checked_sub(1).map(|last| words[last]);
    let is_span =
        |length: usize| words.get(joined..joined + length).is_some_and(|it| span::parse(it).is_some());
    let is_date = |a: &str, b: &str| day::month_and_day(a, b).is_some();
    match words[joined..] {
        [] => false,
        [word, ..] if is_time_word(word) || is_weekday(word) || is_zone(word) => true,
        [word, ..] if misspelt::correction(word).is_some() => true,
        [a, b, ..] if is_date(a, b) => true,
        [a, "of", b, ..] if is_date(a, b) => true,
        [count, "times", ..] => is_number(count),
        [place, "time", ..] if is_place(place) => true,
        [a, b, "time", ..] if is_place(&format!("{a}_{b}")) => true,
        ["sun" | "sat" | "wed", next, ..] if day::weekday(next).is_some() || next == "at" => true,
        [date, ..] if before == Some("on") && is_short_date(date) => true,
        [word, ..] if is_clock(word) => true,
        [hour, half, ..] if is_number(hour) && ["am", "pm", "o'clock"].contains(&half) => true,
        ["a", "few" | "couple", ..] | ["half", "an" | "past", ..] => before.is_some(),
        _ if is_span(2) => true,
        [word, ..] => before.is_some_and(|before| {
            let is_named =
                day::is_unit(word) || day::month(word).is_some() || daytime::names_half_of_day(&[word]);
            let is_day = ["weekday", "weekend", "holidays", "workdays"].contains(&word)
                || day::ordinal(word).is_some();
            is_named || is_day || is_span(1) || (is_number(word) && BEFORE_AN_HOUR.contains(&before))
        }),
    }
}

/// What a time leaves unspecified, which later words in the text might be meant to supply.
pub struct Gaps {
    lacks_hour: bool,
    pub lacks_day: bool,
    repeats: bool,
}

impl Gaps {
    pub fn of(time: &[&str], repeats: bool, now: &ZonedDateTime) -> Self {
        let bare: Vec<_> =
            time.iter().copied().filter(|word| !["on", "the", "in", "of"].contains(word)).collect();
        let names_hour = bare.iter().any(|word| starts_with_digit(word)) || daytime::names_half_of_day(&bare);
        Self {
            lacks_hour: day::parse(&bare, now.date()).is_some() || (repeats && !names_hour),
            lacks_day: daytime::parse(time).is_some(),
            repeats,
        }
    }

    /// Whether `words` start with a repetition, a limit on one, or the hour or day that the time lacks.
    pub fn is_filled_by(&self, words: &[&str], now: &ZonedDateTime) -> bool {
        match *words {
            ["except" | "until" | "till", ref rest @ ..] => self.repeats && continues_time(rest),
            // "walk for 30 minutes" is about the walk.
            ["for", _, unit] => {
                self.repeats && ["day", "week", "month"].iter().any(|it| unit.starts_with(it))
            }
            ["every" | "each" | "daily", ..] | ["on", "weekdays" | "weekends"] => {
                phrase::parse(&words.join(" "), now).is_ok()
            }
            ["everyday"]
            | ["twice" | "times", "a" | "per", "day" | "week"]
            | ["twice" | "times", "daily"] => true,
            // "send the monthly report" is about the report.
            [word, ref rest @ ..] if REPEATS.contains(&word) => {
                !self.repeats && rest.first().is_none_or(|next| JOINING_WORDS.contains(next))
            }
            [word, ..] if misspelt::correction(word).is_some() => true,
            [word, ..] if self.lacks_hour && ends_of_range(word).is_some() => true,
            _ => {
                (self.lacks_hour && names_hour(words))
                    || (self.lacks_day && (names_day(words) || names_occasion(words)))
            }
        }
    }
}

pub fn names_hour(words: &[&str]) -> bool {
    let is_french = |word: &str| word.split_once('h').is_some_and(|(hour, _)| is_number(hour));
    match *words {
        [hour, "am" | "pm" | "o'clock", ..] => is_number(hour),
        ["at" | "@", hour, ..] => daytime::parse(&[hour]).is_some() && hour != "the",
        ["in", "the", part, ..] => daytime::names_half_of_day(&[part]),
        ["after" | "before", meal, ..] => MEALS.contains(&meal),
        [word, ..] => is_clock(word) || is_french(word),
        [] => false,
    }
}

/// Whether `word` can only be a time of day or a range of them, as "3pm" and "3-4pm" can, and "3" and "3-4" cannot.
fn is_clock(word: &str) -> bool {
    match ends_of_range(word) {
        Some(ends) => !ends.into_iter().all(is_number),
        None => starts_with_digit(word) && !is_number(word) && daytime::parse(&[word]).is_some(),
    }
}

/// Splits a word that may be a range of hours, such as "10-11" or "14:00–15:00".
fn ends_of_range(word: &str) -> Option<[&str; 2]> {
    let ends = <[&str; 2]>::from(word.split_once(['-', '–', '—', '~'])?);
    ends.iter().all(|end| starts_with_digit(end) && daytime::parse(&[end]).is_some()).then_some(ends)
}

fn names_day(words: &[&str]) -> bool {
    match *words {
        ["tomorrow" | "tonight" | "tmrw"] => true,
        ["on", a, b] => day::month_and_day(a, b).is_some() || (a == "the" && day::ordinal(b).is_some()),
        ["on" | "next" | "this", day] => {
            is_weekday(day) || is_short_date(day) || ["week", "month"].contains(&day)
        }
        _ => false,
    }
}

/// Whether the words start with a day that is known by its name, as in "on Christmas" and "on my birthday".
pub fn names_occasion(words: &[&str]) -> bool {
    let is_occasion = |word: &&str| OCCASIONS.contains(&word.trim_end_matches("'s")) || word.ends_with("day");
    match words {
        ["on", rest @ ..] => rest.iter().take(2).any(is_occasion),
        ["at" | "by" | "before" | "after", name, ..] => is_occasion(name),
        _ => false,
    }
}

/// Whether a text that a time of day follows ends where the day would stand, as in "call Bob on Montag at 9".
pub fn ends_in_place_of_a_day(text: &[&str]) -> bool {
    match *text {
        [.., verb, "on", _] => !BEFORE_ON.contains(&verb),
        [.., before, "next", _] => before != "the",
        [.., before, last] => day::is_unit(last) && !["the", "my", "a"].contains(&before),
        _ => false,
    }
}

/// Whether `word` is a date such as 12/3.
fn is_short_date(word: &str) -> bool {
    word.split_once(['/', '.']).is_some_and(|(a, b)| is_number(a) && starts_with_digit(b))
}

fn is_weekday(word: &str) -> bool {
    // These are ordinary words too.
    day::is_plural(word) || (day::weekday(word).is_some() && !["sun", "sat", "wed", "suns"].contains(&word))
}

pub fn is_zone(word: &str) -> bool {
    let is_offset =
        word.strip_prefix(['+', '-']).is_some_and(|rest| starts_with_digit(rest) && rest.len() >= 2);
    ZONES.contains(&word)
        || is_offset
        || ["utc", "gmt"]
            .iter()
            .any(|zone| word.strip_prefix(zone).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
        || (word.contains('/') && jiff::tz::db().get(word).is_ok())
}

/// Whether `word` names a time zone's place, as in "Tokyo time".
fn is_place(word: &str) -> bool {
    let ending = format!("/{word}");
    ["local", "central", "mountain", "uk", "india", "china", "german", "european"].contains(&word)
        || jiff::tz::db().available().any(|zone| zone.as_str().to_lowercase().ends_with(&ending))
}

pub fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

pub fn is_number(word: &str) -> bool {
    word.parse::<u8>().is_ok()
}
