//! Makes a history whole again after objects are lost, so that it can be logged, exported and synced. Every commit
//! that can be read stays, and a lost version of a file or folder gives way to the one before it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use git2::{Commit, ObjectType, Oid};
use rustc_hash::{FxHashMap, FxHashSet};

use super::damaged_dir;
use super::repo::Repo;
use super::rewrite::Rewrite;
use super::stat_cache::StatCache;
use super::trailers::{OUTSIDE_FILE_TRAILER, REPAIR_TRAILER};
use super::walk::{Object, Walk};
use crate::base::protocol::{Error, Result};
use crate::base::text;

#[derive(Default)]
pub struct Loss {
    /// Each lost object, with the one that takes its place.
    substitutes: FxHashMap<Oid, Option<Oid>>,
    pub commits: usize,
    /// Whether the user has stashes. git lists them in a reflog, which a rewrite ends.
    pub has_stashes: bool,
    /// The files and folders of which a version is lost.
    paths: BTreeSet<PathBuf>,
}

impl Loss {
    pub fn is_empty(&self) -> bool {
        self.substitutes.is_empty()
    }

    /// It names no file, since the report is shown in notifications and the repository may be the private one.
    pub fn describe(&self) -> String {
        if self.commits == 0 && self.paths.is_empty() {
            return "A file of its git history was damaged, and nothing was lost.".into();
        }
        let stashes = if self.has_stashes && !self.is_empty() {
            " Of your git stashes, only the newest is left."
        } else {
            ""
        };
        let counts =
            [(self.commits, "commit", "commits"), (self.paths.len(), "file or folder", "files or folders")];
        let [commits, paths] = counts.map(|(count, one, many)| {
            (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { many }))
        });
        let paths = paths.map(|paths| format!("earlier versions of {paths}"));
        format!(
            "Part of its git history was damaged. Every note is there as it last was, but the history has lost at \
             least {}. If this agent is synced, `souveraine memory sync` brings that back. Otherwise a backup or an \
             export has it.{stashes}",
            text::list([commits, paths].into_iter().flatten()).replace(", ", " and ")
        )
    }
}

impl Repo {
    /// Reads all that the references reach, and returns what is lost of it.
    pub(super) fn lost_objects(&self) -> Result<Loss> {
        let mut loss = Loss::default();
        let mut roots = self.roots()?;
        let mut loose_ends = None;
        // The commits come first and alone, so that each path's versions are then met in one order.
        let mut seen = FxHashSet::default();
        // A reference that leads to no commit is dropped, so nothing is old enough to stand in for one.
        let mut stack: Vec<_> = roots.iter().rev().map(|id| (*id, i64::MIN)).collect();
        while let Some((id, child_time)) = stack.pop() {
            if !seen.insert(id) {
                continue;
            }
            match self.git.find_object(id, None).map(git2::Object::into_commit).map_err(Error::from) {
                Ok(Ok(commit)) => stack.extend(commit.parent_ids().map(|id| (id, commit.time().seconds()))),
                Ok(Err(_)) => {}
                Err(Error::Repository(_)) => {
                    let ends = match &mut loose_ends {
                        Some(ends) => ends,
                        none => none.insert(self.loose_ends()?),
                    };
                    loss.substitutes.insert(id, None);
                    let before = take_earlier(ends, child_time, &loss);
                    stack.extend(before.map(|id| (id, child_time)));
                    roots.extend(before);
                    loss.substitutes.insert(id, before);
                    loss.commits += 1;
                }
                Err(error) => return Err(error),
            }
        }
        // The lost versions of the path that is being visited, which wait for an older one.
        let mut waiting: (PathBuf, Vec<Oid>) = Default::default();
        Walk::new(&self.git)?.visit(&roots, &mut |Object { id, kind, path, data, .. }| {
            if waiting.0 != path || kind == ObjectType::Commit {
                waiting = (path.to_owned(), Vec::new());
            }
            match data {
                Ok(_) => loss.substitutes.extend(waiting.1.drain(..).map(|lost| (lost, Some(id)))),
                Err(Error::Repository(_)) if kind == ObjectType::Commit => {
                    loss.substitutes.entry(id).or_default();
                }
                Err(Error::Repository(_)) => {
                    loss.substitutes.insert(id, None);
                    loss.paths.insert(path.to_owned());
                    waiting.1.push(id);
                }
                Err(error) => return Err(error),
            }
            Ok(())
        })?;
        Ok(loss)
    }

