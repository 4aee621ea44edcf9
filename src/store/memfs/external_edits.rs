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
            return Err(self.busy());
        }
        self.finish_advance()?;
        self.commit_as_found(&self.uncommitted()?)?;
        self.clean_at = Some(self.tip()?);
        Ok(())
    }

    /// Whether there are certainly no external edits, given that only `touched` changed since the last call.
    pub(super) fn is_clean_given(&mut self, touched: Option<&BTreeSet<PathBuf>>) -> bool {
        let is_same = |path: &Path| self.is_as_committed(path).unwrap_or(false);
        let is_settled = self.clean_at.is_some_and(|settled| self.tip().is_ok_and(|tip| tip == settled))
            && touched
                .is_some_and(|all| all.iter().filter_map(|it| it.strip_prefix(self.dir()).ok()).all(is_same));
        self.clean_at.take_if(|_| !is_settled);
        is_settled
    }

    fn is_as_committed(&self, path: &Path) -> Result<bool> {
        let file = self.dir().join(path);
        let found = disk::optional(file.symlink_metadata())?;
        let is_draft =
            path.file_name().is_some_and(|name| name.as_bytes().starts_with(disk::DRAFT_PREFIX.as_bytes()));
        Ok(match (found, path.to_str()) {
            _ if is_draft || path.starts_with("system/dynamic") => true,
            (None, Some(path)) => self.holds(path, None)?,
            (Some(meta), Some(path)) if meta.is_file() && meta.permissions().mode() & 0o100 == 0 => {
                meta.len() <= MAX_FILE_BYTES as u64 && self.holds(path, Some(&std::fs::read(file)?))?
            }
            _ => false,
        })
    }

    pub(super) fn commit_as_found(&mut self, paths: &[PathBuf]) -> Result<()> {
        let summary = match paths {
            _ if self.tip()?.is_none() => "Begin memory".to_owned(),
            [one] => format!("Edit {} outside Souveraine", one.display()),
            many => format!("Edit {} files outside Souveraine", many.len()),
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
            return Err(self.busy());
        }
        if self.git.head_detached()? {
            let dir = self.dir().display();
            return Err(Error::Conflict(format!(
                "git's HEAD is detached in {dir}, where a change would be lost, so none is made; run `git -C {dir} switch main`"
            )));
        }
        Ok(())
    }

    fn busy(&self) -> Error {
        Error::Conflict(format!(
            "git is in the middle of something in {}; finish that first",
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
        Ok(changed.filter_map(|delta| delta.new_file().path().map(Path::to_owned)).collect())
    }
}
