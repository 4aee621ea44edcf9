//! Finds the phrases that the owner wants forgotten, and puts a mark in their place.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::{NoExpand, Regex, RegexBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::protocol::{Error, Result};

pub const MARK: &str = "[forgotten]";
/// What may stand between two words: in prose, in a file's name, or in JSON within JSON.
const GAP: &str = r"(?:[\s_-]|\\+[nrt])+";
const LENGTHS: std::ops::RangeInclusive<usize> = 3..=500;
/// In JSON, what lies under these keys is someone's words, whatever it looks like.
const PROSE: [&str; 9] =
    ["text", "output", "arguments", "summary", "standing", "done", "exchange", "details", "metadata"];
/// What lies under these is a word of ours, without which the file could not be read.
const VOCABULARY: [&str; 12] = [
    "type",
    "kind",
    "outcome",
    "urgency",
    "status",
    "code",
    "effect",
    "scopes",
    "unread_by",
    "bandwidth",
    "model",
    "field",
];

/// The longest phrase first, since it may hold a shorter one.
#[derive(Clone, Default)]
pub struct Scrub(Vec<Phrase>);

#[derive(Clone)]
struct Phrase {
    text: String,
    pattern: Regex,
    /// In characters, without the gaps.
    length: usize,
}

impl Scrub {
    pub fn of(typed: &str) -> Result<Self> {
        Ok(Self(vec![Phrase::new(typed)?]))
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|phrase| phrase.length)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|phrase| phrase.pattern.is_match(bytes))
    }

    /// The first find, with the words around it.
    pub fn sample(&self, bytes: &[u8]) -> Option<String> {
        const AROUND: usize = 30;
        let found = self.0.iter().find_map(|phrase| phrase.pattern.find(bytes))?;
        let near = &bytes[found.start().saturating_sub(AROUND)..bytes.len().min(found.end() + AROUND)];
        let text = String::from_utf8_lossy(near).replace(|c: char| c.is_control() || c == '\u{fffd}', " ");
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The words of which a phrase is only a part, as "Ana" is of "banana".
    pub fn longer_words(&self, text: &str) -> Vec<String> {
        let words = text.split(|c: char| !c.is_alphanumeric());
        let is_longer = |word: &&str| self.finds(word.as_bytes()) && self.text(word) != MARK;
        words.filter(is_longer).map(str::to_lowercase).collect()
    }

    /// As `sample`, for a file in UTF-16. It cannot be erased there, so the owner must hear that it stays.
    pub fn sample_utf16(&self, bytes: &[u8]) -> Option<String> {
        let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        self.sample(is_utf16.then(|| crate::text::decode_lossy(bytes))?.as_bytes())
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.iter().fold(bytes.into(), |bytes, phrase| {
            if phrase.pattern.is_match(&bytes) { phrase.replace(&bytes).into() } else { bytes }
        })
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Leaves the ids, times and field names that hold a file together.
    fn json(&self, value: &mut Value) {
        self.walk(value, false);
    }

    /// As `json`, for a file or a line. What is not valid JSON is taken as text.
    pub fn json_text<'a>(&self, old: &'a [u8], is_indented: bool) -> Cow<'a, [u8]> {
        let parsed = self.finds(old).then(|| serde_json::from_slice::<Value>(old).ok()).flatten();
        let Some(before) = parsed else { return self.bytes(old) };
        let mut after = before.clone();
        self.json(&mut after);
        match is_indented {
            _ if after == before => old.into(),
            true => format!("{after:#}\n").into_bytes().into(),
            false => format!("{after}\n").into_bytes().into(),
        }
    }

    /// As `json`, for what the service holds in memory and would save again.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> std::io::Result<()> {
        let mut json = serde_json::to_value(&*value)?;
        self.json(&mut json);
        *value = serde_json::from_value(json)?;
        Ok(())
    }

    fn walk(&self, value: &mut Value, is_prose: bool) {
        match value {
            Value::String(text) if is_prose || !is_machine_made(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, is_prose)),
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    // That of a notice is an agent's id, a slash and a schedule's name.
                    let is_id = key == "id" && field.as_str().is_some_and(|id| !id.contains('/'));
                    if is_prose || !(is_id || VOCABULARY.contains(&key.as_str())) {
                        self.walk(&mut field, is_prose || PROSE.contains(&key.as_str()));
                    }
                    let is_ours = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                    let stays = !is_prose && (is_ours || is_machine_made(&key));
                    fields.insert(if stays { key } else { self.text(&key) }, field);
                }
            }
            _ => {}
        }
    }

    /// Two copies of one text have a mark where the other may still have the words. Takes those up
    /// as phrases, so that no device ever has to send one. `lengths` are those that they can have.
    pub fn learn(&mut self, a: &[u8], b: &[u8], lengths: &[usize]) {
        while let Some(wider) = self.guess(a, b, lengths) {
            *self = wider;
        }
    }

    /// With the phrase at the first difference, if forgetting it lets the two agree beyond the mark.
    fn guess(&self, a: &[u8], b: &[u8], lengths: &[usize]) -> Option<Self> {
        let (one, other) = (self.bytes(a), self.bytes(b));
        let agreed = agreement(&one, &other)?;
        let mut guesses = BTreeSet::new();
        for (old, new) in [(&one, &other), (&other, &one)] {
            let near = agreed.saturating_sub(MARK.len())..=agreed;
            for start in near.filter(|start| new[*start..].starts_with(MARK.as_bytes())) {
                let texts = self.openings(&String::from_utf8_lossy(&old[start..]), lengths);
                guesses.extend(texts.into_iter().map(|text| (text, start + MARK.len())));
            }
        }
        let judged = guesses.into_iter().filter_map(|((text, length), end_of_mark)| {
            let mut wider = self.clone();
            let place = wider.0.partition_point(|known| known.length >= length);
            wider.0.insert(place, Phrase { length, ..Phrase::new(&text).ok()? });
            let reach = agreement(&wider.bytes(a), &wider.bytes(b)).unwrap_or(usize::MAX);
            (reach > end_of_mark).then_some((reach, wider))
        });
        judged.max_by_key(|(reach, _)| *reach).map(|(_, wider)| wider)
    }

    /// The phrases of these lengths that `rest` may start with. A mark in it may stand for any known one.
    fn openings(&self, rest: &str, lengths: &[usize]) -> Vec<(String, usize)> {
        let restored = self.0.iter().map(|known| rest.replacen(MARK, &known.text, 1));
        let with_cut = |text: String| [text.split_inclusive('…').take(1).collect(), text];
        let texts = restored.chain([rest.to_owned()]).flat_map(with_cut);
        texts.flat_map(|text| lengths.iter().map(move |length| (opening(&text, *length), *length))).collect()
    }
}

