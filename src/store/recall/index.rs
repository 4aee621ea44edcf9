//! The SQLite index of words: its schema, and the rows of its passages.

use std::fs::{self, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row};
use rustc_hash::FxHashSet;

use crate::base::disk::{self, At};
use crate::base::protocol::{self, Hit, Provenance};

/// A passage's id. From the highest bits to the lowest, it holds the agent's number, whether the source is a
/// note, the source's number and the passage's position. A list of ids thus says which passages are neighbours,
/// with no row read. A source has the id of its first passage.
pub type Id = i64;
pub const SOURCE_SPAN: Id = 1 << 22;
const KIND_SPAN: Id = SOURCE_SPAN << 22;

/// The schema version. An index with another version is rebuilt.
const VERSION: i64 = 5;
const SCHEMA: &str = "
    -- `revisions` lists the memory commits that are indexed.
    CREATE TABLE agents (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
        revisions TEXT NOT NULL DEFAULT '', passages INTEGER NOT NULL DEFAULT 0);
    -- `stamp` is a note's version, or how many bytes of a conversation are in.
    CREATE TABLE sources (id INTEGER PRIMARY KEY, agent INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        stamp TEXT NOT NULL, private_from INTEGER, UNIQUE (agent, kind, name));
    CREATE INDEX private_sources ON sources (private_from) WHERE private_from IS NOT NULL;
    -- `time` is in milliseconds. Of the outside sources, one is enough to name.
    CREATE TABLE passages (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, session INTEGER NOT NULL, key INTEGER,
        role TEXT, speaker TEXT, entry TEXT, turn TEXT, outside TEXT, heading TEXT NOT NULL, text TEXT NOT NULL);
    CREATE INDEX times ON passages (time, key, session);
    CREATE INDEX keys ON passages (key) WHERE key IS NOT NULL;
    CREATE INDEX turns ON passages (turn) WHERE turn IS NOT NULL;
    CREATE TABLE speakers (agent INTEGER, name TEXT, PRIMARY KEY (agent, name)) WITHOUT ROWID;
    -- Each note's title and aliases, without case or punctuation.
    CREATE TABLE titles (source INTEGER, title TEXT, PRIMARY KEY (source, title)) WITHOUT ROWID;
    CREATE INDEX by_title ON titles (title);
    CREATE VIRTUAL TABLE words USING fts5 (text, title, content = '', contentless_delete = 1,
        tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* Co M* So'\");";
/// With a write-ahead log, a commit needs no fsync, and a power cut loses only what can be indexed again. The
/// exclusive lock does without shared memory, which a network's file system lacks.
const SETTINGS: &str =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 4000000;";

/// The kinds of source.
pub const MEMORY: &str = "memory";
pub const CONVERSATION: &str = "conversation";
pub const FILE: &str = "file";
pub const SKILL: &str = "skill";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the search index: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the search index is from another release, or has run out of ids")]
    Outdated,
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
        use ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, ReadOnly};
        match self {
            Self::Database(error) => {
                !matches!(error.sqlite_error_code(), Some(DiskFull | ReadOnly | CannotOpen | DatabaseBusy))
            }
            Self::Outdated => true,
            Self::Files(_) => false,
        }
    }
}

pub struct Index {
    pub database: Connection,
    inode: u64,
}

/// An agent's number in the index.
#[derive(Clone, Copy)]
pub struct AgentNumber(pub i64);

impl AgentNumber {
    pub fn ids(self) -> Range<Id> {
        self.message_ids().start..self.note_ids().end
    }

    pub fn message_ids(self) -> Range<Id> {
        let start = self.0 * 2 * KIND_SPAN;
        start..start + KIND_SPAN
    }

    pub fn note_ids(self) -> Range<Id> {
        let start = self.message_ids().end;
        start..start + KIND_SPAN
    }
}

pub fn source_of(id: Id) -> Id {
    id - id % SOURCE_SPAN
}

pub fn is_note(id: Id) -> bool {
    id & KIND_SPAN != 0
}

/// A passage as it is read back.
#[derive(Clone)]
pub struct Stored {
    pub id: Id,
    pub time: Timestamp,
    /// The id of the first passage of this note, or of this unbroken stretch of a conversation.
    pub session: Id,
    /// The key of its vector, if it is long enough to have one.
    pub key: Option<i64>,
    pub role: Option<String>,
    pub speaker: Option<String>,
    pub entry: Option<String>,
    pub heading: String,
    pub text: String,
    pub kind: String,
    pub source: String,
    pub provenance: Provenance,
}

impl Stored {
    fn read(id: Id, row: &Row<'_>) -> rusqlite::Result<Self> {
        let outside = row.get::<_, Option<String>>(10)?.map(|source| Provenance::outside(&source));
        let private =
            row.get::<_, Option<Id>>(11)?.filter(|first| id >= *first).map(|_| Provenance::private());
        Ok(Self {
            id,
            time: Timestamp::from_millisecond(row.get(0)?).unwrap_or_default(),
            session: row.get(1)?,
            key: row.get(2)?,
            role: row.get(3)?,
            speaker: row.get(4)?,
            entry: row.get(5)?,
            heading: row.get(6)?,
            text: row.get(7)?,
            kind: row.get(8)?,
            source: row.get(9)?,
            provenance: outside.iter().chain(&private).collect(),
        })
    }

