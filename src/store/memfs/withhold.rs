//! Takes the private folders of an older Souveraine out of a history that will be synced.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::{Oid, Repository};

use super::advance::Behind;
use super::repo::Repo;
use super::rewrite::oldest_first;
use super::snapshot::{self, Blob, Snapshot};
use super::{PRIVATE, RepoKind, Store};
use crate::base::protocol::Result;

/// The branch of the private repository that keeps a history as it was.
const KEPT_AS: &str = "refs/heads/before-migration";

/// Gives the path inside the folder, if `path` lies in one that an older Souveraine kept private.
pub fn in_old_private_folder(path: &Path) -> Option<&Path> {
    let top = path
        .iter()
        .next()
        .filter(|top| ["erotic", PRIVATE].iter().any(|name| top.eq_ignore_ascii_case(name)))?;
    path.strip_prefix(top).ok().filter(|inner| !inner.as_os_str().is_empty())
}

impl Store {
    /// Writes the history of `repo_kind` anew without private folders and keys. If it had a private folder,
    /// the private repository keeps it as it was, and the answer is true.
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
            repo.advance(new, Behind::Purged)?;
        }
        Ok(!private.is_empty())
    }
}

impl Repo {
    /// Whether such a folder is in the history and no longer in memory, as a migration has left it.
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

    /// Every version of every file that has lain in a private folder.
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
    /// Each content that has been looked at, without its keys.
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
                    // A message can tell as much as the file that it is about.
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

    /// Where private files lay before they were moved into their folder. One that is still there was only copied.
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
