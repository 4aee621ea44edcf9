//! A change set: the folder that holds one command's overlays while it runs, and then what its undo needs.
//! Every function blocks on disk I/O.
//!
//! The folder is named `ID.pending` while it is in use, and otherwise `ID.BYTES`. So a listing of the store is
//! enough to recover after a crash, and to keep the store within its limit.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::slots::{CLEARED, Slots};
use super::transfer::remove_tree;
use super::{apply, git_state, version};
use crate::action::retention;
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::protocol::new_id;

pub const STORE: &str = "changes";
pub const MAX_BYTES_PER_COMMAND: u64 = 2 << 30;
const MAX_BYTES_IN_ALL: u64 = 4 << 30;
const PENDING: &str = "pending";
/// The plan that is being applied. If it is there at the start, the service was killed meanwhile.
const JOURNAL: &str = "journal.json";
const LAYERS: &str = "layers";

pub struct ChangeSet {
    pub(super) slots: Slots,
    /// When the set was opened, by the clock that dates files.
    pub(super) created: i64,
}

/// The folders of one overlay. A command sees `lower`, and its changes go to `upper`.
#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub lower: PathBuf,
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// Names a plan that was applied. The trail stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    set: String,
    plan: usize,
    /// A hash of the branches and the index of each git repository that the plan changed.
    pub(super) repositories: String,
}

impl Layer {
    /// Creates the folders, inside `dir`, for an overlay on `lower`.
    pub fn create(lower: &Path, dir: &Path) -> io::Result<Self> {
        let layer = Self { lower: lower.to_owned(), upper: dir.join("upper"), work: dir.join("work") };
        [&layer.upper, &layer.work].into_iter().try_for_each(|dir| fs::create_dir_all(dir).at(dir))?;
        // The overlay's root has the mode of the upper folder.
        fs::set_permissions(&layer.upper, lower.metadata().at(lower)?.permissions())?;
        Ok(layer)
    }
}

impl ChangeSet {
    pub fn create(folder: &Folder) -> io::Result<Self> {
        disk::create_dirs(&folder.state(STORE))?;
        let dir = folder.state(STORE).join(new_id("changes")).with_extension(PENDING);
        fs::create_dir(&dir).at(&dir)?;
        Self::at(dir)
    }

    /// Opens the set of an applied plan, and returns it with that plan, or `None` if it is no longer kept.
    pub fn open(folder: &Folder, receipt: &Receipt) -> io::Result<Option<(Self, Plan)>> {
        let all = disk::children(&folder.state(STORE))?;
        let Some(dir) = all.iter().find(|dir| dir.file_stem().is_some_and(|id| *id == *receipt.set)) else {
            return Ok(None);
        };
        if size_of(dir).is_none() {
            return Err(io::Error::other("those changes are being undone already"));
        }
        disk::relocate(dir, &dir.with_extension(PENDING))?;
        let set = Self::at(dir.with_extension(PENDING))?;
        Ok(read_plan(&set.plan_file(receipt.plan))?.map(|plan| (set, plan)))
    }

    fn at(dir: PathBuf) -> io::Result<Self> {
        Ok(Self { created: version::changed(&dir.metadata().at(&dir)?), slots: Slots(dir) })
    }

    pub fn add_layers(&self, folders: &[PathBuf]) -> io::Result<Vec<Layer>> {
        let dir = self.slots.beside(LAYERS);
        folders
            .iter()
            .zip(0..)
            .map(|(lower, number)| Layer::create(lower, &dir.join(format!("{number}"))))
            .collect()
    }

