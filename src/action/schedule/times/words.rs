//! Splits a time phrase into words, and gives each its plainest spelling.

use super::day;

#[rustfmt::skip]
const NUMBERS: [(&str, u8); 27] = [
    ("one", 1), ("two", 2), ("three", 3), ("four", 4), ("five", 5), ("six", 6), ("seven", 7), ("eight", 8), ("nine", 9),
    ("ten", 10), ("eleven", 11), ("twelve", 12), ("thirteen", 13), ("fourteen", 14), ("fifteen", 15), ("sixteen", 16),
    ("seventeen", 17), ("eighteen", 18), ("nineteen", 19), ("twenty", 20), ("thirty", 30), ("forty", 40), ("fifty", 50),
    ("sixty", 60), ("seventy", 70), ("eighty", 80), ("ninety", 90),
];
#[rustfmt::skip]
const ORDINALS: [(&str, u8); 21] = [
    ("first", 1), ("second", 2), ("third", 3), ("fourth", 4), ("fifth", 5), ("sixth", 6), ("seventh", 7), ("eighth", 8),
    ("ninth", 9), ("tenth", 10), ("eleventh", 11), ("twelfth", 12), ("thirteenth", 13), ("fourteenth", 14), ("fifteenth", 15),
    ("sixteenth", 16), ("seventeenth", 17), ("eighteenth", 18), ("nineteenth", 19), ("twentieth", 20), ("thirtieth", 30),
];
/// Phrases and what they stand for. A longer one comes before one that it starts with.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("around", "at"), ("about", "at"), ("@", "at"), ("&", "and"), ("+", "and"), ("plus", "and"), ("each", "every"),
    ("sharp", ""), ("exactly", ""), ("please", ""), ("coming", ""), ("upcoming", ""), ("single", ""), ("only", ""),
    ("tmrw", "tomorrow"), ("tmr", "tomorrow"), ("tmw", "tomorrow"), ("tomorow", "tomorrow"), ("tommorow", "tomorrow"),
    ("tommorrow", "tomorrow"), ("tonite", "tonight"), ("later today", "today"), ("later tonight", "tonight"), ("later this", "this"),
    ("midday", "noon"), ("12 noon", "noon"), ("12 midnight", "midnight"), ("oclock", "o'clock"), ("o clock", "o'clock"),
    ("a.m", "am"), ("p.m", "pm"), ("right now", "now"), ("right away", "now"), ("immediately", "now"),
    ("everyday", "daily"), ("annually", "yearly"), ("quarterly", "every 3 months"), ("fortnightly", "every 2 weeks"),
    ("every fortnight", "every 2 weeks"), ("a fortnight", "2 weeks"), ("every quarter hour", "every 15 minutes"),
    ("every quarter of an hour", "every 15 minutes"), ("every half hour", "every 30 minutes"), ("half-hourly", "every 30 minutes"),
    ("a couple of", "2"), ("a couple", "2"), ("once every", "every"), ("once a", "every"), ("once an", "every"), ("once per", "every"),
    ("alternate", "every other"), ("alternating", "every other"),
    ("workday", "weekday"), ("workdays", "weekdays"), ("working day", "weekday"), ("working days", "weekdays"),
    ("work day", "weekday"), ("work days", "weekdays"), ("business day", "weekday"), ("business days", "weekdays"),
    ("week day", "weekday"), ("week days", "weekdays"), ("weekend day", "weekend"),
    ("weeknight", "weekday night"), ("weeknights", "weekdays night"),
    ("till", "until"), ("til", "until"), ("thru", "through"), ("–", "-"), ("—", "-"),
    ("excluding", "except"), ("but not", "except"), ("but", "except"), ("apart from", "except"), ("other than", "except"), ("except for", "except"),
    ("beginning of", "1st of"), ("start of", "1st of"), ("end of", "last day of"), ("beginning", "starting"),
    ("christmas eve", "december 24"), ("christmas day", "december 25"), ("new year's eve", "december 31"),
    ("new years eve", "december 31"), ("new year's day", "january 1"), ("new years day", "january 1"),
    ("halloween", "october 31"), ("valentine's day", "february 14"),
    ("wk", "week"), ("wks", "weeks"), ("yr", "year"), ("yrs", "years"), ("weds", "wednesday"),
];

