//! The history of memory as a whole: finds the repository that has a path or a commit, and asks that.

use super::store::write_or_remove;
use super::{Author, MemPath, Repo, RepoKind, Store};
use crate::base::protocol::{Change, Error, Result};

impl Store {
    /// Returns the newest changes to one file, or to the main and private repositories.
    pub fn log(&self, path: Option<&MemPath>, limit: usize) -> Result<Vec<Change>> {
        if let Some(path) = path {
            let (repo, inner) = self.repo_of(path);
            return repo.log(Some(inner), limit);
        }
        // Interleave by time, but keep each history's own order even if the clock was wrong.
        let mut private = self.repo_ref(RepoKind::Private).log(None, limit)?.into_iter().peekable();
        let mut changes = Vec::new();
        for change in self.repo_ref(RepoKind::Main).log(None, limit)? {
            changes.extend(std::iter::from_fn(|| private.next_if(|other| other.time >= change.time)));
            changes.push(change);
        }
        Ok(changes.into_iter().chain(private).take(limit).collect())
    }

    /// Returns the lines that the owner added to a file after `time`.
    pub fn owners_lines(&self, path: &MemPath, time: jiff::Timestamp) -> Result<Vec<String>> {
        let (repo, inner) = self.repo_of(path);
        repo.owners_lines(inner, time)
    }

    /// Returns a file's text as it was before `time`, and a time at which it was so.
    pub fn text_before(
        &self,
        path: &MemPath,
        time: jiff::Timestamp,
    ) -> Result<Option<(jiff::Timestamp, String)>> {
        let (repo, inner) = self.repo_of(path);
        repo.text_before(inner, time)
    }

    /// Reverts one commit with a new commit, keeping later changes.
    pub fn revert(&mut self, commit: &str, author: &Author) -> Result<String> {
        self.commit_external_edits();
        let commit = &self.current_id(commit);
        let repo = self.repo_with(commit)?;
        repo.check_is_on_a_branch()?;
        let (summary, files) = repo.revert_changes(commit)?;
        for (path, content) in &files {
            write_or_remove(&repo.dir().join(path), content.as_deref())?;
        }
        let paths: Vec<_> = files.into_iter().map(|(path, _)| path).collect();
        let reverted = repo.commit(&paths, &format!("Revert \"{summary}\""), author)?;
        reverted
            .map(|id| id.to_string())
            .ok_or_else(|| Error::Conflict("that change is already undone".into()))
    }

    /// Returns the files of the main repository that a commit changed.
    pub fn changed_by(&mut self, commit: &str) -> Result<Vec<MemPath>> {
        let commit = self.current_id(commit);
        let (_, files) = self.repo_ref(RepoKind::Main).revert_changes(&commit)?;
        Ok(files.iter().filter_map(|(path, _)| MemPath::existing(path.to_str()?)).collect())
    }

    /// Returns a commit's current id, which differs if `memory forget` has rewritten it.
    fn current_id(&mut self, commit: &str) -> String {
        if self.repos().any(|repo| repo.has_commit(commit)) {
            return commit.to_owned();
        }
        self.repos().find_map(|repo| repo.rewritten(commit)).unwrap_or_else(|| commit.to_owned())
    }

    /// Returns a commit's changes as a unified diff.
    pub fn diff(&mut self, commit: &str) -> Result<String> {
        self.repo_with(commit)?.diff(commit)
    }

    fn repo_with(&mut self, commit: &str) -> Result<&mut Repo> {
        let missing = || Error::NotFound(format!("memory has no commit {commit:?}; `memory log` lists them"));
        self.repos().find(|repo| repo.has_commit(commit)).ok_or_else(missing)
    }
}
