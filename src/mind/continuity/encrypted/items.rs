//! The large contents of a batch: git packs, turns and blobs. Every function blocks on disk I/O.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;

use super::batch::{Batch, Writer};
use super::fault::Attempt;
use super::scratch::Scratch;
use super::shared::Shared;
use crate::base::disk::{self, At};
use crate::base::protocol::{ConversationId, Result};
use crate::store::blobs::Blobs;
use crate::store::memfs::RepoKind;
use crate::store::record::Unsent;

/// Memory's repositories, each with its name in a batch.
pub const REPOSITORIES: [(RepoKind, &str); 3] =
    [(RepoKind::Main, "memory"), (RepoKind::Private, "private"), (RepoKind::Subconscious, "subconscious")];

pub struct Outgoing {
    pub packs: Vec<(&'static str, Vec<u8>)>,
    pub turns: Vec<(ConversationId, Unsent)>,
}

#[derive(Default)]
pub struct Incoming {
    /// Each repository's packs, oldest first.
    pub packs: BTreeMap<String, Vec<Vec<u8>>>,
    pub turns: BTreeMap<ConversationId, Vec<u8>>,
}

impl Shared {
    pub fn tip(&self, repository: &str) -> Option<Oid> {
        self.tips.get(repository)?.parse().ok()
    }
}

impl Outgoing {
    pub fn write(&self, writer: &mut Writer<'_>) -> Result<()> {
        for (repository, pack) in &self.packs {
            writer.add(&format!("pack/{repository}"), pack)?;
        }
        for (id, unsent) in &self.turns {
            writer.add(&format!("turns/{id}"), &unsent.lines)?;
            for file in &unsent.blobs {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let content = disk::optional(std::fs::read(file)).at(file)?.unwrap_or_default();
                writer.add(&format!("blob/{id}/{name}"), &content)?;
            }
        }
        Ok(())
    }
}

impl Incoming {
    /// Reads the batches, without the `deleted` conversations. Blobs are stored at once, since they are large.
    pub fn read(
        scratch: &Scratch,
        batches: &[Batch],
        deleted: &BTreeSet<ConversationId>,
        blob_store: impl Fn(&ConversationId) -> Blobs,
    ) -> Attempt<Self> {
        let mut all = Self::default();
        let wanted =
            |id: &str| Some(ConversationId::from(id)).filter(|id| is_valid(id) && !deleted.contains(id));
        for batch in batches {
            batch.read_items(scratch, |name, content| {
                match name.split('/').collect::<Vec<_>>()[..] {
                    ["pack", repository] => all.packs.entry(repository.to_owned()).or_default().push(content),
                    ["turns", id] if let Some(id) = wanted(id) => {
                        all.turns.entry(id).or_default().extend(content);
                    }
                    ["blob", id, hash] if let Some(id) = wanted(id) => {
                        let blobs = blob_store(&id);
                        if blobs.get(hash)?.is_none() {
                            blobs.put(&content)?;
                        }
                    }
                    _ => {}
                }
                Ok(())
            })?;
        }
        Ok(all)
    }
}

/// Whether the id is an ordinary conversation's, and safe as a file name.
pub fn is_valid(id: &ConversationId) -> bool {
    id.is_ordinary() && id.len() <= 200 && !id.contains(['/', '\0'])
}
