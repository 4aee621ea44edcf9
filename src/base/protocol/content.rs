//! Content, and where it came from. `docs/security.md` says what follows from that.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::base::text;

const MAX_SOURCES: usize = 8;
const MAX_SOURCE_LENGTH: usize = 120;
/// Stands for the sources beyond `MAX_SOURCES`.
const MORE: &str = "more";

/// What passes between the record, tools, subagents and search on its way to a model.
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

/// Names bytes in a blob store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: String,
    pub media_type: String,
}

/// What some content stems from. The default is what the person or the service said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip_serializing_if = "Not::not")]
    private: bool,
    /// The model's server that wrote all that is private here. To send it back there discloses nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    known_to: Option<String>,
    /// Sources that nobody we trust wrote, the latest last.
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

    /// The parts as a model reads them, a line each.
    pub fn to_text(&self) -> String {
        let line = |part: &Part| match part {
            Part::Text { text } => text.clone(),
            Part::Image(_) => "[An image, which I cannot see.]".into(),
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

    /// For what a model at `server` has itself put into private memory.
    pub fn private_from(server: String) -> Self {
        Self { known_to: Some(server), ..Self::private() }
    }

    pub fn outside(source: &str) -> Self {
        Self { outside: vec![text::headline(source, MAX_SOURCE_LENGTH)], ..Self::default() }
    }

    pub fn is_private(&self) -> bool {
        self.private
    }

    /// Whether `server` would learn something private from it.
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
            let agree = !self.private || self.known_to == other.known_to;
            self.known_to = other.known_to.clone().filter(|_| agree);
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

    /// As strict as this one, with only the latest source named. It keeps a record's lines short.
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
