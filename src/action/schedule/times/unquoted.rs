//! Splits an unquoted time from the text that follows it. It refuses when words could belong to either, since
//! a truncated time would fire at the wrong hour, or only once.

use jiff::ZonedDateTime;

use super::clues::{
    self, Gaps, JOINING_WORDS, continues_time, is_number, is_time_word, is_zone, names_hour,
    starts_with_digit,
};
use super::watch::Watch;
use super::when::When;
use super::{day, misspelt, phrase, span, words};

const MAX_WORDS: usize = 16;
const NO_TIME: &str = "give a time and a text, as in: 'tomorrow at 5' Call the bank";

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
    let mut typed = [first.split_whitespace().map(str::to_owned).collect(), rest.to_vec()].concat();
    let is_sentence = typed.first().is_some_and(|word| word.eq_ignore_ascii_case("me"));
    typed.drain(..usize::from(is_sentence));
    let lower: Vec<_> = typed.iter().map(|word| word.trim_matches([',', '(', ')']).to_lowercase()).collect();
    let plain: Vec<_> = lower.iter().map(|word| words::plain_word(word)).collect();
    let words = words::borrowed(&plain);
    let whole = phrase::parse(&typed.join(" "), &now);
    // An event's title would take the text in too.
    if words.len() < 2 || (whole.is_ok() && !is_before_event(&whole)) {
        return Err(NO_TIME.into());
    }
    let count = length_of_time(&words, &lower, &now);
    if ends_in_name(&typed[..count].join(" "), &words, count) {
        return Err(refusal(&typed[count - 1..].join(" ")));
    }
    let (time, text) = words.split_at(count);
    let Ok(when) = phrase::parse(&typed[..count].join(" "), &now) else {
        let skipped = usize::from(lower[0] == "to" || (is_sentence && introduces_text(&lower)));
        return time_at_end(&typed[skipped..], &words[skipped..], &now).unwrap_or_else(|| {
            // The service says what is wrong with an hour.
            if starts_with_digit(words[count - 1]) {
                Ok((typed[..count].join(" "), typed[count..].join(" ")))
            } else {
                Err(why_no_time(&typed[skipped..], &words[skipped..], skipped == 0, &now))
            }
        });
    };
    let gaps = Gaps::of(time, when.repeats(), &now);
    // "An hour before I leave" is not "in an hour".
    let is_relative = matches!(text, ["before" | "after", ..]) && span::parse(time).is_some();
    let is_cut = is_relative || continues_time(text) || ends_number(time, text);
    let start =
        if is_cut { Some(0) } else { (0..text.len()).find(|at| gaps.is_filled_by(&text[*at..], &now)) };
    if let Some(start) = start {
        return Err(refusal(&typed[count + start..].join(" ")));
    }
    let skipped = usize::from(is_sentence && introduces_text(&lower[count..]));
    Ok((typed[..count].join(" "), typed[count + skipped..].join(" ")))
}

/// Whether the first word only joins the text to "remind me".
fn introduces_text(words: &[String]) -> bool {
    matches!(words, [first, _, ..] if ["to", "that", "about", "of"].contains(&first.as_str()))
}

/// Whether `time`, the first `count` of the words, ends in the name of a network or an event. Such a name may have any
/// number of words.
fn ends_in_name(time: &str, words: &[&str], count: usize) -> bool {
    match Watch::parse(time) {
        Some((Ok(Watch::Network(_)), _)) => true,
        Some((Ok(Watch::Event { .. }), _)) => {
            let last = words[count - 1].trim_end_matches('s');
            !["event", "meeting", "appointment", "start", "begin"].contains(&last)
                || words[..count].iter().any(|word| ["called", "named", "with"].contains(word))
                || words.get(count) == Some(&"with")
        }
        _ => false,
    }
}

/// Explains why no time was found, with the words that were most likely meant as one.
fn why_no_time(typed: &[String], words: &[&str], may_start_with_time: bool, now: &ZonedDateTime) -> String {
    let text_start = words.iter().position(|word| ["to", "that"].contains(word));
    let clue = (0..words.len()).find(|at| continues_time(&words[*at..]) || names_hour(&words[*at..]));
    let meant = match (text_start.filter(|_| may_start_with_time), clue) {
        (Some(end @ 1..), _) if clue.is_none_or(|clue| clue < end) => typed[..end].join(" "),
        (_, Some(start)) => typed[start..].join(" "),
        _ => return format!("no time was found; {NO_TIME}"),
    };
    phrase::parse(&meant, now).err().unwrap_or_else(|| refusal(&meant))
}

/// Returns `None` if the words do not end in a time.
fn time_at_end(
    typed: &[String],
    words: &[&str],
    now: &ZonedDateTime,
) -> Option<Result<(String, String), String>> {
    let is_time = |start: &usize| {
        let when = phrase::parse(&typed[*start..].join(" "), now);
        match words[*start..] {
            // "Room 5" and "walk for 30 minutes" name no time, and "call back" no event.
            [word] if is_number(word) || may_begin_a_text(word) && !is_time_word(word) => false,
            ["the" | "of" | "me", ..] => false,
            _ if is_before_event(&when) => true,
            [first, ..] if when.as_ref().is_ok_and(When::is_event) => {
                ["when", "whenever", "next", "every", "once"].contains(&first)
            }
            ref time => when.is_ok() && (span::parse(time).is_none()),
        }
    };
    let start = (typed.len().saturating_sub(MAX_WORDS).max(1)..typed.len()).find(is_time)?;
    let text = &words[..start];
    // A number before the time may be its first part, as in "buy 2 tomorrow" or "at 5 30 tomorrow".
    let is_cut = (is_number(words[start])
        && !is_before_event(&phrase::parse(&typed[start..].join(" "), now)))
        || text.last().is_some_and(|last| {
            JOINING_WORDS.contains(last) && !["on", "in", "back", "to"].contains(last)
                || starts_with_digit(last)
        });
    let lacks_day = Gaps::of(&words[start..], false, now).lacks_day;
    let is_clue = |rest: &[&str]| {
        continues_time(rest) || names_hour(rest) || (lacks_day && clues::names_occasion(rest))
    };
    let unread = (0..text.len())
        .find(|at| is_clue(&text[*at..]))
        .or(is_cut.then(|| text.len() - 1))
        .or_else(|| (lacks_day && clues::ends_in_place_of_a_day(text)).then(|| text.len() - 2));
    Some(match unread {
        Some(at) => Err(refusal(&typed[at..].join(" "))),
        None => Ok((typed[start..].join(" "), typed[..start].join(" "))),
    })
}

fn is_before_event(when: &Result<When, String>) -> bool {
    matches!(when, Ok(When::Watching { watch: Watch::Event { .. }, .. }))
}

fn refusal(words: &str) -> String {
    let words = crate::base::text::headline(words, 40);
    let hint = words.to_lowercase().split(' ').find_map(misspelt::correction);
    format!(
        "nothing was set, since {words:?} may be part of the time. {}Put the whole time in quotes, and the text in quotes after it",
        hint.map(|word| format!("Did you mean {word:?}? ")).unwrap_or_default()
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

fn may_begin_a_text(word: &str) -> bool {
    day::number(word).is_some()
        || is_number(word)
        || ["daily", "monthly", "yearly", "weekend"].contains(&word)
}
