//! Finds the files in which a work tree differs from the last commit.
//!
//! libgit2's diff would read a file of any size, compare it with its secrets unmasked, and leave out the files of a
//! repository that was cloned into memory. Those are ordinary files here, so they are searched, exported and synced.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{FileMode, Index, IndexEntry};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::objects::DryRun;
use super::repo::Repo;
use super::snapshot::MAX_DEPTH;
use super::stat_cache;
use super::work_tree::MAX_STORED_BYTES;
use crate::base::protocol::Result;

struct Scan<'a> {
    repo: &'a mut Repo,
    /// The committed files that have not been met yet, by path.
    unseen: FxHashMap<Vec<u8>, IndexEntry>,
    /// A file that is not older than the index may have been changed again within one tick of the clock.
    index_time: Option<SystemTime>,
    changed: Vec<PathBuf>,
}

impl Repo {
    /// Returns the paths at which the work tree differs from the last commit. A file that is too large or cannot
    /// be read counts as unchanged.
    pub fn uncommitted(&mut self) -> Result<Vec<PathBuf>> {
        let unseen = by_path(&self.index()?);
        let index_time = self.index_file().metadata().and_then(|file| file.modified()).ok();
        self.overview.begin_scan();
        let mut scan = Scan { repo: self, unseen, index_time, changed: Vec::new() };
        scan.folder(&mut Vec::new(), 1);
        let deleted = scan.unseen.into_keys().map(|path| OsString::from_vec(path).into());
        let mut changed: Vec<_> = deleted.chain(scan.changed).collect();
        changed.sort_unstable();
        Ok(changed)
    }
}

impl Scan<'_> {
    /// `path` is empty or ends in a slash. It is one buffer, since a `PathBuf` for each file would take longer than
    /// its `stat`.
    fn folder(&mut self, path: &mut Vec<u8>, depth: usize) {
        let entries = fs::read_dir(self.repo.dir().join(as_path(path)))
            .and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let Some(entries) = entries.ok().filter(|_| depth <= MAX_DEPTH) else {
            return self.unseen.retain(|file, _| !file.starts_with(path));
        };
        let length = path.len();
        for entry in entries {
            let name = entry.file_name();
            path.truncate(length);
            path.extend_from_slice(name.as_bytes());
            match entry.metadata() {
                _ if name.eq_ignore_ascii_case(".git") => {}
                Ok(found) if found.is_dir() => self.subfolder(path, depth),
                Ok(found) if found.is_file() || found.is_symlink() => self.file(as_path(path), &found),
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    self.unseen.retain(|file, _| !as_path(file).starts_with(as_path(path)));
                }
                _ => {}
            }
        }
        path.truncate(length);
    }

    fn subfolder(&mut self, path: &mut Vec<u8>, depth: usize) {
        if self.unseen.get(path).is_some_and(|entry| entry.mode == u32::from(FileMode::Commit)) {
            self.unseen.remove(path);
            return;
        }
        path.push(b'/');
        if !self.is_ignored(as_path(path)) || self.unseen.keys().any(|file| file.starts_with(path)) {
            self.folder(path, depth + 1);
        }
    }

    fn file(&mut self, path: &Path, found: &Metadata) {
        let committed = self.unseen.remove(path.as_os_str().as_bytes());
        let is_changed = match &committed {
            _ if found.len() > MAX_STORED_BYTES => false,
            Some(entry) => self.differs(path, entry, found),
            None => {
                let is_readable = || found.is_symlink() || File::open(self.repo.dir().join(path)).is_ok();
                !self.is_ignored(path) && stat_cache::accepts(path, found) && is_readable()
            }
        };
        self.changed.extend(is_changed.then(|| path.to_owned()));
        if committed.is_some() {
            self.repo.overview.note(path, Some(found));
        }
    }

    fn differs(&mut self, path: &Path, committed: &IndexEntry, found: &Metadata) -> bool {
        let has_same_stat = stat_cache::is_unchanged(committed, found);
        if has_same_stat && found.modified().ok() < self.index_time {
            return false;
        }
        let Ok(file) = self.repo.files.store(path, &mut DryRun) else { return false };
        let is_same = file.blob.id == committed.id && u32::from(file.blob.mode) == committed.mode;
        if is_same && !has_same_stat {
            self.repo.stats.insert(path.to_owned(), file);
        }
        !is_same
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.repo.git.is_path_ignored(path).unwrap_or(true)
    }
}

fn by_path(index: &Index) -> FxHashMap<Vec<u8>, IndexEntry> {
    // The iterator does not tell its length, and growing the map would take a tenth of the scan's time.
    let mut entries = FxHashMap::with_capacity_and_hasher(index.len(), FxBuildHasher);
    entries.extend(index.iter().map(|mut entry| (std::mem::take(&mut entry.path), entry)));
    entries
}

fn as_path(bytes: &[u8]) -> &Path {
    std::ffi::OsStr::from_bytes(bytes).as_ref()
}
