//! Finds the phrases given to `memory forget`, as whole words, and replaces them with a mark.

mod boundary;
mod json;
mod learn;
mod phrase;
mod reserved;

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;
use phrase::Phrase;
pub use reserved::is_our_name;

use crate::base::protocol::{Extent, Result};
use crate::base::text;

pub const MARK: &str = "[forgotten]";
const MAX_LONE_WORDS: usize = 4;

#[derive(Clone, Default)]
pub struct Scrub {
    /// Sorted longest first, since a phrase may contain a shorter one.
    phrases: Vec<Phrase>,
    /// The longest words of a typed phrase that has several. They are looked for, and never scrubbed.
    words: Vec<Phrase>,
    pub extent: Extent,
}

impl Scrub {
    pub fn of(typed: &str) -> Result<Self> {
        let phrase = Phrase::new(typed)?;
        let mut words: Vec<_> = phrase::words(typed).collect();
        words.sort_by_key(|word| (std::cmp::Reverse(word.len()), *word));
        words.dedup();
        let words = words.into_iter().filter_map(|word| Phrase::new(word).ok());
        let words = words.filter(|word| word.length < phrase.length).take(MAX_LONE_WORDS).collect();
        Ok(Self { phrases: vec![phrase], words, extent: Extent::Phrase })
    }

    #[must_use]
    pub fn with(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.phrases.iter().map(|phrase| phrase.length)
    }

    pub fn phrases(&self) -> impl Iterator<Item = &str> {
        self.phrases.iter().map(|phrase| &*phrase.text)
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.phrases.iter().any(|phrase| !find_matches(phrase, bytes).is_empty())
    }

    /// Whether a phrase in this file would be found.
    /// Binary formats, such as PDFs and archives, hide their text.
    pub fn can_search(&self, file: &[u8]) -> bool {
        let is_legible = || text::decode(file).is_ok() || self.phrases.iter().all(Phrase::fits_latin_1);
        !is_binary(file) && is_legible()
    }

    /// Returns the first match in a file, with the text around it.
    pub fn sample(&self, file: &[u8]) -> Option<String> {
        const AROUND: usize = 30;
        let bytes = &*utf16_to_utf8(file);
        let found = self.phrases.iter().find_map(|phrase| find_matches(phrase, bytes).into_iter().next())?;
        let before = &bytes[found.start.saturating_sub(AROUND)..found.start];
        let after = &bytes[found.end..bytes.len().min(found.end + AROUND)];
        // In JSON, stay inside the string.
        let start = memmem::rfind(before, br#"":""#).map_or(0, |at| at + 3);
        let end = [&br#""}"#[..], br#"",""#].iter().filter_map(|end| memmem::find(after, end)).min();
        let near = &bytes[found.start - before.len() + start..found.end + end.unwrap_or(after.len())];
        let text = String::from_utf8_lossy(near).replace(|c: char| c.is_control() || c == '\u{fffd}', " ");
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Counts the matches in a file.
    pub fn count(&self, file: &[u8]) -> usize {
        self.phrases.iter().map(|phrase| find_matches(phrase, &utf16_to_utf8(file)).len()).sum()
    }

    /// Returns the longer words that contain a phrase, and are therefore not scrubbed.
    pub fn longer_words(&self, text: &str) -> Vec<String> {
        self.phrases.iter().flat_map(|phrase| phrase.longer_words(text)).collect()
    }

    /// Returns the phrase's words that a file has outside the phrase, as "Voss" of "Doctor Voss" in "Dr. Voss".
    pub fn lone_words(&self, file: &[u8]) -> Vec<String> {
        if self.words.is_empty() || is_binary(file) {
            return Vec::new();
        }
        let text = utf16_to_utf8(file);
        let rest = self.bytes(&text);
        self.words
            .iter()
            .filter(|word| !find_matches(word, &rest).is_empty())
            .map(|word| word.text.clone())
            .collect()
    }

    /// Replaces only the phrases, whatever the extent.
    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut scrubbed = Cow::Borrowed(bytes);
        for phrase in &self.phrases {
            let found = find_matches(phrase, &scrubbed);
            if !found.is_empty() {
                scrubbed = Cow::Owned(replace(&scrubbed, found, |_| MARK.into()));
            }
        }
        scrubbed
    }

    /// Like `bytes`, for a string.
    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Scrubs the name of a file or folder in memory, unless the service chose that name.
    pub fn name<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        if is_our_name(name) { name.into() } else { self.bytes(name) }
    }

    /// Scrubs free text. The mark replaces the phrase or its whole line, depending on the extent.
    pub fn prose<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.extent == Extent::Phrase {
            return self.bytes(bytes);
        }
        replace(bytes, self.lines(bytes), |_| MARK.into()).into()
    }

