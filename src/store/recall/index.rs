//! The SQLite search index, and its incremental update from the files.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use rusqlite::{Connection, ErrorCode, Transaction, params};

use super::{Corpus, words};
use crate::base::disk::{self, At};
use crate::base::protocol::{self, Entry, Kind, Provenance};
use crate::store::memfs::{Document, MemPath, Store};

/// The schema version. An index with another version is rebuilt.
const VERSION: i64 = 4;
const SCHEMA: &str = "
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        -- A memory file's blob, or how many bytes of a conversation are in.
        stamp TEXT NOT NULL, UNIQUE (agent, kind, name));
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY, source INTEGER NOT NULL, position INTEGER NOT NULL, time INTEGER NOT NULL,
        asks INTEGER NOT NULL, role TEXT, speaker TEXT, entry TEXT, turn TEXT, text TEXT NOT NULL,
        -- Its provenance. Of the outside sources, one is enough to name.
        private INTEGER NOT NULL, outside TEXT, UNIQUE (source, position));
    CREATE INDEX speakers ON passages (speaker);
    CREATE VIRTUAL TABLE words USING fts5 (text, content = '', contentless_delete = 1,
        tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* Co M* So'\");";

pub const MEMORY: &str = "memory";
const CONVERSATION: &str = "conversation";
/// The kind of a source without passages, whose stamp lists the memory commits that are indexed.
const REVISIONS: &str = "revisions";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the search index: {0}")]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Files(#[from] protocol::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Files(error.into())
    }
}

impl Error {
    /// Whether rebuilding the index could fix this error.
    pub fn is_damage(&self) -> bool {
        let is_disk_error =
            |code| matches!(code, ErrorCode::DiskFull | ErrorCode::ReadOnly | ErrorCode::CannotOpen);
        matches!(self, Self::Database(error) if !error.sqlite_error_code().is_some_and(is_disk_error))
    }
}

pub struct Index(pub Connection);

#[derive(Default)]
struct Passage {
    text: String,
    /// Extra words that are searchable but not shown.
    keywords: String,
    time: Timestamp,
    role: Option<&'static str>,
    speaker: Option<String>,
    entry: Option<String>,
    turn: Option<String>,
    provenance: Provenance,
}

/// Maps the name of each indexed source of one kind to its id and stamp.
type IndexedSources = HashMap<String, (i64, String)>;

impl Index {
    pub fn open(path: &Path) -> Result<Self, Error> {
        // Create the file with mode 0600 first, since SQLite would make it readable by other users.
        OpenOptions::new().create(true).append(true).mode(0o600).open(path).at(path)?;
        Self::prepare(Connection::open(path)?)
    }

    pub fn in_memory() -> Result<Self, Error> {
        Self::prepare(Connection::open_in_memory()?)
    }

    fn prepare(database: Connection) -> Result<Self, Error> {
        match database.pragma_query_value(None, "user_version", |row| row.get(0))? {
            VERSION => {}
            0 => database
                .execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"))?,
            _ => return Err(rusqlite::Error::InvalidQuery.into()),
        }
        Ok(Self(database))
    }

    pub fn delete(path: &Path) -> io::Result<()> {
        let mut journal = path.as_os_str().to_owned();
        journal.push("-journal");
        [path, journal.as_ref()]
            .into_iter()
            .try_for_each(|file| disk::optional(fs::remove_file(file)).at(file).map(drop))
    }

    pub fn catch_up(&mut self, corpus: &Corpus<'_>, zone: &TimeZone) -> Result<(), Error> {
        let update = Update { database: self.0.transaction()?, agent: corpus.agent };
        corpus.memory.with_blocking(|store| {
            store.commit_external_edits();
            Ok(update.memory(store, zone))
        })??;
        update.conversations(corpus)?;
        Ok(update.database.commit()?)
    }
}

struct Update<'a> {
    database: Transaction<'a>,
    agent: &'a str,
}

