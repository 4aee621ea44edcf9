//! Reads a record a page at a time, from its end.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::Backwards;
use crate::base::protocol::Object;
use crate::base::sync::Locked;

/// Remembers where the last page began. A client asks next for the page before that, and without this each page
/// would take a search through all that follows it.
#[derive(Default)]
pub struct Pager {
    /// The offset just after the first line of the last page, without its line end.
    last: Mutex<u64>,
}

impl Pager {
    /// Returns up to `limit` raw entries before the entry `before`, oldest first, including unknown fields.
    pub fn page(&self, path: &Path, before: Option<&str>, limit: usize) -> io::Result<Vec<Object>> {
        let mut entries = Entries::open(path, None)?;
        if let Some(before) = before {
            let is_wanted = |entry: &io::Result<Object>| {
                entry.as_ref().is_ok_and(|it| it.get("id") == Some(&json!(before)))
            };
            let mut remembered = Entries::open(path, Some(*self.last.locked()))?;
            if remembered.next().is_some_and(|entry| is_wanted(&entry)) {
                entries = remembered;
            } else {
                entries.find(is_wanted);
            }
        }
        let mut page = entries.by_ref().take(limit).collect::<io::Result<Vec<_>>>()?;
        *self.last.locked() = entries.end;
        page.reverse();
        Ok(page)
    }
}

/// A record's lines as objects, the newest first. A notice stands for each damaged one.
struct Entries<'a> {
    path: &'a Path,
    lines: Backwards,
    /// Where the line that was read last ends.
    end: u64,
    /// The time and the turn of the entry that was read last.
    later: Option<[Value; 2]>,
}

impl<'a> Entries<'a> {
    fn open(path: &'a Path, end: Option<u64>) -> io::Result<Self> {
        Ok(Self {
            path,
            lines: Backwards::open(path)?.ending_at(end.unwrap_or(u64::MAX)),
            end: 0,
            later: None,
        })
    }

    /// What follows the last whole entry is being written, or is set aside when the record is next opened.
    fn notice(&self) -> Option<Object> {
        let ([time, turn], offset) = (self.later.clone()?, self.lines.offset());
        let text =
            format!("A damaged entry is left out here. It is at byte {offset} of {}.", self.path.display());
        let id = format!("damaged-{offset}");
        serde_json::from_value(json!({"id": id, "time": time, "turn": turn, "type": "notice", "text": text}))
            .ok()
    }
}

impl Iterator for Entries<'_> {
    type Item = io::Result<Object>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let line = match self.lines.next()? {
                Ok(line) => line,
                Err(error) => return Some(Err(error)),
            };
            self.end = self.lines.offset() + line.len() as u64;
            if let Ok(entry) = serde_json::from_slice::<Object>(&line) {
                self.later = Some(["time", "turn"].map(|key| entry.get(key).cloned().unwrap_or_default()));
                return Some(Ok(entry));
            }
            if let Some(notice) = self.notice().filter(|_| !line.trim_ascii().is_empty()) {
                return Some(Ok(notice));
            }
        }
    }
}