    /// Returns the commits that are no parent of any other, and that a trusted key has signed, the newest first.
    /// When a commit is lost, its parent becomes one of them.
    pub(super) fn loose_ends(&self) -> Result<Vec<Commit<'_>>> {
        let objects = self.git.odb()?;
        let mut ids = FxHashSet::default();
        objects.foreach(|id| {
            ids.insert(*id);
            true
        })?;
        ids.retain(|id| objects.read_header(*id).is_ok_and(|(_, kind)| kind == ObjectType::Commit));
        let mut commits: Vec<_> = ids.into_iter().filter_map(|id| self.git.find_commit(id).ok()).collect();
        let parents: FxHashSet<_> = commits.iter().flat_map(Commit::parent_ids).collect();
        let trusted = self.trusted_keys()?;
        commits.retain(|commit| {
            !parents.contains(&commit.id())
                && self.signing_key(commit.id()).is_some_and(|key| trusted.contains(&key))
        });
        commits.sort_by_key(|commit| std::cmp::Reverse((commit.time().seconds(), commit.id())));
        Ok(commits)
    }

    /// Rewrites every branch and tag without the lost objects, and sets the old objects aside.
    pub(super) fn rewrite_around(&mut self, loss: Loss) -> Result<()> {
        let has_outside_files = !self.outside.borrow_mut().last_known(&self.git).is_empty();
        let message = self.repair_message(&loss);
        if loss.is_empty() {
            let is_needed = loss.commits > 0 && has_outside_files;
            return if is_needed { self.commit_repair(self.tip()?, &message) } else { Ok(()) };
        }
        let rewrite = Rewrite { substitutes: loss.substitutes, ..Rewrite::default() };
        self.rewrite_other_refs(&rewrite)?;
        let rewritten = self.tip()?.map(|tip| self.rewrite(tip, &rewrite)).transpose()?;
        self.commit_repair(rewritten, &message)?;
        // A sync fetches only what is not here, so the commits that have holes must go.
        let git_dir = self.git.path().to_owned();
        let mut old_files = self.repack()?;
        old_files.extend(Some(git_dir.join("logs")).filter(|logs| logs.exists()));
        old_files.iter().try_for_each(|file| damaged_dir::set_aside(&git_dir, file))?;
        self.stats = StatCache::default();
        self.begin_reflog().and_then(|()| self.reopen())
    }

    /// Moves the branch to a commit on top of `parent` that changes no file.
    fn commit_repair(&mut self, parent: Option<Oid>, message: &str) -> Result<()> {
        let tree = match parent {
            Some(parent) => self.git.find_commit(parent)?.tree_id(),
            None => self.git.treebuilder(None)?.write()?,
        };
        let commit = self.sign_as_owner(message, tree, parent.as_slice())?;
        self.move_branch(self.tip()?, commit, "Repair")
    }

    /// The message lists the files that came from outside text, since the commits that said so may be lost.
    fn repair_message(&self, loss: &Loss) -> String {
        let mut message = "Repair the history\n\n".to_owned();
        for (path, provenance) in self.outside.borrow_mut().last_known(&self.git) {
            for source in provenance.sources() {
                let _ = writeln!(message, "{OUTSIDE_FILE_TRAILER}{}", serde_json::json!([path, source]));
            }
        }
        format!("{message}{REPAIR_TRAILER}{}", loss.substitutes.len())
    }
}

/// Takes the newest of `ends` that is not after `time`, and that leads to none of the commits that are known to be
/// lost. Those come after it, so it would make a cycle.
fn take_earlier(ends: &mut Vec<Commit<'_>>, time: i64, loss: &Loss) -> Option<Oid> {
    let leads_to_loss = |end: &Commit<'_>| {
        let (mut stack, mut seen) = (vec![end.clone()], FxHashSet::default());
        while let Some(commit) = stack.pop() {
            if commit.parent_ids().any(|parent| loss.substitutes.contains_key(&parent)) {
                return true;
            }
            stack.extend(commit.parents().filter(|parent| seen.insert(parent.id())));
        }
        false
    };
    let place = ends.iter().position(|end| end.time().seconds() <= time && !leads_to_loss(end))?;
    Some(ends.remove(place).id())
}
