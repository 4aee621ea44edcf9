//! Helpers that decode, truncate, match and format text.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

/// The prefix of a generated description, which copies the note's first line when none was given.
pub const FIRST_LINE: &str = "Its first line: ";

/// Decodes a file as UTF-8, or as UTF-16 if it has that byte-order mark.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8; save it as UTF-8")),
    }
}

/// Like `decode`, but replaces invalid bytes and appends a note saying so. Prose is still readable that way.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    match UTF_8.decode(bytes) {
        (text, _, false) => text,
        (text, ..) => format!("{text}\n[This is not UTF-8: \u{fffd} stands for other bytes.]\n").into(),
    }
}

pub fn has_utf16_mark(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Encodes `text` with the same byte-order mark and encoding as `original`, or else as plain UTF-8.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let wide = |to_bytes: fn(u16) -> [u8; 2]| {
        [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(to_bytes).collect()
    };
    match original {
        [0xff, 0xfe, ..] => wide(u16::to_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::to_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => format!("\u{feff}{text}").into_bytes(),
        _ => text.into(),
    }
}

/// Removes a byte-order mark and converts line ends to LF.
pub fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n")
}

/// Returns the byte range between the two `---` lines at the start of a note. It accepts a BOM and CRLF.
pub fn frontmatter_span(note: &[u8]) -> Option<Range<usize>> {
    let mut lines = note.split_inclusive(|byte| *byte == b'\n').scan(0, |end, line| {
        *end += line.len();
        let content = String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim_end().to_owned();
        Some((content, *end - line.len()..*end))
    });
    // Pasted text may be indented as a whole.
    let (fence, first) = lines.find(|(line, _)| !line.is_empty()).filter(|(line, _)| line.trim() == "---")?;
    let (_, second) = lines.find(|(line, _)| line == "---" || *line == fence)?;
    Some(first.end..second.start)
}

/// Returns the offset after the line that closes the frontmatter, or 0 if there is no such whole line.
pub fn frontmatter_length(note: &[u8]) -> usize {
    let end =
        frontmatter_span(note).and_then(|span| Some(span.end + memchr::memchr(b'\n', &note[span.end..])?));
    end.map_or(0, |newline| newline + 1)
}

/// Returns a hint to append to a parse error if the line has a look-alike character, such as a curly quote.
pub fn syntax_hint(line: &str) -> &'static str {
    if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        " (the line has a no-break space; type a plain one)"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        " (the line has curly quotes; type straight ones)"
    } else {
        ""
    }
}

/// Returns the first non-blank line, truncated to `max` characters. NUL counts as a line end.
pub fn headline(text: &str, max: usize) -> String {
    let mut lines = text.split(['\n', '\0']).map(str::trim);
    let line = lines.find(|line| !line.is_empty()).unwrap_or_default();
    match line.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line.to_owned(),
    }
}

/// Keeps about `max` bytes, from the start and the end, and says how much is missing between.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(max / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - max / 2)..];
    let missing = text.len() - head.len() - tail.len();
    format!("{head}\n[… {missing} bytes left out …]\n{tail}").into()
}

/// Joins as many lines as fit in `room` bytes. If more remain, a last line says so and `how` to get them.
pub fn fit_lines(lines: impl Iterator<Item = String>, room: usize, if_none: &str, how: &str) -> String {
    let mut shown = Vec::new();
    let mut size = 0;
    for line in lines {
        size += line.len() + 1;
        if size > room && !shown.is_empty() {
            shown.push(format!("[More follow these {} lines; {how}.]", shown.len()));
            break;
        }
        shown.push(clip(&line, room).into_owned());
    }
    if shown.is_empty() { if_none.to_owned() } else { shown.join("\n") }
}

