//! What one turn leaves for the next, so that the prompt is quick to build and keeps its prefix.

use std::sync::Mutex;

use super::prompt::MemoryListing;
use crate::base::protocol::{ConversationId, Result};
use crate::base::sync::Locked;
use crate::mind::sensorium::ReadSet;
use crate::store::memfs::Store;

/// The last commits of the main, private and subconscious repositories.
type Revisions = [String; 3];

#[derive(Default)]
pub struct PromptCache {
    snapshot: Mutex<Option<MemorySnapshot>>,
    /// The last listing, with the revisions that it was built from.
    listing: Mutex<Option<(Revisions, MemoryListing)>>,
}

/// What a conversation knew of memory at the end of its last turn, and memory's revisions at that time.
pub struct MemorySnapshot {
    pub conversation: ConversationId,
    pub revisions: Revisions,
    pub listing: MemoryListing,
    pub read_set: ReadSet,
}

impl PromptCache {
    pub fn save_snapshot(&self, snapshot: MemorySnapshot) {
        *self.snapshot.locked() = Some(snapshot);
    }

    pub fn take_snapshot(&self, conversation: &ConversationId) -> Option<MemorySnapshot> {
        self.snapshot.locked().take_if(|snapshot| snapshot.conversation == *conversation)
    }

    /// Returns the memory listing. It is rebuilt only when memory has changed.
    pub fn listing(&self, store: &mut Store, snapshot: Option<&MemorySnapshot>) -> Result<MemoryListing> {
        let revisions = store.revisions()?;
        // The subconscious's repository is not listed.
        let is_current = |earlier: &Revisions| earlier[..2] == revisions[..2];
        // The model already sees its own writes in the conversation's messages. Reusing the old listing keeps
        // the server's prompt cache valid, which saves minutes on a slow model.
        if let Some(snapshot) = snapshot.filter(|snapshot| is_current(&snapshot.revisions)) {
            return Ok(snapshot.listing.clone());
        }
        let mut last = self.listing.locked();
        let listing = match last.take() {
            Some((built_from, listing)) if is_current(&built_from) => listing,
            _ => MemoryListing::of(store)?,
        };
        Ok(last.insert((revisions, listing)).1.clone())
    }

    pub fn clear(&self) {
        *self.snapshot.locked() = None;
        *self.listing.locked() = None;
    }
}
