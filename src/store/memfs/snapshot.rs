//! A git tree as a flat map, which is simpler to merge and to compare.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Odb, OdbObject, Oid, Repository};

use super::objects::Sink;
use super::tree::{self, Entry};
use crate::base::protocol::{Error, Result};

/// The maximum folder depth. No real memory is this deep, and a fetched tree must not exhaust the stack.
pub const MAX_DEPTH: usize = 64;

pub type Snapshot = BTreeMap<PathBuf, Blob>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Blob {
    pub id: Oid,
    pub mode: FileMode,
}

impl Blob {
    pub fn is(self, mode: FileMode) -> bool {
        self.mode == mode
    }

    pub fn is_file(self) -> bool {
        !self.is(FileMode::Link) && !self.is(FileMode::Commit)
    }
}

/// The files in which two trees differ.
#[derive(Default)]
pub struct Changes {
    pub old: Snapshot,
    pub new: Snapshot,
    /// A path of the new tree that was left out, since it is too deep, or leads out of the work tree or into `.git`.
    forbidden: Option<PathBuf>,
}

impl Changes {
    /// It reads no folder that is the same on both sides, as libgit2's diff would.
    pub fn of_trees(git: &Repository, trees: [Option<Oid>; 2]) -> Result<Self> {
        let objects = git.odb()?;
        let mut changes = Self::default();
        let mut folders = BTreeMap::from([(PathBuf::new(), trees)]);
        while let Some((folder, [old, new])) = folders.pop_last() {
            let [old, new] = [read(&objects, old)?, read(&objects, new)?];
            let sides = tree::difference(bytes(old.as_ref()), bytes(new.as_ref()))?;
            for (side, entries) in sides.into_iter().enumerate() {
                for entry in entries {
                    let path = folder.join(entry.name());
                    if !is_allowed(&entry, &path) {
                        changes.forbidden = Some(path).filter(|_| side == 1).or(changes.forbidden);
                    } else if entry.is_folder() {
                        folders.entry(path).or_default()[side] = Some(entry.id());
                    } else {
                        let files = if side == 0 { &mut changes.old } else { &mut changes.new };
                        files.insert(path, Blob { id: entry.id(), mode: entry.mode() });
                    }
                }
            }
        }
        Ok(changes)
    }

    pub fn of_commits(git: &Repository, [old, new]: [Option<Oid>; 2]) -> Result<Self> {
        let tree =
            |commit: Option<Oid>| commit.map(|id| git.find_commit(id).map(|it| it.tree_id())).transpose();
        Self::of_trees(git, [tree(old)?, tree(new)?])
    }

    /// Fails if the new side has a path that must not be checked out.
    pub fn allowed(self) -> Result<Self> {
        let Some(path) = &self.forbidden else { return Ok(self) };
        let path = path.display();
        Err(Error::NotPermitted(format!(
            "that history holds the path {path}, which is not allowed in memory"
        )))
    }

    /// Returns each changed path, with its new blob unless it was deleted.
    pub fn files(&self) -> impl Iterator<Item = (&Path, Option<Blob>)> {
        let deleted =
            self.old.keys().filter(|path| !self.new.contains_key(*path)).map(|path| (&**path, None));
        deleted.chain(self.new.iter().map(|(path, blob)| (&**path, Some(*blob))))
    }
}

fn is_allowed(entry: &Entry<'_>, path: &Path) -> bool {
    let is_special = [&b""[..], b".", b"..", b".git"].iter().any(|it| entry.name.eq_ignore_ascii_case(it));
    !is_special && !entry.name.contains(&b'/') && path.iter().count() <= MAX_DEPTH
}

fn read<'a>(objects: &'a Odb<'_>, tree: Option<Oid>) -> Result<Option<OdbObject<'a>>> {
    Ok(tree.map(|id| objects.read(id)).transpose()?)
}

fn bytes<'a>(tree: Option<&'a OdbObject<'_>>) -> &'a [u8] {
    tree.map_or(&[], OdbObject::data)
}

/// Lists a commit's files (none for `None`). Refuses a path that leads out of the work tree or into `.git`.
pub fn of(git: &Repository, commit: Option<Oid>) -> Result<Snapshot> {
    Ok(Changes::of_commits(git, [None, commit])?.allowed()?.new)
}

