//! Finds the phrases given to `memory forget`, as whole words, and replaces them with a mark.

mod boundary;
mod json;
mod learn;
mod ours;
mod phrase;

use std::borrow::Cow;
use std::ops::Range;

pub use ours::is_our_name;
use phrase::Phrase;

use crate::base::protocol::{Extent, Result};
use crate::base::text;

pub const MARK: &str = "[forgotten]";

#[derive(Clone, Default)]
pub struct Scrub {
    /// Sorted longest first, since a phrase may contain a shorter one.
    phrases: Vec<Phrase>,
    pub extent: Extent,
}

impl Scrub {
    pub fn of(typed: &str) -> Result<Self> {
        Ok(Self { phrases: vec![Phrase::new(typed)?], extent: Extent::Phrase })
    }

    #[must_use]
    pub fn with(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.phrases.iter().map(|phrase| phrase.length)
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.phrases.iter().any(|phrase| !places(phrase, bytes).is_empty())
    }

    /// Whether a phrase in this file would be found.
    /// Binary formats, such as PDFs and archives, hide their text.
    pub fn can_search(&self, file: &[u8]) -> bool {
        let is_legible = || text::decode(file).is_ok() || self.phrases.iter().all(Phrase::suits_latin_1);
        !is_binary(file) && is_legible()
    }

    /// Returns the first match in a file, with the text around it.
    pub fn sample(&self, file: &[u8]) -> Option<String> {
        const AROUND: usize = 30;
        let bytes = &*narrowed(file);
        let found = self.phrases.iter().find_map(|phrase| places(phrase, bytes).into_iter().next())?;
        let near = &bytes[found.start.saturating_sub(AROUND)..bytes.len().min(found.end + AROUND)];
        let text = String::from_utf8_lossy(near).replace(|c: char| c.is_control() || c == '\u{fffd}', " ");
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Counts the matches in a file.
    pub fn count(&self, file: &[u8]) -> usize {
        self.phrases.iter().map(|phrase| places(phrase, &narrowed(file)).len()).sum()
    }

    /// Returns the longer words that contain a phrase, and are therefore not scrubbed.
    pub fn longer_words(&self, text: &str) -> Vec<String> {
        self.phrases.iter().flat_map(|phrase| phrase.longer_words(text)).collect()
    }

    /// Replaces only the phrases, whatever the extent.
    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.phrases.iter().fold(bytes.into(), |bytes, phrase| match places(phrase, &bytes) {
            none if none.is_empty() => bytes,
            places => replace(&bytes, places, |_| MARK.into()).into(),
        })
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
        let old = narrowed(file);
        // In an image, a short phrase can match by chance, and a mark would corrupt the file.
        if is_binary(file) || !self.finds(&old) {
            return file.into();
        }
        let new = if self.extent == Extent::Phrase {
            self.bytes(&old).into_owned()
        } else {
            self.without_lines(&old)
        };
        if is_utf16(file) { text::encode_like(file, &String::from_utf8_lossy(&new)) } else { new }.into()
    }

    fn without_lines(&self, note: &[u8]) -> Vec<u8> {
        let header = text::frontmatter_length(note);
        let mut lines = self.lines(note);
        let first_words =
            header + note[header..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        // The description may copy the first line, cut before the phrase, so it is removed with that line.
        let copy = memchr::memmem::find(&note[..header], text::FIRST_LINE.as_bytes())
            .map(|at| line_around(note, at..at));
        if lines.iter().any(|line| line.contains(&first_words)) {
            lines.extend(copy.clone());
            lines.sort_by_key(|line| line.start);
        }
        let is_in_body = |line: &Range<usize>| line.start >= header;
        let whole = lines.into_iter().map(|line| {
            let end = note[line.end..]
                .iter()
                .take(2)
                .position(|byte| *byte == b'\n')
                .map_or(0, |length| length + 1);
            if is_in_body(&line) { line.start..line.end + end } else { line }
        });
        replace(note, whole.collect(), |line| {
            let text = String::from_utf8_lossy(&note[line.clone()]);
            let label = if copy.as_ref() == Some(line) { text::FIRST_LINE } else { "" };
            match text.split_once(':').filter(|_| !is_in_body(line)) {
                Some((key, _)) => format!("{}: \"{label}{MARK}\"", self.text(key)),
                None => String::new(),
            }
        })
    }

    /// Returns the ranges of the lines that contain a phrase, in order, without line ends.
    fn lines(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let places = self.phrases.iter().flat_map(|phrase| places(phrase, bytes));
        let mut lines: Vec<_> = places.map(|place| item_around(bytes, place)).collect();
        lines.sort_by_key(|line| line.start);
        lines
    }

    fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.phrases.iter().any(|phrase| phrase.occurs_in(bytes))
    }
}

/// Returns the whole-word matches of a phrase, except those inside the service's own names and formats.
fn places(phrase: &Phrase, bytes: &[u8]) -> Vec<Range<usize>> {
    let mut places = phrase.whole(bytes);
    let header = if places.is_empty() { 0 } else { text::frontmatter_length(bytes) };
    let mut line = 0..0;
    let mut ours = Vec::new();
    places.retain(|place| {
        if place.end > line.end {
            line = line_around(bytes, place.clone());
            ours = ours::spans(&bytes[line.clone()], line.start < header);
        }
        !ours.iter().any(|span| line.start + span.start <= place.start && place.end <= line.start + span.end)
    });
    places
}

/// Replaces each of the sorted `places`. Overlapping ones merge into the first one's replacement.
fn replace(bytes: &[u8], places: Vec<Range<usize>>, with: impl Fn(&Range<usize>) -> String) -> Vec<u8> {
    let mut new = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for place in places {
        if place.start >= done {
            new.extend(&bytes[done..place.start]);
            new.extend(with(&place).bytes());
        }
        done = done.max(place.end);
    }
    new.extend(&bytes[done..]);
    new
}

fn line_around(bytes: &[u8], place: Range<usize>) -> Range<usize> {
    let start = memchr::memrchr2(b'\n', b'\r', &bytes[..place.start]).map_or(0, |end| end + 1);
    start..memchr::memchr2(b'\n', b'\r', &bytes[place.end..]).map_or(bytes.len(), |length| place.end + length)
}

/// Returns the line around `place`, plus its indented continuation lines if it is a list item.
fn item_around(bytes: &[u8], place: Range<usize>) -> Range<usize> {
    let mut item = line_around(bytes, place);
    let is_item = |line: &[u8]| [b"- ", b"* "].iter().any(|mark| line.trim_ascii_start().starts_with(*mark));
    while let Some(gap) = bytes[item.end..].iter().take(2).position(|byte| *byte == b'\n') {
        let next = line_around(bytes, item.end + gap + 1..item.end + gap + 1);
        if !is_item(&bytes[item.clone()])
            || !bytes[next.clone()].starts_with(b"  ")
            || is_item(&bytes[next.clone()])
        {
            break;
        }
        item.end = next.end;
    }
    item
}

fn is_utf16(file: &[u8]) -> bool {
    text::has_utf16_mark(file) && text::decode(file).is_ok()
}

pub fn is_binary(file: &[u8]) -> bool {
    (file.contains(&0) && !is_utf16(file)) || file.starts_with(b"%PDF")
}

/// Converts UTF-16 to UTF-8, and returns anything else unchanged.
fn narrowed(file: &[u8]) -> Cow<'_, [u8]> {
    if is_utf16(file) { text::decode_lossy(file).into_owned().into_bytes().into() } else { file.into() }
}

#[cfg(test)]
mod tests;
