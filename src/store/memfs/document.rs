//! Parses a memory file: YAML frontmatter, then Markdown. The `source` module edits such files.

use std::collections::HashSet;

use serde_json::Value;

use super::frontmatter::{Header, plain_key, same_key};
use crate::base::protocol::Object;
use crate::base::text;

const DESCRIPTION_LENGTH: usize = 100;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    header: Object,
    pub body: String,
}

impl Document {
    /// Parses a file. Text without frontmatter is all body.
    pub fn parse(source: &str) -> Self {
        let source = text::normalize(source);
        if let Some(span) = text::frontmatter_span(source.as_bytes())
            && let Some(header) = parse_header(&source[span.clone()])
        {
            let (_, body) = source[span.end..].split_once('\n').unwrap_or_default();
            return Self { header, body: body.trim_start_matches('\n').to_owned() };
        }
        Self { header: Object::new(), body: source }
    }

    /// Like `parse`, for text being written to the file `old`. A `---` block is frontmatter only if it has a
    /// standard key or one of `old`'s, so that content like `Allergy: nuts` stays in the body.
    pub fn parse_supplied(source: &str, old: &Self) -> Self {
        let document = Self::parse(source);
        let mut known = ["description", "name", "tags", "limit", "read_only"].into_iter().chain(old.keys());
        let given = document.header.iter().filter(|(_, value)| !value.is_null());
        let given: HashSet<_> = given.map(|(key, _)| plain_key(key)).collect();
        if known.any(|key| given.contains(&plain_key(key))) {
            return document;
        }
        Self { header: Object::new(), body: text::normalize(source) }
    }

    pub fn has_header(&self) -> bool {
        !self.header.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.header.keys().map(String::as_str)
    }

    /// Returns the frontmatter's keys and values, without a generated description.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        let fields = self.header.iter().map(|(key, value)| (key.as_str(), value));
        fields.filter(|(key, _)| *key != "description" || self.get(key).is_some())
    }

    /// Whether the description only repeats the body's first line.
    pub fn is_described_by_first_line(&self) -> bool {
        self.find("description").is_some()
            && self.text("description").is_none_or(|text| text == first_line(&self.body))
    }

    /// Returns the stated description, or else the body's first line.
    pub fn description(&self) -> String {
        self.text("description")
            .map_or_else(|| first_line(&self.body), |text| text::headline(&text, DESCRIPTION_LENGTH))
    }

    /// Returns a frontmatter value as text, unless it is blank.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(scalar).filter(|text| !text.trim().is_empty())
    }

    pub fn read_only(&self) -> bool {
        self.is_set("read_only")
    }

    /// Whether a restriction is switched on. An unrecognised value counts as true, to be safe.
    pub fn is_set(&self, key: &str) -> bool {
        let is_no = |word: &str| ["false", "no", "n", "off", "0"].contains(&word.to_lowercase().as_str());
        self.text(key).is_some_and(|word| !is_no(word.trim()))
    }

    /// Returns the maximum length of the body in characters.
    pub fn limit(&self) -> Option<usize> {
        scalar(self.get("limit")?).replace(|c: char| c.is_whitespace() || ",_".contains(c), "").parse().ok()
    }

    pub fn length(&self) -> usize {
        self.body.trim_end().chars().count()
    }

    pub fn tags(&self) -> Vec<String> {
        let tags = match self.get("tags") {
            Some(Value::Array(tags)) => tags.iter().map(|tag| scalar(tag).trim().to_owned()).collect(),
            Some(tags) => scalar(tags).split(',').map(|tag| tag.trim().to_owned()).collect(),
            None => Vec::new(),
        };
        tags.into_iter().filter(|tag| !tag.is_empty()).collect()
    }

    /// Returns a frontmatter value. A generated description counts as absent, since it may be out of date.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.find(key)
            .filter(|value| key != "description" || !scalar(value).starts_with(text::FIRST_LINE.trim_end()))
    }

    fn find(&self, key: &str) -> Option<&Value> {
        let found = self.header.iter().find(|(known, _)| same_key(known, key));
        found.map(|(_, value)| value).filter(|value| !value.is_null())
    }
}

pub fn first_line(body: &str) -> String {
    text::headline(body.trim_start_matches(['#', '-', ' ', '\r', '\n']), DESCRIPTION_LENGTH)
}

fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Parses YAML, falling back to one key per line. `description: a: b` is invalid YAML but clear enough, and
/// such a slip must not switch `read_only` off.
fn parse_header(header: &str) -> Option<Object> {
    let header = header.replace(":\u{a0}", ": ");
    let parsed = serde_saphyr::from_str(&header).ok().or_else(|| parse_by_lines(&header));
    let mut parsed = parsed.filter(|header: &Object| !header.is_empty())?;
    let written = Header::parse(&header);
    let written = written.by_key();
    for (key, value) in &mut parsed {
        if let Some(field) = written.get(&plain_key(key)).and_then(|fields| fields.last()) {
            keep_spelling(value, field.value());
        }
    }
    Some(parsed)
}

/// Restores the text as written where YAML would change it: `01234` and `1.10` (numbers), or `no` (false).
fn keep_spelling(value: &mut Value, written: &str) {
    match value {
        Value::Number(_) | Value::Bool(_) if scalar(value) != written => *value = written.into(),
        Value::Array(items) => {
            let words = written.trim_matches(['[', ']']).split([',', '\n']);
            let words: Vec<_> = words.map(|word| word.trim().trim_start_matches("- ")).collect();
            if words.len() == items.len() {
                items.iter_mut().zip(words).for_each(|(item, word)| keep_spelling(item, word));
            }
        }
        _ => {}
    }
}

fn parse_by_lines(header: &str) -> Option<Object> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in header.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#')) {
        let is_key = |key: &str| !key.contains(char::is_whitespace) || same_key(key, "read_only");
        match line.split_once(':').filter(|(key, _)| is_key(key.trim())) {
            Some((key, value)) => fields.push((key.trim(), value.trim().to_owned())),
            // An item of a list, or more of a long value.
            None if line.starts_with(|c: char| c.is_whitespace() || c == '-') => {
                fields.last_mut()?.1.extend(["\n ", line.trim()]);
            }
            None => return None,
        }
    }
    let field = |(key, value): (&str, String)| {
        let parsed = serde_saphyr::from_str::<Value>(&value).ok().filter(|value| !value.is_object());
        (key.to_owned(), parsed.unwrap_or_else(|| value.into()))
    };
    Some(fields.into_iter().map(field).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frontmatter_reads_the_same_however_it_was_typed() {
        for source in [
            "---\ndescription: 'Kiln: notes'\nread_only: true\ntags: [clay, fire]\nlimit: 1200\n---\nBody\n",
            "\u{feff}---\r\ndescription: \"Kiln: notes\"\r\nread_only: 'true'\r\ntags: clay, fire\r\nlimit: '1200'\r\n---\r\n\r\nBody\r\n",
            "\n--- \nDescription: Kiln: notes\nRead-Only: Yes\nTags: [clay, fire]\nlimit: 1,200\n--- \nBody\n",
            "---\n# Mine\ndescription: Kiln: notes\ntags:\n\t- clay\n\t- fire\nRead only: y\nlimit: 1200\n---\nBody\n",
            "---\ndescription:\u{a0}'Kiln: notes'\n\u{a0}read_only: true\u{a0}\ntags: [clay,\u{a0}fire]\nlimit: 1\u{a0}200\n---\nBody\n",
        ] {
            let document = Document::parse(source);
            assert_eq!(document.description(), "Kiln: notes", "{source}");
            assert_eq!((document.read_only(), document.limit()), (true, Some(1200)), "{source}");
            assert_eq!(document.tags(), ["clay", "fire"]);
            assert_eq!(document.body, "Body\n");
        }
    }

    #[test]
    fn prose_between_two_rules_is_not_frontmatter() {
        for source in ["---\nA first thought.\n---\nA second.\n", "---\n# Allergies\n---\nnuts\n"] {
            assert_eq!(Document::parse(source).body, source);
        }
        let fact = "---\nAllergy: nuts\n---\n";
        assert_eq!(Document::parse_supplied(fact, &Document::default()).body, fact);
    }

    #[test]
    fn a_value_reads_as_it_is_spelt() {
        let document =
            Document::parse("---\ndescription: 1.10 # Mine\ntags: [01234, no, 7]\nlimit: 20\n---\n");
        assert_eq!(document.description(), "1.10");
        assert_eq!(document.tags(), ["01234", "no", "7"]);
        assert_eq!(document.limit(), Some(20));
    }
}
