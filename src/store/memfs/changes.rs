//! Follows the notes from one commit to another, at a cost that follows the change and not memory's size.

use std::collections::BTreeSet;

use git2::{FileMode, Oid};
use serde::{Deserialize, Serialize};

use super::folders::INBOX;
use super::snapshot::{self, Changes};
use super::{MemPath, RepoKind, Store};
use crate::base::disk;
use crate::base::protocol::Result;

/// The file in `.git` that keeps the last result of `Store::select`.
pub const SELECTION_CACHE: &str = "souveraine-selection.json";

#[derive(Default, Serialize, Deserialize)]
struct Selection {
    /// The folder's tree when the notes were chosen.
    tree: String,
    notes: BTreeSet<String>,
}

impl Store {
    /// Returns each note that has changed since `revisions`, with its blob's id unless it was deleted.
    /// Returns `None` if that cannot be told, as after `memory forget`.
    pub fn changes_since(&self, revisions: &[&str]) -> Option<Vec<(MemPath, Option<String>)>> {
        let revisions: &[&str; 3] = revisions.try_into().ok()?;
        let mut notes = Vec::new();
        for (kind, revision) in RepoKind::ALL.into_iter().zip(revisions) {
            let repo = self.repo_ref(kind);
            let old = Some(revision).filter(|id| !id.is_empty()).map(|id| id.parse()).transpose().ok()?;
            let new = repo.tip().ok()?;
            if old == new {
                continue;
            }
            let prefix = if kind == RepoKind::Private { "private/" } else { "" };
            for (path, blob) in Changes::of_commits(&repo.git, [old, new]).ok()?.files() {
                let path = path.to_str().and_then(|path| MemPath::existing(&format!("{prefix}{path}")));
                let own =
                    path.filter(|path| !path.is_in(INBOX) && RepoKind::of(path.as_str().as_ref()).0 == kind);
                let blob = blob.filter(|blob| !blob.is(FileMode::Commit));
                notes.extend(own.map(|path| (path, blob.map(|blob| blob.id.to_string()))));
            }
        }
        Some(notes)
    }

    /// Returns the notes in a folder of the main repository that `is_wanted`. It asks only about those that have
    /// changed since the last call, so all calls must give the same folder and the same test.
    pub fn select(&self, folder: &str, is_wanted: impl Fn(&MemPath) -> bool) -> Result<Vec<MemPath>> {
        let repo = self.repo_ref(RepoKind::Main);
        let found = snapshot::find(&repo.git, repo.root()?, folder)?;
        let Some(tree) = found.filter(|it| it.is(FileMode::Tree)).map(|it| it.id) else {
            return Ok(Vec::new());
        };
        let cache = repo.git.path().join(SELECTION_CACHE);
        let saved = std::fs::read(&cache).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut selection: Selection = saved.unwrap_or_default();
        if selection.tree != tree.to_string() {
            let since = |old: Option<Oid>| Changes::of_trees(&repo.git, [old, Some(tree)]);
            let changes = selection.tree.parse().ok().and_then(|old| since(Some(old)).ok());
            if changes.is_none() {
                selection.notes.clear();
            }
            for (name, blob) in changes.map_or_else(|| since(None), Ok)?.files() {
                let path = format!("{folder}/{}", name.display());
                selection.notes.remove(&path);
                if blob.is_some() && MemPath::existing(&path).is_some_and(|path| is_wanted(&path)) {
                    selection.notes.insert(path);
                }
            }
            selection.tree = tree.to_string();
            // A full disk must not stop a read.
            let _ = disk::replace(&cache, serde_json::json!(selection).to_string());
        }
        Ok(selection.notes.iter().filter_map(|path| MemPath::existing(path)).collect())
    }
}
