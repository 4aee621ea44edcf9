//! Protects the workspace's hidden files, which a command may not change without consent.
//!
//! Existing ones are mounted read-only. A mount cannot forbid a name, so any that a command creates are
//! renamed afterwards, to a name that no program acts on.

use std::collections::HashSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::action::authority::is_guarded_name;

/// The limit on guarded paths, since bubblewrap accepts a limited number of arguments.
const MAX_GUARDED_PATHS: usize = 1000;
const QUARANTINE_PREFIX: &str = "unapproved";

pub struct Guarded {
    workspace: PathBuf,
    paths: Vec<PathBuf>,
    known: HashSet<Identity>,
    /// The locations of the read-only mounts. Only a process outside the sandbox can put a new file there.
    mounted: HashSet<(PathBuf, Option<Identity>)>,
    has_quarantined: bool,
}

/// A file's device, inode and symlink target, which survive the renaming of a parent. The target is needed
/// because a symlink cannot be mounted, so its inode number can be reused.
type Identity = (u64, u64, Option<PathBuf>);

impl Guarded {
    /// Records the guarded paths that exist before a command runs. Blocks on disk I/O.
    pub fn scan(workspace: &Path) -> io::Result<Self> {
        let paths = find(workspace);
        if paths.len() > MAX_GUARDED_PATHS {
            return Err(io::Error::other(
                "the workspace has too many hidden files to guard; use widen, or a smaller folder",
            ));
        }
        let known = paths.iter().filter_map(|path| identity(path)).collect();
        let mounted = paths.iter().filter(|path| !path.is_symlink()).map(|path| location(path)).collect();
        Ok(Self { workspace: workspace.to_owned(), paths, known, mounted, has_quarantined: false })
    }

    pub fn mountable(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| !path.is_symlink())
    }

    /// Renames the guarded files that the command created, and returns their new names. Blocks on disk I/O.
    pub fn quarantine_new_files(&mut self) -> Vec<String> {
        self.has_quarantined = true;
        let mut quarantined = Vec::new();
        // Repeat, since renaming a folder or a new .gitignore can reveal more files.
        loop {
            let is_new = |path: &PathBuf| {
                identity(path).is_some_and(|identity| !self.known.contains(&identity))
                    && !self.mounted.contains(&location(path))
            };
            let renamed: Vec<_> = find(&self.workspace)
                .into_iter()
                .filter(is_new)
                .filter_map(|path| quarantine(&path))
                .collect();
            if renamed.is_empty() {
                return quarantined;
            }
            quarantined.extend(
                renamed
                    .iter()
                    .map(|path| path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()),
            );
        }
    }
}

/// Renames new files on drop too, since a stopped turn drops the command before it ends.
impl Drop for Guarded {
    fn drop(&mut self) {
        if !self.has_quarantined {
            self.quarantine_new_files();
        }
    }
}

/// Renames a guarded file. A folder that the command made unreadable is unlocked instead, for the next scan.
fn quarantine(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?;
    if !is_guarded_name(name) {
        return unlock(path).then(|| path.to_owned());
    }
    let name = name.to_string_lossy();
    let mut candidates = (1..u32::MAX).map(|number| {
        path.with_file_name(format!(
            "{QUARANTINE_PREFIX}{number}.{}",
            crate::base::text::headline(name.trim_start_matches('.'), 50)
        ))
    });
    let free = candidates.find(|candidate| candidate.symlink_metadata().is_err())?;
    unlock(path.parent()?);
    fs::rename(path, &free).ok().map(|()| free)
}

/// Restores the owner's permissions on a folder, and returns whether that changed anything.
fn unlock(folder: &Path) -> bool {
    let mode = folder.metadata().map_or(0o700, |folder| folder.mode());
    mode & 0o700 != 0o700 && fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)).is_ok()
}

/// Identifies a location by its path and its parent folder's identity.
fn location(path: &Path) -> (PathBuf, Option<Identity>) {
    (path.to_owned(), path.parent().and_then(identity))
}

fn identity(path: &Path) -> Option<Identity> {
    path.symlink_metadata().ok().map(|meta| (meta.dev(), meta.ino(), path.read_link().ok()))
}

/// Finds the guarded paths, and any folder that cannot be searched. It skips caches and git-ignored folders,
/// since build tools keep hidden files of their own there.
fn find(workspace: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = ignore::WalkBuilder::new(workspace);
    walk.hidden(false).require_git(false).parents(false).filter_entry(|entry| {
        entry.file_type().is_some_and(|kind| kind.is_dir()) && !is_guarded_name(entry.file_name())
    });
    for folder in walk.build().flatten() {
        if folder.metadata().is_ok_and(|folder| folder.mode() & 0o500 != 0o500) {
            found.push(folder.path().to_owned());
        }
        let children = fs::read_dir(folder.path()).into_iter().flatten().flatten();
        let is_cache = |child: &fs::DirEntry| child.file_name().as_encoded_bytes().ends_with(b"cache");
        found.extend(
            children
                .filter(|child| is_guarded_name(&child.file_name()) && !is_cache(child))
                .map(|child| child.path()),
        );
    }
    found
}
