//! Keeps git's index equal to the last commit. With a stale one, git shows false changes, and the user's
//! `git commit` reverts ours.

use std::path::{Path, PathBuf};

use git2::Index;

use super::repo::Repo;
use super::stat_cache::StatCache;
use super::work_tree::StoredFile;
use crate::base::disk::{self, At};
use crate::base::process::delay_exit;
use crate::base::protocol::Result;

/// An index of up to this size, which is some hundred files, is saved with each commit. It is always written whole,
/// so a larger one is saved once memory is no longer in use.
const SMALL_INDEX_BYTES: u64 = 64 * 1024;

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
        self.stats.entries().try_for_each(|entry| index.add(&entry))?;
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
