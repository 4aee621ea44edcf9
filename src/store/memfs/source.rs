//! Edits a memory file's source text, preserving every byte that the edit does not concern.

use super::document::{self, Document};
use super::frontmatter::{Field, Header, indent};
use crate::base::protocol::{Error, Object, Result};
use crate::base::text::{FIRST_LINE, frontmatter_span};

/// A memory file split into parts, which concatenate to the original text.
pub struct Source {
    /// The text through the opening `---` line. It is empty if there is no frontmatter.
    opening: String,
    header: Header,
    /// The closing `---` line, and the blank lines after it.
    closing: String,
    body: String,
    newline: &'static str,
}

impl Source {
    pub fn parse(text: &str) -> Self {
        let newline = match text.find('\n') {
            Some(end) if text[..end].ends_with('\r') => "\r\n",
            None if text.contains('\r') => "\r",
            _ => "\n",
        };
        // A file whose lines end in CR has no LF, so nothing is lost by this.
        let text = if newline == "\r" { text.replace('\r', "\n") } else { text.to_owned() };
        let header = frontmatter_span(text.as_bytes()).filter(|_| Document::parse(&text).has_header());
        let Some(header) = header else {
            return Self {
                opening: String::new(),
                header: Header::default(),
                closing: String::new(),
                body: text,
                newline,
            };
        };
        let after = text[header.end..].split_inclusive('\n');
        let blank = after.clone().skip(1).take_while(|line| line.trim_end_matches(['\r', '\n']).is_empty());
        let body = header.end + after.take(1).chain(blank).map(str::len).sum::<usize>();
        Self {
            opening: text[..header.start].to_owned(),
            header: Header::parse(&text[header.clone()]),
            closing: text[header.end..body].to_owned(),
            body: text[body..].to_owned(),
            newline,
        }
    }

    pub fn render(&self) -> String {
        let text = format!("{}{}{}{}", self.opening, self.header.text(), self.closing, self.body);
        if self.newline == "\r" { text.replace('\n', "\r") } else { text }
    }

    pub fn clear_body(&mut self) {
        self.body.clear();
    }

    /// Appends `text` to the body, converting its LF line ends to the file's.
    pub fn append(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let newline = self.convert_line_ends("\n");
        let last = if self.body.is_empty() { &mut self.closing } else { &mut self.body };
        if !last.is_empty() && !last.ends_with('\n') {
            last.push_str(&newline);
        }
        self.body += &self.convert_line_ends(text);
        if !text.ends_with('\n') {
            self.body += &newline;
        }
    }

    /// Takes over the keys of `other`'s frontmatter, and keeps those that it does not mention.
    pub fn merge_header(&mut self, other: &Self) {
        if other.header.0.is_empty() || other.header.text() == self.header.text().replace('\r', "") {
            return;
        }
        let given = other.header.unfolded().unwrap_or_else(|| textwrap::dedent(&other.header.text()));
        let given = Header::parse(&given);
        self.unfold_header();
        // A header with all the current keys and comments is an edited copy, and replaces the current one.
        let is_complete = self.header.0.iter().all(|own| match &own.key {
            Some(key) => given.of(key).next().is_some(),
            None => own.text.lines().all(|line| given.0.iter().any(|field| field.text.contains(line.trim()))),
        });
        if is_complete {
            let fields = given.0.iter().map(|field| self.reformatted(field)).collect();
            return self.set_header(fields);
        }
        for key in given.0.iter().filter_map(|field| field.key.as_ref()) {
            self.set(key, given.of(key));
        }
    }

    /// Copies the body's first line into the frontmatter, for programs that expect a description there.
    pub fn describe_by_first_line(&mut self) -> Result<()> {
        let description = format!("{FIRST_LINE}{}", document::first_line(&self.body));
        let line = serde_saphyr::to_string(&Object::from_iter([("description".into(), description.into())]));
        let line = line.map_err(|error| Error::InvalidArgument(format!("frontmatter: {error}")))?;
        let field = Field { key: Some("description".into()), text: format!("{}\n", line.trim_end()) };
        self.unfold_header();
        if self.header.of("description").next().is_some() {
            self.set("description", [&field].into_iter());
        } else {
            self.set_header([vec![self.reformatted(&field)], self.header.0.clone()].concat());
        }
        Ok(())
    }

    /// Replaces the fields with this key by `new`, at the first one's position, unless the values are equal.
    fn set<'a>(&mut self, key: &str, new: impl Iterator<Item = &'a Field>) {
        let new: Vec<_> = new.map(|field| self.reformatted(field)).collect();
        if self.header.of(key).map(Field::value).eq(new.iter().map(Field::value)) {
            return;
        }
        let mut fields = self.header.0.clone();
        let place = fields.iter().position(|field| field.is(key)).unwrap_or(fields.len());
        fields.retain(|field| !field.is(key));
        fields.splice(place..place, new);
        self.set_header(fields);
    }

    fn unfold_header(&mut self) {
        if let Some(lines) = self.header.unfolded() {
            self.header = Header::parse(&self.convert_line_ends(&lines));
        }
    }

    fn set_header(&mut self, fields: Vec<Field>) {
        if self.opening.is_empty() {
            self.opening = self.convert_line_ends("---\n");
            self.closing = self.opening.clone();
        }
        self.header = Header(fields);
    }

    /// Returns a copy of `field` with this file's indentation and line ends.
    fn reformatted(&self, field: &Field) -> Field {
        let first = self.header.0.iter().find(|field| field.key.is_some());
        let margin = first.map_or("", |field| indent(&field.text));
        Field { key: field.key.clone(), text: self.convert_line_ends(&textwrap::indent(&field.text, margin)) }
    }

    fn convert_line_ends(&self, text: &str) -> String {
        if self.newline == "\r\n" { text.replace('\n', "\r\n") } else { text.to_owned() }
    }
}
