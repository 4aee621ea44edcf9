//! Commits the changes that other programs, such as an editor, made in a repository's work tree.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::Repository;

use super::objects::Batch;
use super::work_tree::{StoredFile, WorkTree};
use super::{Author, MAX_FILE_BYTES, Repo, locks};
use crate::base::disk;
use crate::base::protocol::{Error, Result};

/// How much of other files than notes is stored while a turn may be waiting. Maintenance stores the rest.
const QUICK_BYTES: u64 = 2 << 20;
/// With more files touched than this, one scan is quicker than a look at each.
const MAX_TOUCHED: usize = 64;

/// Files whose blobs are to be stored without the lock on memory, since that takes a while.
pub struct Unstored {
    files: WorkTree,
    paths: Vec<PathBuf>,
}

impl Unstored {
    /// A file that fails here is left for the commit, which reports the cause.
    pub fn store(self) -> Result<Vec<(PathBuf, StoredFile)>> {
        let git = Repository::open(&self.files.dir)?;
        let mut batch = Batch::new(&git, self.paths.len())?;
        let stored = self.paths.into_iter().filter_map(|path| {
            let file = self.files.store(&path, &mut batch).ok()?;
            Some((path, file))
        });
        let stored = stored.collect();
        batch.finish().map(|()| stored)
    }
}

impl Repo {
    /// Commits all external edits, with the owner as their author.
    pub fn commit_external(&mut self) -> Result<()> {
        self.commit_external_up_to(u64::MAX)
    }

    /// Commits the edited notes, and as much of other files as takes no time.
    pub(super) fn commit_external_quickly(&mut self) -> Result<()> {
        self.commit_external_up_to(QUICK_BYTES)
    }

    fn commit_external_up_to(&mut self, mut bytes: u64) -> Result<()> {
        self.check_is_idle()?;
        self.finish_advance()?;
        let mut paths = self.uncommitted()?;
        let count = paths.len();
        paths.retain(|path| {
            let size = self.size_to_store(path).unwrap_or(0);
            let is_note = path.extension().is_some_and(|end| end == "md") && size <= MAX_FILE_BYTES as u64;
            is_note || bytes.checked_sub(size).map(|rest| bytes = rest).is_some()
        });
        self.commit_external_paths(&paths)?;
        self.clean_at = (paths.len() == count).then_some(self.tip()?);
        Ok(())
    }

    /// Returns the edited files, if they are too much to store while holding the lock.
    pub(super) fn unstored(&mut self) -> Result<Option<Unstored>> {
        let mut paths = self.uncommitted()?;
        let mut bytes = 0;
        paths.retain(|path| self.size_to_store(path).map(|size| bytes += size).is_some());
        Ok((bytes > QUICK_BYTES).then(|| Unstored { files: self.files.clone(), paths }))
    }

    /// Returns `None` for a file that is deleted, or stored already.
    fn size_to_store(&self, path: &Path) -> Option<u64> {
        self.files.stat(path).filter(|file| self.stats.get(path, file).is_none()).map(|file| file.len())
    }

    /// Whether there are certainly no external edits, given that only `touched` changed since the last call.
    pub(super) fn is_clean_given(&mut self, touched: Option<&BTreeSet<PathBuf>>) -> bool {
        let is_same = |path: &Path| self.matches_last_commit(path).unwrap_or(false);
        let is_tip_unchanged =
            self.clean_at.is_some_and(|clean_at| self.tip().is_ok_and(|tip| tip == clean_at));
        let is_clean = is_tip_unchanged
            && touched.is_some_and(|files| {
                let own = files.iter().filter_map(|file| file.strip_prefix(self.dir()).ok());
                let own: Vec<_> = own.filter(|path| !is_derived(path)).collect();
                own.len() <= MAX_TOUCHED && own.into_iter().all(is_same)
            });
        if !is_clean {
            self.clean_at = None;
        }
        is_clean
    }

    /// Whether `path` certainly has nothing to commit. An unusual file, such as a link, counts as changed.
    fn matches_last_commit(&self, path: &Path) -> Result<bool> {
        let file = self.dir().join(path);
        let found = disk::optional(file.symlink_metadata())?;
        let Some(path) = path.to_str() else { return Ok(false) };
        let Some(metadata) = found else { return self.is_committed(path, None) };
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        if !metadata.is_file() || is_executable || metadata.len() > MAX_FILE_BYTES as u64 {
            return Ok(false);
        }
        self.is_committed(path, Some(&std::fs::read(file)?))
    }

    /// Commits these paths as external edits.
    pub(super) fn commit_external_paths(&mut self, paths: &[PathBuf]) -> Result<()> {
        let summary = if self.tip()?.is_none() {
            "Begin memory".to_owned()
        } else if let [path] = paths {
            format!("Edit {} outside Souveraine", path.display())
        } else {
            format!("Edit {} files outside Souveraine", paths.len())
        };
        self.commit(paths, &summary, &Author::Owner).map(drop)
    }

    /// Fails while the user's own git is in the middle of an operation in this repository.
    pub(super) fn check_is_idle(&self) -> Result<()> {
        self.check_is_on_a_branch()?;
        let lock = self.git.path().join("index.lock");
        if lock.exists() {
            locks::remove_stale(self.git.path(), locks::LONGEST_HELD)?;
        }
        if lock.exists() { Err(self.busy_error()) } else { Ok(()) }
    }

    /// Fails on a detached HEAD or during a rebase or merge, where a commit would later be lost.
    pub(super) fn check_is_on_a_branch(&self) -> Result<()> {
        if self.git.state() != git2::RepositoryState::Clean {
            return Err(self.busy_error());
        }
        if self.git.head_detached()? {
            let dir = self.dir().display();
            return Err(Error::Conflict(format!(
                "git's HEAD is detached in {dir}, where a change would be lost, so none is made; run `git -C {dir} switch main`"
            )));
        }
        Ok(())
    }

    fn busy_error(&self) -> Error {
        Error::Conflict(format!(
            "a git operation, such as a merge or rebase, is in progress in {}; finish that first",
            self.dir().display()
        ))
    }
}

/// Whether the service writes this file and never commits it.
fn is_derived(path: &Path) -> bool {
    disk::is_draft(path) || path.starts_with("system/dynamic")
}
