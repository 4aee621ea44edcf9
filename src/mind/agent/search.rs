//! Searches an agent's memory and conversations with a caller's rights.

use std::time::Duration;

use super::Agent;
use crate::base::nervous::Event;
use crate::base::protocol::{
    Access, CallerRole, DelegatedCaller, Found, Hit, IndexStatus, Result, SearchOptions,
};
use crate::bifrost::Embedder;
use crate::store::recall::{Corpus, Embedding, Query, Recall};

/// How long a search waits for the embedding model, which may have to load first.
const EMBEDDING_TIMEOUT: Duration = Duration::from_secs(15);
const PRIVATE_QUERY: &str =
    "This search was by words alone, since the embedding model may not read what could be private.";

impl Agent {
    /// Searches with the rights of `delegate`, or of the owner if that is `None`. The delegate's provenance is
    /// taken for that of `text`.
    pub async fn search(
        &self,
        text: &str,
        options: &SearchOptions,
        delegate: Option<&DelegatedCaller>,
    ) -> Result<Found> {
        let query = Query::new(text, options, &self.base.clock.now())?;
        let query = self.limited_to(query, delegate).await?;
        let is_private = delegate.is_some_and(|delegate| delegate.provenance.is_private());
        let (meaning, caveat) =
            match self.embedder().filter(|_| !text.trim().is_empty() && !query.lists_a_period()) {
                Some(embedder) if !is_private || self.may_embed_private(&embedder) => {
                    self.meaning_of(text, &embedder).await
                }
                unused => {
                    self.catch_up().await;
                    (None, unused.map(|_| PRIVATE_QUERY.to_owned()))
                }
            };
        let hits = self
            .records
            .recall(move |recall, corpus| recall.search(corpus, &query, meaning.as_ref()))
            .await?;
        Ok(Found { hits: self.masked(hits), caveat })
    }

    /// Returns a message and those around it, given the ends of its conversation's id and of its own.
    pub(super) async fn messages_around(
        &self,
        ids: [String; 2],
        delegate: &DelegatedCaller,
    ) -> Result<Vec<Hit>> {
        let query = self.limited_to(Query::of("", &self.base.clock.now()), Some(delegate)).await?;
        let hits = self
            .records
            .recall(move |recall, corpus| recall.around(corpus, &query, &ids[0], &ids[1]))
            .await?;
        Ok(self.masked(hits))
    }

    /// Masks again, since a secret may have been recorded before it was known to be one.
    pub(super) fn masked(&self, hits: Vec<Hit>) -> Vec<Hit> {
        hits.into_iter().map(|hit| Hit { text: self.base.mask.apply(&hit.text), ..hit }).collect()
    }

    async fn limited_to(&self, mut query: Query, delegate: Option<&DelegatedCaller>) -> Result<Query> {
        let Some(delegate) = delegate else { return Ok(query) };
        self.records.upgrade().await?;
        query.with_private = delegate.sees_private;
        // An app's scope is the agent's memory, and not the owner's own files.
        query.with_folders = delegate.role == CallerRole::Agent;
        // A turn should not find its own question, and an app must not find a running turn of the owner's,
        // which may yet become private.
        let hidden_turns = if delegate.sees_private { Vec::new() } else { self.turns.that_see_private() };
        query.except_turns = hidden_turns.into_iter().chain(delegate.turn.clone()).collect();
        Ok(query)
    }

    /// Returns the query's vector, and a caveat. The index catches up while the model works.
    async fn meaning_of(&self, text: &str, embedder: &Embedder) -> (Option<Embedding>, Option<String>) {
        let update = async {
            self.catch_up().await;
            tokio::time::timeout(EMBEDDING_TIMEOUT, self.top_up(embedder))
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default()
        };
        let (meaning, status) = tokio::join!(self.embed_query(embedder, text, EMBEDDING_TIMEOUT), update);
        if status.missing > 0 {
            self.base.event_bus.publish(&Event::Unindexed);
        }
        let problem = self.indexing_problem(embedder).filter(|_| meaning.is_none());
        (meaning, IndexStatus { problem, ..status }.caveat())
    }

    /// Whether a turn for this caller brings along what bears on the message.
    pub(super) fn recalls_for(&self, role: &CallerRole) -> bool {
        self.base.settings().config.recall.automatic
            && role.covers(Access::MemoryRead)
            && self.services.gate.allows_read("memory.search")
    }

    /// The first recall after a start looks at every conversation. This does that ahead, while memory is opened.
    pub(super) async fn warm_up_recall(&self, role: &CallerRole) {
        let warm_up = |recall: &Recall, corpus: &Corpus| {
            recall.warm_up(corpus);
            Ok(())
        };
        if self.recalls_for(role) {
            let _ = self.records.recall(warm_up).await;
        }
    }

    /// After a failure here, the search does without the index.
    async fn catch_up(&self) {
        if let Err(error) = self.records.recall(Recall::catch_up).await {
            tracing::warn!("the search index cannot be updated: {error}");
        }
    }
}