    /// Applies all of the plan, or none of it.
    pub fn apply(&self, plan: &Plan) -> io::Result<Receipt> {
        let journal = self.slots.beside(JOURNAL);
        disk::optional(fs::remove_file(self.slots.beside(CLEARED)))?;
        disk::replace(&journal, serde_json::to_vec(plan)?)?;
        if let Err(error) = apply::apply(plan, &self.slots) {
            self.roll_back()?;
            return Err(error);
        }
        let number = (0..usize::MAX).find(|number| !self.plan_file(*number).exists()).unwrap_or_default();
        fs::rename(&journal, self.plan_file(number)).at(&journal)?;
        disk::sync_parent(&journal)?;
        let set = self.slots.0.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Receipt { set, plan: number, repositories: git_state::hash(plan) })
    }

    /// Deletes what an undo would need.
    pub fn discard(self) -> io::Result<()> {
        fs::remove_file(self.plan_file(0))
    }

    fn roll_back(&self) -> io::Result<()> {
        let journal = self.slots.beside(JOURNAL);
        let Some(plan) = read_plan(&journal)? else { return Ok(()) };
        apply::roll_back(plan, &self.slots)?;
        disk::remove(&journal)
    }

    fn plan_file(&self, number: usize) -> PathBuf {
        self.slots.beside(&format!("plan-{number}.json"))
    }

    fn close(&self) -> io::Result<()> {
        let dir = &self.slots.0;
        // A roll-back has failed, so the slots hold files of the user's. The next start tries again.
        if self.slots.beside(JOURNAL).exists() {
            return Ok(());
        }
        if !self.plan_file(0).exists() {
            return remove_tree(dir);
        }
        remove_tree(&self.slots.beside(LAYERS))?;
        let bytes = self.slots.bytes()? + self.plan_file(0).metadata()?.len();
        // Room is made first, so that this set is not the one to go.
        let pruned =
            prune(dir.parent().unwrap_or(dir), MAX_BYTES_IN_ALL.saturating_sub(bytes), SystemTime::now());
        fs::rename(dir, dir.with_extension(bytes.to_string())).at(dir).and(pruned)
    }
}

impl Drop for ChangeSet {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::warn!("a command's changes cannot be put away: {error}");
        }
    }
}

/// Gives the files that could not go back their names, in a folder where the user can find them.
pub fn set_aside(stranded: &[(PathBuf, PathBuf)], folder: &Folder) -> io::Result<PathBuf> {
    let dir = folder.state(STORE).join(new_id("changes"));
    let bytes: u64 =
        stranded.iter().filter_map(|(_, slot)| slot.metadata().ok()).map(|file| file.len()).sum();
    // With its size in its name, it is pruned like any change set.
    let dir = dir.with_extension(bytes.to_string());
    disk::create_dirs(&dir)?;
    for (index, (path, slot)) in stranded.iter().enumerate() {
        let mut name = std::ffi::OsString::from(format!("{}-", index + 1));
        name.push(path.file_name().unwrap_or_default());
        fs::hard_link(slot, dir.join(name)).at(path)?;
    }
    Ok(dir)
}

/// Takes back each plan that a kill has interrupted, and removes what is too old to keep.
pub fn recover(folder: &Folder) -> io::Result<()> {
    let store = folder.state(STORE);
    for dir in disk::children(&store)?.into_iter().filter(|dir| size_of(dir).is_none()) {
        if let Err(error) = ChangeSet::at(dir).and_then(|set| set.roll_back()) {
            tracing::error!("a command's interrupted changes cannot be taken back: {error}");
        }
    }
    prune(&store, MAX_BYTES_IN_ALL, SystemTime::now())
}

/// Removes the oldest sets, until the rest are young enough and fit in `max_bytes`.
pub(super) fn prune(store: &Path, max_bytes: u64, now: SystemTime) -> io::Result<()> {
    let sets: Vec<_> =
        disk::children(store)?.into_iter().filter_map(|dir| Some((size_of(&dir)?, dir))).collect();
    let mut total: u64 = sets.iter().map(|(size, _)| size).sum();
    for (size, dir) in sets {
        if total <= max_bytes && !retention::is_expired(&dir, now)? {
            break;
        }
        // Another command may be pruning too.
        if remove_tree(&dir).is_ok() || !dir.exists() {
            total -= size;
        }
    }
    Ok(())
}

/// Returns `None` for a set that is in use.
fn size_of(set: &Path) -> Option<u64> {
    set.extension()?.to_str()?.parse().ok()
}

fn read_plan(file: &Path) -> io::Result<Option<Plan>> {
    disk::read_text(file)?.map(|json| Ok(serde_json::from_str(&json)?)).transpose().at(file)
}
