//! Tells whether a git repository has moved on since a plan changed it. A later commit, branch or staged file
//! may need the objects that the plan added, so an undo must then leave all of `.git` alone.

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::plan::Plan;
use crate::action::user_file;
use crate::base::text;

/// The files and folders through which git reaches its objects, apart from the index.
const ROOTS: [&str; 5] = ["HEAD", "packed-refs", "refs", "reftable", "worktrees"];

/// Returns the `.git` folder that `path` is or is in.
pub fn git_dir(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| dir.ends_with(".git"))
}

/// Hashes the references and the staged files of each repository in the plan. Blocks on disk I/O.
pub fn hash(plan: &Plan) -> String {
    let mut hasher = Sha256::new();
    let in_git = plan.paths().filter(|path| git_dir(path).is_some());
    let folders: BTreeSet<_> =
        in_git.flat_map(|path| path.ancestors().take_while(|dir| git_dir(dir).is_some())).collect();
    // A submodule's repository lies inside that of its project.
    for dir in folders.into_iter().filter(|dir| dir.ends_with(".git") || dir.join("objects").is_dir()) {
        for root in ROOTS {
            let walk = ignore::WalkBuilder::new(dir.join(root))
                .standard_filters(false)
                .sort_by_file_name(Ord::cmp)
                .build();
            for file in walk.flatten().map(ignore::DirEntry::into_path) {
                let Ok(opened) = user_file::open(&file) else { continue };
                hasher.update(file.as_os_str().as_encoded_bytes());
                hasher.update(user_file::read_all(opened, user_file::MAX_BYTES).unwrap_or_default());
            }
        }
        hasher.update(staged(&dir.join("index")).unwrap_or_default());
    }
    text::hex(&hasher.finalize()[..8])
}

/// Hashes what an index has staged. Its own bytes change with each `git status`. Blocks on disk I/O.
pub fn staged(index: &Path) -> Option<Vec<u8>> {
    let mut hasher = Sha256::new();
    for entry in git2::Index::open(Some(index).filter(|file| file.is_file())?).ok()?.iter() {
        hasher.update(entry.path);
        hasher.update(entry.id.as_bytes());
        hasher.update(
            [entry.mode, entry.flags.into(), entry.flags_extended.into()].map(u32::to_le_bytes).concat(),
        );
    }
    Some(hasher.finalize().to_vec())
}
