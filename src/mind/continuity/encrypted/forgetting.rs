//! Keeps each forgotten phrase, encrypted, until a sync has passed it on. Every function blocks on disk I/O.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use age::pq::{Identity, Recipient};
use serde::{Deserialize, Serialize};

use super::keys;
use super::state::State;
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::persisted;
use crate::base::protocol::{Extent, Result};
use crate::base::scrub::Scrub;
use crate::mind::continuity::leftovers;

const UNSENT: &str = "forgotten";
const ERASED: &str = "erased.json";

/// One phrase of one run of `memory forget`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forgotten {
    pub id: String,
    phrase: String,
    extent: Extent,
}

impl Forgotten {
    pub fn all_of(scrub: &Scrub) -> Vec<Self> {
        let new = |phrase: &str| Self {
            id: uuid::Uuid::now_v7().to_string(),
            phrase: phrase.to_owned(),
            extent: scrub.extent,
        };
        scrub.phrases().map(new).collect()
    }

    pub fn scrub(&self) -> Result<Scrub> {
        Ok(Scrub::of(&self.phrase)?.with(self.extent))
    }

    pub fn encrypt(&self, recipient: Recipient) -> io::Result<Vec<u8>> {
        keys::encrypt(&[recipient], &serde_json::to_vec(self)?)
    }

    pub fn decrypt(identity: &Identity, encrypted: &[u8]) -> io::Result<Self> {
        let plain =
            age::decrypt(identity, encrypted).map_err(|_| io::Error::other("it cannot be decrypted"))?;
        Ok(serde_json::from_slice(&plain)?)
    }

    fn file(&self, sync_dir: &Path) -> PathBuf {
        sync_dir.join(UNSENT).join(format!("{}.age", crate::base::text::comparable(&self.id)))
    }

    pub fn mark_sent(&self, sync_dir: &Path) -> io::Result<()> {
        disk::optional(disk::remove(&self.file(sync_dir))).map(drop)
    }
}

/// Queues phrases for the other devices of every agent that syncs encrypted, and erases them from the sync's own
/// state. `source` is the folder of the sync that brought them, if one did.
pub fn queue(folder: &Folder, all: &[Forgotten], source: Option<&Path>) -> Result<()> {
    if source.is_none() {
        leftovers::remove_sync_scratch(folder)?;
    }
    for dir in sync_dirs(folder)? {
        let identity =
            keys::load_identity(&dir).inspect_err(|error| tracing::warn!("{error}")).ok().flatten();
        let mut state = State::load(&dir)?;
        for forgotten in all {
            let is_new = Some(&*dir) != source && !state.shared.forgotten.contains(&forgotten.id);
            if let Some(identity) = identity.as_ref().filter(|_| is_new) {
                disk::replace(&forgotten.file(&dir), forgotten.encrypt(identity.to_public())?)?;
            }
            state.shared.scrub(&forgotten.scrub()?)?;
        }
        state.save(&dir)?;
    }
    Ok(())
}

/// Returns the ids of the phrases that this device has finished erasing. Erasing one again would also take what the
/// user has said since.
pub fn erased(folder: &Folder) -> io::Result<BTreeSet<String>> {
    persisted::read(&folder.state(ERASED))
}

pub fn note_erased(folder: &Folder, all: &[Forgotten]) -> io::Result<()> {
    if sync_dirs(folder)?.is_empty() {
        return Ok(());
    }
    let mut ids = erased(folder)?;
    ids.extend(all.iter().map(|forgotten| forgotten.id.clone()));
    disk::replace(&folder.state(ERASED), serde_json::to_vec(&ids)?)
}

/// An agent in the trash counts, since it may be restored.
fn sync_dirs(folder: &Folder) -> io::Result<Vec<PathBuf>> {
    let agents = [disk::children(&folder.agents())?, disk::children(&folder.root().join("trash"))?].concat();
    Ok(agents.iter().map(|agent| agent.join("sync")).filter(|dir| dir.is_dir()).collect())
}

/// Returns the phrases that no sync has passed on yet, oldest first.
pub fn unsent(sync_dir: &Path, identity: &Identity) -> io::Result<Vec<Forgotten>> {
    let read =
        |file: &PathBuf| std::fs::read(file).and_then(|bytes| Forgotten::decrypt(identity, &bytes)).at(file);
    disk::children(&sync_dir.join(UNSENT))?
        .iter()
        .filter(|file| disk::is_visible_with(file, "age"))
        .map(read)
        .collect()
}
