//! Keeps git's index equal to the last commit. With a stale one, git shows false changes, and the user's
//! `git commit` reverts ours. The index also has each file's size and times, so a scan need not read the files.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use git2::{Index, IndexEntry, IndexTime};

use super::repo::Repo;
use super::snapshot::Blob;
use super::work_tree::{StoredFile, mode_of};
use crate::base::disk::{self, At};
use crate::base::protocol::Result;
use crate::base::sync::delay_exit;

/// An index of up to this size, which is some hundred files, is saved with each commit. It is always written whole,
/// so a larger one is saved once memory is no longer in use.
const SMALL_INDEX_BYTES: u64 = 64 * 1024;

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

    pub fn insert(&mut self, path: PathBuf, file: StoredFile) {
        self.files.insert(path, file);
        self.is_unsaved = true;
    }
}

impl Repo {
    /// Notes that the last commit has this file, or has none at `path`.
    pub(super) fn note_file(&mut self, path: &Path, file: Option<StoredFile>) {
        self.overview.note(path, file.as_ref().map(|file| &file.metadata));
        if let Some(file) = file {
            self.stats.insert(path.to_owned(), file);
        }
    }

    /// Returns the index as it should be. It is not libgit2's own, which would stay in RAM.
    pub(super) fn index(&mut self) -> Result<Index> {
        let file = self.index_file();
        // It is not fsynced, and holds nothing that cannot be worked out again.
        let mut index = Index::open(&file).or_else(|_| {
            disk::optional(std::fs::remove_file(&file)).at(&file)?;
            Result::Ok(Index::open(&file)?)
        })?;
        let root = self.root()?;
        // An index remembers its tree, so this is quick if nothing has changed.
        let mut tree = || (!index.is_empty()).then(|| index.write_tree_to(&self.git)).transpose().ok();
        if !self.stats.is_unsaved && tree() == Some(root) {
            return Ok(index);
        }
        self.stats.is_unsaved = true;
        for (path, file) in &self.stats.files {
            index.add(&entry(path, &file.metadata, file.blob))?;
        }
        // This keeps the size and times of each entry that has the right blob.
        match root {
            Some(root) => index.read_tree(&self.git.find_tree(root)?)?,
            None => index.clear()?,
        }
        Ok(index)
    }

    pub(super) fn index_file(&self) -> PathBuf {
        self.git.path().join("index")
    }

    pub(super) fn save_index_if_small(&mut self) {
        if self.index_file().metadata().map_or(0, |file| file.len()) <= SMALL_INDEX_BYTES {
            self.save_index();
        }
    }

    /// A commit is valid without it, so a failure only leaves it for the next time.
    pub(super) fn save_index(&mut self) {
        if let Err(error) = self.try_save_index() {
            tracing::debug!("git's index in {} is out of date: {error}", self.dir().display());
        }
    }

    pub(super) fn try_save_index(&mut self) -> Result<()> {
        if self.stats.is_unsaved {
            self.check_is_idle()?;
            let mut index = self.index()?;
            let _delay = delay_exit();
            index.write()?;
            self.stats = StatCache::default();
        }
        Ok(())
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
