//! Removes an older Souveraine's private folders from a history that will be synced.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::{Oid, Repository};

use super::advance::OldHistory;
use super::repo::Repo;
use super::rewrite::oldest_first;
use super::snapshot::{self, Blob, Snapshot};
use super::{PRIVATE, RepoKind, Store};
use crate::base::protocol::Result;

/// The name prefix of the branch in the private repository that preserves the original history.
const KEPT_AS: &str = "refs/heads/before-migration";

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
        let private = self.repo(repo_kind).private_contents(old)?;
        if !private.is_empty() {
            let bundle = super::bundle(self.repo(repo_kind).dir(), None)?.unwrap_or_default();
            self.repo(RepoKind::Private).keep_as(&format!("{KEPT_AS}-{:.8}", old.to_string()), &bundle)?;
        }
        let repo = self.repo(repo_kind);
        let new = repo
            .drafting(|git| Filter { repo, git, private: &private, masked: HashMap::new() }.history(old))?;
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
        oldest_first(&self.git, tip, None)?
            .into_iter()
            .try_fold(false, |found, commit| Ok(found || has_folder(commit)?))
    }

    /// Returns the blob ids of every version of every file that was ever in a private folder.
    fn private_contents(&self, tip: Oid) -> Result<HashSet<Oid>> {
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
    private: &'a HashSet<Oid>,
    /// Maps each blob seen so far to its copy with secrets masked.
    masked: HashMap<Oid, Oid>,
}

impl Filter<'_> {
    fn history(&mut self, tip: Oid) -> Result<Oid> {
        let commits = oldest_first(self.git, tip, None)?;
        let former = self.former_paths(&commits)?;
        // For each old commit: the new one, its tree, and the files that were left out of it.
        let mut done = HashMap::<Oid, (Oid, Oid, Snapshot)>::new();
        for id in commits {
            let commit = self.git.find_commit(id)?;
            let mut files = snapshot::of(self.git, Some(id))?;
            let left_out: Snapshot = files
                .extract_if(.., |path, _| in_old_private_folder(path).is_some() || former.contains(path))
                .collect();
            let tree = self.write_without_keys(files)?;
            let parents: Vec<_> = commit.parent_ids().filter_map(|parent| done.get(&parent)).collect();
            let new_parents: Vec<_> = parents.iter().map(|(new, ..)| *new).collect();
            let touches_private =
                parents.first().map_or(!left_out.is_empty(), |(.., before)| *before != left_out);
            let new = match parents[..] {
                _ if tree == commit.tree_id()
                    && !touches_private
                    && commit.parent_ids().eq(new_parents.clone()) =>
                {
                    id
                }
                [(parent, same, _)] if *same == tree => *parent,
                _ => {
                    // A commit message can reveal as much as the private file that it describes.
                    let message = String::from_utf8_lossy(commit.message_bytes());
                    let message = if touches_private { "Change memory\n" } else { &message };
                    self.repo.sign(
                        self.git,
                        &[commit.author(), commit.committer()],
                        message,
                        tree,
                        &new_parents,
                    )?
                }
            };
            done.insert(id, (new, tree, left_out));
        }
        Ok(done.get(&tip).map_or(tip, |(new, ..)| *new))
    }

    /// Returns the paths that private files had before they moved into a private folder. A path that still
    /// exists is excluded, since that file was only copied.
    fn former_paths(&self, commits: &[Oid]) -> Result<HashSet<PathBuf>> {
        let mut paths = HashSet::new();
        let mut last = Snapshot::new();
        let empty = Oid::hash_object(git2::ObjectType::Blob, b"")?;
        for commit in commits.iter().filter(|_| !self.private.is_empty()) {
            last = snapshot::of(self.git, Some(*commit))?;
            let alike = last.iter().filter(|(_, blob)| blob.id != empty && self.private.contains(&blob.id));
            paths.extend(alike.map(|(path, _)| path.clone()));
        }
        paths.retain(|path| !last.contains_key(path));
        Ok(paths)
    }

    fn write_without_keys(&mut self, mut files: Snapshot) -> Result<Oid> {
        for Blob { id, .. } in files.values_mut().filter(|blob| blob.is_file()) {
            if !self.masked.contains_key(id) {
                let content = self.git.find_blob(*id)?;
                self.masked.insert(*id, self.git.blob(&self.repo.without_secrets(content.content()))?);
            }
            *id = self.masked[id];
        }
        snapshot::write(self.git, &files)
    }
}
