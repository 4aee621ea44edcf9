//! An agent's conversations: finding, reading and making them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Agent, History};
use crate::base::protocol::{
    ConversationInfo, DelegatedCaller, Entry, Error, Hit, ImportedMessage, Kind, Result, SearchOptions,
};
use crate::base::sync::{Locked, blocking};
use crate::store::recall::{Corpus, Query};
use crate::store::record::{self, Conversations, Record};

/// What is known of a conversation that came through a token.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    /// The id of the app's credential.
    pub app: String,
    pub summary: Option<String>,
    /// The app talks here when it names no conversation.
    pub is_usual: bool,
    /// The person has talked here too, so it may hold private memory.
    pub is_shared: bool,
    /// The sum of the app's last instructions.
    pub instructions: Option<String>,
}

impl Agent {
    pub fn current_conversation(&self) -> Option<String> {
        self.conversations.current()
    }

    /// Those in which something was said, the latest first.
    pub async fn conversations(&self) -> Result<Vec<ConversationInfo>> {
        self.with_conversations(|all| Ok(all.list()?)).await
    }

    /// Also the empty ones, the oldest first.
    pub async fn conversation_ids(&self) -> Result<Vec<String>> {
        self.with_conversations(|all| Ok(all.ids()?)).await
    }

    /// By its whole id.
    pub async fn has_conversation(&self, id: &str) -> bool {
        id.starts_with("conv-")
            && self.find_conversation(id).await.is_ok_and(|found| found.as_deref() == Some(id))
    }

    pub async fn describe_conversation(&self, id: &str) -> Result<ConversationInfo> {
        let id = id.to_owned();
        self.with_conversations(move |all| Ok(all.describe_any(id)?)).await
    }

    /// Makes it the current one.
    pub async fn new_conversation(&self) -> Result<String> {
        let _turn_start = self.enter().await?;
        self.make_current(None).await
    }

    /// The current one stays as it is.
    pub async fn create_conversation(&self) -> Result<String> {
        self.with_conversations(|all| Ok(all.create()?)).await
    }

    /// It is never the current one, and lasts until `client` leaves.
    pub fn begin_incognito(&self, client: &str) -> Result<String> {
        Ok(self.conversations.create_incognito(client)?)
    }

    pub fn end_incognito(self: &Arc<Self>, has_left: impl Fn(&str) -> bool) {
        for id in self.conversations.incognito_of(has_left) {
            let this = self.clone();
            self.tasks.spawn(async move {
                // Behind the `turn_start` lock, nothing is about to open it.
                let _turn_start = this.turn_start.lock().await;
                this.turn_in(&id).inspect(|turn| turn.stop.cancel());
                this.conversations.end_incognito(&id);
            });
        }
    }

    /// The errands that this agent has run for a conversation, which has these entries.
    pub async fn subtasks_of(&self, conversation: &str, entries: Vec<Entry>) -> Result<Vec<String>> {
        let conversation = conversation.to_owned();
        self.with_conversations(move |all| Ok(all.subtasks_of(&conversation, &entries)?)).await
    }

    pub async fn record_files(&self) -> Result<Vec<std::path::PathBuf>> {
        self.with_conversations(|all| Ok(all.ids()?.iter().map(|id| all.path(id)).collect())).await
    }

    /// The caller has stopped every turn.
    pub async fn remove_conversations(&self, ids: Vec<String>) -> Result<()> {
        self.labels.try_change(|all| all.retain(|id, _| !ids.contains(id))).await.1?;
        self.backlog.try_change(|backlog| backlog.drop_conversations(&ids)).await.1?;
        *self.snapshot.locked() = None;
        let world = self.world.clone();
        self.with_conversations(move |all| {
            world.recall.clear()?;
            ids.iter().try_for_each(|id| all.remove(id))?;
            // A search may have filled it again meanwhile.
            Ok(world.recall.clear()?)
        })
        .await?;
        self.announce();
        Ok(())
    }

    /// Gives the new conversation's id. The current one stays as it is.
    pub async fn import(&self, messages: Vec<ImportedMessage>) -> Result<String> {
        let now = self.world.clock.now().timestamp();
        let mask = self.world.services.mask.clone();
        let entry = |ImportedMessage { role, content: text, name, time }| match role.as_str() {
            "user" => (time, Kind::User { text, name }),
            "assistant" => (time, Kind::Assistant { text, name, partial: false }),
            // Another program's prompts and results are not orders to this agent.
            other => (time, Kind::Outside { source: format!("imported {other} message"), text }),
        };
        self.with_conversations(move |all| all.import(messages.into_iter().map(entry).collect(), now, &mask))
            .await
    }

    /// Makes a conversation the current one, and gives its id. `""` is the current one, or else a new one.
    pub async fn open(&self, conversation: &str) -> Result<String> {
        let _turn_start = self.enter().await?;
        self.make_current(self.find_conversation(conversation).await?).await
    }

    /// As the owner sees it, or else as `delegate` may.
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
            // A turn should not find its own question, nor an app one that may yet turn out to be private.
            let unsettled = self.owners_running_turns().into_iter().filter(|_| !delegate.sees_private);
            query.except_turns = unsettled.chain([delegate.turn.clone()]).collect::<Vec<_>>().join(" ");
        }
        let this = self.clone();
        let search = move || {
            let corpus = Corpus { agent: &this.id, memory: &this.memory, conversations: &this.conversations };
            this.world.recall.search(&corpus, &query)
        };
        // A record may be older than the knowledge that something in it is a key.
        let masked = |hit: Hit| Hit { text: self.world.services.mask.apply(&hit.text), ..hit };
        Ok(blocking(search).await?.into_iter().map(masked).collect())
    }

    /// The last `limit` entries before the entry `before`, and where a running turn stands.
    pub async fn history(&self, conversation: &str, before: Option<String>, limit: usize) -> Result<History> {
        let _turn_start = self.enter().await?;
        let Some(conversation) = self.find_conversation(conversation).await? else {
            return Ok(History::default());
        };
        if let Some(turn) = self.turn_in(&conversation) {
            return Ok(turn.history(before, limit).await?);
        }
        // That closes a turn which a crash left open. Reading must not depend on being able to write.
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

    /// As `entries`, for someone other than the owner, who must then check their provenance. A turn of the
    /// owner's is left out while it runs, since it may yet turn out to be private.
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

    /// Must come before anything goes by the provenance of entries. The owner can read them without.
    async fn upgrade_records(&self) -> Result<()> {
        let memory = self.memory.clone();
        let world = self.world.clone();
        self.with_conversations(move |all| {
            // The index goes by the lengths of the files, which change.
            all.upgrade(|| memory.with_blocking(|store| store.has_had_private()), || world.recall.clear())
        })
        .await
    }

    /// The end of the current conversation.
    pub async fn latest_entries(&self, count: usize) -> Result<Vec<Entry>> {
        self.upgrade_records().await?;
        let current = self.find_conversation("").await?.into_iter().collect();
        Ok(self.latest_of(current, 1, count).await?.pop().unwrap_or_default().1)
    }

    /// The last `count` entries of each of the `most` conversations that changed last.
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

    /// The last thing that anyone said to this agent.
    pub async fn last_message(&self) -> Result<Option<Entry>> {
        self.with_conversations(|all| Ok(all.last_message()?)).await
    }

    /// The entries of a conversation from the start of `turn` on.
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

    /// With `None`, makes a new conversation first.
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
