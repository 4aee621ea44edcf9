//! Commits the changes that other programs, such as an editor, made in a repository's work tree.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::{Delta, DiffOptions};

use super::{Author, MAX_FILE_BYTES, Repo};
use crate::base::disk;
use crate::base::protocol::{Error, Result};

impl Repo {
    /// Commits external edits, with the owner as their author.
    pub fn commit_external(&mut self) -> Result<()> {
        self.check_is_on_a_branch()?;
        if self.is_busy() {
            return Err(self.busy_error());
        }
        self.finish_advance()?;
        self.commit_external_paths(&self.uncommitted()?)?;
        self.clean_at = Some(self.tip()?);
        Ok(())
    }

    /// Whether there are certainly no external edits, given that only `touched` changed since the last call.
    pub(super) fn is_clean_given(&mut self, touched: Option<&BTreeSet<PathBuf>>) -> bool {
        let is_same = |path: &Path| self.matches_last_commit(path).unwrap_or(false);
        let is_tip_unchanged =
            self.clean_at.is_some_and(|clean_at| self.tip().is_ok_and(|tip| tip == clean_at));
        let is_clean = is_tip_unchanged
            && touched.is_some_and(|files| {
                files.iter().filter_map(|file| file.strip_prefix(self.dir()).ok()).all(is_same)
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
        let is_draft =
            path.file_name().is_some_and(|name| name.as_bytes().starts_with(disk::DRAFT_PREFIX.as_bytes()));
        if is_draft || path.starts_with("system/dynamic") {
            return Ok(true);
        }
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

    /// Whether the user's own git is in the middle of an operation in this repository.
    pub fn is_busy(&self) -> bool {
        self.check_is_on_a_branch().is_err() || self.git.path().join("index.lock").exists()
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

    /// Returns the paths at which the work tree differs from the last commit.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        let mut index = super::recover::index(&self.git)?;
        match self.head()? {
            Some(head) => index.read_tree(&head.tree()?)?,
            None => index.clear()?,
        }
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true);
        let diff = self.git.diff_index_to_workdir(Some(&index), Some(&mut options))?;
        let changed = diff.deltas().filter(|delta| delta.status() != Delta::Unmodified);
        let mut paths = Vec::new();
        for delta in changed {
            let Some(path) = delta.new_file().path() else { continue };
            if delta.status() == Delta::Untracked && self.dir().join(path).join(".git").exists() {
                paths.extend(self.files_of_clone(path));
            } else {
                paths.push(path.to_owned());
            }
        }
        Ok(paths)
    }

    /// Returns the files of a repository that was cloned into memory. git would leave them out, or keep only a
    /// commit's id. They are committed as ordinary files, so that they are searched, exported and synced.
    fn files_of_clone(&self, folder: &Path) -> Vec<PathBuf> {
        let mut walk = ignore::WalkBuilder::new(self.dir().join(folder));
        walk.standard_filters(false).filter_entry(|entry| !entry.file_name().eq_ignore_ascii_case(".git"));
        let paths = walk
            .build()
            .flatten()
            .filter_map(|entry| Some(entry.path().strip_prefix(self.dir()).ok()?.to_owned()));
        paths
            .filter(|path| self.is_present(path) && !self.git.is_path_ignored(path).unwrap_or(true))
            .collect()
    }
}
