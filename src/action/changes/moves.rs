//! Recognises the files that a command only moved, or opened without changing them. An overlay copies both.
//! The original then takes the copy's place, so it keeps its hard links, and an undo needs no room for it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::plan::Change;
use super::slots::Slots;
use super::version::{State, Version};
use crate::action::user_file;

/// How many originals with the same size, date and checksum are compared with one file.
const MAX_CANDIDATES: usize = 16;

/// Gives each moved file the slot of its original, and drops the changes that change nothing.
/// Blocks on disk I/O.
pub fn find(changes: &mut Vec<Change>, slots: &Slots) -> io::Result<()> {
    let key = |version: &Version| (version.state.clone(), version.modified);
    let is_unchanged = |change: &mut Change| {
        let versions = change.before.as_ref().zip(change.after.as_ref());
        versions.is_some_and(|(old, new)| {
            new.is_file() && key(old) == key(new) && is_copy(&slots.path(new), &change.path)
        })
    };
    for after in changes.extract_if(.., is_unchanged).filter_map(|change| change.after) {
        fs::remove_file(slots.path(&after))?;
    }
    let mut originals = HashMap::<(State, i64), Vec<(PathBuf, usize)>>::new();
    for change in changes.iter().rev() {
        if let Some(before) = change.before.as_ref().filter(|version| version.is_file()) {
            originals.entry(key(before)).or_default().push((change.path.clone(), before.slot));
        }
    }
    for (path, after) in changes.iter_mut().filter_map(|change| Some((&change.path, change.after.as_mut()?)))
    {
        let Some(candidates) = originals.get_mut(&key(after)) else { continue };
        let copy = slots.path(after);
        let mut indexes: Vec<_> = (0..candidates.len()).rev().take(MAX_CANDIDATES).collect();
        // Among equal files, the one with the same name is the likeliest original.
        indexes.sort_by_key(|index| candidates[*index].0.file_name() != path.file_name());
        if let Some(index) = indexes.into_iter().find(|index| is_copy(&copy, &candidates[*index].0)) {
            fs::remove_file(copy)?;
            after.slot = candidates.remove(index).1;
        }
    }
    Ok(())
}

fn is_copy(copy: &Path, original: &Path) -> bool {
    // The command has linked a copy with several names, and the original would not have those.
    copy.symlink_metadata().is_ok_and(|metadata| metadata.nlink() == 1)
        && user_file::attributes(copy).ok() == user_file::attributes(original).ok()
        && File::open(copy)
            .ok()
            .zip(user_file::open(original).ok())
            .is_some_and(|(a, b)| have_same_bytes(a, b).unwrap_or(false))
}

fn have_same_bytes(a: File, b: File) -> io::Result<bool> {
    let [mut a, mut b] = [a, b].map(|file| BufReader::with_capacity(64 * 1024, file));
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let count = left.len().min(right.len());
        if count == 0 || left[..count] != right[..count] {
            return Ok(left == right);
        }
        a.consume(count);
        b.consume(count);
    }
}
