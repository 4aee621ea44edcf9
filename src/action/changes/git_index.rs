//! Settles changes to git's index. Editors and `git status` rewrite that file all the time, which is no conflict,
//! but a file that the user has staged is one. Every method blocks on disk I/O.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use super::change_set::ChangeSet;
use super::git_state::staged;
use super::plan::{Change, Plan};
use super::version::{self, Version};
use crate::action::user_file;

const INDEX: &str = ".git/index";

/// The indexes as they were when a command began. Git replaces an index, so an open file keeps the old one.
pub struct GitIndexes(HashMap<PathBuf, File>);

impl GitIndexes {
    pub fn open(folders: &[PathBuf]) -> Self {
        let index = |folder: &PathBuf| folder.join(if folder.ends_with(".git") { "index" } else { INDEX });
        Self(
            folders
                .iter()
                .map(index)
                .filter_map(|path| Some((path.clone(), user_file::open(&path).ok()?)))
                .collect(),
        )
    }

    fn at_start(&self, index: &Path) -> Option<Vec<u8>> {
        staged(format!("/proc/self/fd/{}", self.0.get(index)?.as_raw_fd()).as_ref())
    }

    /// Removes from `conflicts` each index in which only one side has staged anything.
    pub fn settle(&self, plan: &mut Plan, conflicts: &mut Vec<PathBuf>, set: &ChangeSet) {
        plan.0.retain(|Change { path, after, .. }| {
            let Some(at) = conflicts.iter().position(|it| path.ends_with(INDEX) && it == path) else {
                return true;
            };
            let of_command = after.as_ref().and_then(|after| staged(&set.slots.path(after)));
            let [of_user, at_start] = [staged(path), self.at_start(path)];
            let is_needless = of_command.is_some() && (of_command == of_user || of_command == at_start);
            if is_needless || (of_user.is_some() && of_user == at_start) {
                conflicts.remove(at);
            }
            !is_needless
        });
    }

    /// Accepts each index that has only been refreshed since the plan was made.
    pub fn accept_refreshed(&self, plan: &mut Plan) {
        for Change { path, before, .. } in plan.0.iter_mut().filter(|change| change.path.ends_with(INDEX)) {
            if let Some(before) = before.as_mut().filter(|before| !before.is_at(path))
                && staged(path).is_some_and(|now| Some(now) == self.at_start(path))
                && let Ok(Some(metadata)) = version::look_up(path)
                && let Ok(current) = Version::read(path, &metadata, before.slot)
            {
                *before = current;
            }
        }
    }

    /// Whether the plan only refreshes an index, which is not worth an undo.
    pub fn is_only_refreshed(plan: &Plan, set: &ChangeSet) -> bool {
        let [Change { path, after: Some(after), .. }] = &plan.0[..] else { return false };
        path.ends_with(INDEX) && staged(path).is_some_and(|old| Some(old) == staged(&set.slots.path(after)))
    }
}
