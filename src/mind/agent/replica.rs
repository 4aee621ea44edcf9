//! The steps of an encrypted sync that read or change conversations, and so must allow for running turns.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Agent;
use crate::base::nervous::Event;
use crate::base::protocol::{ConversationId, Error, Result};
use crate::base::sync::blocking;
use crate::store::blobs::Blobs;
use crate::store::record::{Conversations, Cursor, Merge, Unsent};

type Cursors = BTreeMap<ConversationId, Cursor>;

/// The result of receiving another device's entries.
pub enum Received {
    Merged(Cursor),
    Nothing,
    /// The record has lost shared entries, so the new ones have no place in it.
    Gap,
}

impl Agent {
    /// Returns the finished turns after `cursors`, by conversation. Returns `None` if a record has lost shared
    /// entries.
    pub async fn unsent_turns(&self, cursors: Cursors) -> Result<Option<Vec<(ConversationId, Unsent)>>> {
        self.records.upgrade().await?;
        let find_changed = move |all: &Conversations| {
            let mut ids = all.ids()?;
            ids.retain(|id| id.is_ordinary() && all.has_changed(id, cursors.get(id)));
            Ok(ids.into_iter().map(|id| (cursors.get(&id).cloned(), id)).collect::<Vec<_>>())
        };
        let mut unsent = Vec::new();
        for (cursor, id) in self.records.with(find_changed).await? {
            let lock = self.turns.lock.lock().await;
            self.close_interrupted_turn(&id).await?;
            drop(lock);
            let read = move |all: &Conversations| {
                let start = all.shared_end(&id, cursor.as_ref())?;
                Ok(start.map(|start| all.unsent(&id, start)).transpose()?.map(|turns| (id, turns)))
            };
            let Some((id, turns)) = self.records.with(read).await? else { return Ok(None) };
            unsent.extend(turns.map(|turns| (id, turns)));
        }
        Ok(Some(unsent))
    }

    /// Adds another device's `lines` to a conversation, after `cursor`.
    pub async fn receive_turns(
        &self,
        id: &ConversationId,
        cursor: Option<Cursor>,
        lines: Vec<u8>,
    ) -> Result<Received> {
        // An upgrade that ran later would take the received records for old ones.
        self.records.upgrade().await?;
        let _lock = self.turns.lock.lock().await;
        if self.records.contains(id).await {
            self.close_interrupted_turn(id).await?;
        }
        let (conversation, now) = (id.clone(), self.base.clock.now().timestamp());
        let plan = move |all: &Conversations| {
            let start = all.shared_end(&conversation, cursor.as_ref())?;
            Ok(start.map(|start| all.plan_merge(&conversation, start, &lines, now)).transpose()?)
        };
        let Some(merge) = self.records.with(plan).await? else { return Ok(Received::Gap) };
        let Some(merge) = merge else { return Ok(Received::Nothing) };
        let cursor = merge.cursor.clone();
        if merge.changes_file() {
            self.apply_merge(id, merge).await?;
        }
        Ok(Received::Merged(cursor))
    }

    async fn apply_merge(&self, id: &ConversationId, merge: Merge) -> Result<()> {
        if self.turns.runs_in(id) {
            return Err(Error::Failed(
                "a turn is running in a conversation that another device has added to; sync again when it has ended"
                    .into(),
            ));
        }
        // The owner may have written there, so an app that began the conversation must be checked for it from now on.
        self.labels.try_change(|all| all.get_mut(id).map(|label| label.is_shared = true)).await.1?;
        let reindexes = merge.rewrites_file();
        let reindex = async || {
            let id = id.clone();
            self.records.recall(move |recall, corpus| recall.reindex(corpus, &id)).await
        };
        // Reindex before, in case of a crash, and after, in case a search has read the old file meanwhile.
        if reindexes {
            reindex().await?;
        }
        blocking(move || merge.apply()).await?;
        if reindexes {
            reindex().await?;
        }
        self.records.conversations.mark_changed(id);
        self.base.event_bus.publish(&Event::Received { agent: self.id.clone(), conversation: id.clone() });
        Ok(())
    }

    /// Ends a turn that a crash has left open. The caller must hold the lock of `turns`.
    async fn close_interrupted_turn(&self, id: &ConversationId) -> Result<()> {
        if !self.turns.runs_in(id) {
            self.records.open(id).await?;
        }
        Ok(())
    }

    /// Returns a function that finds a conversation's blob store.
    pub fn blob_stores(&self) -> impl Fn(&ConversationId) -> Blobs + Send + use<> {
        let conversations = Arc::clone(&self.records.conversations);
        move |id| conversations.blobs(id)
    }

    /// Notes that another device has deleted conversations which this one never had.
    pub async fn mark_deleted(&self, ids: Vec<ConversationId>) -> Result<()> {
        self.records.with(move |all| Ok(all.mark_deleted(&ids)?)).await
    }

    pub async fn deleted_conversations(&self) -> Result<std::collections::BTreeSet<ConversationId>> {
        self.records.with(|all| Ok(all.deleted()?)).await
    }
}
