//! Removes a phrase from a repository: first from its history, then from git's logs and unreachable objects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid};

use super::advance::OldHistory;
use super::damaged_dir::DAMAGED_DIR;
use super::repo::Repo;
use super::rewrite::{Rewrite, free_text};
use super::trailers::EPOCH_TRAILER;
use super::walk::{Object, Walk};
use super::{INBOX, LEDGER, MANIFEST, snapshot};
use crate::base::disk;
use crate::base::protocol::{Error, Extent, Result};
use crate::base::scrub::{Scrub, is_our_name};

#[derive(Default)]
pub struct InHistory {
    /// One excerpt from each git object that contains a phrase.
    pub samples: Vec<String>,
    /// The names of the files whose text cannot be searched, in any version.
    pub unsearched: BTreeSet<String>,
    /// The folder into which a repair has put damaged objects, which cannot be searched either.
    pub damaged: Option<PathBuf>,
}

/// Whether `Extent::File` may delete this file. The agent's core files only ever lose lines.
pub fn may_be_forgotten_whole(path: &Path) -> bool {
    !["system", LEDGER, INBOX, MANIFEST].iter().any(|core| path.starts_with(core))
}

/// Returns the message of the commit that begins a new epoch.
fn epoch_message(scrub: &Scrub) -> String {
    let lengths: Vec<_> = scrub.lengths().map(|length| length.to_string()).collect();
    format!("Forget a phrase\n\n{EPOCH_TRAILER}{} {}", uuid::Uuid::new_v4(), lengths.join(" "))
}

impl Repo {
    /// Searches every git object for the phrases, including unreachable objects.
    pub fn find(&self, scrub: &Scrub) -> Result<InHistory> {
        let objects = self.git.odb()?;
        let mut found = InHistory::default();
        let mut walk = Walk::new(&self.git)?;
        walk.visit(&self.roots()?, &mut |object| self.search(object, scrub, &mut found))?;
        let mut unreachable = BTreeSet::new();
        objects.foreach(|id| {
            unreachable.extend((!walk.seen.contains(id)).then_some(*id));
            true
        })?;
        // Commits and trees come first, since they give the blobs their names. What they point to may be gone.
        let is_blob = |id: &Oid| objects.read_header(*id).is_ok_and(|(_, kind)| kind == ObjectType::Blob);
        let (blobs, others): (Vec<_>, Vec<_>) = unreachable.iter().copied().partition(is_blob);
        for roots in [others, blobs] {
            walk.visit(&roots, &mut |object| match object.data {
                _ if !unreachable.contains(&object.id) => Ok(()),
                // It may hold the phrase, and a purge does away with it.
                Err(Error::Repository(_)) => {
                    found.samples.push("(a damaged object that no commit needs)".into());
                    Ok(())
                }
                _ => self.search(object, scrub, &mut found),
            })?;
        }
        if self.has_unfinished_objects()? {
            found.samples.push("(an unfinished write, which cannot be searched)".into());
        }
        found.damaged = Some(self.git.path().join(DAMAGED_DIR)).filter(|dir| dir.join("objects").exists());
        Ok(found)
    }

