//! Takes a phrase out of a repository: out of its history, and then out of what git keeps beside that.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};

use super::advance::Behind;
use super::recover;
use super::repo::Repo;
use super::rewrite::{self, EPOCH_TRAILER, Rewriter};
use crate::disk::{self, At};
use crate::protocol::Result;
use crate::scrub::Scrub;

/// What in `.git` names or quotes commits that are gone.
const MEMENTOS: [&str; 10] = [
    super::outside::CACHE,
    "logs",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "rr-cache",
    "lost-found",
    "info/refs",
    "objects/info",
];

impl Repo {
    /// A sample from each object that holds a phrase, whether any branch leads to it or not.
    pub fn find(&self, scrub: &Scrub) -> Result<Vec<String>> {
        let (objects, mut ids) = (self.git.odb()?, std::collections::BTreeSet::new());
        objects.foreach(|id| {
            ids.insert(*id);
            true
        })?;
        let sample = |id: Oid| {
            let object = objects.read(id).ok()?;
            match object.kind() {
                ObjectType::Commit => {
                    scrub.sample(rewrite::words(&self.git.find_commit(id).ok()?).as_bytes())
                }
                ObjectType::Tree => {
                    self.git.find_tree(id).ok()?.iter().find_map(|entry| scrub.sample(entry.name_bytes()))
                }
                _ => scrub.sample(object.data()).or_else(|| scrub.sample_utf16(object.data())),
            }
        };
        Ok(ids.into_iter().filter_map(sample).collect())
    }

    /// If the branch has to change, a new epoch begins.
    pub fn forget(&mut self, scrub: &Scrub) -> Result<()> {
        self.settle()?;
        let Some(old) = self.tip()? else { return self.purge() };
        if self.find(scrub)?.is_empty() {
            return Ok(());
        }
        self.forget_in_other_refs(scrub)?;
        let new =
            self.drafting(|git| match Rewriter::new(self, git, scrub).history(old, &HashMap::new())? {
                same if same == old => Ok(old),
                new => {
                    let lengths: Vec<_> = scrub.lengths().map(|length| length.to_string()).collect();
                    let message = format!(
                        "Forget a phrase\n\n{EPOCH_TRAILER}{} {}",
                        uuid::Uuid::new_v4(),
                        lengths.join(" ")
                    );
                    self.sign_own(git, &message, git.find_commit(new)?.tree_id(), &[new])
                }
            })?;
        if new != old {
            self.set_epoch_unsent(true)?;
        }
        self.advance(new, Behind::Purged)
    }

    /// The branches, tags and stash of the owner's own git.
    pub(super) fn forget_in_other_refs(&self, scrub: &Scrub) -> Result<()> {
        let branch = recover::branch(&self.git)?;
        for reference in self.git.references()? {
            let mut reference = reference?;
            let Some(target) = reference.target().filter(|_| reference.name_bytes() != branch.as_bytes())
            else {
                continue;
            };
            let commit = reference.peel_to_commit().ok().map(|commit| commit.id());
            let Some(old) = commit.filter(|_| !reference.is_remote()) else {
                reference.delete()?;
                continue;
            };
            let new = self.drafting(|git| Rewriter::new(self, git, scrub).history(old, &HashMap::new()))?;
            if new != old || (target != old && scrub.finds(self.git.odb()?.read(target)?.data())) {
                reference.set_target(new, "")?;
            }
        }
        Ok(())
    }

    /// Whether the remote may still hold the history from before a forgetting.
    pub fn is_epoch_unsent(&self) -> bool {
        self.unsent_note().exists()
    }

    pub fn set_epoch_unsent(&self, is_unsent: bool) -> Result<()> {
        match (is_unsent, self.is_epoch_unsent()) {
            (true, false) => disk::replace(&self.unsent_note(), "")?,
            (false, true) => disk::remove(&self.unsent_note())?,
            _ => {}
        }
        Ok(())
    }

    fn unsent_note(&self) -> PathBuf {
        self.git.path().join("souveraine-unsent-epoch")
    }

    /// Leaves one pack, of what the references lead to, and nothing else.
    pub fn purge(&mut self) -> Result<()> {
        let (objects, kept) = (self.git.path().join("objects"), self.pack_all()?);
        let is_kept = |file: &Path| {
            kept.as_ref().is_some_and(|name| file.file_stem().is_some_and(|stem| *stem == **name))
        };
        let mut doomed: Vec<_> = MEMENTOS.iter().map(|name| self.git.path().join(name)).collect();
        doomed.extend(disk::children(&objects)?.into_iter().filter(|path| !path.ends_with("pack")));
        // In this order an index goes before its pack, so that a crash leaves none without one.
        doomed.extend(disk::children(&objects.join("pack"))?.into_iter().filter(|file| !is_kept(file)));
        for path in doomed {
            disk::optional(if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) })
                .at(&path)?;
        }
        disk::sync_parent(&objects.join("pack/gone"))?;
        disk::sync_parent(&objects.join("gone"))?;
        // The old handle still has the old packs open.
        self.git = Repository::open(self.dir())?;
        self.outside.take();
        Ok(())
    }

    /// Gives the pack's name.
    fn pack_all(&self) -> Result<Option<String>> {
        let (mut pack, mut walk, dir) =
            (self.git.packbuilder()?, self.git.revwalk()?, self.git.path().join("objects/pack"));
        disk::create_dirs(&dir)?;
        self.tip()?.map_or(Ok(()), |tip| walk.push(tip))?;
        walk.push_glob("refs/*")?;
        pack.insert_walk(&mut walk)?;
        for reference in self.git.references()? {
            reference?.target().map_or(Ok(()), |target| pack.insert_recursive(target, None))?;
        }
        if pack.object_count() == 0 {
            return Ok(None);
        }
        pack.write(&dir, 0o400)?;
        disk::sync_parent(&dir.join("new"))?;
        let name = pack.name()?.ok_or_else(|| std::io::Error::other("git's new pack has no name"))?;
        Ok(Some(format!("pack-{name}")))
    }
}
