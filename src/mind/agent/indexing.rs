//! Keeps an agent's vectors up to date, and decides what the embedding model may read.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::Agent;
use super::quiesce::WorkGuard;
use crate::base::config::Verdict;
use crate::base::protocol::{IndexStatus, Result};
use crate::base::sync::Locked;
use crate::bifrost::{self, Embedder};
use crate::store::recall::{Coverage, Embedding, Query, Unembedded};

/// One step embeds for about this long, and at most this many passages. Steps are this large because each
/// must first look through all passages for missing vectors.
const STEP_TIME: Duration = Duration::from_secs(3);
const STEP: usize = 2048;
const REMOTE_BATCH: usize = 64;
/// How many passages go into one request to the local model. A search's own request waits behind it.
const LOCAL_BATCH: usize = 4;
/// With at most this many passages missing, a search embeds them first, so that it finds what was just saved.
pub const FEW_MISSING: usize = 16;
/// If the model refuses more texts of one batch than this, the fault is the model's.
const MAX_REFUSED: usize = 8;
/// The length to which a query is cut, so that a small model can read it.
const MAX_QUERY_BYTES: usize = 500;

/// The result of a request to the embedding model.
type Embedded<T> = std::result::Result<T, bifrost::Error>;

#[derive(Default)]
pub struct Indexing {
    /// Held while passages are embedded, so that none is embedded twice.
    busy: tokio::sync::Mutex<()>,
    /// The model whose last request failed, when, and why.
    failure: Mutex<Option<(String, Instant, String)>>,
}

impl Indexing {
    pub fn has_failed_within(&self, time: Duration) -> bool {
        self.failure.locked().as_ref().is_some_and(|(_, when, _)| when.elapsed() < time)
    }

    fn problem(&self, embedder: &Embedder) -> Option<String> {
        self.failure.locked().clone().filter(|(model, ..)| *model == embedder.name).map(|(.., why)| why)
    }

    fn note<T>(&self, embedder: &Embedder, result: Embedded<T>) -> Option<T> {
        let failure =
            result.as_ref().err().map(|error| (embedder.name.clone(), Instant::now(), error.to_string()));
        *self.failure.locked() = failure;
        result.ok()
    }
}

impl Agent {
    pub fn embedder(&self) -> Option<Embedder> {
        self.base.settings().config.recall.model.as_deref().map(|name| self.services.bifrost.embedder(name))
    }

    /// The rule is the same as for a chat model on that server, except that nobody is asked.
    pub(super) fn may_embed_private(&self, embedder: &Embedder) -> bool {
        embedder.server().is_none_or(|(server, verdict)| {
            self.services.gate.server_verdict(&server, verdict) == Verdict::Allow
        })
    }

    /// Returns how far the index has caught up, as of its last update.
    pub async fn index_status(&self) -> Result<IndexStatus> {
        let Some(embedder) = self.embedder() else { return Ok(IndexStatus::default()) };
        let unread = self.records.recall(|recall, corpus| recall.advance(corpus, false)).await?;
        Ok(IndexStatus { unread, ..self.status_of(&embedder, &self.coverage(&embedder, 0).await?) })
    }

    /// Indexes some more: words first, and then vectors if `embeds`. With `rescans`, it first looks at every file.
    pub async fn index_more(&self, rescans: bool, embeds: bool) -> Result<IndexStatus> {
        let guard = self.work_guards.acquire().await;
        self.records.upgrade().await?;
        let unread = self.records.recall(move |recall, corpus| recall.advance(corpus, rescans)).await?;
        let Some(embedder) = self.embedder().filter(|_| unread == 0) else {
            return Ok(IndexStatus { unread, ..IndexStatus::default() });
        };
        let _busy = self.indexing.busy.lock().await;
        let mut coverage = self.coverage(&embedder, if embeds { STEP } else { 0 }).await?;
        if embeds && coverage.missing > 0 {
            self.embed_passages(&embedder, &coverage.next, &guard).await?;
            coverage = self.coverage(&embedder, 0).await?;
        }
        if coverage.missing == 0 && coverage.stale * 10 > coverage.total {
            self.records.prune_vectors().await?;
        }
        Ok(self.status_of(&embedder, &coverage))
    }

    /// Embeds the missing passages if they are few, and returns the status after that.
    pub(super) async fn top_up(&self, embedder: &Embedder) -> Result<IndexStatus> {
        let held = self.work_guards.try_acquire().ok().zip(self.indexing.busy.try_lock().ok());
        let mut coverage = self.coverage(embedder, FEW_MISSING).await?;
        if let Some((guard, _busy)) = held.filter(|_| (1..=FEW_MISSING).contains(&coverage.missing)) {
            self.embed_passages(embedder, &coverage.next, &guard).await?;
            coverage = self.coverage(embedder, 0).await?;
        }
        Ok(self.status_of(embedder, &coverage))
    }

