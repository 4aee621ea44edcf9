//! Carries out a plan in two steps: `clear` moves each old file to its slot, and `fill` moves each new file from
//! its slot. Either step can be taken back from any point. Every function blocks on disk I/O.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use super::plan::{Change, Plan};
use super::slots::{CLEARED, Slots};
use super::transfer::{OWNER, move_file, set_mode};
use super::version::{self, LinkCheck, Version};
use crate::base::disk::{self, At};

/// What to do about a path that is not as the plan expects.
#[derive(Clone, Copy, PartialEq)]
enum OnSurprise {
    Fail,
    /// The plan was carried out only in part, so surprises are expected.
    Skip,
}

/// Applies the whole plan. After an error, call `roll_back`.
pub fn apply(plan: &Plan, slots: &Slots) -> io::Result<()> {
    clear(plan, slots, OnSurprise::Fail)?;
    File::create(slots.beside(CLEARED))?;
    fill(plan, slots, OnSurprise::Fail)?;
    sync(plan, slots)
}

/// Takes back whatever `apply` has done. It can itself be interrupted and run again.
pub fn roll_back(plan: Plan, slots: &Slots) -> io::Result<()> {
    let reverse = plan.reversed();
    if slots.beside(CLEARED).exists() {
        clear(&reverse, slots, OnSurprise::Skip)?;
        fs::remove_file(slots.beside(CLEARED))?;
    }
    fill(&reverse, slots, OnSurprise::Skip)?;
    reverse.0.iter().try_for_each(|change| rescue(change, slots))?;
    sync(&reverse, slots)
}

/// Syncs each file system that the plan touches, so that a power cut cannot leave it half applied once its journal
/// is gone. A plan may have half a million paths, which are too many to sync one by one.
fn sync(plan: &Plan, slots: &Slots) -> io::Result<()> {
    let folders: HashSet<_> = plan.paths().filter_map(Path::parent).chain([&*slots.0]).collect();
    let mut devices = HashSet::new();
    for folder in folders {
        // A folder that the plan has removed or closed is on the file system of one that it has not.
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(open) = rustix::fs::open(folder, flags, Mode::empty()) else { continue };
        if devices.insert(rustix::fs::fstat(&open)?.st_dev) {
            rustix::fs::syncfs(&open).map_err(io::Error::from).at(folder)?;
        }
    }
    Ok(())
}

/// Puts an old file beside its place, if something else has taken that meanwhile.
fn rescue(Change { path, after, .. }: &Change, slots: &Slots) -> io::Result<()> {
    let is_stranded =
        |old: &&Version| !old.is_folder() && slots.path(old).symlink_metadata().is_ok() && !old.is_at(path);
    let Some(old) = after.as_ref().filter(is_stranded) else { return Ok(()) };
    let folder =
        path.ancestors().skip(1).find(|dir| dir.is_dir() && disk::resolve(dir) == *dir).unwrap_or(path);
    let beside = folder
        .join(path.file_name().unwrap_or_default())
        .with_added_extension(format!("recovered-{}", old.slot));
    tracing::warn!("{} was taken, so its old content is now in {}", path.display(), beside.display());
    move_file(&slots.path(old), &beside).at(&beside)
}

fn clear(plan: &Plan, slots: &Slots, on_surprise: OnSurprise) -> io::Result<()> {
    let mut links = LinkCheck::default();
    let old = plan.0.iter().filter_map(|change| Some((change, change.before.as_ref()?)));
    for (Change { path, .. }, folder) in
        old.clone().filter(|(_, it)| it.is_folder() && it.state.mode & OWNER != OWNER)
    {
        if !links.is_behind_link(path) && folder.is_at(path) {
            set_mode(path, folder.state.mode | OWNER)?;
        }
    }
    for (Change { path, after, .. }, before) in old.rev() {
        if links.is_behind_link(path) || !before.is_at(path) {
            on_surprise.at(path)?;
        } else if !before.is_folder() {
            // An interrupted copy between file systems leaves the file in both places.
            disk::optional(fs::remove_file(slots.path(before)))?;
            move_file(path, &slots.path(before)).at(path)?;
        } else if !after.as_ref().is_some_and(Version::is_folder) {
            remove_if_empty(path)?;
        }
    }
    Ok(())
}

/// A folder stays if it holds something that is not in the plan, such as a file that the user has added.
fn remove_if_empty(folder: &Path) -> io::Result<()> {
    match fs::remove_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => removed.at(folder),
    }
}

fn fill(plan: &Plan, slots: &Slots, on_surprise: OnSurprise) -> io::Result<()> {
    let mut links = LinkCheck::default();
    let mut folders = Vec::new();
    for (change, after) in plan.0.iter().filter_map(|change| Some((change, change.after.as_ref()?))) {
        let path = &change.path;
        let is_placed = !links.is_behind_link(path) && place(path, after, slots)?;
        if !is_placed {
            on_surprise.at(path)?;
        } else if after.is_folder() {
            folders.push((change, after));
        }
    }
    for (change, folder) in folders.into_iter().rev() {
        if let Some(time) =
            folder.modified_time().filter(|_| !change.before.as_ref().is_some_and(Version::is_folder))
        {
            // A folder's date is a nicety, which only its owner can set.
            let _ = File::open(&change.path).and_then(|folder| folder.set_modified(time));
        }
        set_mode(&change.path, folder.state.mode)?;
    }
    Ok(())
}

/// Puts `version` at `path`. Returns false if the path is taken, or if the version's slot is empty.
fn place(path: &Path, version: &Version, slots: &Slots) -> io::Result<bool> {
    if let Some(found) = version::look_up(path)? {
        return Ok(found.is_dir() && version.is_folder());
    }
    if version.is_folder() {
        return fs::create_dir_all(path).at(path).map(|()| true);
    }
    if version::look_up(&slots.path(version))?.is_none() {
        return Ok(false);
    }
    fs::create_dir_all(path.parent().unwrap_or(path)).at(path)?;
    move_file(&slots.path(version), path).at(path).map(|()| true)
}

impl OnSurprise {
    fn at(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Fail => Err(io::Error::other("something else has just changed it")).at(path),
            Self::Skip => Ok(()),
        }
    }
}