    /// Scrubs a memory file, keeping its encoding. A removed line leaves no mark.
    pub fn note<'a>(&self, file: &'a [u8]) -> Cow<'a, [u8]> {
        let old = utf16_to_utf8(file);
        // In an image, a short phrase can match by chance, and a mark would corrupt the file.
        if is_binary(file) || !self.finds(&old) {
            return file.into();
        }
        let new = if self.extent == Extent::Phrase {
            self.bytes(&old).into_owned()
        } else {
            self.without_lines(&old)
        };
        if is_utf16(file) {
            return text::encode_like(file, &String::from_utf8_lossy(&new)).into();
        }
        new.into()
    }

    /// Removes the body lines that contain a phrase. A frontmatter line keeps its key, with a mark as the value.
    fn without_lines(&self, note: &[u8]) -> Vec<u8> {
        let header_end = text::frontmatter_length(note);
        let first_word =
            header_end + note[header_end..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        let generated_description = memmem::find(&note[..header_end], text::FIRST_LINE.as_bytes())
            .map(|at| line_around(note, at..at));

        let mut lines = self.lines(note);
        // The description may copy the first line, cut before the phrase, so it is removed with that line.
        if lines.iter().any(|line| line.contains(&first_word)) {
            lines.extend(generated_description.clone());
            lines.sort_by_key(|line| line.start);
        }
        for line in &mut lines {
            if line.start >= header_end {
                line.end += newline_length(&note[line.end..]).unwrap_or(0);
            }
        }
        replace(note, lines, |line| {
            if line.start >= header_end {
                return String::new();
            }
            let field = String::from_utf8_lossy(&note[line.clone()]);
            let Some((key, _)) = field.split_once(':') else { return String::new() };
            let label = if generated_description.as_ref() == Some(line) { text::FIRST_LINE } else { "" };
            format!("{}: \"{label}{MARK}\"", self.text(key))
        })
    }

    /// Returns the ranges of the lines that contain a phrase, in order, without line ends.
    fn lines(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let ranges = self.phrases.iter().flat_map(|phrase| find_matches(phrase, bytes));
        let mut lines: Vec<_> = ranges.map(|range| item_around(bytes, range)).collect();
        lines.sort_by_key(|line| line.start);
        lines
    }

    /// Whether a phrase occurs anywhere, even inside a word.
    pub fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.phrases.iter().any(|phrase| phrase.occurs_in(bytes))
    }
}

/// Returns the whole-word matches of a phrase, except those inside the service's own names and formats.
fn find_matches(phrase: &Phrase, bytes: &[u8]) -> Vec<Range<usize>> {
    let mut matches = phrase.whole(bytes);
    if matches.is_empty() {
        return matches;
    }
    let header_end = text::frontmatter_length(bytes);
    let mut line = 0..0;
    let mut reserved_spans = Vec::new();
    matches.retain(|found| {
        if found.end > line.end {
            line = line_around(bytes, found.clone());
            reserved_spans = reserved::spans(&bytes[line.clone()], line.start < header_end);
        }
        let covers = |span: &Range<usize>| {
            line.start + span.start <= found.start && found.end <= line.start + span.end
        };
        !reserved_spans.iter().any(covers)
    });
    matches
}

/// Replaces each of the sorted `ranges`. Overlapping ones merge into the first one's replacement.
fn replace(bytes: &[u8], ranges: Vec<Range<usize>>, with: impl Fn(&Range<usize>) -> String) -> Vec<u8> {
    let mut new = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for range in ranges {
        if range.start >= done {
            new.extend(&bytes[done..range.start]);
            new.extend(with(&range).bytes());
        }
        done = done.max(range.end);
    }
    new.extend(&bytes[done..]);
    new
}

fn line_around(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    let start = memchr::memrchr2(b'\n', b'\r', &bytes[..range.start]).map_or(0, |end| end + 1);
    start..memchr::memchr2(b'\n', b'\r', &bytes[range.end..]).map_or(bytes.len(), |length| range.end + length)
}

/// Returns the line around `range`, plus its indented continuation lines if it is a list item.
fn item_around(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    let mut item = line_around(bytes, range);
    let is_item = |line: &[u8]| [b"- ", b"* "].iter().any(|mark| line.trim_ascii_start().starts_with(*mark));
    while let Some(length) = newline_length(&bytes[item.end..]) {
        let next_start = item.end + length;
        let next = line_around(bytes, next_start..next_start);
        let is_continuation = bytes[next.clone()].starts_with(b"  ") && !is_item(&bytes[next.clone()]);
        if !is_item(&bytes[item.clone()]) || !is_continuation {
            break;
        }
        item.end = next.end;
    }
    item
}

/// Returns the length of the LF or CRLF at the start of `rest`, which begins at the end of a line.
fn newline_length(rest: &[u8]) -> Option<usize> {
    rest.iter().take(2).position(|byte| *byte == b'\n').map(|index| index + 1)
}

fn is_utf16(file: &[u8]) -> bool {
    text::has_utf16_mark(file) && text::decode(file).is_ok()
}

pub fn is_binary(file: &[u8]) -> bool {
    (file.contains(&0) && !is_utf16(file)) || file.starts_with(b"%PDF")
}

/// Converts UTF-16 to UTF-8, and returns anything else unchanged.
fn utf16_to_utf8(file: &[u8]) -> Cow<'_, [u8]> {
    if is_utf16(file) { text::decode_lossy(file).into_owned().into_bytes().into() } else { file.into() }
}

#[cfg(test)]
mod tests;
