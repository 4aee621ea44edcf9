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
        let mut ids = BTreeSet::new();
        objects.foreach(|id| {
            ids.insert(*id);
            true
        })?;
        let mut samples = Vec::new();
        let mut names = HashMap::new();
        // The blobs that match, each with a sample, and those that cannot be searched, each with `None`.
        let mut blobs = Vec::new();
        for id in ids {
            let object = objects.read(id)?;
            match object.kind() {
                ObjectType::Commit => {
                    samples.extend(scrub.sample(rewrite::free_text(&self.git.find_commit(id)?).as_bytes()));
                }
                ObjectType::Tree => {
                    let tree = self.git.find_tree(id)?;
                    let id_and_name = |entry: TreeEntry<'_>| (entry.id(), entry.name_bytes().to_vec());
                    let entries: Vec<_> = tree.iter().map(id_and_name).collect();
                    let mut chosen_names =
                        entries.iter().map(|(_, name)| name).filter(|name| !is_our_name(name));
                    samples.extend(chosen_names.find_map(|name| scrub.sample(name)));
                    names.extend(entries);
                }
                _ if !scrub.can_search(object.data()) => blobs.push((id, None)),
                _ => blobs.extend(scrub.sample(object.data()).map(|sample| (id, Some(sample)))),
            }
        }
        let mut unsearched = BTreeSet::new();
        for (id, sample) in blobs {
            let name = String::from_utf8_lossy(names.get(&id).map_or(&[], Vec::as_slice));
            if name == MANIFEST {
                continue;
            }
            if let Some(sample) = sample {
                samples.push(sample);
            } else if !name.is_empty() {
                unsearched.insert(name.into_owned());
            }
        }
        Ok(InHistory { samples, unsearched })
    }

    /// Returns the files to delete entirely: those that contain a phrase now, or ever had one in their name.
    pub(super) fn files_to_delete(&self, tip: Oid, scrub: &Scrub) -> Result<Vec<PathBuf>> {
        if scrub.extent != Extent::File {
            return Ok(Vec::new());
        }
        let mut to_delete = BTreeSet::new();
        for commit in rewrite::oldest_first(&self.git, tip, None)? {
            let commit = self.git.find_commit(commit)?;
            let before = commit.parent(0).and_then(|parent| parent.tree()).ok();
            let changes = self.git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
            let paths = changes.deltas().filter_map(|delta| delta.new_file().path().map(Path::to_owned));
            to_delete.extend(paths.filter(|path| scrub.finds(path.as_os_str().as_encoded_bytes())));
        }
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
        if self.find(scrub)?.samples.is_empty() {
            return Ok(());
        }
        let to_delete = self.files_to_delete(old, scrub)?;
        self.forget_in_other_refs(scrub, &to_delete)?;
        let new = self.with_packed_writes(|git| {
            let rewritten =
                Rewriter::new(self, git, scrub).dropping(&to_delete).history(old, &HashMap::new())?;
            if rewritten == old {
                return Ok(old);
            }
            self.sign_as_owner(
                git,
                &epoch_message(scrub),
                git.find_commit(rewritten)?.tree_id(),
                &[rewritten],
            )
        })?;
        if new != old {
            self.set_epoch_unsent(true)?;
        }
        self.advance(new, OldHistory::Purged)
    }

    /// Rewrites the branches, tags and stash that the owner made with git. Remote-tracking refs are deleted.
    pub(super) fn forget_in_other_refs(&self, scrub: &Scrub, to_delete: &[PathBuf]) -> Result<()> {
        let branch = recover::branch(&self.git)?;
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
            let new = self.with_packed_writes(|git| {
                Rewriter::new(self, git, scrub).dropping(to_delete).history(old, &HashMap::new())
            })?;
            if new != old || (target != old && scrub.finds(self.git.odb()?.read(target)?.data())) {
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

    /// Repacks the reachable objects into one pack, and deletes all other objects and the reflogs.
    pub fn purge(&mut self) -> Result<()> {
        let objects = self.git.path().join("objects");
        let kept = self.pack_all()?;
        let is_kept = |file: &Path| {
            kept.as_ref().is_some_and(|name| file.file_stem().is_some_and(|stem| *stem == **name))
        };
        let mut to_delete: Vec<_> = STALE_GIT_PATHS.iter().map(|name| self.git.path().join(name)).collect();
        to_delete.extend(disk::children(&objects)?.into_iter().filter(|path| !path.ends_with("pack")));
        // Sorted order deletes an index before its pack, so a crash never leaves an index without a pack.
        to_delete.extend(disk::children(&objects.join("pack"))?.into_iter().filter(|file| !is_kept(file)));
        for path in to_delete {
            disk::optional(if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) })
                .at(&path)?;
        }
        disk::sync(&objects.join("pack"))?;
        disk::sync(&objects)?;
        // The old handle still has the old packs open.
        self.git = Repository::open(self.dir())?;
        self.outside.take();
        Ok(())
    }

    /// Writes all reachable objects to a new pack, and returns its name.
    fn pack_all(&self) -> Result<Option<String>> {
        let mut pack = self.git.packbuilder()?;
        let mut walk = self.git.revwalk()?;
        let dir = self.git.path().join("objects/pack");
        disk::create_dirs(&dir)?;
        if let Some(tip) = self.tip()? {
            walk.push(tip)?;
        }
        walk.push_glob("refs/*")?;
        pack.insert_walk(&mut walk)?;
        for reference in self.git.references()? {
            let reference = reference?;
            if let Some(target) = reference.target() {
                pack.insert_recursive(target, None)?;
            }
        }
        if pack.object_count() == 0 {
            return Ok(None);
        }
        pack.write(&dir, 0o400)?;
        disk::sync(&dir)?;
        let name = pack.name()?.ok_or_else(|| std::io::Error::other("git's new pack has no name"))?;
        Ok(Some(format!("pack-{name}")))
    }
}