    pub fn is_question(&self) -> bool {
        !is_note(self.id) && self.text.trim_end().ends_with(QUESTION_MARKS)
    }

    pub fn hit(self, score: f64) -> Hit {
        Hit {
            path: is_note(self.id).then(|| self.source.clone()),
            conversation: (!is_note(self.id)).then(|| self.source.clone().into()),
            source: self.source,
            text: self.text,
            time: self.time,
            entry: self.entry,
            role: self.role,
            speaker: self.speaker,
            provenance: self.provenance,
            score,
        }
    }
}

/// A passage with its place in a search.
pub struct Ranked {
    pub passage: Stored,
    pub score: f64,
    /// A bit for each term that the passage has itself.
    pub terms: u32,
    pub similarity: f64,
}

impl Ranked {
    /// Sorts from the oldest to the newest.
    pub fn age_key(&self) -> (Timestamp, Id) {
        (self.passage.time, self.passage.id)
    }
}

pub const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];

impl Index {
    pub fn open(path: &Path) -> Result<Self, Error> {
        // Create the file with mode 0600 first, since SQLite would make it readable by other users.
        let inode =
            OpenOptions::new().create(true).append(true).mode(0o600).open(path).at(path)?.metadata()?.ino();
        Self::prepare(Connection::open(path)?, inode)
    }

    pub fn in_memory() -> Result<Self, Error> {
        Self::prepare(Connection::open_in_memory()?, 0)
    }

    fn prepare(database: Connection, inode: u64) -> Result<Self, Error> {
        database.execute_batch(SETTINGS)?;
        database.set_prepared_statement_cache_capacity(32);
        match database.pragma_query_value(None, "user_version", |row| row.get(0))? {
            VERSION => {}
            0 => database
                .execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"))?,
            _ => return Err(Error::Outdated),
        }
        Ok(Self { database, inode })
    }

    /// Whether `path` is still the file that is open. The user may delete it at any time.
    pub fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.ino() == self.inode)
    }

    pub fn release_memory(&self) -> rusqlite::Result<()> {
        self.database.release_memory()
    }

    pub fn delete(path: &Path) -> io::Result<()> {
        ["-wal", "-journal", ""].into_iter().try_for_each(|suffix| {
            let mut file = path.as_os_str().to_owned();
            file.push(suffix);
            disk::optional(fs::remove_file(&file)).at(file.as_ref()).map(drop)
        })
    }

    /// Returns an agent's number, which it gets on first use.
    pub fn agent(&self, name: &str) -> rusqlite::Result<AgentNumber> {
        let number = match self.value("SELECT number FROM agents WHERE name = ?", [name])? {
            Some(number) => number,
            None => self.database.prepare("INSERT INTO agents (name) VALUES (?)")?.insert([name])?,
        };
        Ok(AgentNumber(number))
    }

    pub fn passage(&self, id: Id) -> rusqlite::Result<Option<Stored>> {
        let select = "SELECT time, session, key, role, speaker, entry, heading, text, kind, name, outside, private_from
            FROM passages, sources WHERE passages.id = ? AND sources.id = ?";
        self.database
            .prepare_cached(select)?
            .query_row([id, source_of(id)], |row| Stored::read(id, row))
            .optional()
    }

    /// Returns the key and the id of each of an agent's passages that should have a vector.
    pub fn keyed(&self, agent: AgentNumber) -> rusqlite::Result<Vec<(i64, Id)>> {
        let Range { start, end } = agent.ids();
        self.pairs(
            "SELECT key, id FROM passages INDEXED BY keys WHERE key IS NOT NULL AND id >= ? AND id < ?",
            [start, end],
        )
    }

    pub fn keys(&self, agent: AgentNumber) -> rusqlite::Result<FxHashSet<i64>> {
        Ok(self.keyed(agent)?.into_iter().map(|(key, _)| key).collect())
    }

    /// Returns the first column of the first row, unless there is none or it is NULL.
    pub fn value<T: rusqlite::types::FromSql>(
        &self,
        select: &str,
        parameters: impl rusqlite::Params,
    ) -> rusqlite::Result<Option<T>> {
        Ok(self
            .database
            .prepare_cached(select)?
            .query_row(parameters, |row| row.get(0))
            .optional()?
            .flatten())
    }

    /// Returns the first column of each row.
    pub fn column<T: rusqlite::types::FromSql>(
        &self,
        select: &str,
        parameters: impl rusqlite::Params,
    ) -> rusqlite::Result<Vec<T>> {
        self.database.prepare_cached(select)?.query_map(parameters, |row| row.get(0))?.collect()
    }

    /// Returns the first two columns of each row.
    pub fn pairs<A: rusqlite::types::FromSql, B: rusqlite::types::FromSql>(
        &self,
        select: &str,
        parameters: impl rusqlite::Params,
    ) -> rusqlite::Result<Vec<(A, B)>> {
        self.database
            .prepare_cached(select)?
            .query_map(parameters, |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect()
    }

    pub fn execute(&self, statement: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<usize> {
        self.database.prepare_cached(statement)?.execute(parameters)
    }
}
