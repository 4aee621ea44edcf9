//! Recall: one ranked search over an agent's memory and conversations, by words and by meaning.
//!
//! The index of words only mirrors the files. It catches up before each search, and is rebuilt if it is missing
//! or damaged. The vectors are kept apart from it, under a hash of their text, so they outlive such a rebuild.

mod backlog;
mod browse;
mod corpus;
mod corrections;
mod dates;
mod english;
mod folders;
mod index;
mod matches;
mod passage;
mod query;
mod rank;
mod relevance;
mod scope;
mod update;
mod vectors;
mod words;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use backlog::{Backlog, Scan};
pub use corpus::Corpus;
pub use folders::NoteFolder;
use index::Index;
pub use query::{DEFAULT_LIMIT, Query};
pub use relevance::{Relevance, has_subject};
use scope::Scope;
use tokio::sync::Mutex;
pub use vectors::{Coverage, Embedding, Unembedded};
use vectors::{Similarities, VectorFile};
pub use words::{excerpt, shared_terms};

use crate::base::protocol::{AgentId, ConversationId, Error, Hit, Result};
use crate::base::sync::Locked;

/// How much is indexed while the lock is held. Another agent's turn waits for at most this much.
const BATCH_BYTES: usize = 512 << 10;

/// Every method blocks on disk I/O.
pub struct Recall {
    database: PathBuf,
    /// Tokio's lock is fair, so a search gets in between two batches of a long update.
    state: Mutex<State>,
    /// The agents whose index is in the middle of a long update. Their turns do not wait for the lock.
    behind: std::sync::Mutex<HashSet<AgentId>>,
}

#[derive(Default)]
struct State {
    index: Option<Index>,
    /// What is left to index, for each agent whose files have been scanned since the index was opened.
    backlogs: HashMap<AgentId, Backlog>,
}

impl Recall {
    pub fn new(database: PathBuf) -> Self {
        Self { database, state: Mutex::default(), behind: std::sync::Mutex::default() }
    }

    /// Indexes a batch of words, after a scan of every file if `rescans`. Returns how many sources remain.
    pub fn advance(&self, corpus: &Corpus, rescans: bool) -> Result<usize> {
        let scan = if rescans { Scan::Everything } else { Scan::KnownChanges };
        self.with_index(corpus, |index, backlog| backlog.advance(index, corpus, scan, BATCH_BYTES))
    }

    /// Opens the index and finds an agent's changed conversations, unless that has been done or the index is in use.
    /// It reads no text, and leaves an error to the next search.
    pub fn warm_up(&self, corpus: &Corpus) {
        if let Ok(mut state) = self.state.try_lock()
            && !state.backlogs.contains_key(corpus.agent())
        {
            let _ =
                state.run(&self.database, corpus.agent(), |index, backlog| backlog.warm_up(index, corpus));
        }
    }

    /// Brings the index of words up to date.
    pub fn catch_up(&self, corpus: &Corpus) -> Result<()> {
        let mut remaining = self.advance(corpus, true)?;
        while remaining > 0 {
            remaining = self.advance(corpus, false)?;
        }
        Ok(())
    }

    /// Returns the hits, best first. To find what has changed outside the service too, call `catch_up` first.
    pub fn search(&self, corpus: &Corpus, query: &Query, meaning: Option<&Embedding>) -> Result<Vec<Hit>> {
        let similarities = self.similarities(corpus, meaning);
        self.read(corpus, query, |scope| {
            let ranked = rank::search(scope, &query.terms, similarities.as_ref())?;
            let hits = ranked.into_iter().take(query.limit).map(|ranked| ranked.passage.hit(ranked.score));
            browse::fill_with_period(scope, hits.collect())
        })
    }

    /// Returns the messages around one, given the ends of its conversation's id and of its own.
    pub fn around(
        &self,
        corpus: &Corpus,
        query: &Query,
        conversation: &str,
        entry: &str,
    ) -> Result<Vec<Hit>> {
        self.read(corpus, query, |scope| browse::around(scope, conversation, entry))
    }

    /// Returns what clearly bears on a message, or `None` if the index is too far behind to wait for.
    pub fn relevant(
        &self,
        corpus: &Corpus,
        query: &Query,
        meaning: Option<&Embedding>,
        relevance: &Relevance,
    ) -> Result<Option<Vec<Hit>>> {
        if self.behind.locked().contains(corpus.agent()) {
            return Ok(None);
        }
        let similarities = self.similarities(corpus, meaning);
        self.with_index(corpus, |index, backlog| {
            if backlog.advance(index, corpus, Scan::KnownChanges, BATCH_BYTES)? > 0 {
                return Ok(None);
            }
            let scope = Scope::new(index, corpus, query)?;
            Ok(Some(relevance.select(&scope, similarities.as_ref())?))
        })
    }

