//! The newest notes, and the number in each folder, at a cost that does not grow with memory.

use std::collections::BTreeMap;

use git2::{Odb, Oid};
use jiff::Timestamp;

use super::folders::PRIVATE;
use super::path::is_note;
use super::snapshot::MAX_DEPTH;
use super::{MemPath, RepoKind, Store, tree};
use crate::base::protocol::Result;

impl Store {
    /// Returns the newest notes of the main repository, with their times and in no order.
    pub fn recent_notes(&mut self) -> Result<Vec<(MemPath, Timestamp)>> {
        let repo = self.repo(RepoKind::Main);
        if repo.overview.recent.is_none() {
            repo.uncommitted()?;
        }
        let notes = repo.overview.recent.iter().flatten();
        Ok(notes
            .filter_map(|(path, time)| Some((MemPath::existing(path)?, (*time).try_into().ok()?)))
            .collect())
    }

    /// Returns the number of notes in each top folder that has any, with `private` last.
    pub fn folder_sizes(&mut self) -> Result<Vec<(String, usize)>> {
        let mut sizes = Vec::new();
        for kind in [RepoKind::Main, RepoKind::Private] {
            let repo = self.repo(kind);
            let (Some(root), objects) = (repo.root()?, repo.git.odb()?) else { continue };
            let mut folders =
                BTreeMap::from_iter((kind == RepoKind::Private).then(|| (PRIVATE.to_owned(), root)));
            if kind == RepoKind::Main {
                for entry in tree::parse(objects.read(root)?.data())?.iter().filter(|it| it.is_folder()) {
                    let name = entry.name().to_str().filter(|name| RepoKind::of(name.as_ref()).0 == kind);
                    folders.extend(name.map(|name| (name.to_owned(), entry.id())));
                }
            }
            let known = std::mem::take(&mut repo.overview.counts);
            for (name, tree) in folders {
                let count = known
                    .get(&tree)
                    .map_or_else(|| count(&objects, &mut name.clone(), tree), |it| Ok(*it))?;
                repo.overview.counts.insert(tree, count);
                sizes.extend((count > 0).then_some((name, count)));
            }
        }
        Ok(sizes)
    }
}

fn count(objects: &Odb<'_>, folder: &mut String, tree: Oid) -> Result<usize> {
    let (length, is_deepest) = (folder.len(), folder.split('/').count() >= MAX_DEPTH);
    let mut notes = 0;
    for entry in tree::parse(objects.read(tree)?.data())? {
        let Ok(name) = str::from_utf8(entry.name) else { continue };
        folder.extend(["/", name]);
        if entry.is_folder() && !is_deepest {
            notes += count(objects, folder, entry.id())?;
        } else if entry.kind().is_some() {
            notes += usize::from(is_note(folder));
        }
        folder.truncate(length);
    }
    Ok(notes)
}
