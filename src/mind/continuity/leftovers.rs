//! Deletes what a killed process has left in the data folder. Every function blocks on disk I/O.

use std::io;
use std::path::Path;

use super::sweep;
use crate::base::disk::{self, At};
use crate::base::folder::Folder;

/// A killed sync may have left the log there, which this device could decrypt.
pub fn remove_sync_scratch(folder: &Folder) -> io::Result<()> {
    let dir = folder.sync_scratch();
    disk::optional(std::fs::remove_dir_all(&dir)).at(&dir).map(drop)
}

/// A draft is a copy of a file, or of a part of one, so it would keep what is being erased from that file.
pub fn remove_drafts(folder: &Folder) -> io::Result<()> {
    let roots = sweep::service_folders(folder).chain([folder.server().join("vectors")]);
    roots.filter(|root| root.is_dir()).try_for_each(|root| remove_below(&root))
}

fn remove_below(dir: &Path) -> io::Result<()> {
    for (path, kind) in disk::typed_children(dir)? {
        if kind.is_file() && disk::is_leftover(&path) {
            disk::optional(disk::remove(&path))?;
        } else if kind.is_dir() && !is_skipped(&path) {
            remove_below(&path)?;
        }
    }
    Ok(())
}

/// A purge of the repository deals with git's objects, and the rest belongs to the agent's commands.
fn is_skipped(dir: &Path) -> bool {
    dir.ends_with(".git/objects") || dir.ends_with("state/caches") || sweep::is_pending_change(dir)
}

#[cfg(test)]
#[test]
fn a_draft_that_this_process_is_writing_stays() {
    let home = tempfile::tempdir().unwrap();
    let folder = Folder::new(home.path().into(), None);
    let [ours, left] = [disk::draft_prefix(), disk::DRAFT_PREFIX].map(|it| folder.state(&format!("{it}a")));
    disk::replace(&ours, "").and_then(|()| disk::replace(&left, "")).unwrap();
    remove_drafts(&folder).unwrap();
    assert_eq!(disk::children(&folder.state("")).unwrap(), [ours]);
}
