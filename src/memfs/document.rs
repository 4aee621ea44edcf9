//! A memory file: YAML frontmatter, then Markdown.

use serde_json::Value;

use crate::protocol::{Error, Object, Result};
use crate::text;

const DESCRIPTION_LENGTH: usize = 100;
/// Marks a description that nobody stated. It counts as none, since an editor may have changed that line since.
const DERIVED: &str = "Its first line: ";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    /// Every key, so that those we do not know survive a rewrite.
    header: Object,
    pub body: String,
}

impl Document {
    /// Text without frontmatter is all body.
    pub fn parse(source: &str) -> Self {
        let source = text::normalize(source);
        match split(&source).and_then(|(header, body)| Some((parse_header(header)?, body))) {
            Some((header, body)) => Self { header, body: body.trim_start_matches('\n').to_owned() },
            None => Self { header: Object::new(), body: source },
        }
    }

    /// As `parse`, for text that is being written. `Allergy: nuts` between two rules is a fact,
    /// so frontmatter must show itself by a key that we know.
    pub fn parse_supplied(source: &str) -> Self {
        let document = Self::parse(source);
        if ["description", "name", "tags", "limit", "read_only"]
            .iter()
            .any(|key| document.find(key).is_some())
        {
            return document;
        }
        Self { header: Object::new(), body: text::normalize(source) }
    }

    pub fn render(&self) -> Result<String> {
        let header = serde_saphyr::to_string(&self.header);
        let header = header.map_err(|error| Error::InvalidArgument(format!("frontmatter: {error}")))?;
        let end = if self.body.is_empty() || self.body.ends_with('\n') { "" } else { "\n" };
        Ok(format!("---\n{}\n---\n{}{end}", header.trim_end(), self.body))
    }

    /// The stated description, or else the body's first line.
    pub fn description(&self) -> String {
        let stated = self.text("description");
        let text = stated.unwrap_or_else(|| self.body.trim_start_matches(['#', '-', ' ', '\n']).to_owned());
        text::headline(&text, DESCRIPTION_LENGTH)
    }

    /// A key of the frontmatter.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(scalar).filter(|text| !text.trim().is_empty())
    }

    /// A word that we do not know leaves the guard on.
    pub fn read_only(&self) -> bool {
        let is_no = |word: &str| ["false", "no", "n", "off", "0"].contains(&word.to_lowercase().as_str());
        self.text("read_only").is_some_and(|word| !is_no(word.trim()))
    }

    /// The most characters that the body may hold.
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

    /// Takes over the keys of `other`'s frontmatter, and keeps those it does not mention.
    pub fn merge_header(&mut self, other: &Self) {
        for (key, value) in &other.header {
            let known = self.header.keys().find(|known| same_key(known, key));
            self.header.insert(known.unwrap_or(key).clone(), value.clone());
        }
    }

    /// Empties the body. A description that only repeated its first line goes with it.
    pub fn clear(&mut self) {
        let untitled = Self { header: Object::new(), body: std::mem::take(&mut self.body) };
        if self.text("description") == Some(untitled.description()) {
            self.header.retain(|key, _| !same_key(key, "description"));
        }
    }

    pub fn append(&mut self, text: &str) {
        if !self.body.is_empty() && !self.body.ends_with('\n') {
            self.body.push('\n');
        }
        self.body.push_str(text);
    }

    /// Fills in a missing description, and refuses a `limit` that could not be enforced.
    pub fn complete(&mut self) -> Result<()> {
        if let (Some(stated), None) = (self.get("limit"), self.limit()) {
            return Err(Error::InvalidArgument(format!(
                "limit must be a number of characters, not {stated}"
            )));
        }
        if self.get("description").is_none() {
            let description = format!("{DERIVED}{}", self.description()).into();
            self.header.shift_insert(0, "description".into(), description);
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.find(key).filter(|value| key != "description" || !scalar(value).starts_with(DERIVED.trim_end()))
    }

    fn find(&self, key: &str) -> Option<&Value> {
        let found = self.header.iter().find(|(known, _)| same_key(known, key));
        found.map(|(_, value)| value).filter(|value| !value.is_null())
    }
}

/// People write `read_only` also as `Read-Only`.
fn same_key(a: &str, b: &str) -> bool {
    let plain = |key: &str| key.to_lowercase().replace(|c: char| c.is_whitespace() || "_-".contains(c), "");
    plain(a) == plain(b)
}

fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn split(source: &str) -> Option<(&str, &str)> {
    let (first, rest) = source.trim_start().split_once('\n')?;
    if first.trim() != "---" {
        return None;
    }
    // Pasted text may be indented as a whole.
    let fence = source.lines().find(|line| !line.trim().is_empty())?.trim_end();
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if ["---", fence].contains(&line.trim_end()) {
            return Some((&rest[..end], &rest[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

/// Falls back to one key a line, since `description: a: b` is not YAML but is clear enough,
/// and a slip like that must not switch `read_only` off.
fn parse_header(header: &str) -> Option<Object> {
    let header = header.replace(":\u{a0}", ": ");
    let parsed = serde_saphyr::from_str(&header).ok().or_else(|| parse_by_lines(&header));
    parsed.filter(|header: &Object| !header.is_empty())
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
        assert_eq!(Document::parse_supplied(fact).body, fact);
    }

    #[test]
    fn a_description_stays_text_and_unknown_keys_survive() {
        let mut document = Document::parse("---\ncolour: [1, {a: b}]\n---\nread_only: true # \"x\"\n---\n");
        document.complete().unwrap();
        let again = Document::parse(&document.render().unwrap());
        assert_eq!(again, document);
        assert!(!again.read_only());
    }

    #[test]
    fn a_description_that_nobody_stated_follows_the_first_line() {
        let mut document = Document::parse("Born on the 24th\n");
        document.complete().unwrap();
        let edited = document.render().unwrap().replace("24th\n", "25th\n");
        let mut document = Document::parse_supplied(&edited);
        assert_eq!(document.description(), "Born on the 25th");
        document.complete().unwrap();
        assert!(!document.render().unwrap().contains("24th"));
    }
}
