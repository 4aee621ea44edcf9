//! Finds the `.env` files and similar secrets that a command could otherwise read. A mount cannot match by
//! name, so each file has to be found first.

use std::fs;
use std::path::{Path, PathBuf};

use crate::action::authority::{PathPolicy, has_secret_name};

/// The limit on files to hide, since bubblewrap accepts a limited number of arguments.
const MAX_FOUND: usize = 500;
const MAX_FOLDERS: usize = 200_000;
/// Folders that are skipped outside the workspace, since they hold only downloads and build output.
const GENERATED: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// Returns the resolved paths of the workspace's secrets, or `None` if there are too many.
/// Blocks on disk I/O.
pub fn in_workspace(path_policy: &PathPolicy) -> Option<Vec<PathBuf>> {
    find(&path_policy.workspace, usize::MAX, |dir| !dir.ends_with(".git"))
}

/// Like `in_workspace`, for the rest of home, and `None` also if it has too many folders. It skips home's
/// hidden folders, which are hidden whole.
pub fn in_home(path_policy: &PathPolicy) -> Option<Vec<PathBuf>> {
    find(&path_policy.home, MAX_FOLDERS, |dir| {
        let is_generated =
            GENERATED.iter().any(|name| dir.ends_with(name)) || dir.join("CACHEDIR.TAG").exists();
        !is_generated
            && dir != path_policy.workspace
            && !dir.ends_with(".git")
            && !path_policy.hidden.iter().any(|it| it == dir)
    })
}

fn find(root: &Path, max_folders: usize, should_enter: impl Fn(&Path) -> bool) -> Option<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut unvisited = vec![root.to_owned()];
    let mut count = 0;
    while let Some(dir) = unvisited.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let path = entry.path();
            if has_secret_name(&path) {
                found.extend(path.canonicalize());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) && should_enter(&path) {
                unvisited.push(path);
            }
        }
        count += 1;
        if count > max_folders || found.len() > MAX_FOUND {
            return None;
        }
    }
    Some(found)
}
