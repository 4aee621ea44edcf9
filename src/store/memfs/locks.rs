//! Removes the lock files that a crashed git has left behind.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::disk::{self, At};
use crate::base::protocol::Result;

/// How long a program that is not git itself, such as an editor with libgit2 in it, may hold a lock.
pub const LONGEST_HELD: Duration = Duration::from_secs(1);

/// Removes the locks, unless git is running here. It first waits until each has reached `min_age`.
pub fn remove_stale(git_dir: &Path, min_age: Duration) -> Result<()> {
    let candidates = [disk::children(git_dir)?, disk::children(&git_dir.join("refs/heads"))?].concat();
    let locks = candidates.into_iter().filter(|path| path.extension().is_some_and(|end| end == "lock"));
    let modified = |lock: &Path| lock.metadata().and_then(|file| file.modified()).ok();
    let is_in_use = || is_git_running_in(git_dir.parent().unwrap_or(git_dir));
    for lock in locks {
        let Some(time) = modified(&lock).filter(|_| !is_in_use()) else { continue };
        std::thread::sleep(min_age.saturating_sub(time.elapsed().unwrap_or_default()));
        if modified(&lock) == Some(time) {
            tracing::warn!("removing {}, which was left by a crash", lock.display());
            disk::optional(fs::remove_file(&lock)).at(&lock)?;
        }
    }
    Ok(())
}

/// Looks for a git process in `dir`. A lock file names no owner, but git runs from the top of its work tree.
fn is_git_running_in(dir: &Path) -> bool {
    let is_git_here = |process: &PathBuf| {
        fs::read_to_string(process.join("comm")).is_ok_and(|name| name.trim() == "git")
            && process.join("cwd").read_link().ok() == dir.canonicalize().ok()
    };
    disk::children("/proc".as_ref()).unwrap_or_default().iter().any(is_git_here)
}