    /// Counts the passages that `query` may see, and returns up to `limit` of those that have no vector yet.
    pub fn coverage(&self, corpus: &Corpus, query: &Query, model: &str, limit: usize) -> Result<Coverage> {
        let embedded = self.vectors(corpus.agent()).keys(model)?;
        self.with_index(corpus, |index, backlog| {
            // A turn that has just ended may have made its message private, which only a current index knows.
            let is_current = backlog.advance(index, corpus, Scan::KnownChanges, BATCH_BYTES)? == 0;
            Ok(Coverage::of(
                &Scope::new(index, corpus, query)?,
                &embedded,
                if is_current { limit } else { 0 },
            )?)
        })
    }

    /// Stores the vectors of passages, each under its passage's key. They replace those of another model.
    pub fn add_vectors(&self, agent: &AgentId, model: &str, vectors: &[(i64, Vec<f32>)]) -> Result<()> {
        let _lock = self.state.blocking_lock();
        Ok(self.vectors(agent).append(model, vectors)?)
    }

    /// Deletes the vector of each text that no longer exists.
    pub fn prune_vectors(&self, corpus: &Corpus) -> Result<()> {
        let file = self.vectors(corpus.agent());
        let mut is_pruned = !file.exists();
        while !is_pruned {
            self.catch_up(corpus)?;
            is_pruned = self.with_index(corpus, |index, backlog| {
                // The index may have been cleared since, and would then keep no vector.
                let is_current = backlog.advance(index, corpus, Scan::KnownChanges, BATCH_BYTES)? == 0;
                if is_current {
                    file.retain(&index.keys(index.agent(corpus.agent())?)?)?;
                }
                Ok(is_current)
            })?;
        }
        Ok(())
    }

    /// Has a conversation indexed from its start again, since the index only follows what is appended.
    pub fn reindex(&self, corpus: &Corpus, id: &ConversationId) -> Result<()> {
        self.with_index(corpus, |index, _| update::remove_conversation(index, corpus, id))?;
        corpus.conversations.mark_changed(id);
        Ok(())
    }

    /// Deletes the index of words, so that it retains nothing of what was deleted.
    pub fn clear(&self) -> io::Result<()> {
        let mut state = self.state.blocking_lock();
        *state = State::default();
        self.behind.locked().clear();
        Index::delete(&self.database)
    }

    /// Deletes all that is indexed for an agent.
    pub fn remove(&self, agent: &AgentId) -> io::Result<()> {
        self.vectors(agent).delete().and_then(|()| self.clear())
    }

    /// Closes the index, which leaves it as one file.
    pub fn close(&self) {
        *self.state.blocking_lock() = State::default();
    }

    fn vectors(&self, agent: &AgentId) -> VectorFile {
        VectorFile(self.database.with_file_name("vectors").join(&**agent))
    }

    fn similarities(&self, corpus: &Corpus, meaning: Option<&Embedding>) -> Option<Similarities> {
        let similarities = self.vectors(corpus.agent()).similarities(meaning?);
        similarities.inspect_err(|error| tracing::warn!("searching without vectors: {error}")).ok()?
    }

    /// Runs `read` once all known changes are indexed.
    fn read<T>(
        &self,
        corpus: &Corpus,
        query: &Query,
        read: impl Fn(&Scope<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let finish_and_read = |index: &mut Index, backlog: &mut Backlog| {
            backlog.advance(index, corpus, Scan::KnownChanges, usize::MAX)?;
            Ok(read(&Scope::new(index, corpus, query)?)?)
        };
        // Fall back to an index in RAM. It is slow, but search then works on a full or read-only disk.
        self.with_index(corpus, finish_and_read).or_else(|error| {
            tracing::warn!("searching without the index: {error}");
            Ok(finish_and_read(&mut Index::in_memory()?, &mut Backlog::default())?)
        })
    }

    fn with_index<T>(
        &self,
        corpus: &Corpus,
        work: impl Fn(&mut Index, &mut Backlog) -> std::result::Result<T, index::Error>,
    ) -> Result<T> {
        let mut state = self.state.blocking_lock();
        let mut result = state.run(&self.database, corpus.agent(), &work);
        if let Err(error) = &result
            && error.is_damage()
        {
            tracing::warn!("rebuilding the search index after an error: {error}");
            Index::delete(&self.database)?;
            result = state.run(&self.database, corpus.agent(), &work);
        }
        if result.is_ok() && state.backlogs.get(corpus.agent()).is_some_and(|backlog| backlog.len() > 0) {
            self.behind.locked().insert(corpus.agent().clone());
        } else {
            self.behind.locked().remove(corpus.agent());
        }
        Ok(result?)
    }
}

impl State {
    /// After an error the index is closed, so that its next use begins with a scan of every file.
    fn run<T>(
        &mut self,
        database: &Path,
        agent: &AgentId,
        work: impl Fn(&mut Index, &mut Backlog) -> std::result::Result<T, index::Error>,
    ) -> std::result::Result<T, index::Error> {
        let mut index = if let Some(index) = self.index.take().filter(|index| index.is_at(database)) {
            index
        } else {
            self.backlogs.clear();
            Index::open(database)?
        };
        let value = work(&mut index, self.backlogs.entry(agent.clone()).or_default())?;
        index.release_memory()?;
        self.index = Some(index);
        Ok(value)
    }
}

impl From<index::Error> for Error {
    fn from(error: index::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
