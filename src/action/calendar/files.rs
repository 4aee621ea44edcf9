//! Reads a calendar that is a file or a folder of files. Every function blocks on disk I/O.

use std::path::{Path, PathBuf};

use super::client::{MAX_BYTES, TOO_LARGE};
use super::ics;
use crate::base::disk;

/// vdirsyncer keeps a folder for each calendar, in one for each account.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 200_000;

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// The folders in which a change may be a change of the calendar.
    pub folders: Vec<PathBuf>,
    /// What cannot be listed, such as a link that leads nowhere.
    pub problems: Vec<String>,
}

pub fn list(path: &Path) -> Result<Listing, String> {
    let mut listing = Listing::default();
    if !path.metadata().map_err(|error| format!("{}: {error}", path.display()))?.is_dir() {
        listing.files.push(path.to_owned());
        return Ok(listing);
    }
    let mut walk = ignore::WalkBuilder::new(path);
    let walk =
        walk.standard_filters(false).hidden(true).max_depth(Some(MAX_DEPTH)).sort_by_file_name(Ord::cmp);
    for (count, entry) in walk.follow_links(true).build().enumerate() {
        if count == MAX_ENTRIES {
            return Err(format!("{} has over {MAX_ENTRIES} files", path.display()));
        }
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) if error.depth() == Some(0) => return Err(error.to_string()),
            Err(error) => {
                listing.problems.push(error.to_string());
                continue;
            }
        };
        if path.is_dir() {
            listing.folders.push(path);
        } else if is_calendar(&path) {
            listing.files.push(path);
        }
    }
    Ok(listing)
}

pub fn is_calendar(file: &Path) -> bool {
    file.extension().is_some_and(|it| ["ics", "ical"].iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// Returns a file's text, and takes its size from `room`.
pub fn read(file: &Path, room: &mut usize) -> Result<String, String> {
    let metadata = file.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a plain file".into());
    }
    *room = room.checked_sub(metadata.len() as usize).ok_or(TOO_LARGE)?;
    let bytes = std::fs::File::open(file).and_then(|file| disk::read_at_most(file, MAX_BYTES));
    ics::decode(&bytes.map_err(|error| error.to_string())?.ok_or(TOO_LARGE)?)
}

#[cfg(test)]
#[test]
fn a_linked_folder_is_read_and_a_dead_link_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let [all, work] = ["all", "work"].map(|name| dir.path().join(name));
    disk::replace(&work.join("a.ics"), "").and_then(|()| disk::create_dirs(&all)).unwrap();
    std::os::unix::fs::symlink(&work, all.join("work")).unwrap();
    std::os::unix::fs::symlink("nowhere", all.join("dead")).unwrap();
    let listing = list(&all).unwrap();
    assert_eq!(listing.files, [all.join("work/a.ics")]);
    assert!(matches!(&listing.problems[..], [problem] if problem.contains("dead")));
}
