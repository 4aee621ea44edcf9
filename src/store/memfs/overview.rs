//! The newest notes, and the number in each folder, at a cost that does not grow with memory.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use git2::{Odb, Oid};
use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::folders::{INBOX, LEDGER, PRIVATE, TASKS};
use super::path::is_note;
use super::snapshot::MAX_DEPTH;
use super::{MemPath, RepoKind, Store, tree};
use crate::base::protocol::Result;

/// More notes than the prompt's list of memory can show.
const RECENT: usize = 640;
/// The folders whose notes are not among the recent ones. Each has a place of its own in the prompt, or none.
const UNLISTED: [&str; 6] = ["system", "skills", TASKS, LEDGER, INBOX, PRIVATE];

#[derive(Default)]
pub struct Overview {
    /// The newest notes, with the time at which each was modified. It is `None` before the first scan.
    recent: Option<FxHashMap<String, SystemTime>>,
    /// Notes from before this time have been left out of `recent`.
    cutoff: Option<SystemTime>,
    /// The number of notes in each of the folders that were counted last, by its tree.
    counts: FxHashMap<Oid, usize>,
}

impl Overview {
    pub(super) fn begin_scan(&mut self) {
        (self.recent, self.cutoff) = (Some(FxHashMap::default()), None);
    }

    /// Notes that a file has been committed, or with `None` deleted.
    pub(super) fn note(&mut self, path: &Path, file: Option<&Metadata>) {
        let (Some(recent), Some(path)) = (&mut self.recent, path.to_str()) else { return };
        let Some(modified) =
            file.and_then(|file| file.modified().ok()).filter(|time| Some(*time) > self.cutoff)
        else {
            recent.remove(path);
            return;
        };
        if is_note(path) && path.split_once('/').is_none_or(|(folder, _)| !UNLISTED.contains(&folder)) {
            recent.insert(path.to_owned(), modified);
        }
        if recent.len() >= 2 * RECENT {
            let mut all: Vec<_> = recent.drain().collect();
            self.cutoff = Some(all.select_nth_unstable_by(RECENT, |(_, a), (_, b)| b.cmp(a)).1.1);
            all.truncate(RECENT);
            recent.extend(all);
        }
    }
}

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
