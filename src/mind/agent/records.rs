//! Reads, creates and searches an agent's conversations, without blocking. It starts no turn.

use std::sync::Arc;

use jiff::Timestamp;

use crate::base::Base;
use crate::base::protocol::{
    ConversationId, ConversationInfo, Entry, Error, ImportedMessage, Kind, Result, TurnId,
};
use crate::base::sync::blocking;
use crate::store::memfs::MemFs;
use crate::store::recall::{Corpus, NoteFolder, Recall};
use crate::store::record::{Conversations, ForeignConversation, LastTurns, Record};

pub struct Records {
    pub(super) conversations: Arc<Conversations>,
    memory: MemFs,
    recall: Arc<Recall>,
    base: Base,
}

impl Records {
    /// Blocks on disk I/O.
    pub(super) fn load(base: Base, memory: MemFs, recall: Arc<Recall>) -> Result<Self> {
        let conversations = Arc::new(Conversations::open(&base.folder.profile(memory.agent()))?);
        Ok(Self { conversations, memory, recall, base })
    }

    pub fn current(&self) -> Option<ConversationId> {
        self.conversations.current()
    }

    /// Returns the conversations that contain a message, newest first.
    pub async fn list(&self) -> Result<Vec<ConversationInfo>> {
        self.with(|all| Ok(all.list()?)).await
    }

    /// Returns the ids of all conversations, including empty ones, oldest first.
    pub async fn ids(&self) -> Result<Vec<ConversationId>> {
        self.with(|all| Ok(all.ids()?)).await
    }

    /// Whether the agent has a conversation with exactly this id. An abbreviated id does not match.
    pub async fn contains(&self, id: &ConversationId) -> bool {
        id.is_ordinary() && self.find(id).await.is_ok_and(|found| found.as_ref() == Some(id))
    }

    pub async fn describe(&self, id: &ConversationId) -> Result<ConversationInfo> {
        let id = id.to_owned();
        self.with(move |all| Ok(all.describe_any(id)?)).await
    }

    /// Creates a conversation without making it the current one.
    pub async fn create(&self) -> Result<ConversationId> {
        self.with(|all| Ok(all.create()?)).await
    }

    /// Creates an incognito conversation, which never becomes the current one and ends when `client` leaves.
    pub fn create_incognito(&self, client: &str) -> Result<ConversationId> {
        Ok(self.conversations.create_incognito(client)?)
    }

    /// Returns the ids of the subtasks that this agent has run for `conversation`, given that conversation's
    /// entries.
    pub async fn subtasks_of(
        &self,
        conversation: &ConversationId,
        entries: Vec<Entry>,
    ) -> Result<Vec<ConversationId>> {
        let conversation = conversation.to_owned();
        self.with(move |all| Ok(all.subtasks_of(&conversation, &entries)?)).await
    }

    pub async fn blob(&self, conversation: &str, sha256: &str) -> Result<Vec<u8>> {
        let (conversation, name) = (conversation.to_owned(), sha256.to_owned());
        self.with(move |all| {
            let blob = all.find(&conversation)?.map(|id| all.blobs(&id).get(&name)).transpose()?;
            blob.flatten().ok_or_else(|| Error::NotFound("that conversation has no such picture".into()))
        })
        .await
    }

    pub async fn files(&self) -> Result<Vec<std::path::PathBuf>> {
        self.with(|all| Ok(all.ids()?.iter().map(|id| all.path(id)).collect())).await
    }

    pub async fn find(&self, wanted: &str) -> Result<Option<ConversationId>> {
        let wanted = wanted.to_owned();
        self.with(move |all| all.find(&wanted)).await
    }

    pub async fn entries(&self, conversation: &str) -> Result<Vec<Entry>> {
        let id = self.existing(conversation).await?;
        self.with(move |all| Ok(all.read_from(&id, 0)?.0)).await
    }

    /// Returns as many whole turns from a conversation's end as have `count` entries.
    pub async fn last_turns(&self, conversation: &str, count: usize) -> Result<LastTurns> {
        let id = self.existing(conversation).await?;
        self.with(move |all| Ok(all.last_turns(&id, count)?)).await
    }

    /// Whether any entry of a conversation derives from private memory.
    pub async fn holds_private(&self, conversation: &str) -> Result<bool> {
        self.upgrade().await?;
        let id = self.existing(conversation).await?;
        self.with(move |all| Ok(all.holds_private(&id)?)).await
    }

    async fn existing(&self, conversation: &str) -> Result<ConversationId> {
        self.find(conversation).await?.ok_or_else(|| Error::NotFound("there is no conversation yet".into()))
    }

