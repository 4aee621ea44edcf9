//! Handles the files that a migration cannot read.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::OldAgent;
use crate::base::{disk, text};
use crate::mind::continuity::staging::StagingArea;

/// Copies unreadable files to `set-aside/`, and collects a note about each.
pub struct Salvage<'a> {
    pub old: &'a OldAgent,
    pub staging: &'a StagingArea,
    pub notes: Vec<String>,
}

impl Salvage<'_> {
    pub fn set_aside(&mut self, file: &Path, why: impl std::fmt::Display) {
        let name = file.strip_prefix(&self.old.root).unwrap_or(file);
        let copy = self.staging.base.folder.root().join("set-aside").join(name);
        let kept = fs::read(file).and_then(|content| disk::replace(&copy, content));
        let place = if kept.is_ok() { "It is copied to set-aside/" } else { "It stays in the old folder" };
        self.notes.push(format!("{}: {why}. {place}.", name.display()));
    }

    pub fn json(&mut self, file: &Path) -> Option<Value> {
        let source = fs::read_to_string(file).inspect_err(|error| self.set_aside(file, error)).ok()?;
        let source = text::normalize(&source);
        // Real folders have files with an extra closing brace after a complete value.
        let mut values = serde_json::Deserializer::from_str(&source).into_iter::<Value>();
        let first = values.next().unwrap_or_else(|| serde_json::from_str(""));
        let first =
            first.inspect_err(|error| self.set_aside(file, format!("it is not JSON ({error})"))).ok()?;
        if values.next().is_some() {
            self.set_aside(file, "it has stray text at its end, and the rest was read");
        }
        Some(first)
    }
}
