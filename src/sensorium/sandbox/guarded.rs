//! The workspace's hidden files, which a command may not change without consent.
//!
//! Those that exist are mounted read-only. No mount can forbid a name, so one that a command
//! creates is renamed afterwards, to a name that no program acts on.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::authority::is_guarded_name;

/// bubblewrap takes only so many arguments.
const MOST: usize = 1000;
const HELD_PREFIX: &str = "unapproved";

pub struct Guarded {
    workspace: PathBuf,
    paths: Vec<PathBuf>,
    known: HashSet<Identity>,
    is_settled: bool,
}

/// Survives the renaming of a parent. A link cannot be mounted, and its number can be reused.
type Identity = (u64, u64, Option<PathBuf>);

impl Guarded {
    /// Blocks on the disk.
    pub fn survey(workspace: &Path) -> io::Result<Self> {
        let paths = find(workspace);
        if paths.len() > MOST {
            return Err(io::Error::other(
                "the workspace has too many hidden files to guard; use widen, or a smaller folder",
            ));
        }
        let known = paths.iter().filter_map(|path| identity(path)).collect();
        Ok(Self { workspace: workspace.to_owned(), paths, known, is_settled: false })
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
            let is_new =
                |path: &PathBuf| identity(path).is_some_and(|identity| !self.known.contains(&identity));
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

fn hold(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_string_lossy();
    let candidates = (1..1000)
        .map(|number| path.with_file_name(format!("{HELD_PREFIX}{number}.{}", name.trim_start_matches('.'))));
    let free = candidates.into_iter().find(|candidate| candidate.symlink_metadata().is_err())?;
    fs::rename(path, &free).ok().map(|()| free)
}

fn identity(path: &Path) -> Option<Identity> {
    path.symlink_metadata().ok().map(|meta| (meta.dev(), meta.ino(), path.read_link().ok()))
}

/// Does not look into folders that git ignores: build tools keep hidden files of their own there.
/// Caches are passed over for the same reason.
fn find(workspace: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = ignore::WalkBuilder::new(workspace);
    walk.hidden(false).require_git(false).parents(false).filter_entry(|entry| {
        entry.file_type().is_some_and(|kind| kind.is_dir()) && !is_guarded_name(entry.file_name())
    });
    for folder in walk.build().flatten() {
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