impl Update<'_> {
    fn memory(&self, store: &Store, zone: &TimeZone) -> Result<(), Error> {
        let revisions = store.revisions()?.join(" ");
        if self.known(REVISIONS)?.values().any(|(_, stamp)| *stamp == revisions) {
            return Ok(());
        }
        let mut known = self.known(MEMORY)?;
        let mut is_complete = true;
        for (path, blob) in store.versions("")? {
            match known.remove(path.as_str()) {
                Some((_, stamp)) if stamp == blob => continue,
                Some((id, _)) => self.remove(id)?,
                None => {}
            }
            match memory_passages(store, &path, zone) {
                Some(passages) => self.add(MEMORY, path.as_str(), &blob, passages)?,
                None => is_complete = false,
            }
        }
        // If a file could not be read, store an empty stamp so that the next search retries it.
        self.add(REVISIONS, "", if is_complete { &revisions } else { "" }, [])?;
        known.into_values().try_for_each(|(id, _)| self.remove(id))
    }

    /// Indexes only user and assistant messages. Injected context and tool results would repeat earlier hits.
    fn conversations(&self, corpus: &Corpus<'_>) -> Result<(), Error> {
        let mut known = self.known(CONVERSATION)?;
        for id in corpus.conversations.ids()? {
            let length = corpus.conversations.path(&id).metadata()?.len();
            let mut start = 0;
            if let Some((source, stamp)) = known.remove(&*id) {
                let indexed = stamp.parse::<u64>().unwrap_or(u64::MAX);
                if indexed == length {
                    continue;
                }
                if indexed < length {
                    start = indexed;
                } else {
                    // The file has shrunk, so it was rewritten. Index it again from the start.
                    self.remove(source)?;
                }
            }
            let (entries, end) = corpus.conversations.read_from(&id, start)?;
            let first_private =
                entries.iter().find(|entry| entry.provenance.is_private() && entry.kind.is_in_window());
            let first_private = first_private.map(|entry| entry.turn.clone());
            let passages = entries.into_iter().filter_map(message_passage);
            self.add(CONVERSATION, &id, &end.to_string(), passages)?;
            self.spread_privacy(&id, first_private.as_deref())?;
        }
        known.into_values().try_for_each(|(id, _)| self.remove(id))
    }

    /// Marks every passage private, the user's too, from the start of the first turn with private content.
    fn spread_privacy(&self, conversation: &str, turn: Option<&str>) -> rusqlite::Result<()> {
        let update = "WITH own AS (SELECT id FROM sources WHERE agent = ? AND kind = ? AND name = ?)
            UPDATE passages SET private = 1 WHERE source IN own AND NOT private AND position >=
                (SELECT min(position) FROM passages WHERE source IN own AND (private OR turn = ?))";
        self.database
            .prepare_cached(update)?
            .execute(params![self.agent, CONVERSATION, conversation, turn])
            .map(drop)
    }

    fn known(&self, kind: &str) -> rusqlite::Result<IndexedSources> {
        let mut select =
            self.database.prepare("SELECT name, id, stamp FROM sources WHERE agent = ? AND kind = ?")?;
        select.query_map([self.agent, kind], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?.collect()
    }

    fn add(
        &self,
        kind: &str,
        name: &str,
        stamp: &str,
        passages: impl IntoIterator<Item = Passage>,
    ) -> rusqlite::Result<()> {
        let upsert = "INSERT INTO sources (agent, kind, name, stamp) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET stamp = ?4 RETURNING id";
        let source: i64 = self
            .database
            .prepare_cached(upsert)?
            .query_row([self.agent, kind, name, stamp], |row| row.get(0))?;
        let first: i64 = self
            .database
            .prepare_cached("SELECT coalesce(max(position) + 1, 0) FROM passages WHERE source = ?")?
            .query_row([source], |row| row.get(0))?;
        let mut insert = self
            .database
            .prepare_cached("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        let mut insert_words =
            self.database.prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?;
        for (position, passage) in (first..).zip(passages) {
            let is_question = passage.text.trim_end().ends_with(['?', '？', '؟']);
            let id = insert.insert(params![
                source,
                position,
                passage.time.as_second(),
                is_question,
                passage.role,
                passage.speaker,
                passage.entry,
                passage.turn,
                passage.text,
                passage.provenance.is_private(),
                passage.provenance.sources().last()
            ])?;
            insert_words
                .execute(params![id, words::spaced(&format!("{} {}", passage.text, passage.keywords))])?;
        }
        Ok(())
    }

    fn remove(&self, source: i64) -> Result<(), Error> {
        self.database.execute(
            "DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE source = ?)",
            [source],
        )?;
        self.database.execute("DELETE FROM passages WHERE source = ?", [source])?;
        self.database.execute("DELETE FROM sources WHERE id = ?", [source])?;
        Ok(())
    }
}

/// Converts a user or assistant message to a passage. Returns `None` for any other entry.
fn message_passage(entry: Entry) -> Option<Passage> {
    let (role, text, speaker) = match entry.kind {
        Kind::User { text, name } => ("user", text, name),
        Kind::Assistant { text, name, .. } => ("assistant", text, name),
        _ => return None,
    };
    Some(Passage {
        text,
        keywords: String::new(),
        time: entry.time,
        role: Some(role),
        speaker,
        entry: Some(entry.id),
        turn: Some(entry.turn.into()),
        provenance: entry.provenance,
    })
}

fn memory_passages(store: &Store, path: &MemPath, zone: &TimeZone) -> Option<Vec<Passage>> {
    let mut document = Document::parse(&store.read_if_there(path).ok()??);
    // A todo's description is its only text.
    if path.is_in("tasks") && document.body.trim().is_empty() {
        document.body = document.text("description").unwrap_or_default();
    }
    let time = date_in(path.as_str(), zone).or_else(|| store.modified(path)).unwrap_or_default();
    let mut keywords = format!("{} {}", path.as_str().trim_end_matches(".md"), document.tags().join(" "));
    if !document.body.contains(document.description().trim_end_matches('…')) {
        keywords = format!("{keywords} {}", document.description());
    }
    let provenance = store.provenance(path).ok()?;
    let passage = |text| Passage {
        text,
        keywords: std::mem::take(&mut keywords),
        time,
        provenance: provenance.clone(),
        ..Passage::default()
    };
    Some(words::passages(&document.body).into_iter().map(passage).collect())
}

/// Returns the date in a file's path. A journal belongs to that day, whenever it was last modified.
fn date_in(path: &str, zone: &TimeZone) -> Option<Timestamp> {
    let numbers: Vec<_> =
        path.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
    let day: civil::Date = numbers.last_chunk::<3>()?.join("-").parse().ok()?;
    Some(day.to_zoned_datetime(zone.clone()).ok()?.timestamp())
}
