//! Compares the index of words with the files, and adds and removes sources.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::params;

use super::corpus::Corpus;
use super::index::{AgentNumber, CONVERSATION, Error, FILE, Id, Index, MEMORY, SKILL, SOURCE_SPAN};
use super::passage::{Note, Passage};
use super::{folders, vectors, words};
use crate::base::protocol::{self, ConversationId, Provenance};
use crate::base::text;
use crate::store::memfs::{Document, MemPath, Store};
use crate::store::skills;

/// After a pause of this many milliseconds, a conversation goes on in a new session.
const SESSION_GAP: i64 = 2 * 3600 * 1000;
/// What a source costs to index besides its text, as bytes of text.
const SOURCE_BYTES: usize = 1024;

pub fn remove_conversation(index: &Index, corpus: &Corpus, id: &ConversationId) -> Result<(), Error> {
    let transaction = index.database.unchecked_transaction()?;
    Update { index, corpus, agent: index.agent(corpus.agent())?, budget: 0 }
        .remove_named(CONVERSATION, id)?;
    Ok(transaction.commit()?)
}

pub struct Update<'a> {
    pub index: &'a Index,
    pub corpus: &'a Corpus,
    pub agent: AgentNumber,
    /// How many more bytes this batch may index.
    pub budget: usize,
}

/// The notes to look at, each with its blob's id.
pub enum Notes {
    /// A deleted one has no id.
    Changed(Vec<(MemPath, Option<String>)>),
    All(Vec<(MemPath, String)>),
}

impl Notes {
    pub fn since(store: &Store, revisions: &str) -> protocol::Result<Self> {
        let changes = store.changes_since(&revisions.split(' ').collect::<Vec<_>>());
        changes.map_or_else(|| store.versions("").map(Self::All), |changes| Ok(Self::Changed(changes)))
    }
}

impl Update<'_> {
    /// Adds to `backlog` those of `notes` that the index lacks.
    pub fn scan_memory(&self, notes: Notes, backlog: &mut BTreeMap<MemPath, String>) -> Result<(), Error> {
        let changes = match notes {
            Notes::Changed(changes) => changes,
            Notes::All(all) => {
                let all = all.into_iter().map(|(path, blob)| (path.to_string(), blob));
                let changed = self.remove_stale(MEMORY, all.collect())?.into_iter();
                *backlog =
                    changed.filter_map(|(path, blob)| Some((MemPath::existing(&path)?, blob))).collect();
                return Ok(());
            }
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

    pub fn scan_folders(&self) -> Result<BTreeMap<String, String>, Error> {
        let notes = self.corpus.folders.iter().flat_map(|folder| folder.list().notes);
        self.remove_stale(
            FILE,
            notes.filter_map(|(path, stamp)| Some((path.to_str()?.to_owned(), stamp))).collect(),
        )
    }

    /// Returns the conversations that have changed, the newest first.
    pub fn scan_conversations(&self) -> Result<Vec<ConversationId>, Error> {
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
    pub fn skills(&mut self) -> Result<(), Error> {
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
    pub fn note(&mut self, path: &MemPath, blob: &str) -> Result<bool, Error> {
        let read = |store: &mut Store| {
            Ok((store.read_if_there(path)?, store.provenance(path)?, store.modified(path)))
        };
        let Ok((Some(text), provenance, modified)) = self.corpus.memory.with_blocking(read) else {
            return Ok(false);
        };
        let is_private = provenance.is_private();
        let mut document = Document::parse(&text);
        // A search must not hand the model a skill that it may not use. Such a file is found by its path alone.
        if path.is_in("skills") && document.is_set(skills::ON_REQUEST) {
            document = Document::default();
        }
        let note =
            Note { path: path.to_string(), document, modified: modified.unwrap_or_default(), provenance };
        let source = self.add(MEMORY, path.as_str(), blob, note.passages(&self.corpus.zone))?;
        if is_private {
            self.make_private(source, source)?;
        }
        Ok(true)
    }

    pub fn file(&mut self, name: &str, stamp: &str) -> Result<(), Error> {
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
    pub fn conversation(&mut self, id: &ConversationId) -> Result<bool, Error> {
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

    pub fn remove_named(&self, kind: &str, name: &str) -> rusqlite::Result<()> {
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
