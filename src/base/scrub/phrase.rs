//! Matches one phrase in every spelling and encoding in which it may be stored.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use encoding_rs::WINDOWS_1252;
use regex::bytes::{Regex, RegexBuilder};

use super::MARK;
use super::boundary::{self, is_boundary};
use crate::base::protocol::{Error, Result};

/// The separators between two words: in prose, in a file name, or escaped in nested JSON. A full stop or a comma may
/// come first, since people do not remember whether they wrote "Dr. Voss" or "Dr Voss".
const GAP: &str = r"[.,]?(?:[\s_*-]|\\+[nrt])+";
const LENGTHS: RangeInclusive<usize> = 3..=500;

#[derive(Clone)]
pub struct Phrase {
    pub text: String,
    /// The length in characters, not counting the gaps between words.
    pub length: usize,
    pattern: Regex,
}

impl Phrase {
    pub fn new(typed: &str) -> Result<Self> {
        let words: Vec<_> = words(typed).collect();
        let length = words.iter().map(|word| word.chars().count()).sum();
        // Two characters are a whole name in Chinese, Japanese and Korean.
        let is_dense_pair = length == 2 && typed.trim().chars().all(boundary::is_dense);
        if !LENGTHS.contains(&length) && !is_dense_pair {
            let (min, max) = LENGTHS.into_inner();
            return Err(Error::InvalidArgument(format!(
                "a phrase to forget must have {min} to {max} characters"
            )));
        }
        let pattern = RegexBuilder::new(&pattern(&words)).case_insensitive(true).build();
        let pattern = pattern.map_err(|error| Error::InvalidArgument(error.to_string()))?;
        let phrase = Self { text: typed.to_owned(), pattern, length };
        if phrase.whole(MARK.as_bytes()).is_empty() {
            return Ok(phrase);
        }
        Err(Error::InvalidArgument(format!("that is part of the mark {MARK}; give a longer phrase")))
    }

    pub fn with_length(self, length: usize) -> Self {
        Self { length, ..self }
    }

    /// Whether the phrase can be found in text that is not UTF-8, which is most often Latin-1.
    pub fn fits_latin_1(&self) -> bool {
        let (_, _, has_unmappable) = WINDOWS_1252.encode(&self.text);
        !has_unmappable
    }

    /// Whether the phrase occurs anywhere, even inside a word.
    pub fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.pattern.is_match(bytes)
    }

    /// Returns the ranges at which the phrase occurs as whole words, in order.
    pub fn whole(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut all = Vec::new();
        let mut from = 0;
        while let Some(found) = self.pattern.find_at(bytes, from).map(|found| found.range()) {
            let is_whole = (is_boundary(bytes, found.start) && boundary::ends_word(bytes, found.end))
                || boundary::is_unknown_name(bytes, found.clone());
            if is_whole {
                from = found.end;
                all.push(found);
            } else {
                from = found.start + 1;
            }
        }
        all
    }

    /// Returns the longer words that contain the phrase, as "banana" contains "Ana".
    pub fn longer_words(&self, text: &str) -> Vec<String> {
        let whole = self.whole(text.as_bytes());
        let parts = self.pattern.find_iter(text.as_bytes()).map(|found| found.range());
        let parts = parts.filter(|found| whole.binary_search_by_key(&found.start, |it| it.start).is_err());
        parts.filter_map(|found| boundary::word_around(text, found)).map(str::to_lowercase).collect()
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    static GAPS: LazyLock<Option<regex::Regex>> = LazyLock::new(|| {
        // A last word loses its full stop as any other does, so a phrase has the same length inside a text.
        regex::Regex::new(&format!("{GAP}|[.,]$")).ok()
    });
    GAPS.iter().flat_map(move |gaps| gaps.split(text)).filter(|word| !word.is_empty())
}

/// Builds a regex for the words, which also matches them truncated in a headline or joined in a file name.
fn pattern(words: &[&str]) -> String {
    /// The lengths at which a truncated phrase still matches: it is distinctive, and a headline can end.
    const TRUNCATED_LENGTHS: std::ops::Range<usize> = 6..60;
    let pieces =
        words.iter().flat_map(|word| [GAP.to_owned()].into_iter().chain(word.chars().map(spellings)));
    let pieces: Vec<_> = pieces.skip(1).enumerate().collect();
    let whole = pieces.iter().rev().fold(String::new(), |rest, (index, piece)| {
        if TRUNCATED_LENGTHS.contains(index) {
            format!("(?:{piece}{rest}|…)")
        } else {
            format!("{piece}{rest}")
        }
    });
    let parts: Vec<_> = words
        .iter()
        .flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
        .filter(|part| !part.is_empty())
        .collect();
    if parts.len() > 1 { format!("{whole}|{}", parts.join("-")) } else { whole }
}

/// Returns a regex for one character, including its JSON escapes.
fn spellings(letter: char) -> String {
    let plain = regex::escape(letter.encode_utf8(&mut [0; 4]));
    match letter {
        '\'' | '’' => "(?:'{1,2}|’)".into(),
        '"' | '/' | '\\' => format!(r"\\*{plain}"),
        'ß' => r"(?:ß|ss|\\+u00df|(?-u:\xdf))".into(),
        // Hebrew and Arabic are written with or without their vowel marks.
        '\u{5d0}'..='\u{5ea}' | '\u{621}'..='\u{64a}' => {
            format!(r"(?:{plain}\p{{Mn}}*|\\+u{:04x})", u32::from(letter))
        }
        _ if letter.is_ascii() => plain,
        _ => {
            let units: Vec<_> =
                letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
            let cases: String =
                letter.to_lowercase().chain(letter.to_uppercase()).filter(|c| !c.is_ascii()).collect();
            let (bytes, _, is_unknown) = WINDOWS_1252.encode(&cases);
            let latin_1: Vec<_> =
                bytes.iter().filter(|_| !is_unknown).map(|byte| format!(r"|(?-u:\x{byte:02x})")).collect();
            // The third alternative matches a base letter followed by combining accents.
            format!(r"(?:{plain}|{}|[a-z]\p{{M}}+{})", units.concat(), latin_1.concat())
        }
    }
}
