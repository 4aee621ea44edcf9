//! Moves the branch and the work tree to another commit. The move is recorded in a file first, so that after
//! a crash the next start completes it and does not mistake a partial checkout for the owner's edits.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, Oid};

use super::merge;
use super::objects::DryRun;
use super::repo::Repo;
use super::snapshot::{Blob, Changes};
use crate::base::disk::{self, At};
use crate::base::protocol::{Error, Result};

/// The file in `.git` that records an unfinished move, as `FROM TO keep` or `FROM TO purge`.
pub const INTENT_FILE: &str = "souveraine-advance";

/// What becomes of the history that the branch leaves behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldHistory {
    Kept,
    Purged,
}

impl Repo {
    pub(super) fn advance(&mut self, to: Oid, old_history: OldHistory) -> Result<()> {
        let from = self.tip()?.unwrap_or(Oid::ZERO_SHA1);
        // Validate the tree before recording the move, which could otherwise never be completed.
        Changes::of_commits(&self.git, [self.tip()?, Some(to)])?.allowed()?;
        // libgit2 syncs each object and its subfolder, but not the creation of that subfolder.
        disk::sync(&self.git.path().join("objects"))?;
        let mode = if old_history == OldHistory::Purged { "purge" } else { "keep" };
        disk::replace(&self.intent_file(), format!("{from} {to} {mode}\n"))?;
        self.finish_advance()
    }

    /// Completes the recorded move, if there is one.
    pub(super) fn finish_advance(&mut self) -> Result<()> {
        let Some(intent) = disk::read_text(&self.intent_file())? else { return Ok(()) };
        if let Some((from, to, old_history)) = parse_intent(&intent) {
            let tip = self.tip()?;
            // Otherwise the branch has moved already, or the user has moved it elsewhere with git.
            if tip.unwrap_or(Oid::ZERO_SHA1) == from {
                self.check_out(tip, to)?;
                self.move_branch(tip, to, "Advance")?;
                self.clean_at = self.clean_at.filter(|clean_at| *clean_at == tip).map(|_| Some(to));
            }
            self.stats.is_unsaved = true;
            match old_history {
                OldHistory::Kept => self.save_index_if_small(),
                OldHistory::Purged => self.purge()?,
            }
        }
        Ok(disk::remove(&self.intent_file())?)
    }

    fn intent_file(&self) -> PathBuf {
        self.git.path().join(INTENT_FILE)
    }

    /// Updates the work tree. libgit2's own checkout does not fsync, and stops at a file edited meanwhile.
    fn check_out(&mut self, from: Option<Oid>, to: Oid) -> Result<()> {
        let changes = Changes::of_commits(&self.git, [from, Some(to)])?.allowed()?;
        for (path, new) in changes.files() {
            let old = changes.old.get(path).copied();
            match new {
                None if self.files.has(path) && self.files.read(path)? == self.content(old)? => {
                    super::store::remove_with_folders(&self.dir().join(path))?;
                }
                Some(new) if !new.is(FileMode::Commit) => self.check_out_file(path, old, new)?,
                _ => {}
            }
            // Without its size and times, the next scan would read the file.
            let file =
                new.and_then(|new| self.files.store(path, &mut DryRun).ok().filter(|it| it.blob == new));
            self.note_file(path, file);
        }
        Ok(())
    }

    fn check_out_file(&self, path: &Path, old: Option<Blob>, new: Blob) -> Result<()> {
        let file = self.dir().join(path);
        let is_symlink =
            |folder: &Path| !folder.as_os_str().is_empty() && self.dir().join(folder).is_symlink();
        if path.ancestors().skip(1).any(is_symlink) {
            return Err(Error::Conflict(format!(
                "{} is in a folder that is a symlink; remove the link",
                file.display()
            )));
        }
        let mut content = self.content(Some(new))?;
        if new.is_file() && self.files.has(path) {
            content = self.with_edits(path, &self.content(old)?, content)?;
        }
        // Git does not track an empty folder, but one at this path would block the write.
        let _ = fs::remove_dir(&file);
        if new.is(FileMode::Link) {
            file.parent().map_or(Ok(()), disk::create_dirs)?;
            disk::optional(fs::remove_file(&file)).at(&file)?;
            std::os::unix::fs::symlink(OsStr::from_bytes(&content), &file).at(&file)?;
            return Ok(disk::sync_parent(&file)?);
        }
        let replace = if new.is(FileMode::BlobExecutable) { disk::replace_executable } else { disk::replace };
        Ok(replace(&file, content)?)
    }

    /// Merges into `new` whatever the file at `path` has beyond `old`: an uncommitted edit, or a secret.
    pub(super) fn with_edits(&self, path: &Path, old: &[u8], new: Vec<u8>) -> Result<Vec<u8>> {
        let on_disk = self.files.read(path)?;
        if *self.files.without_secrets(&on_disk) == *new {
            return Ok(on_disk);
        }
        if on_disk == old { Ok(new) } else { merge::union(old, &on_disk, &new) }
    }

    /// Returns a blob's content, which is empty for a missing file.
    pub(super) fn content(&self, blob: Option<Blob>) -> Result<Vec<u8>> {
        match blob {
            Some(blob) if !blob.is(FileMode::Commit) => Ok(self.git.find_blob(blob.id)?.content().to_vec()),
            _ => Ok(Vec::new()),
        }
    }
}

pub fn parse_intent(intent: &str) -> Option<(Oid, Oid, OldHistory)> {
    let (from, to, old_history) = match intent.split_whitespace().collect::<Vec<_>>()[..] {
        [from, to, "keep"] => (from, to, OldHistory::Kept),
        [from, to, "purge"] => (from, to, OldHistory::Purged),
        _ => return None,
    };
    Some((from.parse().ok()?, to.parse().ok()?, old_history))
}
