//! Brings the index of words up to date with the files, in batches.

use std::collections::BTreeMap;

use rusqlite::params;

use super::corpus::Corpus;
use super::index::{CONVERSATION, Error, Index};
use super::update::{Notes, Update};
use crate::base::protocol::ConversationId;
use crate::store::memfs::MemPath;
use crate::store::record;
use crate::store::watch::Watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Scan {
    Everything,
    /// Only memory, and the conversations in which the service has written. That takes next to no time.
    KnownChanges,
}

/// The sources that one agent's index lacks. A source that has changed is removed at once, so the index can
/// lack text, but never holds text that is gone.
#[derive(Default)]
pub struct Backlog {
    has_scanned: bool,
    /// The memory commits that have been scanned.
    revisions: String,
    /// The stamp of each note, by its path.
    memory: BTreeMap<MemPath, String>,
    files: BTreeMap<String, String>,
    conversations: Vec<ConversationId>,
    /// Without a watch on the records, each search looks at every one.
    watch: Option<Watch>,
    /// Whether a note of memory could not be read, and should be tried again.
    has_failed: bool,
}

impl Backlog {
    /// Scans for changes, and indexes about `budget` bytes. Returns how many sources remain.
    pub fn advance(
        &mut self,
        index: &Index,
        corpus: &Corpus,
        scan: Scan,
        budget: usize,
    ) -> Result<usize, Error> {
        let transaction = index.database.unchecked_transaction()?;
        let mut update = Update { index, corpus, agent: index.agent(corpus.agent())?, budget };
        let changed = corpus.conversations.take_changed();
        if scan == Scan::Everything || !self.has_scanned {
            self.scan_conversations(&update)?;
            self.files = update.scan_folders()?;
            update.skills()?;
            self.has_scanned = true;
            if std::mem::take(&mut self.has_failed) {
                self.revisions.clear();
            }
        }
        self.conversations.extend(changed);
        self.advance_memory(&mut update)?;
        while update.budget > 0
            && let Some(id) = self.conversations.pop()
        {
            if !update.conversation(&id)? {
                self.conversations.push(id);
            }
        }
        while update.budget > 0
            && let Some((path, stamp)) = self.files.pop_first()
        {
            update.file(&path, &stamp)?;
        }
        transaction.commit()?;
        Ok(self.len())
    }

    /// Looks at every conversation, after which `advance` need only ask the watch.
    pub fn warm_up(&mut self, index: &Index, corpus: &Corpus) -> Result<(), Error> {
        let transaction = index.database.unchecked_transaction()?;
        self.scan_conversations(&Update { index, corpus, agent: index.agent(corpus.agent())?, budget: 0 })?;
        Ok(transaction.commit()?)
    }

    fn scan_conversations(&mut self, update: &Update<'_>) -> Result<(), Error> {
        let all = &update.corpus.conversations;
        if self.watch.is_none() {
            self.watch = Watch::flat(all.dir().to_owned()).ok();
        }
        let Some(touched) = self.watch.as_mut().and_then(Watch::touched) else {
            self.conversations = update.scan_conversations()?;
            return Ok(());
        };
        for id in touched.iter().filter_map(|file| record::id_of(file)).filter(|id| id.as_subtask().is_none())
        {
            if all.path(&id).exists() {
                self.conversations.push(id);
            } else {
                update.remove_named(CONVERSATION, &id)?;
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.memory.len() + self.conversations.len() + self.files.len()
    }

    /// It holds memory's lock only to read, so that a turn does not wait for the indexing.
    fn advance_memory(&mut self, update: &mut Update<'_>) -> Result<(), Error> {
        let memory = &update.corpus.memory;
        let number = update.agent.0;
        let indexed: String = update
            .index
            .value("SELECT revisions FROM agents WHERE number = ?", [number])?
            .unwrap_or_default();
        let scanned = if self.revisions.is_empty() { &indexed } else { &self.revisions };
        let (revisions, notes) = memory.with_blocking(|store| {
            store.commit_external_edits();
            let revisions = store.revisions()?.join(" ");
            let notes = (*scanned != revisions).then(|| Notes::since(store, scanned)).transpose()?;
            Ok((revisions, notes))
        })?;
        if let Some(notes) = notes {
            update.scan_memory(notes, &mut self.memory)?;
        }
        self.revisions = revisions;
        while update.budget > 0
            && let Some((path, blob)) = self.memory.pop_first()
        {
            self.has_failed |= !update.note(&path, &blob)?;
        }
        let complete = if self.memory.is_empty() && !self.has_failed { &self.revisions } else { "" };
        if complete != indexed {
            update
                .index
                .execute("UPDATE agents SET revisions = ? WHERE number = ?", params![complete, number])?;
        }
        Ok(())
    }
}
