//! What `stat` says of each file, as git's index keeps it, so that a scan need not read the files.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use git2::{Index, IndexEntry, IndexTime};

use super::snapshot::Blob;
use super::work_tree::{StoredFile, mode_of};

/// What the index on disk lacks.
#[derive(Default)]
pub struct StatCache {
    /// Files whose blobs are stored.
    files: BTreeMap<PathBuf, StoredFile>,
    pub is_unsaved: bool,
}

impl StatCache {
    /// Returns the stored file at `path`, unless it has changed since.
    pub fn get(&self, path: &Path, now: &Metadata) -> Option<StoredFile> {
        self.files.get(path).filter(|file| stamp(&file.metadata) == stamp(now)).cloned()
    }

    pub fn entries(&self) -> impl Iterator<Item = IndexEntry> {
        self.files.iter().map(|(path, file)| entry(path, &file.metadata, file.blob))
    }

    pub fn insert(&mut self, path: PathBuf, file: StoredFile) {
        self.files.insert(path, file);
        self.is_unsaved = true;
    }
}

/// Whether git would allow a file at this path. It refuses other spellings of `.git`, for one.
pub fn accepts(path: &Path, metadata: &Metadata) -> bool {
    let blob = Blob { id: git2::Oid::ZERO_SHA1, mode: mode_of(metadata) };
    Index::new().and_then(|mut index| index.add(&entry(path, metadata, blob))).is_ok()
}

/// Whether a file has the size, times, inode and mode that the index has for it.
pub fn is_unchanged(entry: &IndexEntry, file: &Metadata) -> bool {
    (entry.ctime, entry.mtime, entry.ino, entry.file_size, entry.mode) == stamp(file)
}

/// The index has 32 bits for each field, and git too compares only those.
fn stamp(file: &Metadata) -> (IndexTime, IndexTime, u32, u32, u32) {
    let changed = IndexTime::new(file.ctime() as i32, file.ctime_nsec() as u32);
    let modified = IndexTime::new(file.mtime() as i32, file.mtime_nsec() as u32);
    (changed, modified, file.ino() as u32, file.len() as u32, mode_of(file).into())
}

fn entry(path: &Path, file: &Metadata, blob: Blob) -> IndexEntry {
    let (ctime, mtime, ino, file_size, mode) = stamp(file);
    let (dev, uid, gid) = (file.dev() as u32, file.uid(), file.gid());
    let path = path.as_os_str().as_bytes().to_vec();
    IndexEntry {
        ctime,
        mtime,
        dev,
        ino,
        mode,
        uid,
        gid,
        file_size,
        id: blob.id,
        flags: 0,
        flags_extended: 0,
        path,
    }
}
