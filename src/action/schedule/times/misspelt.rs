//! Notices a misspelt word of a time. Left in a reminder's text, it would silently change the day or the repeat.

use super::day::{MONTHS, WEEKDAYS};

#[rustfmt::skip]
const OTHER_WORDS: &[&str] = &[
    "today", "tonight", "tomorrow", "every", "next", "daily", "weekly", "monthly", "weekday", "weekend", "morning",
    "afternoon", "evening", "except", "until",
];
/// These are one slip away from a word of a time.
#[rustfmt::skip]
const ORDINARY_WORDS: &[&str] = &[
    "ever", "emery", "nest", "neat", "newt", "net", "dairy", "daisy", "dally", "sundae", "sundry", "toddy", "toady",
    "mourning", "weakly", "excerpt", "untie", "augusta", "frida",
];

/// Returns the word of a time that `word` is a misspelling of.
pub fn correction(word: &str) -> Option<&'static str> {
    // The short names of months resemble too many other words.
    let months = MONTHS.into_iter().filter(|month| month.len() > 5);
    let mut known = WEEKDAYS.into_iter().chain(months).chain(OTHER_WORDS.iter().copied());
    let stem = word.trim_end_matches(['s', '\'']);
    if ORDINARY_WORDS.contains(&word) || known.clone().any(|it| it == stem) {
        return None;
    }
    known.find(|it| {
        let slips = if it.len() >= 8 && word.len() >= 7 { 2 } else { 1 };
        word.get(..1) == it.get(..1)
            && word.len().abs_diff(it.len()) <= slips
            && strsim::damerau_levenshtein(word, it) <= slips
    })
}
