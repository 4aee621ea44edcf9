//! Finds, reads, creates and removes an agent's conversations.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Agent, History};
use crate::base::protocol::{
    ConversationInfo, DelegatedCaller, Entry, Error, Hit, ImportedMessage, Kind, Result, SearchOptions,
};
use crate::base::sync::{Locked, blocking};
use crate::store::recall::{Corpus, Query};
use crate::store::record::{self, Conversations, Record};

/// The metadata of a conversation that an app started with its API token.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    /// The id of the app's credential.
    pub app: String,
    pub summary: Option<String>,
    /// Whether this is the app's default conversation, used when a request names none.
    pub is_usual: bool,
    /// Whether the user has written here too, so that the conversation may contain private memory.
    pub is_shared: bool,
    /// The checksum of the app's last instructions.
    pub instructions: Option<String>,
}

impl Agent {
    pub fn current_conversation(&self) -> Option<String> {
        self.conversations.current()
    }

    /// Returns the conversations that contain a message, newest first.
    pub async fn conversations(&self) -> Result<Vec<ConversationInfo>> {
        self.with_conversations(|all| Ok(all.list()?)).await
    }

    /// Returns the ids of all conversations, including empty ones, oldest first.
    pub async fn conversation_ids(&self) -> Result<Vec<String>> {
        self.with_conversations(|all| Ok(all.ids()?)).await
    }

    /// Whether the agent has a conversation with exactly this id. An abbreviated id does not match.
    pub async fn has_conversation(&self, id: &str) -> bool {
        id.starts_with("conv-")
            && self.find_conversation(id).await.is_ok_and(|found| found.as_deref() == Some(id))
    }

    pub async fn describe_conversation(&self, id: &str) -> Result<ConversationInfo> {
        let id = id.to_owned();
        self.with_conversations(move |all| Ok(all.describe_any(id)?)).await
    }

    /// Creates a conversation and makes it the current one.
    pub async fn new_conversation(&self) -> Result<String> {
        let _turn_start = self.enter().await?;
        self.make_current(None).await
    }

    /// Creates a conversation without making it the current one.
    pub async fn create_conversation(&self) -> Result<String> {
        self.with_conversations(|all| Ok(all.create()?)).await
    }

    /// Creates an incognito conversation, which never becomes the current one and ends when `client` leaves.
    pub fn begin_incognito(&self, client: &str) -> Result<String> {
        Ok(self.conversations.create_incognito(client)?)
    }

    pub fn end_incognito(self: &Arc<Self>, has_left: impl Fn(&str) -> bool) {
        for id in self.conversations.incognito_of(has_left) {
            let this = self.clone();
            self.tasks.spawn(async move {
                // Holding `turn_start` ensures that no turn is about to open the conversation.
                let _turn_start = this.turn_start.lock().await;
                this.turn_in(&id).inspect(|turn| turn.stop.cancel());
                this.conversations.end_incognito(&id);
            });
        }
    }

    /// Returns the ids of the subtasks that this agent has run for `conversation`, given that conversation's
    /// entries.
    pub async fn subtasks_of(&self, conversation: &str, entries: Vec<Entry>) -> Result<Vec<String>> {
        let conversation = conversation.to_owned();
        self.with_conversations(move |all| Ok(all.subtasks_of(&conversation, &entries)?)).await
    }

    pub async fn record_files(&self) -> Result<Vec<std::path::PathBuf>> {
        self.with_conversations(|all| Ok(all.ids()?.iter().map(|id| all.path(id)).collect())).await
    }

