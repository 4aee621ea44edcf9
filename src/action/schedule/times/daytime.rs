//! Parses a time of day, such as "8", "8:30 pm", "noon" or "2 at night".

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

/// The parts of the day, each with its default hour.
const PARTS: [(&str, u8); 4] = [("morning", 9), ("afternoon", 15), ("evening", 20), ("night", 20)];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Daytime {
    pub time: Time,
    /// The number of days after the named day: "Friday at midnight" and "Friday night at 2" fall on Saturday.
    pub days_later: i8,
}

impl Daytime {
    fn later_by(self, minutes: i8) -> Self {
        let time = self.time.wrapping_add(SignedDuration::from_mins(minutes.into()));
        let crosses_midnight = minutes < 0 && time > self.time;
        Self { time, days_later: (self.days_later - i8::from(crosses_midnight)).max(0) }
    }

    pub fn on(self, day: Date, zone: &TimeZone) -> Option<Timestamp> {
        let day = day.checked_add(Span::new().days(self.days_later)).ok()?;
        Some(day.to_datetime(self.time).to_zoned_datetime(zone.clone()).ok()?.timestamp())
    }
}

/// Refuses a time such as "4:30" without am or pm, which could be early morning or afternoon.
pub fn refuse_ambiguous(words: &[&str]) -> Result<(), String> {
    let is_ambiguous =
        |word: &&&str| matches!(word.as_bytes(), [b'1'..=b'5', b':' | b'.', b'0'..=b'5', b'0'..=b'9']);
    match words.iter().find(is_ambiguous).filter(|_| !names_half_of_day(words)) {
        Some(time) => {
            Err(format!("{time} could be early morning or afternoon; add am or pm, or write 0{time}"))
        }
        None => Ok(()),
    }
}

/// Whether the words say in which half of the day an hour lies.
pub fn names_half_of_day(words: &[&str]) -> bool {
    words.iter().any(|word| {
        is_am_or_pm(word) || ["tonight", "nightly"].contains(word) || is_part(word.trim_end_matches('s'))
    })
}

pub fn is_part(word: &str) -> bool {
    PARTS.iter().any(|(part, _)| *part == word)
}

/// Yields every split of the words into a day and a time of day, in either order.
pub fn splits<T>(words: &[T]) -> impl Iterator<Item = (&[T], &[T])> {
    (0..=words.len()).map(|count| words.split_at(count)).flat_map(|(a, b)| [(a, b), (b, a)])
}

/// Returns the times that the words could mean, earliest first. No words means the morning's default hour.
pub fn parse(words: &[&str]) -> Option<Vec<Daytime>> {
    let Some((minutes, hour)) = (0..words.len()).find_map(|at| {
        let (minutes, hour) = minutes_in_words(&words[at..])?;
        Some((minutes, [&words[..at], &hour].concat()))
    }) else {
        return clock_time(words);
    };
    let hours = clock_time(&hour).filter(|hours| hours.iter().all(|hour| hour.time.minute() == 0))?;
    Some(hours.into_iter().map(|hour| hour.later_by(minutes)).collect())
}

/// For words that start like "a quarter to 6" or "6 30", returns the minute offset and the other words.
fn minutes_in_words<'a>(words: &[&'a str]) -> Option<(i8, Vec<&'a str>)> {
    let (minutes, hour, rest) = match words.strip_prefix(&["a"]).unwrap_or(words) {
        ["quarter", "to", hour, rest @ ..] => (-15, hour, rest),
        ["quarter", "past" | "after", hour, rest @ ..] => (15, hour, rest),
        ["half", "past", hour, rest @ ..] => (30, hour, rest),
        [minutes, "past", hour, rest @ ..] | [minutes, "minutes", "past", hour, rest @ ..] => {
            (minutes.parse().ok()?, hour, rest)
        }
        // Any other number before "to" would be the start of a range, as in "9 to 5".
        [minutes @ ("5" | "10" | "20" | "25"), "to", hour, rest @ ..]
        | [minutes, "minutes", "to", hour, rest @ ..] => {
            (-minutes.parse::<i8>().ok().filter(|it| *it > 0)?, hour, rest)
        }
        [
            hour,
            minutes @ ("05" | "10" | "15" | "20" | "25" | "30" | "35" | "40" | "45" | "50" | "55"),
            rest @ ..,
        ] => (minutes.parse().ok()?, hour, rest),
        _ => return None,
    };
    let is_hour = hour.starts_with(|c: char| c.is_ascii_digit()) || ["noon", "midnight"].contains(hour);
    (is_hour && (-30..60).contains(&minutes)).then(|| (minutes, [&[*hour], rest].concat()))
}

