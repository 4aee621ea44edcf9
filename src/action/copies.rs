//! Copies of what files held before an action changed them, for its undo.

use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use super::inverse::Inverse;
use super::retention::is_expired;
use crate::base::disk::{self, At, sha256_hex};
use crate::base::folder::Folder;
use crate::base::protocol::Effect;
use crate::store::blobs::Blobs;

const DIR: &str = "undo";

pub fn store(folder: &Folder) -> Blobs {
    Blobs::InFolder(folder.state(DIR))
}

/// Removes expired copies. Blocks on disk I/O.
pub fn prune(folder: &Folder) -> io::Result<()> {
    prune_at(&folder.state(DIR), SystemTime::now())
}

fn prune_at(copies: &Path, now: SystemTime) -> io::Result<()> {
    for copy in disk::children(copies)? {
        if is_expired(&copy, now)? {
            disk::optional(fs::remove_file(&copy)).at(&copy)?;
        }
    }
    Ok(())
}

/// Saves a copy for undo.
/// Call it before `path` changes from `old` to `new`, where `None` means no file. Blocks on disk I/O.
pub fn keep(
    folder: &Folder,
    path: &Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    effect: Effect,
) -> io::Result<Inverse> {
    prune(folder)?;
    let before = old.map(|old| store(folder).put(old)).transpose()?;
    let modified =
        path.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.try_into().ok());
    Ok(Inverse::File { path: path.to_owned(), before, left: new.map(sha256_hex), effect, modified })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_copy_outlasts_a_jump_of_the_clock_and_still_goes_in_time() {
        let dir = tempfile::tempdir().unwrap();
        let (copy, day) =
            (dir.path().join("copy"), |count: u64| SystemTime::UNIX_EPOCH + Duration::from_hours(24 * count));
        disk::replace_dated(&copy, "text", day(20_000)).unwrap();
        let is_kept_on = |count| prune_at(dir.path(), day(count)).map(|()| copy.exists()).unwrap();
        assert_eq!([23_000, 20_001, 20_031, 20_032].map(is_kept_on), [true, true, true, false]);
    }
}
