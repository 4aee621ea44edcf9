//! Describes a file well enough to tell later whether it has changed. Every function blocks on disk I/O.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::action::user_file;
use crate::base::disk::At;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub state: State,
    /// The modification time, in nanoseconds since 1970.
    pub modified: i64,
    /// The number of the file in the change set that holds this version while it is not in its place.
    pub slot: usize,
}

/// The part of a version that is compared. It survives a copy, and an edit that is taken back.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct State {
    pub content: Content,
    pub mode: u32,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Folder,
    Link(OsString),
    Crc32(u32),
    /// A file that is too large to read for this, or unreadable, is known by its modification time.
    ModifiedAt(i64),
    /// A pipe or a socket.
    Special,
}

impl Version {
    pub fn read(path: &Path, metadata: &Metadata, slot: usize) -> io::Result<Self> {
        let modified = modified(metadata);
        let content = if metadata.is_dir() {
            Content::Folder
        } else if metadata.is_symlink() {
            Content::Link(path.read_link().at(path)?.into())
        } else if metadata.is_file() {
            checksum(path, metadata).map_or(Content::ModifiedAt(modified), Content::Crc32)
        } else {
            Content::Special
        };
        let size = if metadata.is_file() { metadata.len() } else { 0 };
        Ok(Self { state: State { content, mode: metadata.mode() & 0o7777, size }, modified, slot })
    }

    pub fn is_folder(&self) -> bool {
        self.state.content == Content::Folder
    }

    pub fn is_file(&self) -> bool {
        matches!(self.state.content, Content::Crc32(_) | Content::ModifiedAt(_))
    }

    /// Whether `path` still seems to be this version, without reading it.
    pub fn is_at(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| match &self.state.content {
            Content::Folder => found.is_dir(),
            Content::Link(target) => path.read_link().is_ok_and(|it| it == *target),
            Content::Special => !found.is_dir() && !found.is_file(),
            Content::Crc32(_) | Content::ModifiedAt(_) => {
                found.is_file() && found.len() == self.state.size && modified(&found) == self.modified
            }
        })
    }

    pub fn modified_time(&self) -> Option<SystemTime> {
        jiff::Timestamp::from_nanosecond(self.modified.into()).ok()?.try_into().ok()
    }
}

fn checksum(path: &Path, metadata: &Metadata) -> Option<u32> {
    if metadata.len() > user_file::MAX_BYTES as u64 {
        return None;
    }
    let bytes = user_file::read_all(user_file::open(path).ok()?, user_file::MAX_BYTES).ok()?;
    Some(crc32fast::hash(&bytes))
}

fn modified(metadata: &Metadata) -> i64 {
    nanoseconds(metadata.mtime(), metadata.mtime_nsec())
}

/// Returns when a file's content, name or mode last changed, in nanoseconds since 1970.
pub fn changed(metadata: &Metadata) -> i64 {
    nanoseconds(metadata.ctime(), metadata.ctime_nsec())
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(fraction)
}

/// Returns the metadata of `path` itself, or `None` if there is nothing by that name.
pub fn look_up(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        found => found.map(Some).at(path),
    }
}

/// Tells whether paths lead through a symlink. It remembers the last answer, since paths come sorted.
#[derive(Default)]
pub struct LinkCheck(Option<(PathBuf, bool)>);

impl LinkCheck {
    pub fn is_behind_link(&mut self, path: &Path) -> bool {
        let parent = path.parent().unwrap_or(path);
        self.0.take_if(|(known, _)| known != parent);
        self.0.get_or_insert_with(|| (parent.to_owned(), parent.ancestors().any(Path::is_symlink))).1
    }
}
