//! Queries on a repository's history: logs, diffs, provenance and reverts.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::path::PathBuf;

use git2::{Commit, FileMode, Oid};

use super::repo::Repo;
use super::rewrite::oldest_first;
use super::signing::OWNER;
use super::snapshot::{self, Blob};
use super::trailers::{TURN_TRAILER, origin, outside_sources, trailers};
use crate::base::protocol::{Change, Error, Provenance, Result, TurnId};

/// A path with its new content, or with `None` if the file is to be deleted.
type FileChange = (PathBuf, Option<Vec<u8>>);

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
        let mut changes = Vec::new();
        let mut history = self.newest_first()?;
        while changes.len() < limit
            && let Some(commit) = history.next().transpose()?
        {
            if path.map_or(Ok(true), |path| self.changes_file(&commit, path))? {
                changes.push(change(&commit));
            }
        }
        Ok(changes)
    }

    /// Walks all commits lazily, newest first. libgit2's sorted walk would read the whole history up front.
    fn newest_first(&self) -> Result<impl Iterator<Item = Result<Commit<'_>>>> {
        let mut queue = Vec::from_iter(self.head()?);
        let mut seen = HashSet::new();
        Ok(std::iter::from_fn(move || {
            // On a tie, take the commit queued first, so that neither branch runs past their common ancestor.
            let newest = (0..queue.len()).rev().max_by_key(|index| queue[*index].time().seconds())?;
            let commit = queue.remove(newest);
            for parent in commit.parent_ids().filter(|parent| seen.insert(*parent)) {
                match self.git.find_commit(parent) {
                    Ok(parent) => queue.push(parent),
                    Err(error) => return Some(Err(error.into())),
                }
            }
            Some(Ok(commit))
        }))
    }

    /// Whether a commit changed the file at `path`. A merge that took one side's version changed nothing itself.
    fn changes_file(&self, commit: &Commit<'_>, path: &str) -> Result<bool> {
        let root = |commit: &Commit<'_>| Some(Blob { id: commit.tree_id(), mode: FileMode::Tree });
        let mut parents: Vec<_> = commit.parents().map(|parent| root(&parent)).collect();
        parents.resize(parents.len().max(1), None);
        let mut own = root(commit);
        // Most commits leave the file's folder as it is, which then need not be read.
        for name in path.split('/') {
            for entry in parents.iter_mut().chain([&mut own]) {
                *entry = snapshot::find(
                    &self.git,
                    entry.filter(|it| it.is(FileMode::Tree)).map(|it| it.id),
                    name,
                )?;
            }
            if parents.contains(&own) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the last commit's time before `time`, and a file's text then. It looks only so far back.
    pub(super) fn text_before(
        &self,
        path: &str,
        time: jiff::Timestamp,
    ) -> Result<Option<(jiff::Timestamp, String)>> {
        const MAX_COMMITS: usize = 300;
        let commit = self
            .newest_first()?
            .flatten()
            .take(MAX_COMMITS)
            .find(|it| it.time().seconds() < time.as_second());
        Ok(commit.and_then(|commit| {
            let blob = self.git.find_blob(blob_id(&commit, path)?).ok()?;
            let text = crate::base::text::decode_lossy(blob.content()).into_owned();
            Some((jiff::Timestamp::from_second(commit.time().seconds()).ok()?, text))
        }))
    }

    /// Returns the lines that the owner added to a file after this time.
    pub(super) fn owners_lines(&self, path: &str, after: jiff::Timestamp) -> Result<Vec<String>> {
        let text = |commit: &Commit<'_>| {
            let blob = self.git.find_blob(blob_id(commit, path)?).ok()?;
            Some(crate::base::text::decode_lossy(blob.content()).into_owned())
        };
        let history = self.newest_first()?.flatten();
        let recent = history.take_while(|commit| commit.time().seconds() > after.as_second());
        let mut lines = Vec::new();
        // Skip merges: their author is the owner too, whoever wrote their lines.
        let is_owners = |commit: &Commit<'_>| {
            commit.parent_count() < 2 && commit.author().email_bytes() == OWNER.as_bytes()
        };
        for commit in recent.filter(is_owners) {
            let old = commit.parent(0).ok().and_then(|parent| text(&parent)).unwrap_or_default();
            let new = text(&commit).unwrap_or_default();
            let old_lines: HashSet<_> = old.lines().collect();
            lines.extend(new.lines().filter(|line| !old_lines.contains(line)).map(str::to_owned));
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
        let is_rewrite = |new: &Oid| self.git.find_commit(*new).is_ok_and(|commit| origin(&commit) == id);
        history.into_iter().rfind(is_rewrite).map(|new| new.to_string())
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
    pub fn revert_changes(&self, id: &str) -> Result<(String, Vec<FileChange>)> {
        let commit = self.git.find_commit_by_prefix(id)?;
        let head = self.head()?.ok_or_else(|| Error::NotFound("memory is empty".into()))?;
        let merged = self.git.revert_commit(&commit, &head, u32::from(commit.parent_count() > 1), None)?;
        if merged.has_conflicts() {
            return Err(Error::Conflict(
                "the same lines have changed since; revert the later change first, or edit the file".into(),
            ));
        }
        let diff = self.git.diff_tree_to_index(Some(&head.tree()?), Some(&merged), None)?;
        let files = diff.deltas().map(|delta| self.reverted_file(&delta)).collect::<Result<Vec<_>>>()?;
        Ok((change(&commit).summary, files))
    }

    /// Returns what a revert writes for one file. It keeps any secret that is only in the work tree.
    fn reverted_file(&self, delta: &git2::DiffDelta<'_>) -> Result<FileChange> {
        let path = delta.new_file().path().map(PathBuf::from).unwrap_or_default();
        let id = delta.new_file().id();
        if id == Oid::ZERO_SHA1 {
            if self.files.has_secret(&path) {
                let why = format!("{} now holds a key, of which git has no copy", path.display());
                return Err(Error::Conflict(why));
            }
            return Ok((path, None));
        }
        let mut content = self.git.find_blob(id)?.content().to_vec();
        if self.files.has_secret(&path) {
            let committed = self.git.find_blob(delta.old_file().id())?;
            content = self.with_edits(&path, committed.content(), content)?;
        }
        Ok((path, Some(content)))
    }
}

fn blob_id(commit: &Commit<'_>, path: &str) -> Option<Oid> {
    Some(commit.tree().ok()?.get_path(path.as_ref()).ok()?.id())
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
