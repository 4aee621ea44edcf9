//! Brings the index of words up to date with the files, in batches.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::params;

use super::corpus::Corpus;
use super::index::{AgentNumber, CONVERSATION, Error, FILE, Id, Index, MEMORY, SKILL, SOURCE_SPAN};
use super::passage::{Note, Passage};
use super::{folders, vectors, words};
use crate::base::protocol::{ConversationId, Provenance};
use crate::base::text;
use crate::store::memfs::{Document, MemPath, Store};
use crate::store::skills;

/// After a pause of this many milliseconds, a conversation goes on in a new session.
const SESSION_GAP: i64 = 2 * 3600 * 1000;
/// What a source costs to index besides its text, as bytes of text.
const SOURCE_BYTES: usize = 1024;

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
    /// Whether a note of memory could not be read, and should be tried again.
    has_failed: bool,
}

pub fn remove_conversation(index: &Index, corpus: &Corpus, id: &ConversationId) -> Result<(), Error> {
    let transaction = index.database.unchecked_transaction()?;
    Update { index, corpus, agent: index.agent(corpus.agent())?, budget: 0 }
        .remove_named(CONVERSATION, id)?;
    Ok(transaction.commit()?)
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
            self.conversations = update.scan_conversations()?;
            self.files = update.scan_folders()?;
            update.skills()?;
            self.has_scanned = true;
            if std::mem::take(&mut self.has_failed) {
                self.revisions.clear();
            }
        } else {
            self.conversations.extend(changed);
        }
        corpus.memory.with_blocking(|store| Ok(self.advance_memory(&mut update, store)))??;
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
        Ok(self.memory.len() + self.conversations.len() + self.files.len())
    }

    fn advance_memory(&mut self, update: &mut Update<'_>, store: &mut Store) -> Result<(), Error> {
        store.commit_external_edits();
        let revisions = store.revisions()?.join(" ");
        let number = update.agent.0;
        let indexed: String = update
            .index
            .value("SELECT revisions FROM agents WHERE number = ?", [number])?
            .unwrap_or_default();
        let scanned = if self.revisions.is_empty() { &indexed } else { &self.revisions };
        if *scanned != revisions {
            update.scan_memory(store, scanned, &mut self.memory)?;
        }
        self.revisions = revisions;
        while update.budget > 0
            && let Some((path, blob)) = self.memory.pop_first()
        {
            self.has_failed |= !update.note(store, &path, &blob)?;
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

struct Update<'a> {
    index: &'a Index,
    corpus: &'a Corpus,
    agent: AgentNumber,
    /// How many more bytes this batch may index.
    budget: usize,
}

impl Update<'_> {
    /// Adds the notes that have changed since the commits `since` to `backlog`.
    fn scan_memory(
        &self,
        store: &Store,
        since: &str,
        backlog: &mut BTreeMap<MemPath, String>,
    ) -> Result<(), Error> {
        let Some(changes) = store.changes_since(&since.split(' ').collect::<Vec<_>>()) else {
            let all = store.versions("")?.into_iter().map(|(path, blob)| (path.to_string(), blob));
            let changed = self.remove_stale(MEMORY, all.collect())?.into_iter();
            *backlog = changed.filter_map(|(path, blob)| Some((MemPath::existing(&path)?, blob))).collect();
            return Ok(());
        };
        for (path, blob) in changes {
            if let Some((source, _)) = self.source(MEMORY, path.as_str())? {
                self.remove(source)?;
            }
            backlog.remove(&path);
            backlog.extend(blob.map(|blob| (path, blob)));
        }
        Ok(())
    }

    fn scan_folders(&self) -> Result<BTreeMap<String, String>, Error> {
        let notes = self.corpus.folders.iter().flat_map(|folder| folder.list().notes);
        self.remove_stale(
            FILE,
            notes.filter_map(|(path, stamp)| Some((path.to_str()?.to_owned(), stamp))).collect(),
        )
    }

    /// Returns the conversations that have changed, the newest first.
    fn scan_conversations(&self) -> Result<Vec<ConversationId>, Error> {
        let mut known = self.stamps(CONVERSATION)?;
        let mut changed = Vec::new();
        for id in self.corpus.conversations.ids()?.into_iter().rev() {
            let length = self.corpus.conversations.path(&id).metadata().map(|file| file.len().to_string());
            if known.remove(&*id).is_none_or(|stamp| length.ok() != Some(stamp)) {
                changed.push(id);
            }
        }
        known.keys().try_for_each(|name| self.remove_named(CONVERSATION, name))?;
        Ok(changed)
    }

    /// Removes each source that is not in `present` with the same stamp. Returns those that need indexing.
    fn remove_stale(
        &self,
        kind: &str,
        mut present: BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>, Error> {
        for (name, stamp) in self.stamps(kind)? {
            if present.get(&name) == Some(&stamp) {
                present.remove(&name);
            } else {
                self.remove_named(kind, &name)?;
            }
        }
        Ok(present)
    }

    /// Indexes the names and descriptions of the user's skills.
    fn skills(&mut self) -> Result<(), Error> {
        let skills =
            skills::of_user(&self.corpus.skills).into_iter().filter(|(_, skill)| !skill.is_on_request);
        let lines = skills.filter_map(|(name, skill)| {
            Some((skill.file?.to_str()?.to_owned(), format!("The skill {name}: {}", skill.description)))
        });
        for (path, line) in self.remove_stale(SKILL, lines.collect())? {
            let time = folders::read(path.as_ref()).map(|(_, modified)| modified).unwrap_or_default();
            let text = self.corpus.memory.signer().mask.apply(&line);
            self.add(SKILL, &path, &line, vec![Passage { text, time, ..Passage::default() }])?;
        }
        Ok(())
    }

    /// Returns whether the note could be read.
    fn note(&mut self, store: &Store, path: &MemPath, blob: &str) -> Result<bool, Error> {
        let (Ok(Some(text)), Ok(provenance)) = (store.read_if_there(path), store.provenance(path)) else {
            return Ok(false);
        };
        let mut document = Document::parse(&text);
        // A search must not hand the model a skill that it may not use. Such a file is found by its path alone.
        if path.is_in("skills") && document.is_set(skills::ON_REQUEST) {
            document = Document::default();
        }
        let modified = store.modified(path).unwrap_or_default();
        let note = Note { path: path.to_string(), document, modified, provenance };
        let source = self.add(MEMORY, path.as_str(), blob, note.passages(&self.corpus.zone))?;
        if store.provenance(path)?.is_private() {
            self.make_private(source, source)?;
        }
        Ok(true)
    }

    fn file(&mut self, name: &str, stamp: &str) -> Result<(), Error> {
        let Some((text, modified)) = folders::read(name.as_ref()) else { return Ok(()) };
        let inner =
            self.corpus.folders.iter().find_map(|folder| Path::new(name).strip_prefix(&folder.root).ok());
        let note = Note {
            path: inner.and_then(Path::to_str).unwrap_or(name).to_owned(),
            document: Document::parse(&self.corpus.memory.signer().mask.apply(&text)),
            modified,
            // Such a folder may hold clipped pages, and other people's notes.
            provenance: Provenance::outside("a folder of notes"),
        };
        self.add(FILE, name, stamp, note.passages(&self.corpus.zone)).map(drop)
    }

    /// Indexes more of a conversation. Returns whether that reached its end.
    fn conversation(&mut self, id: &ConversationId) -> Result<bool, Error> {
        let conversations = &self.corpus.conversations;
        let Ok(length) = conversations.path(id).metadata().map(|file| file.len()) else { return Ok(true) };
        let indexed = self.source(CONVERSATION, id)?.map_or(Some(0), |(_, stamp)| stamp.parse().ok());
        let start = indexed.filter(|indexed| *indexed <= length).unwrap_or(0);
        if indexed != Some(start) {
            // The file has shrunk, so it was rewritten.
            self.remove_named(CONVERSATION, id)?;
        }
        let budget = self.budget as u64;
        let (entries, end) = conversations.read_part(id, start, budget)?;
        let private = entries.iter().find(|entry| entry.provenance.is_private() && entry.kind.is_in_window());
        let private_turn = private.map(|entry| entry.turn.clone());
        let passages = entries.into_iter().filter_map(Passage::of_entry).collect();
        let source = self.add(CONVERSATION, id, &end.to_string(), passages)?;
        if let Some(turn) = private_turn {
            // The user's messages are private too, from the start of the first turn with private content.
            let select =
                "SELECT min(id) FROM passages INDEXED BY turns WHERE turn = ? AND id >= ? AND id < ?";
            let first = self.index.value(select, params![&*turn, source, source + SOURCE_SPAN])?;
            self.make_private(source, first.unwrap_or(source))?;
        }
        Ok(end - start < budget)
    }

    fn make_private(&self, source: Id, from: Id) -> rusqlite::Result<()> {
        let update = "UPDATE sources SET private_from = min(coalesce(private_from, ?2), ?2) WHERE id = ?1";
        self.index.execute(update, [source, from]).map(drop)
    }

    fn stamps(&self, kind: &str) -> rusqlite::Result<HashMap<String, String>> {
        let select = "SELECT name, stamp FROM sources WHERE agent = ? AND kind = ?";
        Ok(self.index.pairs(select, params![self.agent.0, kind])?.into_iter().collect())
    }

    /// Returns a source's id and stamp.
    fn source(&self, kind: &str, name: &str) -> rusqlite::Result<Option<(Id, String)>> {
        let select = "SELECT id, stamp FROM sources WHERE agent = ? AND kind = ? AND name = ?";
        Ok(self.index.pairs(select, params![self.agent.0, kind, name])?.pop())
    }

    /// Adds passages at the end of a source, which is created if it is new. Returns its id.
    fn add(&mut self, kind: &str, name: &str, stamp: &str, passages: Vec<Passage>) -> Result<Id, Error> {
        let ids = if kind == CONVERSATION { self.agent.message_ids() } else { self.agent.note_ids() };
        let newest =
            self.index.value("SELECT max(id) FROM sources WHERE id >= ? AND id < ?", [ids.start, ids.end])?;
        let new = Some(newest.unwrap_or(ids.start) + SOURCE_SPAN).filter(|id| ids.contains(id));
        let upsert = "INSERT INTO sources (id, agent, kind, name, stamp) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (agent, kind, name) DO UPDATE SET stamp = ?5 RETURNING id";
        let source = self
            .index
            .value(upsert, params![new.ok_or(Error::Outdated)?, self.agent.0, kind, name, stamp])?;
        let source: Id = source.ok_or(Error::Outdated)?;
        let end = source + SOURCE_SPAN;
        let last =
            self.index.value("SELECT max(id) FROM passages WHERE id >= ? AND id < ?", [source, end])?;
        let last = last.map(|id| self.index.passage(id)).transpose()?.flatten();
        let mut previous = last.as_ref().map(|last| (last.time.as_millisecond(), last.session));
        self.count(passages.len().cast_signed() as i64)?;
        self.budget = self.budget.saturating_sub(SOURCE_BYTES);
        for (id, passage) in (last.map_or(source, |last| last.id + 1)..end).zip(passages) {
            let time = passage.time.as_millisecond();
            let session =
                previous.filter(|(before, _)| time - before < SESSION_GAP).map_or(id, |(_, session)| session);
            previous = Some((time, session));
            self.budget = self.budget.saturating_sub(passage.text.len());
            self.insert(id, session, &passage)?;
        }
        Ok(source)
    }

    fn insert(&self, id: Id, session: Id, passage: &Passage) -> rusqlite::Result<()> {
        let Passage { text, heading, titles, keywords, time, role, speaker, entry, turn, provenance } =
            passage;
        let key = vectors::key(heading, text);
        let (time, outside) = (time.as_millisecond(), provenance.sources().last());
        self.index.execute(
            "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, time, session, key, role, speaker, entry, turn, outside, heading, text],
        )?;
        let [searched, title] = [format!("{text} {keywords}"), titles.join(" ")].map(|it| words::spaced(&it));
        self.index.execute(
            "INSERT INTO words (rowid, text, title) VALUES (?, ?, ?)",
            params![id, searched, title],
        )?;
        for title in titles {
            self.index.execute(
                "INSERT OR IGNORE INTO titles VALUES (?, ?)",
                params![id, words::title_key(title)],
            )?;
        }
        if let Some(name) = speaker {
            let name = text::comparable(name);
            self.index
                .execute("INSERT OR IGNORE INTO speakers VALUES (?, ?)", params![self.agent.0, name])?;
        }
        Ok(())
    }

    fn remove_named(&self, kind: &str, name: &str) -> rusqlite::Result<()> {
        self.source(kind, name)?.map_or(Ok(()), |(source, _)| self.remove(source))
    }

    fn remove(&self, source: Id) -> rusqlite::Result<()> {
        let ids = [source, source + SOURCE_SPAN];
        self.index.execute(
            "DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE id >= ? AND id < ?)",
            ids,
        )?;
        let removed = self.index.execute("DELETE FROM passages WHERE id >= ? AND id < ?", ids)?;
        self.index.execute("DELETE FROM titles WHERE source = ?", [source])?;
        self.index.execute("DELETE FROM sources WHERE id = ?", [source])?;
        self.count(-(removed.cast_signed() as i64))
    }

    fn count(&self, more: i64) -> rusqlite::Result<()> {
        let update = "UPDATE agents SET passages = passages + ? WHERE number = ?";
        self.index.execute(update, [more, self.agent.0]).map(drop)
    }
}