impl Phrase {
    fn new(typed: &str) -> Result<Self> {
        let words: Vec<_> = words(typed).collect();
        let length = words.iter().map(|word| word.chars().count()).sum();
        if !LENGTHS.contains(&length) {
            let (least, most) = LENGTHS.into_inner();
            return Err(Error::InvalidArgument(format!(
                "a phrase to forget has {least} to {most} characters"
            )));
        }
        let pattern = RegexBuilder::new(&pattern(&words)).case_insensitive(true).build();
        match pattern.map_err(|error| Error::InvalidArgument(error.to_string()))? {
            pattern if pattern.is_match(MARK.as_bytes()) => {
                Err(Error::InvalidArgument(format!("that is part of the mark {MARK}; give a longer phrase")))
            }
            pattern => Ok(Self { text: typed.to_owned(), pattern, length }),
        }
    }

    fn replace(&self, bytes: &[u8]) -> Vec<u8> {
        self.pattern.replace_all(bytes, NoExpand(MARK.as_bytes())).into_owned()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    static GAPS: LazyLock<Option<regex::Regex>> = LazyLock::new(|| regex::Regex::new(GAP).ok());
    GAPS.iter().flat_map(move |gaps| gaps.split(text)).filter(|word| !word.is_empty())
}

/// The words, also as a headline that was cut within them shows them, and as a file's name does.
fn pattern(words: &[&str]) -> String {
    /// Between these characters, a start is telling enough, and a headline can end.
    const CUT: std::ops::Range<usize> = 6..60;
    let pieces =
        words.iter().flat_map(|word| [GAP.to_owned()].into_iter().chain(word.chars().map(spellings)));
    let pieces: Vec<_> = pieces.skip(1).enumerate().collect();
    let whole = pieces.iter().rev().fold(String::new(), |rest, (index, piece)| {
        if CUT.contains(index) { format!("(?:{piece}{rest}|…)") } else { format!("{piece}{rest}") }
    });
    let parts: Vec<_> = words
        .iter()
        .flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
        .filter(|part| !part.is_empty())
        .collect();
    if parts.len() > 1 { format!("{whole}|{}", parts.join("-")) } else { whole }
}

/// A pattern for one character, also as JSON escapes it.
fn spellings(letter: char) -> String {
    let plain = regex::escape(letter.encode_utf8(&mut [0; 4]));
    match letter {
        '\'' | '’' => "(?:'{1,2}|’)".into(),
        '"' | '/' | '\\' => format!(r"\\*{plain}"),
        _ if letter.is_ascii() => plain,
        _ => {
            let units: Vec<_> =
                letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
            // Or as a letter with its accent apart.
            format!(r"(?:{plain}|{}|[a-z]\p{{M}}+)", units.concat())
        }
    }
}

/// A time, a sum, or an id such as `turn-UUID`.
fn is_machine_made(text: &str) -> bool {
    let is_uuid = |end: &str| end.parse::<uuid::Uuid>().is_ok();
    let is_id = !text.contains(' ') && text.get(text.len().saturating_sub(36)..).is_some_and(is_uuid);
    let is_sum = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id
        || is_sum
        || (text.contains('-') && text.parse::<jiff::civil::Date>().is_ok())
        || text.parse::<jiff::Timestamp>().is_ok()
}

/// How many bytes two texts start with alike, unless they are equal.
fn agreement(a: &[u8], b: &[u8]) -> Option<usize> {
    (a != b).then(|| a.iter().zip(b).take_while(|(a, b)| a == b).count())
}

/// The first `length` characters, not counting the gaps.
fn opening(text: &str, mut length: usize) -> String {
    let cut = words(text).map_while(|word| {
        let part: String = word.chars().take(length).collect();
        length -= part.chars().count();
        Some(part).filter(|part| !part.is_empty())
    });
    cut.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_phrase_is_found_however_it_was_spelled() {
        let scrub = Scrub::of("Café \"Noir\" o'Neil").unwrap();
        for text in [
            "café \"noir\" O’NEIL",
            "Café-\"Noir\"_o'Neil",
            "Café\n  \"Noir\" o''Neil",
            r#"Caf\u00e9\n\"Noir\" o'Neil"#,
        ] {
            assert_eq!(scrub.text(&format!("at {text}.")), "at [forgotten].", "{text}");
        }
        assert!(["", " - ", "ab", "forgot"].iter().all(|phrase| Scrub::of(phrase).is_err()));
    }

    #[test]
    fn it_is_found_in_the_forms_that_a_name_or_a_headline_gives_it() {
        let scrub = Scrub::of("Dr. José O'Neil").unwrap();
        for text in
            [&crate::text::slug("Dr. José O")[..10], "Dr. Jos…", "Dr. José…", "Dr. Jose\u{301} O'Neil"]
        {
            assert_eq!(scrub.text(&text.replace("-o", "-o-neil")), MARK, "{text}");
        }
        assert!(!scrub.finds("Dr. J…".as_bytes()) && !Scrub::of("C++").unwrap().finds(b"c"));
    }

    #[test]
    fn json_keeps_what_holds_it_together() {
        let id = "turn-01932026-0000-7000-8000-000000002026";
        let mut line =
            json!({"turn": id, "time": "2026-03-06T09:30:00Z", "text": "2026-03-06", "a/pin-2026": 2026});
        Scrub::of("2026").unwrap().json(&mut line);
        let expected = json!({"turn": id, "time": "2026-03-06T09:30:00Z", "text": "[forgotten]-03-06", "a/pin-[forgotten]": 2026});
        assert_eq!(line, expected);

        let mut line = json!({"type": "user", "user": "a user"});
        Scrub::of("user").unwrap().json(&mut line);
        assert_eq!(line, json!({"type": "user", "user": "a [forgotten]"}));
    }

    #[test]
    fn phrases_are_learned_from_where_two_copies_differ() {
        let mut scrub = Scrub::default();
        scrub.learn(
            b"see Dr Voss at [forgotten], then rest",
            b"see [forgotten] at Elm Street 4, then rest",
            &[10, 6],
        );
        assert_eq!(
            scrub.text("dr voss, elm street 4, Dr No, Elm Street"),
            "[forgotten], [forgotten], Dr No, Elm Street"
        );

        let mut scrub = Scrub::default();
        scrub.learn(b"notes/other file.md", b"notes/[forgotten].md", &[6]);
        assert!(scrub.is_empty());
    }
}
