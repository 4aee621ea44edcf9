//! Splits an unquoted time from the text that follows it. It refuses when words could belong to either, since
//! a truncated time would fire at the wrong hour, or only once.

use jiff::ZonedDateTime;

use super::watch::Watch;
use super::when::When;
use super::{day, daytime, phrase, span, words};

const MAX_WORDS: usize = 16;

/// Words that always continue a time phrase.
#[rustfmt::skip]
const TIME_WORDS: &[&str] = &[
    "every", "each", "except", "excluding", "until", "till", "til", "starting", "beginning", "whenever", "unless",
    "hourly", "daily", "nightly", "weekly", "biweekly", "fortnightly", "monthly", "quarterly", "yearly", "annually",
    "today", "tomorrow", "tonight", "noon", "midnight", "am", "pm", "a.m.", "p.m.", "o'clock", "twice",
    "everyday", "tmrw", "tmr", "weeknights",
];
/// Words that continue a time phrase if more time words follow them.
#[rustfmt::skip]
const JOINING_WORDS: &[&str] = &[
    "and", "&", "or", "to", "-", "through", "thru", "from", "between", "for", "on", "at", "in", "by", "after", "before",
    "during", "of", "the", "this", "next", "last", "but", "not", "only", "then", "again", "also", "plus",
    "about", "approx", "@", "late", "early", "apart", "other", "than", "skip", "skipping", "ending", "as", "without",
];
/// Words after which a bare number is an hour.
const BEFORE_AN_HOUR: &[&str] =
    &["and", "&", "or", "to", "-", "from", "between", "at", "by", "after", "about", "@"];
const MEALS: [&str; 6] = ["breakfast", "lunch", "dinner", "supper", "work", "bed"];
#[rustfmt::skip]
const ZONES: &[&str] = &[
    "et", "ct", "mt", "pt", "est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt", "akst", "hst", "bst", "cet", "cest",
    "eet", "eest", "msk", "ist", "sgt", "hkt", "jst", "kst", "awst", "acst", "aest", "aedt", "nzst", "nzdt",
    "sast", "brt", "pkt", "wib", "ict", "pht", "gst", "akdt", "acdt", "nst", "adt", "mez", "mesz",
    "eastern", "pacific",
];

/// Splits command-line words into a time and a text. The time is the longest start that parses as one, or else,
/// as in "me to call the bank tomorrow at 5", the longest end.
pub fn split_time_and_text(first: String, rest: &[String]) -> Result<(String, String), String> {
    if first.contains(' ') && !rest.is_empty() {
        // A text that is a single quoted argument is unambiguous.
        if rest.len() > 1 && follows_quoted_time(&rest[0].to_lowercase()) {
            return Err(refusal(&rest[0]));
        }
        return Ok((first, rest.join(" ")));
    }
    let now = ZonedDateTime::now();
    let typed = [first.split_whitespace().map(str::to_owned).collect(), rest.to_vec()].concat();
    let lower: Vec<_> = typed.iter().map(|word| word.trim_matches([',', '(', ')']).to_lowercase()).collect();
    let plain: Vec<_> = lower.iter().map(|word| words::plain_word(word)).collect();
    let words = words::borrowed(&plain);
    let whole = phrase::parse(&typed.join(" "), &now);
    // An event's title would take the text in too.
    if words.len() < 2 || (whole.is_ok() && !is_before_event(&whole)) {
        return Err("give a time and a text, as in: 'tomorrow at 5' Call the bank".into());
    }
    let count = length_of_time(&words, &lower, &now);
    // The name of a network or an event may have any number of words.
    let ends_in_name = match Watch::parse(&typed[..count].join(" ")) {
        Some((Ok(Watch::Network(_)), _)) => true,
        Some((Ok(Watch::Event { .. }), _)) => {
            let last = words[count - 1].trim_end_matches('s');
            !["event", "meeting", "appointment", "start", "begin"].contains(&last)
                || words[..count].iter().any(|word| ["called", "named", "with"].contains(word))
                || words.get(count) == Some(&"with")
        }
        _ => false,
    };
    if ends_in_name {
        return Err(refusal(&typed[count - 1..].join(" ")));
    }
    let (time, text) = words.split_at(count);
    let Ok(when) = phrase::parse(&typed[..count].join(" "), &now) else {
        let split = time_at_end(&typed, &words, &now).transpose()?;
        return Ok(split.unwrap_or_else(|| (typed[..count].join(" "), typed[count..].join(" "))));
    };
    let gaps = Gaps::of(time, when.repeats(), &now);
    // "An hour before I leave" is not "in an hour".
    let is_relative = matches!(text, ["before" | "after", ..])
        && span::parse(time.strip_prefix(&["me"]).unwrap_or(time)).is_some();
    let is_cut = is_relative || continues_time(text) || ends_number(time, text);
    let start =
        if is_cut { Some(0) } else { (0..text.len()).find(|at| gaps.is_filled_by(&text[*at..], &now)) };
    match start {
        Some(start) => Err(refusal(&typed[count + start..].join(" "))),
        None => Ok((typed[usize::from(words[0] == "me")..count].join(" "), typed[count..].join(" "))),
    }
}