    /// Returns each of these conversations with the time of its last change, the latest first.
    pub async fn by_last_change(&self, ids: Vec<ConversationId>) -> Result<Vec<(ConversationId, Timestamp)>> {
        self.with(move |all| {
            let modified =
                |id: &ConversationId| all.path(id).metadata().ok()?.modified().ok()?.try_into().ok();
            let mut times: Vec<_> =
                ids.into_iter().map(|id| (modified(&id).unwrap_or_default(), id)).collect();
            times.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
            Ok(times.into_iter().map(|(time, id)| (id, time)).collect())
        })
        .await
    }

    /// Returns the last `count` entries of the current conversation.
    pub async fn latest_entries(&self, count: usize) -> Result<Vec<Entry>> {
        self.upgrade().await?;
        let current = self.find("").await?.into_iter().collect();
        Ok(self.latest_of(current, count).await?.pop().unwrap_or_default().1)
    }

    /// Returns the last `count` entries of each of these conversations.
    pub async fn latest_of(
        &self,
        ids: Vec<ConversationId>,
        count: usize,
    ) -> Result<Vec<(ConversationId, Vec<Entry>)>> {
        self.with(move |all| {
            Ok(ids.into_iter().filter_map(|id| Some((id.clone(), all.newest(&id, count).ok()?))).collect())
        })
        .await
    }

    /// Returns the last message that anyone sent to this agent.
    pub async fn last_message(&self) -> Result<Option<Entry>> {
        self.with(|all| Ok(all.last_message()?)).await
    }

    /// Returns a conversation's entries from the start of `turn` onwards.
    pub async fn entries_since(&self, conversation: &ConversationId, turn: &TurnId) -> Result<Vec<Entry>> {
        self.upgrade().await?;
        let conversation = conversation.to_owned();
        let turn = turn.to_owned();
        self.with(move |all| Ok(all.since_turn(&conversation, &turn)?)).await
    }

    pub(super) async fn open(&self, conversation: &ConversationId) -> Result<Record> {
        self.upgrade().await?;
        Ok(Record::open(
            self.conversations.path(conversation),
            self.base.clock.clone(),
            self.base.mask.clone(),
        )
        .await?)
    }

    /// Upgrades old records to include provenance. Call this before relying on an entry's provenance. The
    /// owner's own reads do not need it.
    pub async fn upgrade(&self) -> Result<()> {
        let memory = self.memory.clone();
        let recall = self.recall.clone();
        self.with(move |all| {
            // The search index relies on the files' lengths, which the upgrade changes.
            all.upgrade(|| memory.with_blocking(|store| store.has_had_private()), || recall.clear())
        })
        .await
    }

    pub(super) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Conversations) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let conversations = self.conversations.clone();
        blocking(move || work(&conversations)).await
    }

    /// Imports messages as a new conversation and returns its id. The current conversation does not change.
    pub async fn import(&self, messages: Vec<ImportedMessage>) -> Result<ConversationId> {
        let now = self.base.clock.now().timestamp();
        let mask = self.base.mask.clone();
        let entry = |ImportedMessage { role, content: text, name, time }| match role.as_str() {
            "user" => (time, Kind::User { text, name }),
            "assistant" => (time, Kind::Assistant { text, name, partial: false }),
            // Another program's prompts and tool results must not act as instructions to this agent.
            other => (time, Kind::outside(format!("imported {other} message"), text)),
        };
        self.with(move |all| all.import(messages.into_iter().map(entry).collect(), now, &mask)).await
    }

    /// Returns the ids of the conversations that the owner has deleted. Blocks on disk I/O.
    pub fn deleted(&self) -> Result<std::collections::BTreeSet<ConversationId>> {
        Ok(self.conversations.deleted()?)
    }

    /// Adds a conversation from an export, or the messages that it has gained. Returns how many were new.
    /// Blocks on disk I/O.
    pub fn merge(&self, id: &ConversationId, foreign: ForeignConversation) -> Result<usize> {
        self.conversations.merge(id, foreign, self.base.clock.now().timestamp(), &self.base.mask)
    }

    /// Runs `work` on the search index, with all that this agent can search.
    pub(super) async fn recall<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Recall, &Corpus) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let corpus = Corpus {
            memory: self.memory.clone(),
            conversations: self.conversations.clone(),
            folders: NoteFolder::all(&self.base.settings()),
            skills: self.base.folder.skills(),
            zone: self.base.clock.now().time_zone().clone(),
        };
        let recall = self.recall.clone();
        blocking(move || work(&recall, &corpus)).await
    }

    /// Deletes the vector of each text that no longer exists.
    pub async fn prune_vectors(&self) -> Result<()> {
        self.recall(Recall::prune_vectors).await
    }

    pub(super) async fn remove(&self, ids: Vec<ConversationId>) -> Result<()> {
        let recall = self.recall.clone();
        self.with(move |all| {
            recall.clear()?;
            ids.iter().try_for_each(|id| all.remove(id))?;
            // A search may have refilled the index in the meantime.
            Ok(recall.clear()?)
        })
        .await
    }
}