pub fn of_tree(git: &Repository, root: Oid) -> Result<Snapshot> {
    Ok(Changes::of_trees(git, [None, Some(root)])?.allowed()?.new)
}

/// Returns the id of the file or folder at `path` in a tree.
pub fn find(git: &Repository, root: Option<Oid>, path: &str) -> Result<Option<Blob>> {
    let objects = git.odb()?;
    let mut found = root.map(|id| Blob { id, mode: FileMode::Tree });
    for name in path.split_terminator('/') {
        let folder = read(&objects, found.filter(|it| it.is(FileMode::Tree)).map(|it| it.id))?;
        let entry = tree::parse(bytes(folder.as_ref()))?.into_iter().find(|it| it.name == name.as_bytes());
        found = entry.map(|entry| Blob { id: entry.id(), mode: entry.mode() });
    }
    Ok(found)
}

/// Stores the files as a tree.
pub fn write(git: &Repository, sink: &mut dyn Sink, files: &Snapshot) -> Result<Oid> {
    update(git, sink, None, files.iter().map(|(path, blob)| (&**path, Some(*blob))).collect())
}

/// Stores a tree with these files changed, or deleted if they have no blob.
pub fn update(
    git: &Repository,
    sink: &mut dyn Sink,
    root: Option<Oid>,
    files: Vec<(&Path, Option<Blob>)>,
) -> Result<Oid> {
    let tree = updated_folder(&git.odb()?, sink, root, files)?;
    sink.write(ObjectType::Tree, &tree)
}

fn updated_folder(
    objects: &Odb<'_>,
    sink: &mut dyn Sink,
    folder: Option<Oid>,
    files: Vec<(&Path, Option<Blob>)>,
) -> Result<Vec<u8>> {
    let old = read(objects, folder)?;
    let mut entries = tree::parse(bytes(old.as_ref()))?;
    // By name and by whether it is a folder, since a file may have become a folder, or the reverse.
    let mut changed = BTreeMap::<(&[u8], bool), Option<Blob>>::new();
    let mut nested = BTreeMap::<&OsStr, Vec<_>>::new();
    for (path, blob) in files {
        let mut parts = path.iter();
        let name = parts.next().unwrap_or_default();
        if parts.as_path().as_os_str().is_empty() {
            changed.insert((name.as_bytes(), false), blob);
        } else {
            nested.entry(name).or_default().push((parts.as_path(), blob));
        }
    }
    for (name, files) in nested {
        let old = entries.iter().find(|entry| entry.is_folder() && entry.name() == name).map(Entry::id);
        let tree = updated_folder(objects, sink, old, files)?;
        let id = (!tree.is_empty()).then(|| sink.write(ObjectType::Tree, &tree)).transpose()?;
        changed.insert((name.as_bytes(), true), id.map(|id| Blob { id, mode: FileMode::Tree }));
    }
    entries.retain(|entry| {
        !changed.contains_key(&(entry.name, entry.is_folder()))
            && changed.get(&(entry.name, !entry.is_folder())).is_none_or(Option::is_none)
    });
    let new = changed.iter().filter_map(|((name, _), blob)| blob.as_ref().map(|blob| (name, blob)));
    entries.extend(new.map(|(name, blob)| Entry::new(blob.mode, name, &blob.id)));
    Ok(tree::serialize(entries))
}

#[cfg(test)]
mod tests {
    use super::super::objects::Batch;
    use super::*;

    #[test]
    fn a_path_in_a_history_has_at_most_64_parts() {
        let dir = tempfile::tempdir().unwrap();
        let git = Repository::init_bare(dir.path()).unwrap();
        let blob = Blob { id: git.blob(b"Deep down").unwrap(), mode: FileMode::Blob };
        let is_read = |parts: usize| {
            let files = Snapshot::from([(PathBuf::from("a/".repeat(parts - 1) + "b.md"), blob)]);
            let mut batch = Batch::packed(&git).unwrap();
            let tree = write(&git, &mut batch, &files).unwrap();
            batch.finish().unwrap();
            of_tree(&git, tree).is_ok()
        };
        assert_eq!([64, 65].map(is_read), [true, false]);
    }
}