/// Returns the words in lower case, with numbers as digits. A comma is a word of its own.
pub fn plain(typed: &str) -> Vec<String> {
    let lower = typed
        .to_lowercase()
        .replace('’', "'")
        .replace([',', ';'], " , ")
        .replace('@', " @ ")
        .replace(['(', ')', '~'], " ");
    let words: Vec<_> =
        lower.split_whitespace().flat_map(|word| parts(word.trim_end_matches(['.', '!', '?']))).collect();
    let words = with_digits(&words);
    let mut rest: &[&str] = &words.iter().map(String::as_str).collect::<Vec<_>>();
    let mut plain = Vec::new();
    while let Some(word) = rest.first() {
        let matches = |(phrase, _): &&(&str, &str)| {
            rest.iter().copied().take(phrase.split(' ').count()).eq(phrase.split(' '))
        };
        let (phrase, meaning) = SYNONYMS.iter().find(matches).copied().unwrap_or((word, word));
        plain.extend(meaning.split_whitespace().map(str::to_owned));
        rest = &rest[phrase.split(' ').count()..];
    }
    plain
}

/// Returns one word in its plainest spelling, unless that would be several.
pub fn plain_word(word: &str) -> String {
    <[String; 1]>::try_from(plain(word)).map_or_else(|_| word.to_owned(), |[plain]| plain)
}

pub fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// Splits "forty-five", "mon-fri", "9am-5pm" and "mon/wed", and leaves a date or a zone whole.
fn parts(word: &str) -> Vec<&str> {
    let is_clock = |part: &str| {
        let digits = part.trim_end_matches(['a', 'p', 'm']);
        digits.split(':').all(|number| (1..=2).contains(&number.len()) && number.parse::<u8>().is_ok())
    };
    let is_weekday = |part: &str| day::weekday(part).is_some();
    match word.split_once(['-', '–']) {
        Some((tens, ones)) if value(&NUMBERS, tens).is_some() => vec![tens, ones],
        Some((first, last))
            if (is_weekday(first) && is_weekday(last)) || (is_clock(first) && is_clock(last)) =>
        {
            vec![first, "-", last]
        }
        _ if word.split('/').all(is_weekday) => word.split('/').collect(),
        _ => Vec::from_iter(Some(word).filter(|word| !word.is_empty())),
    }
}

fn value(names: &[(&str, u8)], word: &str) -> Option<u8> {
    names.iter().find(|(name, _)| *name == word).map(|(_, value)| *value)
}

fn with_digits(words: &[&str]) -> Vec<String> {
    let mut plain: Vec<String> = Vec::new();
    let mut tens = None;
    for (index, word) in words.iter().enumerate() {
        // In "in a second" and "every second", it is the unit.
        let is_unit = *word == "second"
            && index + 1 == words.len()
            && tens.is_none()
            && index > 0
            && words[index - 1] != "the";
        let ordinal = value(&ORDINALS, word).filter(|_| !is_unit);
        let Some(mut number) = value(&NUMBERS, word).or(ordinal) else {
            plain.push((*word).to_owned());
            tens = None;
            continue;
        };
        if let Some(tens) = tens.filter(|_| number < 10) {
            plain.pop();
            number += tens;
        }
        tens = Some(number).filter(|number| *number >= 20 && number % 10 == 0 && ordinal.is_none());
        plain.push(if ordinal.is_some() {
            day::ordinal_name(number.cast_signed())
        } else {
            number.to_string()
        });
    }
    plain
}

/// Removes the first run of `words` that `read` accepts, the longest at its place, and returns what it read.
pub fn take<'a, T>(words: &mut Vec<&'a str>, read: impl Fn(&[&'a str]) -> Option<T>) -> Option<T> {
    let mut runs =
        (0..words.len()).flat_map(|start| (start + 1..=words.len()).rev().map(move |end| start..end));
    let (run, value) = runs.find_map(|run| Some((run.clone(), read(&words[run])?)))?;
    // The comma keeps the words on either side from being read as one clause.
    words.splice(run, [","]);
    Some(value)
}
