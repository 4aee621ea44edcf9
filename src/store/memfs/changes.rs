//! Lists the notes that differ between two commits, at a cost that follows the change and not memory's size.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid, Repository};

use super::folders::INBOX;
use super::snapshot::MAX_DEPTH;
use super::{MemPath, RepoKind, Store};

impl Store {
    /// Returns each note that has changed since `revisions`, with its blob's id unless it was deleted.
    /// Returns `None` if that cannot be told, as after `memory forget`.
    pub fn changes_since(&self, revisions: &[&str]) -> Option<Vec<(MemPath, Option<String>)>> {
        let revisions: &[&str; 3] = revisions.try_into().ok()?;
        let mut notes = Vec::new();
        for (kind, revision) in RepoKind::ALL.into_iter().zip(revisions) {
            let repo = self.repo_ref(kind);
            let tree = |commit: Oid| repo.git.find_commit(commit).map(|commit| commit.tree_id());
            let old = Some(revision).filter(|id| !id.is_empty()).map(|id| id.parse().and_then(tree));
            let new = repo.tip().ok()?.map(tree);
            let prefix = if kind == RepoKind::Private { "private/" } else { "" };
            let mut files = Vec::new();
            compare(&repo.git, [old.transpose().ok()?, new.transpose().ok()?], prefix, &mut files).ok()?;
            let changed =
                files.into_iter().filter_map(|(path, blob)| Some((MemPath::existing(&path)?, blob)));
            let own = changed
                .filter(|(path, _)| !path.is_in(INBOX) && RepoKind::of(path.as_str().as_ref()).0 == kind);
            notes.extend(own.map(|(path, blob)| (path, blob.map(|id| id.to_string()))));
        }
        Some(notes)
    }
}

/// libgit2's own diff reads every tree, even those that are the same on both sides.
fn compare(
    git: &Repository,
    trees: [Option<Oid>; 2],
    prefix: &str,
    files: &mut Vec<(String, Option<Oid>)>,
) -> Result<(), git2::Error> {
    if trees[0] == trees[1] || prefix.matches('/').count() > MAX_DEPTH {
        return Ok(());
    }
    let [old, new] = trees.map(|tree| tree.map(|id| git.find_tree(id)).transpose());
    let sides = [old?, new?];
    let mut entries = BTreeMap::<(String, bool), [Option<Oid>; 2]>::new();
    for (side, tree) in sides.iter().enumerate() {
        for entry in tree.iter().flatten().filter(|entry| entry.kind() != Some(ObjectType::Commit)) {
            let Ok(name) = str::from_utf8(entry.name_bytes()) else { continue };
            let is_folder = entry.kind() == Some(ObjectType::Tree);
            entries.entry((name.to_owned(), is_folder)).or_default()[side] = Some(entry.id());
        }
    }
    for ((name, is_folder), ids) in entries.into_iter().filter(|(_, [old, new])| old != new) {
        if is_folder {
            compare(git, ids, &format!("{prefix}{name}/"), files)?;
        } else {
            files.push((format!("{prefix}{name}"), ids[1]));
        }
    }
    Ok(())
}
