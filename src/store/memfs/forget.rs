//! Removes a phrase from a repository: first from its history, then from git's logs and unreachable objects.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository, TreeEntry};

use super::advance::OldHistory;
use super::repo::Repo;
use super::rewrite::{self, EPOCH_TRAILER, Rewriter};
use super::{INBOX, LEDGER, MANIFEST, recover, snapshot};
use crate::base::disk::{self, At};
use crate::base::protocol::{Extent, Result};
use crate::base::scrub::{Scrub, is_our_name};

/// The paths in `.git` that may still name or quote the removed commits.
const STALE_GIT_PATHS: [&str; 10] = [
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

pub struct InHistory {
    /// One excerpt from each git object that contains a phrase.
    pub samples: Vec<String>,
    /// The names of the files whose text cannot be searched, in any version.
    pub unsearched: BTreeSet<String>,
}

/// Whether `Extent::File` may delete this file. The agent's core files only ever lose lines.
pub fn may_be_forgotten_whole(path: &Path) -> bool {
    !["system", LEDGER, INBOX, MANIFEST].iter().any(|ours| path.starts_with(ours))
}

impl Repo {
    /// Searches every git object for the phrases, including unreachable objects.
    pub fn find(&self, scrub: &Scrub) -> Result<InHistory> {
        let objects = self.git.odb()?;
        let mut ids = BTreeSet::new();
        objects.foreach(|id| {
            ids.insert(*id);
            true
        })?;
        let mut samples = Vec::new();
        let mut names = HashMap::new();
        let mut contents = Vec::new();
        for id in ids {
            let object = objects.read(id)?;
            match object.kind() {
                ObjectType::Commit => {
                    samples.extend(scrub.sample(rewrite::words(&self.git.find_commit(id)?).as_bytes()));
                }
                ObjectType::Tree => {
                    let tree = self.git.find_tree(id)?;
                    let id_and_name = |entry: TreeEntry<'_>| (entry.id(), entry.name_bytes().to_vec());
                    let entries: Vec<_> = tree.iter().map(id_and_name).collect();
                    samples.extend(
                        entries
                            .iter()
                            .filter(|(_, name)| !is_our_name(name))
                            .find_map(|(_, name)| scrub.sample(name)),
                    );
                    names.extend(entries);
                }
                _ if !scrub.can_search(object.data()) => contents.push((id, None)),
                _ => contents.extend(scrub.sample(object.data()).map(|sample| (id, Some(sample)))),
            }
        }
        let mut unsearched = BTreeSet::new();
        for (id, sample) in contents {
            match (String::from_utf8_lossy(names.get(&id).map_or(&[], Vec::as_slice)), sample) {
                (name, _) if name == MANIFEST => {}
                (_, Some(sample)) => samples.push(sample),
                (name, None) => unsearched.extend((!name.is_empty()).then(|| name.into_owned())),
            }
        }
        Ok(InHistory { samples, unsearched })
    }

    /// Returns the files to delete entirely: those that contain a phrase now, or ever had one in their name.
    fn doomed_files(&self, tip: Oid, scrub: &Scrub) -> Result<Vec<PathBuf>> {
        let mut doomed = BTreeSet::new();
        for commit in rewrite::oldest_first(&self.git, tip, None)? {
            let commit = self.git.find_commit(commit)?;
            let before = commit.parent(0).and_then(|parent| parent.tree()).ok();
            let changes = self.git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
            let paths = changes.deltas().filter_map(|delta| delta.new_file().path().map(Path::to_owned));
            doomed.extend(paths.filter(|path| scrub.finds(path.as_os_str().as_encoded_bytes())));
        }
        for (path, blob) in snapshot::of(&self.git, Some(tip))? {
            let content = self.content(Some(blob))?;
            doomed.extend((*scrub.note(&content) != *content).then_some(path));
        }
        Ok(doomed.into_iter().filter(|path| may_be_forgotten_whole(path)).collect())
    }

    /// Rewrites the history without the phrases. If that changes the branch, a new epoch begins.
    pub fn forget(&mut self, scrub: &Scrub) -> Result<()> {
        self.commit_external()?;
        let Some(old) = self.tip()? else { return self.purge() };
        if self.find(scrub)?.samples.is_empty() {
            return Ok(());
        }
        let doomed = if scrub.extent == Extent::File { self.doomed_files(old, scrub)? } else { Vec::new() };
        self.forget_in_other_refs(scrub, &doomed)?;
        let new = self.drafting(|git| {
            match Rewriter::new(self, git, scrub).dropping(&doomed).history(old, &HashMap::new())? {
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
            }
        })?;
        if new != old {
            self.set_epoch_unsent(true)?;
        }
        self.advance(new, OldHistory::Purged)
    }

    /// Rewrites the branches, tags and stash that the owner made with git. Remote-tracking refs are deleted.
    pub(super) fn forget_in_other_refs(&self, scrub: &Scrub, doomed: &[PathBuf]) -> Result<()> {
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
            let new = self.drafting(|git| {
                Rewriter::new(self, git, scrub).dropping(doomed).history(old, &HashMap::new())
            })?;
            if new != old || (target != old && scrub.finds(self.git.odb()?.read(target)?.data())) {
                reference.set_target(new, "")?;
            }
        }
        Ok(())
    }

    /// Whether the remote may still hold the history from before a `memory forget`.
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

    /// Repacks the reachable objects into one pack, and deletes all other objects and the reflogs.
    pub fn purge(&mut self) -> Result<()> {
        let objects = self.git.path().join("objects");
        let kept = self.pack_all()?;
        let is_kept = |file: &Path| {
            kept.as_ref().is_some_and(|name| file.file_stem().is_some_and(|stem| *stem == **name))
        };
        let mut doomed: Vec<_> = STALE_GIT_PATHS.iter().map(|name| self.git.path().join(name)).collect();
        doomed.extend(disk::children(&objects)?.into_iter().filter(|path| !path.ends_with("pack")));
        // Sorted order deletes an index before its pack, so a crash never leaves an index without a pack.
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

    /// Writes all reachable objects to a new pack, and returns its name.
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
