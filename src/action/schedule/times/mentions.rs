//! Finds the times that a message mentions, so that a small model need only choose among them.

use jiff::ZonedDateTime;

use super::clues::continues_time;
use super::when::When;
use super::{phrase, span, words};

/// A longer message is not searched, since each run of its words has to be parsed.
const MAX_MESSAGE_WORDS: usize = 80;
const MAX_PHRASE_WORDS: usize = 10;
/// Without one of these before it, "back" or "open the door" is no event to wait for.
const BEFORE_AN_EVENT: [&str; 7] = ["when", "whenever", "next", "once", "every", "each", "after"];
const DANGLING: [&str; 9] = ["every", "on", "at", "of", "the", "and", "a", "i", "is"];

/// Returns each time in `message`, and all of them as one, if they can be read so.
/// It returns none if other words seem to belong to a time, since half of a time is a wrong time.
pub fn find_times(message: &str, now: &ZonedDateTime) -> Vec<String> {
    let lower = message.to_lowercase();
    let bare =
        lower.split_whitespace().map(|word| word.trim_matches(|c: char| c != '%' && !c.is_alphanumeric()));
    let bare: Vec<_> = bare.collect();
    if bare.len() > MAX_MESSAGE_WORDS {
        return Vec::new();
    }
    let plain = words::plain(&bare.join(" "));
    let words = words::borrowed(&plain);
    let mut times = Vec::new();
    let mut rest = &words[..];
    while !rest.is_empty() {
        let length = (1..=rest.len().min(MAX_PHRASE_WORDS)).rfind(|length| is_time(&rest[..*length], now));
        match length {
            Some(length) => times.push(rest[..length].join(" ")),
            None if continues_time(rest) && !starts_before_a_time(rest, now) => return Vec::new(),
            None => {}
        }
        rest = &rest[length.unwrap_or(1)..];
    }
    let together = times.join(" ");
    if times.len() > 1 && phrase::parse(&together, now).is_ok() {
        times.insert(0, together);
    }
    times
}

/// Whether the first word only leads to a time, as "for" does in "for tomorrow".
fn starts_before_a_time(words: &[&str], now: &ZonedDateTime) -> bool {
    ["for", "and", "then", "about"].contains(&words[0])
        && (2..=words.len().min(MAX_PHRASE_WORDS)).any(|end| is_time(&words[1..end], now))
}

fn is_time(words: &[&str], now: &ZonedDateTime) -> bool {
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    let text = words.join(" ");
    // Digits alone may be the end of a time in another language.
    if ["me", "now", "of"].contains(first) || DANGLING.contains(last) || !text.contains(char::is_alphabetic) {
        return false;
    }
    match phrase::parse(&text, now) {
        Ok(When::On { .. }) => BEFORE_AN_EVENT.contains(first),
        // "30 minutes" may well say how long something takes.
        Ok(_) => *last != "in" && span::parse(words).is_none(),
        Err(_) => false,
    }
}

#[cfg(test)]
#[test]
fn a_time_is_found_whole_or_not_at_all() {
    let now = "2027-01-06T10:00[UTC]".parse().unwrap();
    for (message, times) in [
        ("The tea is ready in 5 min, tell me then", &["in 5 min"][..]),
        ("Every Monday at 9am: water the ferns", &["every monday at 9am"]),
        ("Ask me to call back when I plug in.", &["when i plug in"]),
        ("The vet is tomorrow. Tell me at 8:15 am!", &["tomorrow at 8:15 am", "tomorrow", "at 8:15 am"]),
        ("Tell me at 9am Tokyo time", &["at 9am tokyo time"]),
        ("Tell me at 9am IST", &[]),
        ("Tell me every other Tuesday at 9am", &["every other tuesday at 9am"]),
        ("Erinnere mich morgen um 9:30", &[]),
    ] {
        assert_eq!(find_times(message, &now), times, "{message}");
    }
}
