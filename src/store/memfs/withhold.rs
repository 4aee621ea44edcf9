//! Removes an older Souveraine's private folders from a history that will be synced.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};

use super::advance::OldHistory;
use super::objects::{Batch, Sink};
use super::repo::Repo;
use super::rewrite::oldest_first;
use super::snapshot::{self, Blob, Snapshot};
use super::{PRIVATE, RepoKind, Store};
use crate::base::protocol::Result;

/// The name prefix of the branch in the private repository that preserves the original history.
const BACKUP_REF_PREFIX: &str = "refs/heads/before-migration";

/// If `path` is in a folder that an older Souveraine kept private, returns the path inside that folder.
pub fn in_old_private_folder(path: &Path) -> Option<&Path> {
    let top = path
        .iter()
        .next()
        .filter(|top| ["erotic", PRIVATE].iter().any(|name| top.eq_ignore_ascii_case(name)))?;
    path.strip_prefix(top).ok().filter(|inner| !inner.as_os_str().is_empty())
}

impl Store {
    /// Rewrites the history of `repo_kind` without private folders and secrets. If it had a private folder,
    /// the original history is saved in the private repository, and this returns true.
    pub fn withhold_private_history(&mut self, repo_kind: RepoKind) -> Result<bool> {
        let Some(old) = self.repo(repo_kind).tip()? else { return Ok(false) };
        let private = self.repo(repo_kind).private_blobs(old)?;
        if !private.is_empty() {
            let bundle = super::bundle(self.repo(repo_kind).dir(), None)?.unwrap_or_default();
            self.repo(RepoKind::Private)
                .import_as_ref(&format!("{BACKUP_REF_PREFIX}-{:.8}", old.to_string()), &bundle)?;
        }
        let repo = self.repo(repo_kind);
        let (git, batch) = (&repo.git, Batch::packed(&repo.git)?);
        let new = Filter { repo, git, batch, private: &private, masked: HashMap::new() }.history(old)?;
        if new != old {
            repo.advance(new, OldHistory::Purged)?;
        }
        Ok(!private.is_empty())
    }
}

impl Repo {
    /// Whether an old private folder is in the history but not in the last commit, as after a migration.
    pub fn has_old_private_history(&self) -> Result<bool> {
        let Some(tip) = self.tip()? else { return Ok(false) };
        let has_folder = |commit| -> Result<bool> {
            let tree = self.git.find_commit(commit)?.tree()?;
            Ok(tree.iter().any(|entry| {
                in_old_private_folder(&Path::new(&*String::from_utf8_lossy(entry.name_bytes())).join("x"))
                    .is_some()
            }))
        };
        if has_folder(tip)? {
            return Ok(false);
        }
        for commit in oldest_first(&self.git, tip, None)? {
            if has_folder(commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the blob ids of every version of every file that was ever in a private folder.
    fn private_blobs(&self, tip: Oid) -> Result<HashSet<Oid>> {
        let mut contents = HashSet::new();
        for commit in oldest_first(&self.git, tip, None)? {
            let files = snapshot::of(&self.git, Some(commit))?.into_iter();
            contents.extend(
                files.filter(|(path, _)| in_old_private_folder(path).is_some()).map(|(_, blob)| blob.id),
            );
        }
        Ok(contents)
    }
}

struct Filter<'a> {
    repo: &'a Repo,
    git: &'a Repository,
    batch: Batch<'a>,
    private: &'a HashSet<Oid>,
    /// Maps each blob seen so far to its copy with secrets masked.
    masked: HashMap<Oid, Oid>,
}

/// What an old commit became in the new history.
struct FilteredCommit {
    id: Oid,
    tree: Oid,
    /// The private files that were removed from it.
    left_out: Snapshot,
}

impl Filter<'_> {
    fn history(mut self, tip: Oid) -> Result<Oid> {
        let commits = oldest_first(self.git, tip, None)?;
        let former = self.former_paths(&commits)?;
        let mut done = HashMap::<Oid, FilteredCommit>::new();
        for id in commits {
            let commit = self.git.find_commit(id)?;
            let mut files = snapshot::of(self.git, Some(id))?;
            let left_out: Snapshot = files
                .extract_if(.., |path, _| in_old_private_folder(path).is_some() || former.contains(path))
                .collect();
            let tree = self.write_masked_tree(files)?;
            let parents: Vec<_> = commit.parent_ids().filter_map(|parent| done.get(&parent)).collect();
            let new_parents: Vec<_> = parents.iter().map(|parent| parent.id).collect();
            let touches_private =
                parents.first().map_or(!left_out.is_empty(), |parent| parent.left_out != left_out);
            let is_unchanged = tree == commit.tree_id()
                && !touches_private
                && commit.parent_ids().eq(new_parents.iter().copied());
            let new_id = if is_unchanged {
                id
            } else if let [parent] = parents[..]
                && parent.tree == tree
            {
                // Nothing is left of this commit's changes, so it is dropped.
                parent.id
            } else {
                // A commit message can reveal as much as the private file that it describes.
                let message = String::from_utf8_lossy(commit.message_bytes());
                let message = if touches_private { "Change memory\n" } else { &message };
                let people = [commit.author(), commit.committer()];
                self.repo.signer.sign(&mut self.batch, &people, message, tree, &new_parents)?
            };
            done.insert(id, FilteredCommit { id: new_id, tree, left_out });
        }
        self.batch.finish()?;
        Ok(done.get(&tip).map_or(tip, |filtered| filtered.id))
    }

    /// Returns the paths that private files had before they moved into a private folder. A path that still
    /// exists is excluded, since that file was only copied.
    fn former_paths(&self, commits: &[Oid]) -> Result<HashSet<PathBuf>> {
        let mut paths = HashSet::new();
        if self.private.is_empty() {
            return Ok(paths);
        }
        let mut last = Snapshot::new();
        let empty = Oid::hash_object(ObjectType::Blob, b"")?;
        for commit in commits {
            last = snapshot::of(self.git, Some(*commit))?;
            let alike = last.iter().filter(|(_, blob)| blob.id != empty && self.private.contains(&blob.id));
            paths.extend(alike.map(|(path, _)| path.clone()));
        }
        paths.retain(|path| !last.contains_key(path));
        Ok(paths)
    }

    fn write_masked_tree(&mut self, mut files: Snapshot) -> Result<Oid> {
        for Blob { id, .. } in files.values_mut().filter(|blob| blob.is_file()) {
            if !self.masked.contains_key(id) {
                let content = self.git.find_blob(*id)?;
                let masked = self.repo.files.without_secrets(content.content());
                self.masked.insert(*id, self.batch.write(ObjectType::Blob, &masked)?);
            }
            *id = self.masked[id];
        }
        snapshot::write(self.git, &mut self.batch, &files)
    }
}