fn clock_time(words: &[&str]) -> Option<Vec<Daytime>> {
    let part = PARTS.into_iter().find(|(name, _)| words.contains(name));
    let is_filler =
        |word: &&str| ["at", "in", "the", "o'clock"].contains(word) || part.is_some_and(|it| it.0 == *word);
    let text = match words.iter().copied().filter(|word| !is_filler(word)).collect::<Vec<_>>()[..] {
        [] => format!("{:02}", part.unwrap_or(PARTS[0]).1),
        ["noon"] => "12pm".into(),
        ["midnight"] => "24".into(),
        [one] | [one, "h" | "hrs" | "hours"]
            if let Some(time) = on_24_hour_clock(one, words.contains(&"at")) =>
        {
            time
        }
        [one] => one.into(),
        [digits, half] if is_am_or_pm(half) => [digits, half].concat(),
        _ => return None,
    };
    let (digits, half) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let mut fields = digits.split([':', '.']);
    let hour = fields.next().filter(|hour| hour.len() <= 2)?.parse::<u8>().ok()?;
    let mut next_two_digits =
        || fields.next().map_or(Some(0), |field| field.parse::<u8>().ok().filter(|_| field.len() == 2));
    let minute = next_two_digits()?.try_into().ok()?;
    let second = next_two_digits()?.try_into().ok()?;
    let hours = match (half.replace('.', "").as_str(), part.map(|(name, _)| name), hour) {
        ("am" | "", Some("night"), 1..=5 | 12) => vec![24 + hour % 12],
        ("am", _, 1..=12) | ("", Some("morning"), 1..=11) => vec![hour % 12],
        ("pm", _, 1..=12) | ("", Some("afternoon" | "evening" | "night"), 1..=11) => vec![hour % 12 + 12],
        ("", _, 0 | 13..=24) | ("", Some(_), _) => vec![hour],
        ("", None, _) if digits.starts_with('0') || (hour >= 10 && digits.len() > 2) => vec![hour],
        ("", None, 1..=5) => vec![hour + 12],
        ("", None, 6..=12) => vec![hour, hour + 12],
        _ => return None,
    };
    let daytime = |hour: u8| {
        let time = Time::new((hour % 24).cast_signed(), minute, second, 0).ok()?;
        Some(Daytime { time, days_later: (hour / 24).cast_signed() })
    };
    hours.into_iter().map(daytime).collect::<Option<_>>().filter(|_| hour <= 24 && fields.next().is_none())
}

/// Reads "17h30", and after "at" also "17h" and "1730", which could otherwise be a span or a year.
fn on_24_hour_clock(word: &str, is_after_at: bool) -> Option<String> {
    let (hour, minute) = word.split_once('h').or(word.split_at_checked(2).filter(|_| word.len() == 4))?;
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_clear = is_after_at || word.starts_with('0') || (word.contains('h') && minute.len() == 2);
    (is_clear && !hour.is_empty() && is_digits(hour) && is_digits(minute))
        .then(|| format!("{hour:0>2}:{minute:0>2}"))
}

fn is_am_or_pm(word: &str) -> bool {
    ["am", "pm", "a.m.", "p.m."].contains(&word)
}
