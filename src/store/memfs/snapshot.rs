//! A git tree as a flat map, which is simpler to merge and to compare.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Oid, Repository};

use crate::base::protocol::{Error, Result};

/// The maximum folder depth. No real memory is this deep, and a fetched tree must not exhaust the stack.
pub const MAX_DEPTH: usize = 64;

pub type Snapshot = BTreeMap<PathBuf, Blob>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Blob {
    pub id: Oid,
    pub mode: i32,
}

impl Blob {
    pub fn is(self, mode: FileMode) -> bool {
        self.mode == i32::from(mode)
    }

    pub fn is_file(self) -> bool {
        !self.is(FileMode::Link) && !self.is(FileMode::Commit)
    }
}

/// Lists a commit's files (none for `None`). Refuses a path that leads out of the work tree or into `.git`.
pub fn of(git: &Repository, commit: Option<Oid>) -> Result<Snapshot> {
    commit.map_or(Ok(Snapshot::new()), |id| of_tree(git, git.find_commit(id)?.tree_id()))
}

pub fn of_tree(git: &Repository, root: Oid) -> Result<Snapshot> {
    only_in(git, root, None)
}

/// Like `of`, without the files that the commit `other` has too. It reads no folder that is the same in both.
pub fn changed(git: &Repository, commit: Option<Oid>, other: Option<Oid>) -> Result<Snapshot> {
    let tree = |commit: Option<Oid>| commit.map(|id| git.find_commit(id).map(|it| it.tree_id())).transpose();
    tree(commit)?.map_or(Ok(Snapshot::new()), |root| only_in(git, root, tree(other)?))
}

fn only_in(git: &Repository, root: Oid, other: Option<Oid>) -> Result<Snapshot> {
    let mut files = Snapshot::new();
    let mut folders = vec![(PathBuf::new(), root, other)];
    while let Some((folder, tree, other)) = folders.pop() {
        let other = other.map(|id| git.find_tree(id)).transpose()?;
        for entry in &git.find_tree(tree)? {
            let counterpart = other.as_ref().and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            if counterpart
                .as_ref()
                .is_some_and(|it| it.id() == entry.id() && it.filemode() == entry.filemode())
            {
                continue;
            }
            let name = entry.name_bytes();
            let path = folder.join(OsStr::from_bytes(name));
            let leads_out = [&b"."[..], b"..", b".git"].iter().any(|it| name.eq_ignore_ascii_case(it))
                || name.contains(&b'/');
            if leads_out || path.iter().count() > MAX_DEPTH {
                return Err(Error::NotPermitted(format!(
                    "that history holds the path {}, which is not allowed in memory",
                    path.display()
                )));
            }
            if entry.kind() == Some(ObjectType::Tree) {
                let other = counterpart.filter(|it| it.kind() == Some(ObjectType::Tree)).map(|it| it.id());
                folders.push((path, entry.id(), other));
            } else {
                files.insert(path, Blob { id: entry.id(), mode: entry.filemode() });
            }
        }
    }
    Ok(files)
}

/// Stores the files as a tree.
pub fn write(git: &Repository, files: &Snapshot) -> Result<Oid> {
    write_folder(git, files.iter().map(|(path, blob)| (path.as_path(), *blob)).collect())
}

fn write_folder(git: &Repository, files: Vec<(&Path, Blob)>) -> Result<Oid> {
    let mut tree = git.treebuilder(None)?;
    let mut folders = BTreeMap::<&OsStr, Vec<_>>::new();
    for (path, blob) in files {
        let mut parts = path.iter();
        let name = parts.next().unwrap_or_default();
        let rest = parts.as_path();
        if rest.as_os_str().is_empty() {
            tree.insert(name, blob.id, blob.mode)?;
        } else {
            folders.entry(name).or_default().push((rest, blob));
        }
    }
    for (name, files) in folders {
        tree.insert(name, write_folder(git, files)?, FileMode::Tree.into())?;
    }
    Ok(tree.write()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_a_history_has_at_most_64_parts() {
        let dir = tempfile::tempdir().unwrap();
        let git = Repository::init_bare(dir.path()).unwrap();
        let blob = Blob { id: git.blob(b"Deep down").unwrap(), mode: FileMode::Blob.into() };
        let is_read = |parts: usize| {
            let files = Snapshot::from([(PathBuf::from("a/".repeat(parts - 1) + "b.md"), blob)]);
            of_tree(&git, write(&git, &files).unwrap()).is_ok()
        };
        assert_eq!([64, 65].map(is_read), [true, false]);
    }
}