    /// Removes conversations, with their labels and backlog entries. The caller must have stopped every turn.
    pub async fn remove_conversations(&self, ids: Vec<String>) -> Result<()> {
        self.labels.try_change(|all| all.retain(|id, _| !ids.contains(id))).await.1?;
        self.backlog.try_change(|backlog| backlog.drop_conversations(&ids)).await.1?;
        *self.snapshot.locked() = None;
        let world = self.world.clone();
        self.with_conversations(move |all| {
            world.recall.clear()?;
            ids.iter().try_for_each(|id| all.remove(id))?;
            // A search may have refilled the index in the meantime.
            Ok(world.recall.clear()?)
        })
        .await?;
        self.announce();
        Ok(())
    }

    /// Imports messages as a new conversation and returns its id. The current conversation does not change.
    pub async fn import(&self, messages: Vec<ImportedMessage>) -> Result<String> {
        let now = self.world.clock.now().timestamp();
        let mask = self.world.services.mask.clone();
        let entry = |ImportedMessage { role, content: text, name, time }| match role.as_str() {
            "user" => (time, Kind::User { text, name }),
            "assistant" => (time, Kind::Assistant { text, name, partial: false }),
            // Another program's prompts and tool results must not act as instructions to this agent.
            other => (time, Kind::Outside { source: format!("imported {other} message"), text }),
        };
        self.with_conversations(move |all| all.import(messages.into_iter().map(entry).collect(), now, &mask))
            .await
    }

    /// Makes a conversation the current one and returns its id. `""` means the current one, which is created
    /// if there is none.
    pub async fn open(&self, conversation: &str) -> Result<String> {
        let _turn_start = self.enter().await?;
        self.make_current(self.find_conversation(conversation).await?).await
    }

    /// Searches memory and conversations with the rights of `delegate`, or of the owner if that is `None`.
    pub async fn search(
        self: &Arc<Self>,
        text: &str,
        options: &SearchOptions,
        delegate: Option<&DelegatedCaller>,
    ) -> Result<Vec<Hit>> {
        let mut query = Query::new(text, options, self.world.clock.now().time_zone().clone())?;
        if let Some(delegate) = delegate {
            self.upgrade_records().await?;
            query.with_private = delegate.sees_private;
            // A turn should not find its own question, and an app must not find a running turn of the
            // owner's, which may yet become private.
            let unsettled = self.owners_running_turns().into_iter().filter(|_| !delegate.sees_private);
            query.except_turns = unsettled.chain([delegate.turn.clone()]).collect::<Vec<_>>().join(" ");
        }
        let this = self.clone();
        let search = move || {
            let corpus = Corpus { agent: &this.id, memory: &this.memory, conversations: &this.conversations };
            this.world.recall.search(&corpus, &query)
        };
        // Mask again, since a secret may have been recorded before it was known to be one.
        let masked = |hit: Hit| Hit { text: self.world.services.mask.apply(&hit.text), ..hit };
        Ok(blocking(search).await?.into_iter().map(masked).collect())
    }

    /// Returns the last `limit` entries before the entry `before`, and the state of the running turn, if any.
    pub async fn history(&self, conversation: &str, before: Option<String>, limit: usize) -> Result<History> {
        let _turn_start = self.enter().await?;
        let Some(conversation) = self.find_conversation(conversation).await? else {
            return Ok(History::default());
        };
        if let Some(turn) = self.turn_in(&conversation) {
            return Ok(turn.history(before, limit).await?);
        }
        // Opening the record closes a turn that a crash left open. Errors are ignored, so that reading works
        // even if writing does not.
        let _ = self.open_record(&conversation).await;
        let id = conversation.clone();
        let entries =
            self.with_conversations(move |all| Ok(all.page(&id, before.as_deref(), limit)?)).await?;
        Ok(History { conversation, entries, ..History::default() })
    }

    pub async fn entries(&self, conversation: &str) -> Result<Vec<Entry>> {
        let id = self
            .find_conversation(conversation)
            .await?
            .ok_or_else(|| Error::NotFound("there is no conversation yet".into()))?;
        self.with_conversations(move |all| Ok(all.read_from(&id, 0)?.0)).await
    }

