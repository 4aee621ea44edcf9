//! Reads the upper layers of a command's overlays into a plan. The cost follows what changed, and not the size
//! of the workspace. Every function blocks on disk I/O.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::change_set::{ChangeSet, Layer};
use super::moves;
use super::plan::{Change, Plan};
use super::slots::Slots;
use super::transfer::{OWNER, set_mode};
use super::version::{self, Version};
use crate::action::user_file;
use crate::base::disk::{self, At};

const MAX_CHANGES: usize = 500_000;
const MAX_DEPTH: usize = 200;
/// The prefix of the extended attributes in which overlayfs keeps its own notes.
const OVERLAY_ATTRIBUTES: &str = "user.overlay.";
/// Editors fetch by themselves, and nothing is lost with this file.
const FETCH_HEAD: &str = ".git/FETCH_HEAD";

pub struct Scan {
    pub plan: Plan,
    /// The paths in the plan that something else has changed while the command ran.
    pub conflicts: Vec<PathBuf>,
}

struct Scanner<'a> {
    slots: &'a Slots,
    changes: Vec<Change>,
    conflicts: Vec<PathBuf>,
    numbers: std::ops::RangeFrom<usize>,
    /// When the command ran, by the clock that dates files.
    during: std::ops::RangeInclusive<i64>,
}

/// Moves the command's files out of `layers` into the set's slots, and returns what they would change.
pub fn scan(set: &ChangeSet, layers: &[Layer]) -> io::Result<Scan> {
    let during = set.created + 1..=set.slots.create()?;
    let slots = &set.slots;
    let mut scanner = Scanner { slots, changes: Vec::new(), conflicts: Vec::new(), numbers: 0.., during };
    for layer in layers {
        set_mode(&layer.upper, OWNER)?;
        scanner.folder(&layer.lower, Some(&layer.upper), Lower::Merged, 0)?;
    }
    let Scanner { mut changes, mut conflicts, .. } = scanner;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    moves::find(&mut changes, slots)?;
    conflicts.retain(|path| changes.binary_search_by(|change| change.path.cmp(path)).is_ok());
    Ok(Scan { plan: Plan(changes), conflicts })
}

/// What has become of the real folder's contents.
#[derive(Clone, Copy, PartialEq)]
enum Lower {
    /// They stay, unless the upper folder has the same name.
    Merged,
    Removed,
    /// There was no such folder.
    Absent,
}

impl Scanner<'_> {
    fn folder(&mut self, real: &Path, upper: Option<&Path>, lower: Lower, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH || self.changes.len() > MAX_CHANGES {
            return Err(io::Error::other("it changed over 500,000 paths, or folders over 200 deep"));
        }
        let mut names = BTreeSet::new();
        for dir in upper.into_iter().chain((lower == Lower::Removed).then_some(real)) {
            names.extend(disk::children(dir)?.iter().filter_map(|path| Some(path.file_name()?.to_owned())));
        }
        for name in names {
            let upper = upper.map(|dir| dir.join(&name));
            self.path(real.join(&name), upper.as_deref(), lower, depth)?;
        }
        Ok(())
    }

    fn path(
        &mut self,
        real: PathBuf,
        upper: Option<&Path>,
        in_parent: Lower,
        depth: usize,
    ) -> io::Result<()> {
        let old = if in_parent == Lower::Absent { None } else { version::look_up(&real)? };
        let new =
            upper.map(version::look_up).transpose()?.flatten().filter(|found| !is_whiteout_or_socket(found));
        let before = old.as_ref().map(|found| self.displace(&real, found)).transpose()?;
        let after = upper.zip(new).map(|(upper, found)| self.stage(upper, &found)).transpose()?;
        let old_folder = before.as_ref().filter(|version| version.is_folder());
        let upper_folder = upper.filter(|_| after.as_ref().is_some_and(Version::is_folder));
        let lower = match (old_folder, upper_folder) {
            (None, _) => Lower::Absent,
            (Some(_), Some(upper)) if in_parent == Lower::Merged && !is_opaque(upper) => Lower::Merged,
            (Some(_), _) => Lower::Removed,
        };
        if old_folder.is_some() || upper_folder.is_some() {
            let mode = old_folder.map_or(OWNER, |folder| folder.state.mode);
            while_readable(&real, mode, || self.folder(&real, upper_folder, lower, depth + 1))?;
        }
        // A read-only folder is listed even if it stays, since it must be opened for the changes in it.
        let stays = old_folder
            .zip(after.as_ref())
            .is_some_and(|(old, new)| old.state == new.state && old.state.mode & OWNER == OWNER);
        if !stays && (before.is_some() || after.is_some()) {
            self.changes.push(Change { path: real, before, after });
        }
        Ok(())
    }

    fn displace(&mut self, real: &Path, metadata: &Metadata) -> io::Result<Version> {
        if !metadata.is_dir()
            && !real.ends_with(FETCH_HEAD)
            && self.during.contains(&version::changed(metadata))
        {
            self.conflicts.push(real.to_owned());
        }
        Version::read(real, metadata, self.numbers.next().unwrap_or_default())
    }

    fn stage(&mut self, upper: &Path, metadata: &Metadata) -> io::Result<Version> {
        let version = Version::read(upper, metadata, self.numbers.next().unwrap_or_default())?;
        if metadata.is_dir() {
            set_mode(upper, OWNER)?;
            return Ok(version);
        }
        if metadata.is_file() {
            remove_overlay_attributes(upper, version.state.mode).at(upper)?;
        }
        fs::rename(upper, self.slots.path(&version)).at(upper)?;
        Ok(version)
    }
}

/// A whiteout is how an overlay marks a deletion. A socket is useless once its command has ended.
fn is_whiteout_or_socket(metadata: &Metadata) -> bool {
    (metadata.file_type().is_char_device() && metadata.rdev() == 0) || metadata.file_type().is_socket()
}

/// Whether the folder was deleted and made again, so that it hides the real one's contents.
fn is_opaque(upper: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(upper, format!("{OVERLAY_ATTRIBUTES}opaque"), &mut value[..]).is_ok()
        && value == *b"y"
}

fn remove_overlay_attributes(file: &Path, mode: u32) -> io::Result<()> {
    for name in user_file::attribute_names(file)? {
        if name.as_encoded_bytes().starts_with(OVERLAY_ATTRIBUTES.as_bytes()) {
            set_mode(file, OWNER)?;
            rustix::fs::lremovexattr(file, &*name)?;
            set_mode(file, mode)?;
        }
    }
    Ok(())
}

/// Runs `work` while the owner can list `folder`, whose mode is `mode`.
fn while_readable(folder: &Path, mode: u32, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    if mode & 0o500 == 0o500 {
        return work();
    }
    set_mode(folder, mode | OWNER)?;
    work().and(set_mode(folder, mode))
}
