//! Tracks how much of each file a conversation has read, so that the agent cannot replace a partly read file.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use crate::base::sync::Locked;

/// What has been read of each file, by path. Clones share the same state.
#[derive(Clone, Default)]
pub struct ReadSet(Arc<Mutex<HashMap<String, Reading>>>);

#[derive(Default)]
struct Reading {
    /// A hash of the file's version at the time that it was read.
    fingerprint: u64,
    /// How many lines from the start have been shown without a gap.
    lines: usize,
    is_whole: bool,
    is_in_prompt: bool,
}

/// The lines that one call has shown intact.
pub struct Page {
    /// The number of the first line, counting from 1.
    pub first: usize,
    pub count: usize,
    pub reaches_end: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    Unread,
    /// The file has changed since it was read.
    Stale,
    /// The file was read only in part. The number is that of the first line not shown.
    Partial(usize),
    Whole,
}

impl ReadSet {
    /// Records that `page` was shown. `version` is any value that changes when the file does.
    pub fn note_page(&self, path: &impl Display, version: &(impl Hash + ?Sized), page: &Page) {
        let mut all = self.0.locked();
        let reading = all.entry(path.to_string()).or_default();
        if reading.fingerprint != fingerprint(version) {
            *reading = Reading { fingerprint: fingerprint(version), ..Reading::default() };
        }
        if page.first <= reading.lines + 1 {
            reading.lines = reading.lines.max(page.first - 1 + page.count);
            reading.is_whole |= page.reaches_end;
        }
    }

    pub fn note_whole(&self, path: &impl Display, version: &(impl Hash + ?Sized)) {
        self.note_page(path, version, &Page { first: 1, count: 0, reaches_end: true });
    }

    /// Like `note_whole`, for a file that every request includes.
    pub fn note_in_prompt(&self, path: &impl Display, text: &str) {
        let reading =
            Reading { fingerprint: fingerprint(text), lines: 0, is_whole: true, is_in_prompt: true };
        self.0.locked().insert(path.to_string(), reading);
    }

    /// Forgets what tool results have shown, after they have left the window or were clipped to fit it.
    pub fn forget_tool_reads(&self) {
        for reading in self.0.locked().values_mut().filter(|reading| !reading.is_in_prompt) {
            reading.lines = 0;
            reading.is_whole = false;
        }
    }

    pub fn of(&self, path: &impl Display, version: &(impl Hash + ?Sized)) -> Knowledge {
        match self.0.locked().get(&path.to_string()) {
            None => Knowledge::Unread,
            Some(reading) if !reading.is_whole => Knowledge::Partial(reading.lines + 1),
            Some(reading) if reading.fingerprint != fingerprint(version) => Knowledge::Stale,
            Some(_) => Knowledge::Whole,
        }
    }
}

fn fingerprint(version: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    version.hash(&mut hasher);
    hasher.finish()
}
