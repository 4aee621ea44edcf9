//! MemFS: an agent's memory, as Markdown files in a git repository.

mod advance;
mod bundle;
mod changes;
mod damaged_dir;
mod delta;
mod document;
mod external_edits;
mod folders;
mod forget;
mod frontmatter;
mod git_files;
mod history;
mod index;
mod locks;
mod maintenance;
mod manifest;
mod merge;
mod objects;
mod open;
mod outside;
mod overview;
mod overview_cache;
mod pack;
mod pack_check;
mod pack_writer;
mod path;
mod purge;
mod rebase;
mod repair;
mod replica;
mod repo;
mod rewrite;
mod rewrite_commits;
mod rewrite_trees;
mod rules;
mod salvage;
mod scan;
mod signing;
mod snapshot;
mod source;
mod stat_cache;
mod store;
mod store_history;
mod trailers;
mod tree;
mod trust;
mod walk;
mod warnings;
mod withhold;
mod work_tree;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub use bundle::{bundle, init_scratch};
pub use damaged_dir::reports as repair_reports;
pub use document::Document;
pub use folders::{INBOX, LEDGER, PRIVATE, TASKS};
pub use forget::{InHistory, may_be_forgotten_whole};
pub use frontmatter::same_key;
use manifest::MANIFEST;
pub use manifest::Manifest;
pub use path::{MemPath, folder};
pub use repo::Repo;
pub use rules::{Edit, MAX_FILE_BYTES};
pub use signing::{Author, Signer};
pub use store::{RepoKind, Store};
use tokio::sync::Notify;
pub use withhold::in_old_private_folder;
pub use work_tree::MAX_STORED_BYTES;

use crate::base::folder::Folder;
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{AgentId, Error, Result};
use crate::base::sync::{Locked, blocking};

/// The paths and contents of a new agent's memory files.
pub const FIRST_FILES: [(&str, &str); 3] = [
    ("system/persona.md", include_str!("first/persona.md")),
    ("system/human.md", include_str!("first/human.md")),
    ("system/subconscious.md", include_str!("first/subconscious.md")),
];

/// The subconscious's ledgers, and what each is for.
pub const LEDGERS: [(&str, &str); 6] = [
    ("commitments", "What was promised, and whether it was done"),
    ("assumptions", "What was taken for granted without checking"),
    ("patterns", "What keeps coming back"),
    ("drift_log", "Where the agent strayed from its persona or its task"),
    ("relationships", "The people in the person's life"),
    ("infrastructure", "Tools and devices that failed or changed"),
];

/// The async handle to a `Store`. The store is opened on first use, so that the service starts quickly.
#[derive(Clone)]
pub struct MemFs {
    /// The work trees of the main, private and subconscious repositories.
    dirs: [PathBuf; 3],
    signer: Signer,
    event_bus: EventBus,
    store: Arc<Mutex<Option<Store>>>,
    /// It is set while the store is locked.
    is_deleted: Arc<AtomicBool>,
    /// Tells maintenance that the store is in use.
    used: Arc<Notify>,
    /// This lock is held while objects are written without the store's own, as by `git repack`. A purge at the same
    /// time would miss them.
    pub packing: Arc<tokio::sync::Mutex<()>>,
}

impl MemFs {
    pub fn new(folder: &Folder, signer: Signer, event_bus: EventBus) -> Self {
        let dirs = RepoKind::ALL.map(|repo_kind| repo_kind.dir(folder, &signer.agent));
        Self {
            dirs,
            signer,
            event_bus,
            store: Arc::default(),
            is_deleted: Arc::default(),
            used: Arc::default(),
            packing: Arc::default(),
        }
    }

    pub fn signer(&self) -> &Signer {
        &self.signer
    }

    pub fn dir(&self) -> &Path {
        &self.dirs[0]
    }

    /// The id of the agent whose memory this is.
    pub fn agent(&self) -> &AgentId {
        &self.signer.agent
    }

    /// Runs `work` with exclusive access to the store, and publishes an event for each changed repository.
    ///
    /// If `work` meets damage, that is repaired. `work` then runs again, unless it has committed something.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        blocking(move || this.with_blocking(work)).await
    }

    pub fn with_blocking<T>(&self, work: impl FnMut(&mut Store) -> Result<T>) -> Result<T> {
        let result = self.with_store(work);
        self.used.notify_one();
        result
    }

    /// Has `remove` take the repositories away while nothing uses them, and then refuses all use. A write that was
    /// waiting, as for consent, would otherwise create their folders again. Blocks on disk I/O.
    pub fn delete<T>(&self, remove: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
        let mut slot = self.store.locked();
        let removed = remove()?;
        *slot = None;
        self.is_deleted.store(true, Ordering::Relaxed);
        Ok(removed)
    }

    fn with_store<T>(&self, mut work: impl FnMut(&mut Store) -> Result<T>) -> Result<T> {
        let mut value = None;
        self.run(&mut |store| work(store).map(|done| value = Some(done)))?;
        Ok(value.unwrap_or_else(|| unreachable!("the work has succeeded")))
    }

    /// This is not generic, so that it is compiled once and not for each caller.
    fn run(&self, work: &mut dyn FnMut(&mut Store) -> Result<()>) -> Result<()> {
        let mut slot = self.store.locked();
        if self.is_deleted.load(Ordering::Relaxed) {
            return Err(Error::NotFound("that agent has been deleted".into()));
        }
        let store = match &mut *slot {
            Some(store) => store,
            empty => empty.insert(Store::open(&self.dirs, &self.signer).map_err(Error::into_failed)?),
        };
        let before = store.checked_revisions().map_err(Error::into_failed)?;
        let mut result = work(store);
        if matches!(result, Err(Error::Repository(_))) {
            let has_committed = store.revisions().is_ok_and(|after| after != before);
            match store.repair() {
                Ok(true) if !has_committed => result = work(store),
                Ok(_) => {}
                Err(error) => tracing::warn!("{} cannot be repaired: {error}", self.dir().display()),
            }
        }
        if store.take_flag(|repo| &mut repo.was_repaired) {
            self.event_bus.publish(&Event::Damage);
        }
        let after = store.take_flag(|repo| &mut repo.has_moved).then(|| store.revisions().ok()).flatten();
        for commit in after.into_iter().flatten().filter(|after| !before.contains(after)) {
            self.event_bus.publish(&Event::Memory { agent: self.signer.agent.clone(), commit });
        }
        result.map_err(Error::into_failed)
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/memory_files.rs"]
mod fuzz;
#[cfg(test)]
mod tests;
