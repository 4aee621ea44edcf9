//! Visits each object of a history once: first the commits, and then all the versions of one path after another.
//!
//! A pack stores a path's versions as deltas of each other, so this order reads each with little work, and is the
//! one in which to write them again. Only the entries in which a tree differs from its last version are looked at.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Odb, OdbObject, Oid, Repository};
use rustc_hash::FxHashSet;

use super::pack_writer::PackWriter;
use super::tree::{self, Entry};
use crate::base::disk;
use crate::base::protocol::{Error, Result};

pub struct Object<'a> {
    pub id: Oid,
    pub kind: ObjectType,
    pub path: &'a Path,
    /// The content, or why it cannot be read.
    pub data: Result<&'a [u8]>,
    /// For a tree, the entries that the version before it lacks.
    pub added: &'a [Entry<'a>],
}

/// The ids that each name in a folder has had, in the order of the folder's versions.
pub type Children = BTreeMap<(OsString, bool), Vec<Oid>>;

pub struct Walk<'a> {
    objects: Odb<'a>,
    /// The commits whose parents a shallow clone has left out.
    shallow: FxHashSet<Oid>,
    pub seen: FxHashSet<Oid>,
}

impl<'a> Walk<'a> {
    pub fn new(git: &'a Repository) -> Result<Self> {
        let shallow = disk::read_text(&git.path().join("shallow"))?.unwrap_or_default();
        let shallow = shallow.lines().filter_map(|id| id.parse().ok()).collect();
        Ok(Self { objects: git.odb()?, shallow, seen: FxHashSet::default() })
    }

    /// Visits what `roots` reach and no earlier call has visited, the newest versions first. A root may be an
    /// object of any kind.
    pub fn visit(&mut self, roots: &[Oid], visit: &mut dyn FnMut(Object<'_>) -> Result<()>) -> Result<()> {
        let mut folders = vec![(PathBuf::new(), self.commits(roots, visit)?)];
        while let Some((folder, mut versions)) = folders.pop() {
            versions.retain(|id| self.seen.insert(*id));
            for ((name, is_folder), ids) in children(&self.objects, &folder, &versions, visit)? {
                let path = folder.join(name);
                if is_folder {
                    folders.push((path, ids));
                    continue;
                }
                for id in ids.into_iter().filter(|id| self.seen.insert(*id)) {
                    let blob = self.objects.read(id);
                    visit(Object { id, kind: ObjectType::Blob, path: &path, data: data(&blob), added: &[] })?;
                }
            }
        }
        Ok(())
    }

    /// Visits the commits and tags, and returns their trees.
    fn commits(
        &mut self,
        roots: &[Oid],
        visit: &mut dyn FnMut(Object<'_>) -> Result<()>,
    ) -> Result<Vec<Oid>> {
        let mut trees = Vec::new();
        let mut queue: Vec<_> = roots.iter().rev().copied().collect();
        while let Some(id) = queue.pop() {
            if self.seen.contains(&id) {
                continue;
            }
            let object = self.objects.read(id);
            let kind = object.as_ref().map_or(ObjectType::Commit, OdbObject::kind);
            match (kind, &object) {
                (ObjectType::Tree, _) => {
                    trees.push(id);
                    continue;
                }
                (ObjectType::Commit | ObjectType::Tag, Ok(object)) => {
                    trees.extend(links(object.data(), "tree "));
                    queue.extend(
                        links(object.data(), "parent ")
                            .filter(|_| !self.shallow.contains(&id))
                            .chain(links(object.data(), "object ")),
                    );
                }
                _ => {}
            }
            self.seen.insert(id);
            visit(Object { id, kind, path: "".as_ref(), data: data(&object), added: &[] })?;
        }
        Ok(trees)
    }
}

/// Visits these versions of a folder, and returns what they hold.
pub fn children(
    objects: &Odb<'_>,
    path: &Path,
    versions: &[Oid],
    visit: &mut dyn FnMut(Object<'_>) -> Result<()>,
) -> Result<Children> {
    let mut children = Children::new();
    let mut previous = None;
    for &id in versions {
        let tree = objects.read(id);
        let [_, added] = match &tree {
            Ok(tree) => tree::difference(previous.as_ref().map_or(&[], OdbObject::data), tree.data())?,
            Err(_) => Default::default(),
        };
        visit(Object { id, kind: ObjectType::Tree, path, data: data(&tree), added: &added })?;
        for entry in added.into_iter().filter(|entry| entry.kind().is_some()) {
            children.entry((entry.name().to_owned(), entry.is_folder())).or_default().push(entry.id());
        }
        previous = tree.ok().or(previous);
    }
    Ok(children)
}

/// Adds all that `roots` reach to a pack.
pub fn pack(git: &Repository, roots: &[Oid], pack: &mut PackWriter<impl Read + Write + Seek>) -> Result<()> {
    Walk::new(git)?.visit(roots, &mut |object| pack.add(object.id, object.kind, object.data?))
}

/// Returns the ids in those lines of a commit's or a tag's header that begin with `key`.
fn links<'a>(object: &'a [u8], key: &'a str) -> impl Iterator<Item = Oid> + 'a {
    // The lines with ids come first, and each has a key of at most 7 bytes and 40 digits.
    let lines = object.split(|byte| *byte == b'\n').take_while(|line| (45..=47).contains(&line.len()));
    lines.filter_map(move |line| str::from_utf8(line).ok()?.strip_prefix(key)?.parse().ok())
}

fn data<'a>(object: &'a std::result::Result<OdbObject<'_>, git2::Error>) -> Result<&'a [u8]> {
    object.as_ref().map(OdbObject::data).map_err(Error::from)
}
