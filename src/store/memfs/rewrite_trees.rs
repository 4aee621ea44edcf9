//! Rewrites the trees of a history, a folder at a time. A folder in which nothing changes is only read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use git2::{ObjectType, Odb, Oid, Repository};
use rustc_hash::{FxHashMap, FxHashSet};

use super::objects::Sink;
use super::rewrite::Rewrite;
use super::snapshot::MAX_DEPTH;
use super::tree::{self, Entry};
use super::{MANIFEST, walk};
use crate::base::protocol::{Error, Result};

/// The new id of each object that changes, or `None` for one that is removed.
pub type NewIds = FxHashMap<Oid, Option<Oid>>;

pub struct TreeRewriter<'a> {
    objects: Odb<'a>,
    rewrite: &'a Rewrite,
    sink: &'a mut dyn Sink,
}

/// How the entries of one name change.
#[derive(Default)]
struct Replacement {
    name: Vec<u8>,
    ids: NewIds,
}

impl<'a> TreeRewriter<'a> {
    pub fn new(git: &'a Repository, rewrite: &'a Rewrite, sink: &'a mut dyn Sink) -> Result<Self> {
        Ok(Self { objects: git.odb()?, rewrite, sink })
    }

    /// Rewrites the trees of commits, which should be given newest first.
    pub fn roots(&mut self, trees: &[Oid]) -> Result<NewIds> {
        let Rewrite { scrub, dropped, substitutes, .. } = self.rewrite;
        if scrub.is_empty() && dropped.is_empty() && substitutes.is_empty() {
            return Ok(NewIds::default());
        }
        self.versions("".as_ref(), true, trees)
    }

    /// Rewrites the versions of one file or folder.
    pub fn versions(&mut self, path: &Path, is_folder: bool, ids: &[Oid]) -> Result<NewIds> {
        if self.rewrite.dropped.iter().any(|dropped| dropped == path) {
            return Ok(ids.iter().map(|id| (*id, None)).collect());
        }
        let mut seen = FxHashSet::default();
        let stored = ids.iter().filter_map(|id| self.rewrite.substitute(*id));
        let stored: Vec<_> = stored.filter(|id| seen.insert(*id)).collect();
        let mut new = if is_folder { self.folder(path, &stored)? } else { self.file(path, &stored)? };
        for (lost, substitute) in ids.iter().filter_map(|id| self.rewrite.substitutes.get_key_value(id)) {
            new.insert(*lost, substitute.and_then(|id| *new.get(&id).unwrap_or(&Some(id))));
        }
        Ok(new)
    }

    fn file(&mut self, path: &Path, versions: &[Oid]) -> Result<NewIds> {
        let mut new = NewIds::default();
        if self.rewrite.scrub.is_empty() || path.ends_with(MANIFEST) {
            return Ok(new);
        }
        for id in versions {
            let blob = self.objects.read(*id)?;
            let content = self.rewrite.scrub.note(blob.data());
            if *content != *blob.data() {
                new.insert(*id, Some(self.sink.write(ObjectType::Blob, &content)?));
            }
        }
        Ok(new)
    }

    fn folder(&mut self, path: &Path, versions: &[Oid]) -> Result<NewIds> {
        if path.iter().count() > MAX_DEPTH {
            return Err(Error::Failed(format!("memory's history has folders more than {MAX_DEPTH} deep")));
        }
        let mut replacements = FxHashMap::<Vec<u8>, Replacement>::default();
        let children = walk::children(&self.objects, path, versions, &mut |tree| tree.data.map(drop))?;
        for ((name, is_folder), ids) in children {
            let ids = self.versions(&path.join(&name), is_folder, &ids)?;
            let new_name = self.rewrite.scrub.name(name.as_bytes());
            if !ids.is_empty() || *new_name != *name.as_bytes() {
                let replacement = replacements.entry(name.as_bytes().to_vec()).or_default();
                replacement.name = new_name.into_owned();
                replacement.ids.extend(ids);
            }
        }
        let mut new = NewIds::default();
        for id in versions.iter().filter(|_| !replacements.is_empty()) {
            let old = self.objects.read(*id)?;
            if let Some(tree) = replaced(old.data(), &replacements)? {
                // git keeps no empty folder.
                let stored = (!tree.is_empty()).then(|| self.sink.write(ObjectType::Tree, &tree));
                new.insert(*id, stored.transpose()?);
            }
        }
        Ok(new)
    }

    pub fn path(&self, path: &Path) -> Vec<u8> {
        let names = path.iter().map(OsStr::as_bytes).map(|name| self.rewrite.scrub.name(name));
        names.collect::<Vec<_>>().join(&b'/')
    }
}

/// Returns a tree with its entries replaced, or `None` if that leaves it as it is.
fn replaced(tree: &[u8], replacements: &FxHashMap<Vec<u8>, Replacement>) -> Result<Option<Vec<u8>>> {
    let mut entries = tree::parse(tree)?;
    let mut changed = Vec::new();
    entries.retain(|entry| {
        let Some(Replacement { name, ids }) = replacements.get(entry.name) else { return true };
        let id = *ids.get(&entry.id()).unwrap_or(&Some(entry.id()));
        let is_same = name == entry.name && id == Some(entry.id());
        changed.extend((!is_same).then(|| (*entry, name.clone(), id)));
        is_same
    });
    if changed.is_empty() {
        return Ok(None);
    }
    // Two names can collide once the phrase is removed.
    let is_renamed = |old: &Entry<'_>, name: &[u8]| old.name != name;
    if changed.iter().any(|(old, name, _)| is_renamed(old, name)) {
        let kept = changed.iter().filter(|(old, name, _)| !is_renamed(old, name)).map(|(old, ..)| old);
        let kept: Vec<_> = entries.iter().chain(kept).map(|entry| entry.name).collect();
        let mut taken = FxHashSet::default();
        for (_, name, _) in changed.iter_mut().filter(|(old, name, _)| is_renamed(old, name)) {
            while kept.contains(&&name[..]) || !taken.insert(name.clone()) {
                name.insert(0, b'_');
            }
        }
    }
    let new = changed
        .iter()
        .filter_map(|(old, name, id)| Some(Entry { name, id: id.as_ref()?.as_bytes(), ..*old }));
    Ok(Some(tree::serialize(entries.into_iter().chain(new).collect())))
}