/// Returns `None` if the words do not end in a time.
fn time_at_end(
    typed: &[String],
    words: &[&str],
    now: &ZonedDateTime,
) -> Option<Result<(String, String), String>> {
    let skipped = match words {
        ["me", "to" | "that" | "at" | "of", ..] => 2,
        ["me" | "to", ..] => 1,
        _ => 0,
    };
    let is_time = |start: &usize| {
        let when = phrase::parse(&typed[*start..].join(" "), now);
        match words[*start..] {
            // "Room 5" and "walk for 30 minutes" name no time, and "call back" no event.
            [word] if is_number(word) || may_begin_a_text(word) && !TIME_WORDS.contains(&word) => false,
            ["the" | "of" | "me", ..] => false,
            _ if is_before_event(&when) => true,
            [first, ..] if when.as_ref().is_ok_and(When::is_event) => {
                ["when", "whenever", "next", "every", "once"].contains(&first)
            }
            ref time => when.is_ok() && (span::parse(time).is_none()),
        }
    };
    let start = (typed.len().saturating_sub(MAX_WORDS).max(skipped + 1)..typed.len()).find(is_time)?;
    let text = &words[skipped..start];
    // A number before the time may be its first part, as in "buy 2 tomorrow" or "at 5 30 tomorrow".
    let is_cut = (is_number(words[start])
        && !is_before_event(&phrase::parse(&typed[start..].join(" "), now)))
        || text.last().is_some_and(|last| {
            JOINING_WORDS.contains(last) && !["on", "in", "back", "to"].contains(last)
                || starts_with_digit(last)
        });
    Some(
        match (0..text.len())
            .find(|at| continues_time(&text[*at..]) || names_hour(&text[*at..]))
            .or(is_cut.then(|| text.len() - 1))
        {
            Some(at) => Err(refusal(&typed[skipped + at..].join(" "))),
            None => Ok((typed[start..].join(" "), typed[skipped..start].join(" "))),
        },
    )
}

fn is_before_event(when: &Result<When, String>) -> bool {
    matches!(when, Ok(When::Watching { watch: Watch::Event { .. }, .. }))
}

fn refusal(words: &str) -> String {
    format!(
        "nothing was set, since {:?} may be part of the time. Put the whole time in quotes, and the text in quotes after it",
        crate::base::text::headline(words, 40)
    )
}

fn follows_quoted_time(next: &str) -> bool {
    let word = next.split(' ').next().unwrap_or_default();
    ["every", "everyday", "except", "until"].contains(&word) || (word.len() >= 3 && is_zone(word))
}

/// Whether `text` starts with the rest of a number in `time`, as in "at 9 45", "in 2 hours and a half" and
/// "March 12 at 3pm 2028".
fn ends_number(time: &[&str], text: &[&str]) -> bool {
    let may_have_minutes = time.last().is_some_and(|last| is_number(last) || last.starts_with("hour"));
    match text {
        ["and", "a", "half" | "quarter", ..] => true,
        [digits, ..] if digits.len() == 2 => may_have_minutes && digits.parse::<u8>().is_ok_and(|it| it < 60),
        [digits, ..] => digits.len() == 4 && digits.parse::<u16>().is_ok_and(|number| number <= 2400),
        [] => false,
    }
}

