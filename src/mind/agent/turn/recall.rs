//! Brings along what bears on the user's message, without a tool call. It never asks the owner anything, and
//! leaves out what it would have to ask about.

use std::io;
use std::time::Duration;

use super::{Log, Turn, small_talk};
use crate::base::nervous::Event;
use crate::base::protocol::{Entry, Hit, Kind, Provenance, Quote, TurnId};
use crate::mind::agent::Agent;
use crate::store::recall::{self, Embedding, Query, Relevance};

const MAX_BYTES: usize = 2000;
const MAX_QUOTE_BYTES: usize = 400;
/// How long a turn waits for the embedding model. That is enough for a small local one to load.
const EMBEDDING_TIMEOUT: Duration = Duration::from_secs(4);
/// After the embedding model has failed, turns do without it for this long.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(1);

/// The user's new words, and what the window already holds.
pub struct RecallQuery {
    text: String,
    /// The first turn in the window. From there on, the model has the conversation anyway.
    first_turn: Option<TurnId>,
    is_private: bool,
    relevance: Relevance,
}

impl Turn {
    /// Returns the messages that have had no recall yet, unless they need none.
    pub(super) async fn take_recall_query(
        &self,
        agent: &Agent,
        window: Option<u32>,
    ) -> io::Result<Option<RecallQuery>> {
        let is_on = agent.recalls_for(self.role());
        let mut log = self.log.lock().await;
        if !is_on || !self.is_in_conversation() || log.recalled == log.messages {
            return Ok(None);
        }
        log.recalled = log.messages;
        log.load_tail(window).await?;
        let (earlier, own) = log.split_at(&self.id);
        Ok((!small_talk::has_only_courtesies(earlier, own)).then(|| RecallQuery::of(&mut log)))
    }

    /// Records what was recalled, as far as it fits in `room` bytes.
    pub(super) async fn record_recalled(
        &self,
        agent: &Agent,
        asked: &RecallQuery,
        hits: &[Hit],
        room: usize,
    ) -> io::Result<()> {
        let now = agent.base.clock.now();
        let mut room = room.min(MAX_BYTES);
        let mut provenance = Provenance::default();
        let mut quotes = Vec::new();
        for hit in hits {
            let text = recall::excerpt(&hit.text, &asked.text, MAX_QUOTE_BYTES.min(room / 2).max(80));
            let quote = Quote::new(hit, &text, now.time_zone());
            let Some(rest) = room.checked_sub(quote.to_string().len()) else { break };
            room = rest;
            provenance.join(&hit.provenance);
            quotes.push((hit.time, quote));
        }
        if quotes.is_empty() {
            return Ok(());
        }
        // A quote shows only its day, so the order must tell a correction from what it corrects.
        quotes.sort_by_key(|(time, _)| *time);
        let quotes = quotes.into_iter().map(|(_, quote)| quote).collect();
        self.append_from(&provenance, vec![Kind::Recalled { quotes }]).await
    }
}

impl RecallQuery {
    fn of(log: &mut Log) -> Self {
        let text = log.unread_text();
        let is_private = log.record.is_private();
        let tail = log.tail();
        let is_message = |entry: &&Entry| matches!(entry.kind, Kind::User { .. } | Kind::Assistant { .. });
        let quotes = |entry: &Entry| {
            if let Kind::Recalled { quotes } = &entry.kind { quotes.clone() } else { Vec::new() }
        };
        let provenance = tail.provenance();
        Self {
            text,
            first_turn: tail.entries.iter().find(is_message).map(|entry| entry.turn.clone()),
            is_private: is_private || provenance.is_private(),
            relevance: Relevance {
                // Outside text makes later actions need consent, which changes nothing if some is there already.
                with_outside: provenance.is_outside(),
                known: tail.entries.iter().flat_map(quotes).collect(),
            },
        }
    }

    /// `is_trusted` says whether the turn's model may read private memory. A failure only costs the recall.
    pub async fn recall(&self, agent: &Agent, is_trusted: bool) -> Vec<Hit> {
        let mut query = Query::of(&self.text, &agent.base.clock.now());
        if !recall::has_subject(&query) {
            return Vec::new();
        }
        let meaning = self.meaning(agent, is_trusted).await;
        // Private text would make the conversation private, after which saving a note needs consent.
        query.with_private = is_trusted && self.is_private;
        query.with_folders = false;
        // A running turn may yet become private.
        query.except_turns =
            agent.turns.that_see_private().into_iter().chain(self.first_turn.clone()).collect();
        let relevance = self.relevance.clone();
        let found = agent
            .records
            .recall(move |recall, corpus| recall.relevant(corpus, &query, meaning.as_ref(), &relevance));
        match found.await {
            Ok(Some(hits)) => return agent.masked(hits),
            Ok(None) => agent.base.event_bus.publish(&Event::Unindexed),
            Err(error) => tracing::warn!("nothing was recalled: {error}"),
        }
        Vec::new()
    }

    async fn meaning(&self, agent: &Agent, is_trusted: bool) -> Option<Embedding> {
        let embedder = agent.embedder().filter(|_| !agent.indexing.has_failed_within(PAUSE_AFTER_FAILURE))?;
        // Whoever talks to a model that may read private memory may be about to say something private.
        if (is_trusted || self.is_private) && !agent.may_embed_private(&embedder) {
            return None;
        }
        agent.embed_query(&embedder, &self.text, EMBEDDING_TIMEOUT).await
    }
}
