//! Migrates agents from the folders of older programs, which it only reads. An agent is migrated whole or not
//! at all, and one that is already here is skipped, so an interrupted migration can be run again.

mod agent;
mod config;
mod layout;
mod memory;
mod notes;
mod salvage;

use std::path::{Path, PathBuf};

pub use config::{Models, migrate_config};
pub use layout::OldAgent;

use super::Continuity;
use crate::base::config::Environment;
use crate::base::disk::{self, At};
use crate::base::folder::{self, Folder};
use crate::base::protocol::{ImportedAgent, Result};
use crate::base::sync::blocking;

/// A callback that receives a description of each step.
pub type Progress = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

/// Returns the folders with an old layout, among the data folder, its moved-aside copies and `~/.pi/unified`.
pub fn old_folders(environment: &Environment) -> Vec<PathBuf> {
    let root = environment.data_dir().unwrap_or_default();
    let moved = (1..).map(|number| backup_path(&root, number)).take_while(|dir| dir.exists());
    let unified = environment.home().map(|home| home.join(".pi/unified"));
    [root.clone()].into_iter().chain(moved).chain(unified).filter(|dir| is_old(dir)).collect()
}

pub fn is_old(dir: &Path) -> bool {
    matches!(Folder::new(dir.to_owned(), None).check(), Err(folder::Error::Foreign(_)))
}

/// Renames the old data folder to free its path, and returns its new path.
pub fn move_aside(root: &Path) -> std::io::Result<PathBuf> {
    let place = (1..=u32::MAX)
        .map(|number| backup_path(root, number))
        .find(|dir| dir.symlink_metadata().is_err())
        .unwrap_or_default();
    std::fs::rename(root, &place).at(root)?;
    disk::sync_parent(root).map(|()| place)
}

fn backup_path(root: &Path, number: u32) -> PathBuf {
    root.with_added_extension(if number == 1 { "old".into() } else { format!("old{number}") })
}

impl Continuity {
    pub async fn migrate(&self, old: OldAgent, models: Models, progress: Progress) -> Result<ImportedAgent> {
        let _busy = self.busy.lock().await;
        let staging = self.staging().await;
        self.register_staged(blocking(move || agent::build(&staging, &old, &models, &progress)).await?).await
    }

    /// Returns a line for each old folder with agents that have not been migrated.
    pub async fn migration_hints(&self) -> Vec<String> {
        let settings = self.base.settings();
        blocking(move || {
            let has_unmigrated = |dir: &PathBuf| {
                !OldAgent::all_in(dir).is_ok_and(|all| all.iter().all(|old| old.is_in(&settings.folder)))
            };
            let dirs = old_folders(&settings.environment).into_iter().filter(has_unmigrated);
            dirs.map(|dir| {
                format!("{} holds agents that `souveraine migrate` would bring over", dir.display())
            })
            .collect()
        })
        .await
    }
}