    /// Returns `None` if the model fails, or takes longer than `timeout`.
    pub(super) async fn embed_query(
        &self,
        embedder: &Embedder,
        text: &str,
        timeout: Duration,
    ) -> Option<Embedding> {
        let text = self.base.mask.apply(text.trim());
        let texts = [text[..text.floor_char_boundary(MAX_QUERY_BYTES)].to_owned()];
        let late =
            || Err(bifrost::Error::NotSetUp(format!("{} did not answer in {timeout:?}.", embedder.name)));
        let result =
            tokio::time::timeout(timeout, self.embed(embedder, &texts)).await.unwrap_or_else(|_| late());
        let vector = self.indexing.note(embedder, result)?.pop()?;
        Some(Embedding { model: embedder.name.clone(), vector })
    }

    pub(super) fn indexing_problem(&self, embedder: &Embedder) -> Option<String> {
        self.indexing.problem(embedder)
    }

    fn status_of(&self, embedder: &Embedder, coverage: &Coverage) -> IndexStatus {
        let Coverage { total: passages, missing, withheld, .. } = *coverage;
        let problem = self.indexing.problem(embedder);
        IndexStatus { unread: 0, model: Some(embedder.name.clone()), passages, missing, withheld, problem }
    }

    async fn coverage(&self, embedder: &Embedder, limit: usize) -> Result<Coverage> {
        self.records.upgrade().await?;
        let mut query = Query::of("", &self.base.clock.now());
        if !self.may_embed_private(embedder) {
            query.with_private = false;
            // A running turn may yet become private.
            query.except_turns = self.turns.that_see_private();
        }
        let model = embedder.name.clone();
        self.records.recall(move |recall, corpus| recall.coverage(corpus, &query, &model, limit)).await
    }

    /// Stops early if the model fails, which the status then tells, or if `memory forget` begins.
    async fn embed_passages(
        &self,
        embedder: &Embedder,
        passages: &[Unembedded],
        guard: &WorkGuard,
    ) -> Result<()> {
        let began = Instant::now();
        let has_time_limit = passages.len() > 4 * FEW_MISSING;
        let batches = passages.chunks(if embedder.server().is_some() { REMOTE_BATCH } else { LOCAL_BATCH });
        for batch in batches {
            if has_time_limit && began.elapsed() > STEP_TIME {
                break;
            }
            let chunks = batch
                .iter()
                .flat_map(|it| it.chunks.iter().map(|chunk| (it.key, self.base.mask.apply(chunk))));
            let (keys, texts): (Vec<_>, Vec<_>) = chunks.unzip();
            let result = guard.stop.run_until_cancelled(self.embed_or_skip(embedder, &texts)).await;
            let Some(vectors) = result.and_then(|result| self.indexing.note(embedder, result)) else { break };
            let vectors: Vec<_> = keys.into_iter().zip(vectors).collect();
            let (agent, model) = (self.id.clone(), embedder.name.clone());
            self.records.recall(move |recall, _| recall.add_vectors(&agent, &model, &vectors)).await?;
        }
        self.services.bifrost.meter().save().await;
        Ok(())
    }

    /// A text that the model refuses gets a vector of zeros, so that it does not hold up the rest for ever.
    async fn embed_or_skip(&self, embedder: &Embedder, texts: &[String]) -> Embedded<Vec<Vec<f32>>> {
        // llama-server answers a text that is too long as if it had crashed, so a probe tells the two apart.
        let probe = async || self.embed(embedder, &["hello".into()]).await;
        let error = match self.embed(embedder, texts).await {
            Ok(vectors) => return Ok(vectors),
            Err(error @ bifrost::Error::Transient { retry_after: Some(_), .. }) => return Err(error),
            Err(error) => error,
        };
        let length = probe().await?.concat().len();
        let mut vectors = Vec::new();
        let mut refused = 0;
        for text in texts.chunks(1) {
            let vector = self.embed(embedder, text).await.map(|vectors| vectors.concat());
            if vector.is_err() {
                probe().await?;
                refused += 1;
            }
            if refused > MAX_REFUSED {
                return Err(error);
            }
            vectors.push(vector.ok().filter(|it| it.len() == length).unwrap_or_else(|| vec![0.0; length]));
        }
        Ok(vectors)
    }

    async fn embed(&self, embedder: &Embedder, texts: &[String]) -> Embedded<Vec<Vec<f32>>> {
        if embedder.server().is_some() && self.services.budget.has_no_background_money().await {
            return Err(bifrost::Error::Refused("Today's cost is too near spending.daily_limit.".into()));
        }
        Box::pin(embedder.embed(texts)).await
    }
}