    /// Whether a crash has left a temporary object, or a pack without its index. A purge does away with them.
    fn has_unfinished_objects(&self) -> Result<bool> {
        let objects = self.git.path().join("objects");
        let is_unfinished = |path: &PathBuf| {
            let is_pack =
                path.parent() == Some(&objects.join("pack")) && disk::name_starts_with(path, "pack");
            ["tmp_", ".tmp-"].iter().any(|prefix| disk::name_starts_with(path, prefix))
                || (is_pack && !path.with_extension("idx").exists())
        };
        for (path, kind) in disk::typed_children(&objects)? {
            if is_unfinished(&path) || (kind.is_dir() && disk::children(&path)?.iter().any(is_unfinished)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn search(&self, object: Object<'_>, scrub: &Scrub, found: &mut InHistory) -> Result<()> {
        let Object { id, kind, path, data, added } = object;
        let data = data?;
        let sample = match kind {
            ObjectType::Commit => scrub.sample(free_text(&self.git.find_commit(id)?).as_bytes()),
            ObjectType::Tree => {
                added.iter().find_map(|entry| scrub.sample(entry.name).filter(|_| !is_our_name(entry.name)))
            }
            _ if path.ends_with(MANIFEST) => None,
            _ if !scrub.can_search(data) => {
                found.unsearched.extend(path.file_name().map(|name| name.to_string_lossy().into_owned()));
                None
            }
            _ => scrub.sample(data),
        };
        found.samples.extend(sample);
        Ok(())
    }

    /// Returns the files to delete entirely: those that contain a phrase now, or ever had one in their name.
    pub(super) fn files_to_delete(&self, tip: Oid, scrub: &Scrub) -> Result<Vec<PathBuf>> {
        if scrub.extent != Extent::File {
            return Ok(Vec::new());
        }
        let mut to_delete = BTreeSet::new();
        Walk::new(&self.git)?.visit(&[tip], &mut |folder| {
            let files = folder.added.iter().filter(|entry| !entry.is_folder());
            let paths = files.map(|entry| folder.path.join(entry.name()));
            to_delete.extend(paths.filter(|path| scrub.finds(path.as_os_str().as_encoded_bytes())));
            folder.data.map(drop)
        })?;
        for (path, blob) in snapshot::of(&self.git, Some(tip))? {
            let content = self.content(Some(blob))?;
            if *scrub.note(&content) != *content {
                to_delete.insert(path);
            }
        }
        Ok(to_delete.into_iter().filter(|path| may_be_forgotten_whole(path)).collect())
    }

    /// Rewrites the history without the phrases. If that changes the branch, a new epoch begins.
    pub fn forget(&mut self, scrub: &Scrub) -> Result<()> {
        self.commit_external()?;
        let Some(old) = self.tip()? else { return self.purge() };
        let rewrite = Rewrite { dropped: self.files_to_delete(old, scrub)?, ..Rewrite::without(scrub) };
        let mut new = self.rewrite(old, &rewrite)?;
        if new != old {
            new = self.sign_as_owner(&epoch_message(scrub), self.git.find_commit(new)?.tree_id(), &[new])?;
            self.set_epoch_unsent(true)?;
        } else if self.find(scrub)?.samples.is_empty() {
            return Ok(());
        }
        self.rewrite_other_refs(&rewrite)?;
        self.advance(new, OldHistory::Purged)
    }

    /// Rewrites the branches, tags and stash that the owner made with git. Remote-tracking refs are deleted.
    pub(super) fn rewrite_other_refs(&self, rewrite: &Rewrite) -> Result<()> {
        let branch = self.branch()?;
        for reference in self.git.references()? {
            let mut reference = reference?;
            if reference.name_bytes() == branch.as_bytes() {
                continue;
            }
            let Some(target) = reference.target() else { continue };
            let commit = reference.peel_to_commit().ok().map(|commit| commit.id());
            let Some(old) = commit.filter(|_| !reference.is_remote()) else {
                reference.delete()?;
                continue;
            };
            let new = self.rewrite(old, rewrite)?;
            if new != old || (target != old && rewrite.scrub.finds(self.git.odb()?.read(target)?.data())) {
                reference.set_target(new, "")?;
            }
        }
        Ok(())
    }

    /// Whether the remote may still hold the history from before a `memory forget`.
    pub fn is_epoch_unsent(&self) -> bool {
        self.unsent_marker().exists()
    }

    pub fn set_epoch_unsent(&self, is_unsent: bool) -> Result<()> {
        match (is_unsent, self.is_epoch_unsent()) {
            (true, false) => disk::replace(&self.unsent_marker(), "")?,
            (false, true) => disk::remove(&self.unsent_marker())?,
            _ => {}
        }
        Ok(())
    }

    fn unsent_marker(&self) -> PathBuf {
        self.git.path().join("souveraine-unsent-epoch")
    }
}
