//! The part of the index that one query may see. Every passage is read through it, so that what is hidden
//! can neither be found nor raise a neighbour's rank.

use rusqlite::{Result, Transaction, params};
use rustc_hash::{FxHashMap, FxHashSet};

use super::corpus::Corpus;
use super::index::{self, AgentNumber, FILE, Id, Index, Stored};
use super::query::{Period, Query};

pub struct Scope<'a> {
    pub index: &'a Index,
    pub corpus: &'a Corpus,
    pub agent: AgentNumber,
    pub query: &'a Query,
    /// The first hidden passage of each source that has one. All that follows it is hidden too.
    hidden_from: FxHashMap<Id, Id>,
    /// The passages in the query's period, if it has one.
    in_period: Option<FxHashSet<Id>>,
    /// Without a transaction, SQLite would begin one for each statement.
    _reading: Transaction<'a>,
}

impl<'a> Scope<'a> {
    pub fn new(index: &'a Index, corpus: &'a Corpus, query: &'a Query) -> Result<Self> {
        let agent = index.agent(corpus.agent())?;
        let reading = index.database.unchecked_transaction()?;
        let mut hidden: Vec<Id> = Vec::new();
        if !query.with_private {
            hidden.extend(
                index.column::<Id>("SELECT private_from FROM sources WHERE private_from IS NOT NULL", [])?,
            );
        }
        if !query.with_folders {
            let select = "SELECT id FROM sources WHERE agent = ? AND kind = ?";
            hidden.extend(index.column::<Id>(select, params![agent.0, FILE])?);
        }
        for turn in &query.except_turns {
            hidden.extend(index.column::<Id>("SELECT id FROM passages WHERE turn = ?", [&**turn])?);
        }
        // The lowest id of each source is collected last, and so stays.
        hidden.sort_unstable_by(|a, b| b.cmp(a));
        let hidden_from = hidden.into_iter().map(|id| (index::source_of(id), id)).collect();
        let mut scope = Self { index, corpus, agent, query, hidden_from, in_period: None, _reading: reading };
        if let Some(period) = &query.period {
            scope.in_period = Some(scope.during(period)?.into_iter().map(|(id, _)| id).collect());
        }
        Ok(scope)
    }

    /// Whether the caller may not see this passage.
    pub fn hides(&self, id: Id) -> bool {
        !self.agent.ids().contains(&id)
            || self.hidden_from.get(&index::source_of(id)).is_some_and(|first| id >= *first)
    }

    /// Whether this passage may be a hit.
    pub fn contains(&self, id: Id) -> bool {
        !self.hides(id) && self.in_period.as_ref().is_none_or(|ids| ids.contains(&id))
    }

    pub fn passage(&self, id: Id) -> Result<Option<Stored>> {
        if self.contains(id) { self.index.passage(id) } else { Ok(None) }
    }

    /// Returns the id and the session of each passage in a period, the oldest first.
    pub fn during(&self, period: &Period) -> Result<Vec<(Id, Id)>> {
        let select = "SELECT id, session FROM passages WHERE time >= ? AND time < ? ORDER BY time";
        let mut found = self.index.pairs(select, [period.start, period.end])?;
        found.retain(|(id, _)| self.contains(*id));
        Ok(found)
    }

    /// Returns the number of the agent's passages.
    pub fn size(&self) -> Result<usize> {
        let count: Option<i64> =
            self.index.value("SELECT passages FROM agents WHERE number = ?", [self.agent.0])?;
        Ok(count.unwrap_or_default() as usize)
    }
}
