//! Edits a memory file's source text, preserving every byte that the edit does not concern.

use std::collections::HashSet;

use super::document::{self, Document};
use super::frontmatter::{Field, Header, indent, plain_key};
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
        let (keys, text) = (given.by_key(), given.text());
        let lines: HashSet<_> = text.lines().map(str::trim).collect();
        let is_complete = self.header.0.iter().all(|own| match &own.key {
            Some(key) => keys.contains_key(&plain_key(key)),
            None => own.text.trim().is_empty() || lines.contains(own.text.trim()),
        });
        let fields = self.reformatted(&given);
        if is_complete { self.set_header(fields.0) } else { self.set(&fields) }
    }

    /// Copies the body's first line into the frontmatter, for programs that expect a description there.
    pub fn describe_by_first_line(&mut self) -> Result<()> {
        let description = format!("{FIRST_LINE}{}", document::first_line(&self.body));
        let line = serde_saphyr::to_string(&Object::from_iter([("description".into(), description.into())]));
        let line = line.map_err(|error| Error::InvalidArgument(format!("frontmatter: {error}")))?;
        let field = Field { key: Some("description".into()), text: format!("{}\n", line.trim_end()) };
        self.unfold_header();
        let field = self.reformatted(&Header(vec![field]));
        if self.header.0.iter().any(|field| field.is("description")) {
            self.set(&field);
        } else {
            self.set_header([field.0, self.header.0.clone()].concat());
        }
        Ok(())
    }

    /// Replaces the fields of each key that `new` has, at the first one's position, unless the values are equal.
    /// The other keys of `new` go to the end.
    fn set(&mut self, new: &Header) {
        let (own, mut changed) = (self.header.by_key(), new.by_key());
        let values =
            |fields: &[&Field]| fields.iter().map(|field| field.value().to_owned()).collect::<Vec<_>>();
        changed.retain(|key, new| own.get(key).is_none_or(|own| values(own) != values(new)));
        let mut fields = Vec::new();
        let is_own = self.header.0.iter().map(|field| (field, true));
        for (field, is_own) in is_own.chain(new.0.iter().map(|field| (field, false))) {
            match field.key.as_ref().and_then(|key| changed.get_mut(&plain_key(key))) {
                Some(new) => fields.extend(new.drain(..).cloned()),
                None if is_own => fields.push(field.clone()),
                None => {}
            }
        }
        if !changed.is_empty() {
            self.set_header(fields);
        }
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

    /// Returns a copy of `header` with this file's indentation and line ends.
    fn reformatted(&self, header: &Header) -> Header {
        let first = self.header.0.iter().find(|field| field.key.is_some());
        let margin = first.map_or("", |field| indent(&field.text));
        let text = |field: &Field| self.convert_line_ends(&textwrap::indent(&field.text, margin));
        Header(header.0.iter().map(|field| Field { key: field.key.clone(), text: text(field) }).collect())
    }

    fn convert_line_ends(&self, text: &str) -> String {
        if self.newline == "\r\n" { text.replace('\n', "\r\n") } else { text.to_owned() }
    }
}
