//! MemFS: an agent's memory, as Markdown files in a git repository.

mod advance;
mod bundle;
mod changes;
mod document;
mod external_edits;
mod folders;
mod forget;
mod frontmatter;
mod history;
mod maintenance;
mod manifest;
mod merge;
mod outside;
mod pack;
mod path;
mod rebase;
mod recover;
mod replica;
mod repo;
mod rewrite;
mod rules;
mod snapshot;
mod source;
mod store;
mod trailers;
mod trust;
mod warnings;
mod watch;
mod withhold;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use bundle::{bundle, init_scratch};
pub use document::Document;
pub use folders::{INBOX, LEDGER, PRIVATE};
pub use forget::may_be_forgotten_whole;
use manifest::MANIFEST;
pub use manifest::Manifest;
pub use path::{MemPath, folder};
pub use repo::{Author, Repo, Signer};
pub use rules::{Edit, MAX_FILE_BYTES};
pub use store::{RepoKind, Store};
pub use withhold::in_old_private_folder;

use crate::base::folder::Folder;
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{AgentId, Result};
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
    /// This lock is held while git repacks, since a repack during a purge would keep the purged objects.
    pub packing: Arc<tokio::sync::Mutex<()>>,
}

impl MemFs {
    pub fn new(folder: &Folder, signer: Signer, event_bus: EventBus) -> Self {
        let dirs = RepoKind::ALL.map(|repo_kind| repo_kind.dir(folder, &signer.agent));
        Self { dirs, signer, event_bus, store: Arc::default(), packing: Arc::default() }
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
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        blocking(move || this.with_blocking(work)).await
    }

    pub fn with_blocking<T>(&self, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        let mut slot = self.store.locked();
        let store = match &mut *slot {
            Some(store) => store,
            empty => empty.insert(Store::open(&self.dirs, &self.signer)?),
        };
        let before = store.revisions()?;
        let result = work(store);
        for commit in store.revisions().into_iter().flatten().filter(|after| !before.contains(after)) {
            self.event_bus.publish(&Event::Memory { agent: self.signer.agent.clone(), commit });
        }
        result
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/memory_files.rs"]
mod fuzz;
#[cfg(test)]
mod tests;
