//! Finds the `.env` files and similar secrets that a command could otherwise read. A mount cannot match by
//! name, so each file has to be found first.

use std::fs;
use std::path::{Path, PathBuf};

use crate::action::authority::{PathPolicy, has_secret_name};
use crate::action::user_file;

/// The limit on files to hide, since bubblewrap accepts a limited number of arguments.
const MAX_FOUND: usize = 500;
const MAX_FOLDERS: usize = 200_000;
/// Folders that are skipped outside the workspace, since they hold only downloads and build output.
const GENERATED: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// Returns the resolved paths of the workspace's secrets, or `None` if there are too many.
/// Blocks on disk I/O.
pub fn in_workspace(path_policy: &PathPolicy) -> Option<Vec<PathBuf>> {
    let mut found = find(&path_policy.workspace, usize::MAX, |dir| !dir.ends_with(".git"))?;
    found.retain(|file| !is_in_git(file, &path_policy.workspace));
    Some(found)
}

/// Whether the workspace's repository has the file as it is. A command can read it there anyway, and hiding a
/// tracked file would make `git commit -a` fail.
fn is_in_git(file: &Path, workspace: &Path) -> bool {
    let check = || {
        let repository = git2::Repository::discover(file.parent()?).ok()?;
        let root =
            repository.workdir().filter(|root| root.starts_with(workspace) || workspace.starts_with(root))?;
        let staged = repository.index().ok()?.get_path(file.strip_prefix(root).ok()?, 0)?;
        let blob = repository.find_blob(staged.id).ok()?;
        Some(user_file::read_all(user_file::open(file).ok()?, blob.size()).ok()? == blob.content())
    };
    check() == Some(true)
}

/// Returns the path of the repository's `info/exclude`, and a text for it that adds the `hidden` files which git
/// does not ignore yet. Otherwise `git add -A` would fail on them. Blocks on disk I/O.
pub fn exclusions(workspace: &Path, hidden: &[PathBuf]) -> Option<(PathBuf, String)> {
    let repository = hidden.first().and_then(|_| git2::Repository::discover(workspace).ok())?;
    let inner = hidden.iter().filter_map(|path| path.strip_prefix(repository.workdir()?).ok());
    let exposed = inner.filter(|path| repository.is_path_ignored(path) == Ok(false)).filter_map(Path::to_str);
    let escape = |c: char| if "*?[\\ ".contains(c) { format!("\\{c}") } else { c.to_string() };
    let lines: Vec<_> =
        exposed.map(|path| format!("/{}\n", path.chars().map(escape).collect::<String>())).collect();
    let file = repository.commondir().join("info/exclude");
    let own = user_file::read_all(user_file::open(&file).ok()?, user_file::MAX_BYTES).ok()?;
    (!lines.is_empty()).then(|| (file, format!("{}\n{}", String::from_utf8_lossy(&own), lines.concat())))
}

/// Like `in_workspace`, for the other folders that a command works in, where `in_home` does not cover them.
/// A `.git` folder stands for its whole project.
pub fn beyond_home(folders: &[PathBuf], path_policy: &PathPolicy) -> Option<Vec<PathBuf>> {
    let roots =
        folders.iter().filter_map(|dir| if dir.ends_with(".git") { dir.parent() } else { Some(&**dir) });
    let roots = roots.filter(|root| !root.starts_with(&path_policy.home) && *root != path_policy.workspace);
    let should_enter = |dir: &Path| !dir.ends_with(".git") && dir != path_policy.workspace;
    roots.map(|root| find(root, usize::MAX, should_enter)).collect::<Option<Vec<_>>>().map(|all| all.concat())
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
        let entries = fs::read_dir(&dir);
        // A command can open a file by its name in a folder that cannot be listed.
        if entries.is_err() && rustix::fs::access(&dir, rustix::fs::Access::EXEC_OK).is_ok() {
            found.push(dir);
        }
        for entry in entries.into_iter().flatten().flatten() {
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