    /// Like `entries`, but for a reader other than the owner. The caller must check the entries' provenance.
    /// The owner's running turns are left out, since they may yet become private.
    pub async fn entries_for_others(&self, conversation: &str) -> Result<Vec<Entry>> {
        self.upgrade_records().await?;
        let mut entries = self.entries(conversation).await?;
        let running = self.owners_running_turns();
        entries.retain(|entry| entry.provenance.is_private() || !running.contains(&entry.turn));
        Ok(record::masked(entries, &self.world.services.mask)?)
    }

    fn owners_running_turns(&self) -> Vec<String> {
        self.turns.locked().values().filter(|turn| turn.sees_private()).map(|turn| turn.id.clone()).collect()
    }

    /// Upgrades old records to include provenance. Call this before relying on an entry's provenance. The
    /// owner's own reads do not need it.
    async fn upgrade_records(&self) -> Result<()> {
        let memory = self.memory.clone();
        let world = self.world.clone();
        self.with_conversations(move |all| {
            // The search index relies on the files' lengths, which the upgrade changes.
            all.upgrade(|| memory.with_blocking(|store| store.has_had_private()), || world.recall.clear())
        })
        .await
    }

    /// Returns the last `count` entries of the current conversation.
    pub async fn latest_entries(&self, count: usize) -> Result<Vec<Entry>> {
        self.upgrade_records().await?;
        let current = self.find_conversation("").await?.into_iter().collect();
        Ok(self.latest_of(current, 1, count).await?.pop().unwrap_or_default().1)
    }

    /// Returns the last `count` entries of each of the `most` most recently changed conversations in `ids`.
    pub async fn latest_of(
        &self,
        mut ids: Vec<String>,
        most: usize,
        count: usize,
    ) -> Result<Vec<(String, Vec<Entry>)>> {
        self.with_conversations(move |all| {
            ids.sort_by_cached_key(|id| {
                std::cmp::Reverse(all.path(id).metadata().and_then(|file| file.modified()).ok())
            });
            Ok(ids
                .into_iter()
                .take(most)
                .filter_map(|id| Some((id.clone(), all.newest(&id, count).ok()?)))
                .collect())
        })
        .await
    }

    /// Returns the last message that anyone sent to this agent.
    pub async fn last_message(&self) -> Result<Option<Entry>> {
        self.with_conversations(|all| Ok(all.last_message()?)).await
    }

    /// Returns a conversation's entries from the start of `turn` onwards.
    pub async fn entries_since(&self, conversation: &str, turn: &str) -> Result<Vec<Entry>> {
        self.upgrade_records().await?;
        let conversation = conversation.to_owned();
        let turn = turn.to_owned();
        self.with_conversations(move |all| Ok(all.since_turn(&conversation, &turn)?)).await
    }

    pub(super) async fn open_record(&self, conversation: &str) -> Result<Record> {
        self.upgrade_records().await?;
        Ok(Record::open(
            self.conversations.path(conversation),
            self.world.clock.clone(),
            self.world.services.mask.clone(),
        )
        .await?)
    }

    pub async fn find_conversation(&self, wanted: &str) -> Result<Option<String>> {
        let wanted = wanted.to_owned();
        self.with_conversations(move |all| all.find(&wanted)).await
    }

    /// Makes `id` the current conversation, or a new one if `id` is `None`.
    pub(super) async fn make_current(&self, id: Option<String>) -> Result<String> {
        if let Some(id) = id.clone().filter(|id| self.current_conversation().as_ref() == Some(id)) {
            return Ok(id);
        }
        let switch = move |all: &Conversations| {
            let id = id.map_or_else(|| all.create(), Ok)?;
            all.make_current(&id)?;
            Ok(id)
        };
        self.with_conversations(switch).await.inspect(|_| self.announce())
    }

    pub(super) async fn with_conversations<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Conversations) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let conversations = self.conversations.clone();
        blocking(move || work(&conversations)).await
    }
}
