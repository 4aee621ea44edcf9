//! Repairs a repository after a crash. The work tree is never modified, so no text is lost.

use std::fs;
use std::path::Path;

use git2::{ErrorCode, Index, ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult};

use crate::base::disk::{self, At};
use crate::base::protocol::Result;

/// Removes stale lock files, and object files that were created but never written.
pub fn remove_crash_leftovers(git_dir: &Path) -> Result<()> {
    let candidates = [disk::children(git_dir)?, disk::children(&git_dir.join("refs/heads"))?].concat();
    let mut leftovers: Vec<_> =
        candidates.into_iter().filter(|path| path.extension().is_some_and(|end| end == "lock")).collect();
    if !leftovers.is_empty() && is_git_running_in(git_dir.parent().unwrap_or(git_dir)) {
        return Ok(());
    }
    for shard in disk::children(&git_dir.join("objects"))? {
        if shard.file_name().is_some_and(|name| name.len() == 2) {
            let is_empty = |path: &_| fs::metadata(path).is_ok_and(|file| file.len() == 0);
            leftovers.extend(disk::children(&shard)?.into_iter().filter(is_empty));
        }
    }
    for path in leftovers {
        tracing::warn!("removing {}, which was left by a crash", path.display());
        disk::optional(fs::remove_file(&path)).at(&path)?;
    }
    Ok(())
}

/// Looks for a git process in `dir`. A lock file names no owner, but git runs from the top of its work tree.
fn is_git_running_in(dir: &Path) -> bool {
    let is_git_here = |process: &std::path::PathBuf| {
        fs::read_to_string(process.join("comm")).is_ok_and(|name| name.trim() == "git")
            && process.join("cwd").read_link().ok() == dir.canonicalize().ok()
    };
    disk::children("/proc".as_ref()).unwrap_or_default().iter().any(is_git_here)
}

/// Returns the name of the reference that `HEAD` points to.
pub fn branch(git: &Repository) -> Result<String> {
    let head = git.find_reference("HEAD")?;
    let target = head.symbolic_target_bytes().unwrap_or(b"HEAD");
    Ok(String::from_utf8_lossy(target).into_owned())
}

/// If the branch points to a damaged commit, moves it to the newest intact one in the reflog.
pub fn repair_head(git: &Repository) -> Result<()> {
    let branch = branch(git)?;
    match git.refname_to_id(&branch) {
        Ok(head) if is_intact(git, head) => return Ok(()),
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(()),
        _ => {}
    }
    let log = git.reflog(&branch)?;
    let good = log.iter().map(|entry| entry.id_new()).find(|id| is_intact(git, *id));
    let target = good.map_or_else(|| "an empty history".to_owned(), |id| format!("commit {id}"));
    tracing::warn!("the last commit in {} is damaged; going back to {target}", git.path().display());
    // libgit2 will not replace a reference that it cannot read.
    let file = git.path().join(&branch);
    match good {
        Some(good) => disk::replace(&file, format!("{good}\n"))?,
        None => drop(disk::optional(fs::remove_file(&file)).at(&file)?),
    }
    Ok(())
}

/// Opens the index, and discards it if corrupt: it is not fsynced, and holds nothing beyond the last commit.
pub fn index(git: &Repository) -> Result<Index> {
    let read = |force| git.index().and_then(|mut index| index.read(force).map(|()| index));
    read(false).or_else(|_| {
        let file = git.path().join("index");
        disk::optional(fs::remove_file(&file)).at(&file)?;
        Ok(read(true)?)
    })
}

/// Whether all of a commit's objects exist. A missing blob is restored from the work tree if possible.
fn is_intact(git: &Repository, commit: Oid) -> bool {
    let restore = |dir: &str, name: &[u8]| {
        let file = git.workdir()?.join(dir).join(str::from_utf8(name).ok()?);
        git.blob(&fs::read(file).ok()?).ok()
    };
    let check = || {
        let objects = git.odb()?;
        git.find_commit(commit)?.tree()?.walk(TreeWalkMode::PreOrder, |dir, entry| {
            let is_missing = entry.kind() == Some(ObjectType::Blob) && !objects.exists(entry.id());
            if is_missing && restore(dir, entry.name_bytes()) != Some(entry.id()) {
                TreeWalkResult::Abort
            } else {
                TreeWalkResult::Ok
            }
        })
    };
    check().is_ok()
}
