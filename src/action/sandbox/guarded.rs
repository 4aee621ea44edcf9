//! The workspace's hidden files, which a command may not change without consent.
//!
//! Those that exist are mounted read-only. No mount can forbid a name, so one that a command
//! creates is renamed afterwards, to a name that no program acts on.

use std::collections::HashSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::action::authority::is_guarded_name;

/// bubblewrap takes only so many arguments.
const MAX_GUARDED_PATHS: usize = 1000;
const HELD_PREFIX: &str = "unapproved";

pub struct Guarded {
    workspace: PathBuf,
    paths: Vec<PathBuf>,
    known: HashSet<Identity>,
    /// Where the mounts are. Only someone outside the sandbox can put a new file there.
    mounted: HashSet<(PathBuf, Option<Identity>)>,
    is_settled: bool,
}

/// Survives the renaming of a parent. A link cannot be mounted, and its number can be reused.
type Identity = (u64, u64, Option<PathBuf>);

impl Guarded {
    /// Blocks on the disk.
    pub fn survey(workspace: &Path) -> io::Result<Self> {
        let paths = find(workspace);
        if paths.len() > MAX_GUARDED_PATHS {
            return Err(io::Error::other(
                "the workspace has too many hidden files to guard; use widen, or a smaller folder",
            ));
        }
        let known = paths.iter().filter_map(|path| identity(path)).collect();
        let mounted = paths.iter().filter(|path| !path.is_symlink()).map(|path| spot(path)).collect();
        Ok(Self { workspace: workspace.to_owned(), paths, known, mounted, is_settled: false })
    }

    pub fn mountable(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| !path.is_symlink())
    }

    /// Gives the new names. Blocks on the disk.
    pub fn hold_newcomers(&mut self) -> Vec<String> {
        self.is_settled = true;
        let mut held = Vec::new();
        // Holding a folder, or a new .gitignore, can bring more to light.
        loop {
            let is_new = |path: &PathBuf| {
                identity(path).is_some_and(|identity| !self.known.contains(&identity))
                    && !self.mounted.contains(&spot(path))
            };
            let renamed: Vec<_> =
                find(&self.workspace).into_iter().filter(is_new).filter_map(|path| hold(&path)).collect();
            if renamed.is_empty() {
                return held;
            }
            held.extend(
                renamed
                    .iter()
                    .map(|path| path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()),
            );
        }
    }
}

/// A stopped turn drops the command before its end.
impl Drop for Guarded {
    fn drop(&mut self) {
        if !self.is_settled {
            self.hold_newcomers();
        }
    }
}

/// A folder that the command locked is opened again, for the next look to go into.
fn hold(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?;
    if !is_guarded_name(name) {
        return unlock(path).then(|| path.to_owned());
    }
    let name = name.to_string_lossy();
    let mut candidates = (1..u32::MAX).map(|number| {
        path.with_file_name(format!(
            "{HELD_PREFIX}{number}.{}",
            crate::base::text::headline(name.trim_start_matches('.'), 50)
        ))
    });
    let free = candidates.find(|candidate| candidate.symlink_metadata().is_err())?;
    unlock(path.parent()?);
    fs::rename(path, &free).ok().map(|()| free)
}

/// Tells whether it changed anything.
fn unlock(folder: &Path) -> bool {
    let mode = folder.metadata().map_or(0o700, |folder| folder.mode());
    mode & 0o700 != 0o700 && fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)).is_ok()
}

/// A name in one particular folder.
fn spot(path: &Path) -> (PathBuf, Option<Identity>) {
    (path.to_owned(), path.parent().and_then(identity))
}

fn identity(path: &Path) -> Option<Identity> {
    path.symlink_metadata().ok().map(|meta| (meta.dev(), meta.ino(), path.read_link().ok()))
}

/// Does not look into folders that git ignores: build tools keep hidden files of their own there.
/// Caches are passed over for the same reason. A folder that cannot be searched is found itself.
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