/// Returns how many leading words form the time.
/// `words` has numbers as digits, and `as_typed` as they were typed.
fn length_of_time(words: &[&str], as_typed: &[String], now: &ZonedDateTime) -> usize {
    let parses = |count: usize, more: &str| phrase::parse(&(as_typed[..count].join(" ") + more), now).is_ok();
    let is_time = |&count: &usize| match words[..count] {
        [.., "plug" | "plugged", "in"] => parses(count, ""),
        [
            ..,
            "on" | "at" | "in" | "of" | "the" | "and" | "by" | "every" | "only" | "coming" | "single"
            | "please",
        ] => false,
        // An hour such as 4:30 is refused as ambiguous, which must not make it part of the text.
        [.., hour] if hour.get(1..2) == Some(":") && parses(count, "pm") => true,
        // "at 7pm the first aid course" names no day.
        [.., before, "the", _]
            if before != "on" && !starts_with_digit(&as_typed[count - 1]) && parses(count - 2, "") =>
        {
            false
        }
        [.., "at" | "on" | "the" | "this" | "every", _] => parses(count, ""),
        [.., hour, "15" | "30"] if is_number(hour) && !is_number(&as_typed[count - 1]) => parses(count, ""),
        // "tomorrow 3 eggs" is about eggs, and "at 6pm weekend shopping" about shopping.
        [.., last] if may_begin_a_text(last) && parses(count - 1, "") => false,
        _ => parses(count, ""),
    };
    let count = (1..words.len().min(MAX_WORDS + 1)).rfind(is_time).unwrap_or(0);
    // An hour that does not parse must not become part of the text either.
    match words[count..] {
        ["at" | "to", hour, _, ..] if starts_with_digit(hour) => count + 2,
        ["in" | "at", _, _, ..] if count == 0 => 2,
        _ => count.max(1),
    }
}

/// Whether these words, which follow a time, could continue it.
pub(super) fn continues_time(words: &[&str]) -> bool {
    let joined = words.iter().take_while(|word| JOINING_WORDS.contains(word)).count();
    let before = joined.checked_sub(1).map(|last| words[last]);
    let is_span =
        |length: usize| words.get(joined..joined + length).is_some_and(|it| span::parse(it).is_some());
    let is_date = |a: &str, b: &str| day::month_and_day(a, b).is_some();
    match words[joined..] {
        [] => false,
        [word, ..] if TIME_WORDS.contains(&word) || is_weekday(word) || is_zone(word) => true,
        [a, b, ..] if is_date(a, b) => true,
        [a, "of", b, ..] if is_date(a, b) => true,
        [count, "times", ..] => is_number(count),
        [place, "time", ..] if is_place(place) => true,
        [a, b, "time", ..] if is_place(&format!("{a}_{b}")) => true,
        ["sun" | "sat" | "wed", next, ..] if day::weekday(next).is_some() || next == "at" => true,
        [date, ..] if before == Some("on") && is_short_date(date) => true,
        [word, ..] if starts_with_digit(word) && !is_number(word) && daytime::parse(&[word]).is_some() => {
            true
        }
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
struct Gaps {
    lacks_hour: bool,
    lacks_day: bool,
    repeats: bool,
}

impl Gaps {
    fn of(time: &[&str], repeats: bool, now: &ZonedDateTime) -> Self {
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
    fn is_filled_by(&self, words: &[&str], now: &ZonedDateTime) -> bool {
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
            _ => (self.lacks_hour && names_hour(words)) || (self.lacks_day && names_day(words)),
        }
    }
}

fn names_hour(words: &[&str]) -> bool {
    let is_clock = |word: &str| {
        let is_french = word.split_once('h').is_some_and(|(hour, _)| is_number(hour));
        starts_with_digit(word) && !is_number(word) && (is_french || daytime::parse(&[word]).is_some())
    };
    match *words {
        [hour, "am" | "pm" | "o'clock", ..] => is_number(hour),
        ["at" | "@", hour, ..] => daytime::parse(&[hour]).is_some() && hour != "the",
        ["in", "the", part, ..] => daytime::names_half_of_day(&[part]),
        ["after" | "before", meal, ..] => MEALS.contains(&meal),
        [word, ..] => is_clock(word),
        [] => false,
    }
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

/// Whether `word` is a date such as 12/3.
fn is_short_date(word: &str) -> bool {
    word.split_once(['/', '.']).is_some_and(|(a, b)| is_number(a) && starts_with_digit(b))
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

/// Whether `word` names a time zone's place, as in "Tokyo time".
fn is_place(word: &str) -> bool {
    let ending = format!("/{word}");
    ["local", "central", "mountain", "uk", "india", "china", "german", "european"].contains(&word)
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
