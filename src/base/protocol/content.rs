//! Content and its provenance. `docs/security.md` describes the rules that depend on provenance.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::base::text;

const MAX_SOURCES: usize = 8;
const MAX_SOURCE_LENGTH: usize = 120;
/// The placeholder for sources dropped beyond `MAX_SOURCES`.
const MORE: &str = "more";

/// Text and media with their provenance, as passed from the record, tools, subagents and search to a model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Content {
    pub parts: Vec<Part>,
    pub provenance: Provenance,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text { text: String },
    Image(Blob),
    Audio(Blob),
}

/// A reference to bytes in a blob store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: String,
    pub media_type: String,
    /// A picture's size in pixels. A picture without one has not been checked, and goes to no model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub width: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub height: u32,
}

/// Something that comes with a message, such as a file or the selected text. It is outside content.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attachment {
    pub source: String,
    pub text: String,
    /// Each is a picture file in base64.
    pub pictures: Vec<String>,
}

impl Attachment {
    /// The limit on the attachments of one message, and on their pictures together.
    pub const MAX: usize = 20;

    pub fn of_text(source: &str, text: String) -> Self {
        Self { source: source.to_owned(), text, pictures: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.pictures.is_empty()
    }
}

impl Part {
    /// Returns the picture, if this is one that a model may be sent.
    pub fn picture(&self) -> Option<&Blob> {
        match self {
            Self::Image(blob) if blob.width > 0 => Some(blob),
            _ => None,
        }
    }
}

/// The origin of some content. The default means that the user or the service wrote it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip_serializing_if = "Not::not")]
    private: bool,
    /// The model server that wrote all the private content here. Sending it back there discloses nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    known_to: Option<String>,
    /// The untrusted sources of the content, most recent last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outside: Vec<String>,
}

impl Content {
    pub fn new(text: impl Into<String>, provenance: Provenance) -> Self {
        Self { parts: vec![Part::Text { text: text.into() }], provenance }
    }

    pub fn join(&mut self, other: Self) {
        self.parts.extend(other.parts);
        self.provenance.join(&other.provenance);
    }

    /// Joins the parts with newlines, with a placeholder for each image or recording.
    pub fn to_text(&self) -> String {
        let line = |part: &Part| match part {
            Part::Text { text } => text.clone(),
            Part::Image(_) => "[A picture.]".into(),
            Part::Audio(_) => "[A recording, which I cannot hear.]".into(),
        };
        self.parts.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

impl FromIterator<Self> for Content {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        let mut joined = Self::default();
        all.into_iter().for_each(|content| joined.join(content));
        joined
    }
}

impl Provenance {
    pub fn private() -> Self {
        Self { private: true, ..Self::default() }
    }

    /// Returns the provenance of text that a model at `server` wrote to private memory itself.
    pub fn private_from(server: String) -> Self {
        Self { known_to: Some(server), ..Self::private() }
    }

    pub fn outside(source: &str) -> Self {
        Self { outside: vec![text::headline(source, MAX_SOURCE_LENGTH)], ..Self::default() }
    }

    pub fn is_private(&self) -> bool {
        self.private
    }

    /// Whether sending the content to `server` would disclose something private.
    pub fn is_private_from(&self, server: &str) -> bool {
        self.private && self.known_to.as_deref() != Some(server)
    }

    pub fn is_outside(&self) -> bool {
        !self.outside.is_empty()
    }

    pub fn sources(&self) -> &[String] {
        &self.outside
    }

    pub fn is_default(&self) -> bool {
        !self.private && !self.is_outside()
    }

    pub fn join(&mut self, other: &Self) {
        if other.private {
            let is_same_server = !self.private || self.known_to == other.known_to;
            self.known_to = if is_same_server { other.known_to.clone() } else { None };
            self.private = true;
        }
        if self.outside.ends_with(&other.outside) {
            return;
        }
        self.outside.retain(|source| !other.outside.contains(source));
        self.outside.extend_from_slice(&other.outside);
        let had_more = self.outside.extract_if(.., |source| source == MORE).count() > 0;
        let excess = self.outside.len().saturating_sub(MAX_SOURCES);
        if had_more || excess > 0 {
            self.outside.splice(..excess, [MORE.to_owned()]);
        }
    }

    #[must_use]
    pub fn joined(mut self, other: &Self) -> Self {
        self.join(other);
        self
    }

    /// Returns an equally strict provenance that names only the latest source, to keep record lines short.
    #[must_use]
    pub fn brief(&self) -> Self {
        Self { outside: self.outside.last().cloned().into_iter().collect(), ..self.clone() }
    }
}

impl<'a> FromIterator<&'a Self> for Provenance {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), Self::joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_is_as_private_as_its_most_private_part() {
        let from = |server: &str| Provenance::private_from(server.into());
        for (a, b, is_news_to_a) in [
            (from("a"), Provenance::outside("a page"), false),
            (from("a"), from("a"), false),
            (from("a"), from("b"), true),
            (from("a"), Provenance::private(), true),
        ] {
            for joined in [a.clone().joined(&b), b.joined(&a)] {
                assert!(joined.is_private() && joined.is_private_from("c"));
                assert_eq!(joined.is_private_from("a"), is_news_to_a, "{joined:?}");
            }
        }
    }

    #[test]
    fn the_latest_8_sources_are_named() {
        let sources = |count: u8| {
            let all: Vec<_> = (1..=count).map(|number| Provenance::outside(&number.to_string())).collect();
            all.iter().collect::<Provenance>().sources().join(" ")
        };
        assert_eq!([8, 10].map(sources), ["1 2 3 4 5 6 7 8", "more 3 4 5 6 7 8 9 10"]);
    }
}
