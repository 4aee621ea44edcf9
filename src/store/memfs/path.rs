//! Validated paths inside memory, which cannot escape it.

use std::fmt;

use crate::base::protocol::{Error, Result};

const MAX_LENGTH: usize = 240;

/// A relative path that ends in `.md` and has no hidden or `..` components.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemPath(String);

impl MemPath {
    /// Accepts a missing `.md`, a leading `./` and doubled slashes.
    pub fn parse(typed: &str) -> Result<Self> {
        let mut path = folder(typed)?;
        if path.is_empty() || typed.trim_end().ends_with('/') {
            return Err(invalid_path(typed, "it names a folder, not a file"));
        }
        if path.strip_suffix(".md").is_none() {
            path.push_str(".md");
        }
        if path.len() > MAX_LENGTH || path.split('/').count() > super::snapshot::MAX_DEPTH {
            return Err(invalid_path(typed, "it is too long, or too deep"));
        }
        Ok(Self(path))
    }

    /// Parses a path from git or the file system. Returns `None` unless it is already a valid memory path.
    pub fn existing(path: &str) -> Option<Self> {
        is_note(path).then(|| Self(path.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the agent treats this file's content as its own instructions.
    pub fn is_standing_order(&self) -> bool {
        self.is_in("system") || self.is_in("skills")
    }

    pub fn is_in(&self, folder: &str) -> bool {
        folder.is_empty() || self.0.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    }
}

impl fmt::Display for MemPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether `MemPath::parse` would take this path as it is. It allocates nothing, since it is asked of every file.
pub fn is_note(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    path.len() <= MAX_LENGTH
        && path.strip_suffix(".md").is_some()
        && !path.starts_with(|c: char| c == '~' || c.is_whitespace())
        && (first == super::PRIVATE || !first.eq_ignore_ascii_case(super::PRIVATE))
        && !path.contains(|c: char| c.is_control() || c == '\\')
        && path.as_bytes().split(|byte| *byte == b'/').enumerate().all(|(depth, part)| {
            depth < super::snapshot::MAX_DEPTH && part.first().is_some_and(|first| *first != b'.')
        })
}

/// Validates a folder path in memory, and strips its outer slashes. `""` means all of memory.
pub fn folder(typed: &str) -> Result<String> {
    let typed = typed.trim();
    let mut parts: Vec<_> = typed.split('/').filter(|part| !["", "."].contains(part)).collect();
    // Treat `Private/` as `private/`, since whoever writes it expects privacy.
    if let Some(first) = parts.first_mut().filter(|first| first.eq_ignore_ascii_case(super::PRIVATE)) {
        *first = super::PRIVATE;
    }
    let reason = if typed.starts_with(['/', '~']) && !parts.is_empty() {
        "it must be relative to memory"
    } else if parts.iter().any(|part| part.starts_with('.')) {
        "no part of it may start with a dot"
    } else if typed.contains(|c: char| c.is_control() || c == '\\') {
        "it holds a backslash or a control character"
    } else if typed.len() > MAX_LENGTH {
        "it is too long"
    } else {
        return Ok(parts.join("/"));
    };
    Err(invalid_path(typed, reason))
}

fn invalid_path(typed: &str, reason: &str) -> Error {
    let typed = crate::base::text::headline(typed, 80);
    Error::InvalidArgument(format!("{typed:?} is not a memory path: {reason}. Write it as FOLDER/NAME.md"))
}

#[cfg(test)]
#[test]
fn a_note_is_a_path_that_parses_to_itself() {
    let [deepest, longest] = ["a/".repeat(63) + "b.md", "a".repeat(237) + ".md"];
    let edges = [format!("a/{deepest}"), format!("a{longest}"), deepest, longest];
    let seeds = ["a/b.md", "private/a.md", "Private/a.md", " ~a/.b/c\\.md", "/a//./b.md "];
    let check =
        |path: &str| assert_eq!(is_note(path), MemPath::parse(path).is_ok_and(|it| it.0 == path), "{path:?}");
    edges.iter().map(String::as_str).for_each(check);
    crate::testing::fuzz::run_on_text(2000, &seeds, check);
}