/// Returns the largest per-item size limit with which all the items together fit in `room`.
pub fn fair_share(sizes: impl Iterator<Item = usize>, mut room: usize) -> usize {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// A buffer that keeps about `max` bytes of any input: its start and end, the most useful parts of a log.
#[derive(Clone)]
pub struct HeadAndTail {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    missing: usize,
}

impl HeadAndTail {
    pub fn new(max: usize) -> Self {
        Self { half: max / 2, head: Vec::new(), tail: VecDeque::new(), missing: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        self.missing += self.tail.drain(..self.tail.len().saturating_sub(self.half)).len();
    }

    pub fn is_clipped(&self) -> bool {
        self.missing > 0
    }

    pub fn finish(mut self) -> String {
        if self.missing > 0 {
            self.head.extend(format!("\n[… {} bytes left out …]\n", self.missing).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).replace('\0', "\u{fffd}")
    }
}

/// Returns the candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&word, candidate), candidate))
        .filter(|(similarity, _)| *similarity >= 0.4)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Builds a file name from the first words, with a random suffix so that names are not reused.
pub fn slug(text: &str) -> String {
    let words =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| (1..=12).contains(&word.chars().count()));
    let suffix = uuid::Uuid::new_v4().simple().to_string();
    words.take(3).chain([&suffix[..4]]).collect::<Vec<_>>().join("-").to_lowercase()
}

/// Keeps only letters and digits, in lower case, so that two spellings of one sentence compare equal.
pub fn comparable(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether each word of `wanted` starts a word of `text`, in any order.
pub fn has_words(text: &str, wanted: &str) -> bool {
    let words =
        |text: &str| text.split_whitespace().map(comparable).filter(|it| !it.is_empty()).collect::<Vec<_>>();
    let present = words(text);
    let wanted = words(wanted);
    !wanted.is_empty() && wanted.iter().all(|start| present.iter().any(|word| word.starts_with(start)))
}

/// Returns the fraction of the longer words in `text` whose first four bytes also occur in `source`.
pub fn overlap(text: &str, source: &str) -> f64 {
    const STEM: usize = 4;
    let text = text.to_lowercase();
    let source = source.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() >= STEM);
    let known: Vec<_> = words.map(|word| source.contains(&word[..word.ceil_char_boundary(STEM)])).collect();
    known.iter().filter(|is_known| **is_known).count() as f64 / known.len().max(1) as f64
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
}

/// Formats a count with a noun whose plural adds an s.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins names for a message: `a, b, c`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    items.join(", ")
}

/// Like `list`, for at most `max` of the items. It says how many more there are.
pub fn list_some(items: impl ExactSizeIterator<Item = String>, max: usize) -> String {
    match items.len().saturating_sub(max) {
        0 => list(items),
        more => format!("{} and {more} more", list(items.take(max))),
    }
}

/// Formats a duration at everyday precision: `40 s`, `12 min`, `2 h 5 min`, `3 days`.
pub fn format_duration(seconds: i64) -> String {
    match (seconds / 3600, seconds / 60 % 60) {
        (0, 0) => format!("{seconds} s"),
        (0, minutes) => format!("{minutes} min"),
        (hours @ 48.., _) => format!("{} days", hours / 24),
        (hours, 0) => format!("{hours} h"),
        (hours, minutes) => format!("{hours} h {minutes} min"),
    }
}

/// Formats an error with all its causes on one line.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Formats an amount with two decimals, or with four if it is small. It names no currency, since servers do not.
pub fn format_money(amount: f64) -> String {
    match amount {
        0.0 | 0.1.. => format!("{amount:.2}"),
        0.0001.. => format!("{amount:.4}"),
        _ => "<0.0001".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("ééééé", 5), "é\n[… 6 bytes left out …]\né");
        assert_eq!(clip("short", 5), "short");
    }

    #[test]
    fn frontmatter_is_found_with_a_bom_and_crlf() {
        for header in ["---\na: b\n---\n", "\u{feff}--- \r\na: b\r\n---\r\n"] {
            assert_eq!(frontmatter_length(format!("{header}Body\n---\n").as_bytes()), header.len());
        }
        assert_eq!([&b""[..], b"Body\n---\n", b"---\nBody\n"].map(frontmatter_length), [0; 3]);
    }

    #[test]
    fn headline_skips_blank_lines() {
        assert_eq!(headline("\n  \n Kiln läuft heute\nmore", 10), "Kiln läuft…");
    }

    #[test]
    fn nearest_offers_nothing_for_an_unrelated_word() {
        assert_eq!(nearest("Memroy", ["body", "memory"]), Some("memory"));
        assert_eq!(nearest("xylophone", ["body", "memory"]), None);
    }
}
