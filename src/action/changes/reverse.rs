//! Builds the plan that undoes another, without whatever has changed since.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::change_set::{ChangeSet, Receipt};
use super::git_state::{self, git_dir};
use super::plan::{Change, Plan};
use super::version::{self, Content, LinkCheck, Version};

pub struct Reversal {
    pub plan: Plan,
    /// The paths that stay as they are, since they have changed, or since their copies are gone.
    pub left: Vec<PathBuf>,
    /// The earlier versions of those paths, each as its path and the file that holds it.
    pub stranded: Vec<(PathBuf, PathBuf)>,
}

/// Blocks on disk I/O.
pub fn reverse(set: &ChangeSet, applied: Plan, receipt: &Receipt) -> io::Result<Reversal> {
    let mut has_git_moved_on = git_state::hash(&applied) != receipt.repositories;
    let mut plan = applied.reversed();
    let mut links = LinkCheck::default();
    let mut is_blocked = Vec::new();
    let mut already_back = HashSet::new();
    for change in &mut plan.0 {
        let current = observe(change, &mut links)?;
        let state = |version: &Option<Version>| version.as_ref().map(|version| version.state.clone());
        let is_same = state(&current) == state(&change.before) || change.path.ends_with(".git/index");
        if !is_same && state(&current) == state(&change.after) {
            already_back.insert(change.path.clone());
        }
        has_git_moved_on |= !is_same && git_dir(&change.path).is_some();
        is_blocked.push(!is_same);
        if is_same && change.before.is_some() {
            change.before = current;
        }
    }
    let blocked = blocked_changes(&plan, &is_blocked, has_git_moved_on, set);
    let earlier = |change: &Change| {
        Some((change.path.clone(), set.slots.path(change.after.as_ref().filter(|it| it.is_file())?)))
    };
    let dropped = plan.drop_with_moves(blocked);
    let stranded = dropped.iter().filter_map(earlier);
    let stranded = stranded
        .filter(|(path, slot)| git_dir(path).is_none() && !already_back.contains(path) && slot.exists())
        .collect();
    let mut left: Vec<_> = dropped.into_iter().map(|change| change.path).collect();
    left.retain(|path| !already_back.contains(path));
    let mut left: Vec<_> = left.iter().map(|path| git_dir(path).unwrap_or(path).to_owned()).collect();
    left.dedup();
    Ok(Reversal { plan, left, stranded })
}

fn observe(change: &Change, links: &mut LinkCheck) -> io::Result<Option<Version>> {
    if links.is_behind_link(&change.path) {
        return Ok(None);
    }
    let slot = change.before.as_ref().map_or(0, |version| version.slot);
    let found = match version::look_up(&change.path) {
        // The command has closed the folder, which the plan opens again. `apply` checks the path then.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(change.before.clone()),
        found => found?,
    };
    found.map(|metadata| Version::read(&change.path, &metadata, slot)).transpose()
}

/// Returns the indexes of the changes that cannot be made.
fn blocked_changes(plan: &Plan, is_blocked: &[bool], has_git_moved_on: bool, set: &ChangeSet) -> Vec<usize> {
    let moving: HashSet<_> = plan.0.iter().filter_map(|change| Some(change.before.as_ref()?.slot)).collect();
    let is_gone = |version: &Version| {
        !version.is_folder()
            && !moving.contains(&version.slot)
            && set.slots.path(version).symlink_metadata().is_err()
    };
    // A file that stands where a folder should come back blocks all of that folder.
    let mut obstacle: Option<&Path> = None;
    let mut blocked = Vec::new();
    for (index, Change { path, after, .. }) in plan.0.iter().enumerate() {
        obstacle.take_if(|obstacle| !path.starts_with(obstacle));
        if is_blocked[index] && path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            obstacle.get_or_insert(path);
        }
        let is_in_git = has_git_moved_on && git_dir(path).is_some();
        if is_blocked[index] || is_in_git || obstacle.is_some() || after.as_ref().is_some_and(is_gone) {
            blocked.push(index);
        }
    }
    blocked
}

impl Reversal {
    /// Dates the files whose edits were taken back, since a build would skip a file that looks older than its
    /// output. A file that was moved or deleted keeps its date. Blocks on disk I/O.
    pub fn mark_as_changed(&self) {
        let placed: HashSet<_> =
            self.plan.0.iter().filter_map(|change| Some(change.after.as_ref()?.slot)).collect();
        for Change { path, before, after } in &self.plan.0 {
            let was_edited = before.as_ref().is_some_and(|it| it.is_file() && !placed.contains(&it.slot));
            if was_edited && after.as_ref().is_some_and(|it| matches!(it.state.content, Content::Crc32(_))) {
                let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
            }
        }
    }
}
