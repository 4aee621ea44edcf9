//! Finds word boundaries, including in scripts that are written without spaces.

use std::ops::Range;
use std::sync::LazyLock;

use icu_segmenter::WordSegmenter;
use icu_segmenter::options::WordBreakInvariantOptions;
use regex::Regex;

/// The number of bytes examined on each side of a position, which is enough to segment its words.
const CONTEXT: usize = 96;

fn compile(pattern: &str) -> Option<Regex> {
    Regex::new(pattern).ok()
}

static LETTER: LazyLock<Option<Regex>> = LazyLock::new(|| compile(r"[\p{Alphabetic}\p{N}\p{M}]"));
/// The scripts written without spaces, in which only a dictionary can find word boundaries.
static UNSPACED: LazyLock<Option<Regex>> =
    LazyLock::new(|| compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"));
/// Korean writes its particles and honorifics as part of the word before them.
static PARTICLES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compile(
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

/// Whether `c` belongs to a script in which one character is a syllable or more.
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
    // In JSON, the `n` of an escaped newline would look like the start of the next word.
    let is_after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    if is_after_escape || ends_in_colour_code(&before) || !is_letter(left) || !is_letter(right) {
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

/// Like `is_boundary`, for a word's end. A Korean particle may follow, but not the `'t` of a contraction.
pub fn ends_word(bytes: &[u8], at: usize) -> bool {
    let (_, after) = around(bytes, at);
    let is_contraction = ["'t", "’t"]
        .iter()
        .any(|end| after.strip_prefix(end).is_some_and(|rest| !rest.starts_with(is_letter)));
    let has_particle =
        || after.starts_with(is_hangul) && PARTICLES.as_ref().is_some_and(|it| it.is_match(&after));
    !is_contraction && (is_boundary(bytes, at) || has_particle())
}

/// Whether the match at `place` looks like a name that the dictionary lacks, and so splits and joins to
/// nearby words. A match this long does not span several words by chance.
pub fn is_unknown_name(bytes: &[u8], place: Range<usize>) -> bool {
    const MIN_LENGTH: usize = 4;
    let name = str::from_utf8(&bytes[place.clone()]).unwrap_or_default();
    name.chars().count() >= MIN_LENGTH
        && name.chars().all(|c| is_in(&UNSPACED, c))
        && name.char_indices().skip(1).any(|(at, _)| is_boundary(bytes, place.start + at))
}

/// Returns the text before and after position `at`. Invalid UTF-8 is read as Latin-1.
fn around(bytes: &[u8], at: usize) -> (String, String) {
    let is_start = |index: &usize| bytes.get(*index).is_none_or(|byte| !(0x80..0xc0).contains(byte));
    let start = (at.saturating_sub(CONTEXT)..at).find(is_start).unwrap_or(at);
    let end = (at..=bytes.len().min(at + CONTEXT)).rfind(is_start).unwrap_or(at);
    let latin_1 = |part: &[u8]| part.iter().copied().map(char::from).collect::<String>();
    match str::from_utf8(&bytes[start..end]) {
        Ok(text) => {
            text.split_at_checked(at - start).map_or_else(Default::default, |(a, b)| (a.into(), b.into()))
        }
        Err(_) => (latin_1(&bytes[start..at]), latin_1(&bytes[at..end])),
    }
}

/// Extends `part` to whole words, or returns `None` if that adds nothing.
pub fn word_around(text: &str, part: Range<usize>) -> Option<&str> {
    let is_edge = |at: &usize| text.is_char_boundary(*at) && is_boundary(text.as_bytes(), *at);
    let start = (part.start.saturating_sub(CONTEXT)..=part.start).rfind(is_edge)?;
    let end = (part.end..=text.len().min(part.end + CONTEXT)).find(is_edge)?;
    text.get(start..end).filter(|word| word.len() > part.len())
}

/// Whether `text` ends in a terminal's colour code, raw or as JSON escapes it. Its `m` is no part of a word.
fn ends_in_colour_code(text: &str) -> bool {
    let start =
        text.strip_suffix('m').map(|rest| rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';'));
    start.is_some_and(|start| start.ends_with("\u{1b}[") || start.ends_with("\\u001b["))
}
