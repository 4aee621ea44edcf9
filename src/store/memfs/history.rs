//! Queries on a repository's history: logs, diffs, provenance and reverts.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::path::PathBuf;

use git2::{Commit, Oid};

use super::repo::{OWNER, Repo};
use super::rewrite::{oldest_first, origin};
use super::trailers::{TURN_TRAILER, outside_sources, trailers};
use crate::base::protocol::{Change, Error, Provenance, Result, TurnId};

/// A path with its new content, or with `None` if the file is to be deleted.
type File = (PathBuf, Option<Vec<u8>>);

impl Repo {
    /// Returns the provenance of the file at `path`, over its whole history.
    pub(super) fn provenance(&self, path: &str) -> Result<Provenance> {
        self.with_outside_files(|files| files.get(path).cloned().unwrap_or_default())
    }

    pub(super) fn with_outside_files<T>(
        &self,
        read: impl FnOnce(&BTreeMap<String, Provenance>) -> T,
    ) -> Result<T> {
        let Some(tip) = self.tip()? else { return Ok(read(&BTreeMap::new())) };
        Ok(read(self.outside.borrow_mut().at(&self.git, tip)?))
    }

    /// Returns the newest commits, or with `path` the newest that changed that file.
    pub fn log(&self, path: Option<&str>, limit: usize) -> Result<Vec<Change>> {
        let at =
            |commit: &Commit<'_>, path: &str| Some(commit.tree().ok()?.get_path(path.as_ref()).ok()?.id());
        let touches = |commit: &Commit<'_>| {
            // A merge that took one side's version has changed nothing itself.
            path.is_none_or(|path| match at(commit, path) {
                now if commit.parent_count() == 0 => now.is_some(),
                now => commit.parents().all(|parent| at(&parent, path) != now),
            })
        };
        let history = self.newest_first()?;
        Ok(history.filter(touches).take(limit).map(|commit| change(&commit)).collect())
    }

    /// Walks all commits lazily, newest first. libgit2's sorted walk would read the whole history up front.
    fn newest_first(&self) -> Result<impl Iterator<Item = Commit<'_>>> {
        let mut waiting = Vec::from_iter(self.head()?);
        let mut seen = HashSet::new();
        Ok(std::iter::from_fn(move || {
            // On a tie, take the commit queued first, so that neither branch runs past their common ancestor.
            let newest = (0..waiting.len()).rev().max_by_key(|index| waiting[*index].time().seconds())?;
            let commit = waiting.remove(newest);
            waiting.extend(commit.parents().filter(|parent| seen.insert(parent.id())));
            Some(commit)
        }))
    }

    pub(super) fn owners_lines(&self, path: &str, after: jiff::Timestamp) -> Result<Vec<String>> {
        let text = |commit: &Commit<'_>| {
            let blob = self.git.find_blob(commit.tree().ok()?.get_path(path.as_ref()).ok()?.id()).ok()?;
            Some(crate::base::text::decode_lossy(blob.content()).into_owned())
        };
        let history = self.newest_first()?;
        let recent = history.take_while(|commit| commit.time().seconds() > after.as_second());
        let mut lines = Vec::new();
        // Skip merges: their author is the owner too, whoever wrote their lines.
        let is_owners = |commit: &Commit<'_>| {
            commit.parent_count() < 2 && commit.author().email_bytes() == OWNER.as_bytes()
        };
        for commit in recent.filter(is_owners) {
            let old = commit.parent(0).ok().and_then(|parent| text(&parent)).unwrap_or_default();
            let (old, new): (HashSet<_>, _) = (old.lines().collect(), text(&commit).unwrap_or_default());
            lines.extend(new.lines().filter(|line| !old.contains(line)).map(str::to_owned));
        }
        Ok(lines)
    }

    /// Whether a commit has this id or id prefix.
    pub fn has_commit(&self, id: &str) -> bool {
        self.git.find_commit_by_prefix(id).is_ok()
    }

    /// Returns the current id of a commit that `memory forget` has rewritten, given its original id.
    pub fn rewritten(&self, id: &str) -> Option<String> {
        let id = id.parse::<Oid>().ok()?;
        let history = oldest_first(&self.git, self.tip().ok()??, None).ok()?;
        let was_it = |new: &Oid| self.git.find_commit(*new).is_ok_and(|commit| origin(&commit) == id);
        history.into_iter().rfind(was_it).map(|new| new.to_string())
    }

    pub fn diff(&self, id: &str) -> Result<String> {
        let commit = self.git.find_commit_by_prefix(id)?;
        let before = commit.parent(0).and_then(|parent| parent.tree()).ok();
        let mut patch = Vec::new();
        self.git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?.print(
            git2::DiffFormat::Patch,
            |_, _, line| {
                patch.extend(Some(line.origin() as u8).filter(|origin| b"+- ".contains(origin)));
                patch.extend(line.content());
                true
            },
        )?;
        Ok(crate::base::text::clip(&String::from_utf8_lossy(&patch), super::MAX_FILE_BYTES)
            .replace('\0', "\u{fffd}"))
    }

    /// Returns a commit's summary, and the file changes that would revert it.
    pub fn without(&self, id: &str) -> Result<(String, Vec<File>)> {
        let commit = self.git.find_commit_by_prefix(id)?;
        let head = self.head()?.ok_or_else(|| Error::NotFound("memory is empty".into()))?;
        let merged = self.git.revert_commit(&commit, &head, u32::from(commit.parent_count() > 1), None)?;
        if merged.has_conflicts() {
            return Err(Error::Conflict(
                "the same lines have changed since; revert the later change first, or edit the file".into(),
            ));
        }
        let diff = self.git.diff_tree_to_index(Some(&head.tree()?), Some(&merged), None)?;
        let file = |delta: git2::DiffDelta<'_>| {
            let blob = Some(delta.new_file().id())
                .filter(|id| *id != Oid::ZERO_SHA1)
                .map(|id| self.git.find_blob(id))
                .transpose()?;
            let path = delta.new_file().path().map(PathBuf::from).unwrap_or_default();
            let content = match blob.map(|blob| blob.content().to_vec()) {
                content if !self.has_secret(&path) => content,
                Some(new) => {
                    Some(self.with_edits(&path, self.git.find_blob(delta.old_file().id())?.content(), new)?)
                }
                None => {
                    let why = format!("{} now holds a key, of which git has no copy", path.display());
                    return Err(Error::Conflict(why));
                }
            };
            Ok((path, content))
        };
        Ok((change(&commit).summary, diff.deltas().map(file).collect::<Result<_>>()?))
    }
}

fn change(commit: &Commit<'_>) -> Change {
    let message = String::from_utf8_lossy(commit.message_bytes());
    Change {
        commit: commit.id().to_string(),
        time: jiff::Timestamp::from_second(commit.time().seconds()).unwrap_or_default(),
        author: String::from_utf8_lossy(commit.author().name_bytes()).into_owned(),
        summary: message.lines().next().unwrap_or_default().to_owned(),
        turn: trailers(commit, TURN_TRAILER).into_iter().find(|turn| !turn.is_empty()).map(TurnId::from),
        outside: outside_sources(commit),
    }
}
