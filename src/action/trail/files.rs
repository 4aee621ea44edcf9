//! The trail's files: the current one, and the full ones that have moved to a folder beside it. Every function blocks
//! on disk I/O.

use std::io;
use std::path::PathBuf;

use jiff::civil::Date;
use serde_json::Value;

use crate::base::disk;
use crate::store::record::{Backwards, Lines};

/// The size at which the current file becomes a segment. It bounds what `memory forget` rewrites for one match.
const SEGMENT_BYTES: u64 = 4 << 20;

pub struct Files {
    pub current: PathBuf,
}

impl Files {
    pub fn append(&self, lines: &[Value], today: Date) -> io::Result<()> {
        // Opening repairs a torn last line, which must not move into a segment.
        let mut file = Lines::open(&self.current)?;
        if self.current.metadata().is_ok_and(|file| file.len() >= SEGMENT_BYTES) {
            if let Err(error) = self.rotate(today) {
                tracing::warn!("the trail cannot begin a new file: {error}");
            }
            file = Lines::open(&self.current)?;
        }
        file.append(lines)
    }

    /// The number orders the segments, since the clock may be wrong.
    fn rotate(&self, today: Date) -> io::Result<()> {
        let number = self.segments()?.last().map_or(1, |(last, _)| last.saturating_add(1));
        disk::relocate(&self.current, &self.folder().join(format!("{number:04}-{today}.jsonl")))
    }

    fn folder(&self) -> PathBuf {
        self.current.with_extension("")
    }

    /// Returns the segments with their numbers, oldest first.
    fn segments(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let numbered =
            |file: PathBuf| Some((file.file_name()?.to_str()?.split_once('-')?.0.parse().ok()?, file));
        let files =
            disk::children(&self.folder())?.into_iter().filter(|it| disk::is_visible_with(it, "jsonl"));
        let mut segments: Vec<_> = files.filter_map(numbered).collect();
        segments.sort();
        Ok(segments)
    }

    pub fn all(&self) -> io::Result<Vec<PathBuf>> {
        Ok(self.segments()?.into_iter().map(|(_, file)| file).chain([self.current.clone()]).collect())
    }

    /// Returns all lines from last to first. A segment is opened only once it is reached.
    pub fn lines(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
        let current = disk::optional(Backwards::open(&self.current))?;
        let older = self.segments()?.into_iter().rev().flat_map(|(_, file)| {
            let (lines, error) = match disk::optional(Backwards::open(&file)) {
                Ok(lines) => (lines, None),
                Err(error) => (None, Some(Err(error))),
            };
            lines.into_iter().flatten().chain(error)
        });
        Ok(current.into_iter().flatten().chain(older))
    }
}
