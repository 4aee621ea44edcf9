//! MemFS: an agent's memory, as Markdown files in a git repository.

mod document;
mod path;
mod recover;
mod repo;
mod store;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use document::Document;
pub use path::{MemPath, folder};
pub use repo::{Author, Signer};
pub use store::{Edit, MAX_FILE_BYTES, Store};

use crate::nervous::{Event, Nerves};
use crate::protocol::Result;
use crate::sync::{Locked, blocking};

/// The async handle on a `Store`, which opens on first use so that the service starts at once.
#[derive(Clone)]
pub struct MemFs {
    dir: PathBuf,
    signer: Signer,
    nerves: Nerves,
    store: Arc<Mutex<Option<Store>>>,
}

impl MemFs {
    pub fn new(dir: PathBuf, signer: Signer, nerves: Nerves) -> Self {
        Self { dir, signer, nerves, store: Arc::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs `work` alone on the store, and announces any commit that it made.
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
            empty => empty.insert(Store::open(&self.dir, self.signer.clone())?),
        };
        let before = store.revision()?;
        let result = work(store);
        if let Some(commit) = store.revision().ok().filter(|after| *after != before) {
            self.nerves.publish(&Event::Memory { agent: self.signer.agent.clone(), commit });
        }
        result
    }
}

#[cfg(test)]
mod tests;
