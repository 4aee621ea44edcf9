//! Where words begin and end, also in scripts that have no spaces.

use std::ops::Range;
use std::sync::LazyLock;

use icu_segmenter::WordSegmenter;
use icu_segmenter::options::WordBreakInvariantOptions;
use regex::Regex;

/// So many bytes on each side of a place are enough to tell its words apart.
const CONTEXT: usize = 96;

fn class(pattern: &str) -> Option<Regex> {
    Regex::new(pattern).ok()
}

static LETTER: LazyLock<Option<Regex>> = LazyLock::new(|| class(r"[\p{Alphabetic}\p{N}\p{M}]"));
/// Only a dictionary can tell where their words end.
static UNSPACED: LazyLock<Option<Regex>> =
    LazyLock::new(|| class(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"));
/// Korean writes its particles and honorifics as part of the word before them.
static PARTICLES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    class(
        r"^(?:[은는이가을를의에와과도만랑씨님야아로께]|에게|한테|에서|께서|으로|부터|까지|하고|처럼|보다|입니다|예요|에요)+(?:\P{Hangul}|$)",
    )
});

fn is_in(class: &LazyLock<Option<Regex>>, c: char) -> bool {
    class.as_ref().is_some_and(|class| class.is_match(c.encode_utf8(&mut [0; 4])))
}

fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() } else { is_in(&LETTER, c) }
}

fn is_hangul(c: char) -> bool {
    ('가'..='힣').contains(&c)
}

/// Whether one character of this script is a syllable or more.
pub fn is_dense(c: char) -> bool {
    is_hangul(c) || is_in(&UNSPACED, c)
}

/// Whether a word can begin or end before the byte at `at`.
pub fn is_boundary(bytes: &[u8], at: usize) -> bool {
    let (before, after) = around(bytes, at);
    let is_inside_a_character = after.is_empty() && at < bytes.len();
    let (Some(left), Some(right)) = (before.chars().next_back(), after.chars().next()) else {
        return !is_inside_a_character;
    };
    // In JSON, a line end would seem to be the start of the next word.
    let is_after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    if is_after_escape || !is_letter(left) || !is_letter(right) {
        return true;
    }
    if left.is_ascii() && right.is_ascii() {
        return false;
    }
    match [left, right].map(|c| is_in(&UNSPACED, c)) {
        [true, true] => {
            let segmenter = WordSegmenter::new_dictionary(WordBreakInvariantOptions::default());
            segmenter.segment_str(&format!("{before}{after}")).any(|place| place == before.len())
        }
        [false, false] => is_hangul(left) != is_hangul(right),
        _ => true,
    }
}

/// As `is_boundary`, for the end of a word, which an ending may follow.
pub fn ends_word(bytes: &[u8], at: usize) -> bool {
    let (_, after) = around(bytes, at);
    let is_contraction = ["'t", "’t"]
        .iter()
        .any(|end| after.strip_prefix(end).is_some_and(|rest| !rest.starts_with(is_letter)));
    let has_particle =
        || after.starts_with(is_hangul) && PARTICLES.as_ref().is_some_and(|it| it.is_match(&after));
    !is_contraction && (is_boundary(bytes, at) || has_particle())
}

/// A dictionary cuts a name that it lacks into pieces, and may join those to the words around them.
/// So many characters do not lie across several words by chance.
pub fn is_unknown_name(bytes: &[u8], place: Range<usize>) -> bool {
    const MIN_LENGTH: usize = 4;
    let name = str::from_utf8(&bytes[place.clone()]).unwrap_or_default();
    name.chars().count() >= MIN_LENGTH
        && name.chars().all(|c| is_in(&UNSPACED, c))
        && name.char_indices().skip(1).any(|(at, _)| is_boundary(bytes, place.start + at))
}

/// The text before and after a place. Bytes that are not UTF-8 are read as Latin-1.
fn around(bytes: &[u8], at: usize) -> (String, String) {
    let is_start = |index: &usize| bytes.get(*index).is_none_or(|byte| !(0x80..0xc0).contains(byte));
    let start = (at.saturating_sub(CONTEXT)..at).find(is_start).unwrap_or(at);
    let end = (at..=bytes.len().min(at + CONTEXT)).rfind(is_start).unwrap_or(at);
    match str::from_utf8(&bytes[start..end]) {
        Ok(text) => {
            text.split_at_checked(at - start).map_or_else(Default::default, |(a, b)| (a.into(), b.into()))
        }
        Err(_) => [&bytes[start..at], &bytes[at..end]]
            .map(|part| part.iter().copied().map(char::from).collect())
            .into(),
    }
}

/// The word or words that `part` lies in.
pub fn word_around(text: &str, part: Range<usize>) -> Option<&str> {
    let is_edge = |at: &usize| text.is_char_boundary(*at) && is_boundary(text.as_bytes(), *at);
    let start = (part.start.saturating_sub(CONTEXT)..=part.start).rfind(is_edge)?;
    let end = (part.end..=text.len().min(part.end + CONTEXT)).find(is_edge)?;
    text.get(start..end).filter(|word| word.len() > part.len())
}
