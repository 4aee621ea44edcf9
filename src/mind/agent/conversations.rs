//! The operations on an agent's conversations that must take its running turns into account.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Agent, History, Script};
use crate::base::protocol::{CallerRole, ConversationId, Result};
use crate::store::record::{self, Conversations, LastTurns};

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
    /// Creates a conversation and makes it the current one.
    pub async fn new_conversation(&self) -> Result<ConversationId> {
        let _lock = self.turns.enter().await?;
        self.make_current(None).await
    }

    pub fn end_incognito(self: &Arc<Self>, has_left: impl Fn(&str) -> bool) {
        for id in self.records.conversations.incognito_of(has_left) {
            let this = self.clone();
            self.turns.tasks.spawn(async move {
                // Holding the lock ensures that no turn is about to open the conversation.
                let _lock = this.turns.lock.lock().await;
                if let Some(turn) = this.turns.in_conversation(&id) {
                    turn.stop.cancel();
                }
                this.records.conversations.end_incognito(&id);
            });
        }
    }

    /// Removes conversations, with their labels and backlog entries. The caller must have stopped every turn.
    pub async fn remove_conversations(&self, ids: Vec<ConversationId>) -> Result<()> {
        self.labels.try_change(|all| all.retain(|id, _| !ids.contains(id))).await.1?;
        self.backlog.try_change(|backlog| backlog.drop_conversations(&ids)).await.1?;
        self.prompt_cache.clear();
        self.services.reflexes.withdraw_offer().await;
        self.services.tools.jobs.clear(&self.id);
        self.services.bifrost.sent().clear().await?;
        self.records.remove(ids).await?;
        self.announce();
        Ok(())
    }

    /// Makes a conversation the current one and returns its id. `""` means the current one, which is created
    /// if there is none.
    pub async fn open(&self, conversation: &str) -> Result<ConversationId> {
        let _lock = self.turns.enter().await?;
        self.make_current(self.records.find(conversation).await?).await
    }

    /// Returns the last `limit` entries before the entry `before`, and the state of the running turn, if any.
    pub async fn history(&self, conversation: &str, before: Option<String>, limit: usize) -> Result<History> {
        let _lock = self.turns.enter().await?;
        let Some(conversation) = self.records.find(conversation).await? else {
            return Ok(History::default());
        };
        let id = conversation.clone();
        let page = self.records.with(move |all| Ok(all.page(&id, before.as_deref(), limit)?));
        if let Some(turn) = self.turns.in_conversation(&conversation) {
            return turn.history(page).await;
        }
        // Opening the record closes a turn that a crash left open. Errors are ignored, so that reading works
        // even if writing does not.
        let _ = self.records.open(&conversation).await;
        Ok(History { conversation, entries: page.await?, ..History::default() })
    }

    /// Like `Records::last_turns`, but for a reader other than the owner. The caller must check the entries'
    /// provenance. The owner's running turns are left out, since they may yet become private.
    pub async fn turns_for_others(&self, conversation: &str, count: usize) -> Result<LastTurns> {
        self.records.upgrade().await?;
        let LastTurns { mut entries, is_whole } = self.records.last_turns(conversation, count).await?;
        let running = self.turns.that_see_private();
        entries.retain(|entry| entry.provenance.is_private() || !running.contains(&entry.turn));
        Ok(LastTurns { entries: record::masked(entries, &self.base.mask)?, is_whole })
    }

    /// Returns the conversation for a script's message. One in which a turn runs is left to that turn.
    pub(super) async fn conversation_for(&self, script: Script, role: &CallerRole) -> Result<ConversationId> {
        let app = format!("script {}", role.title());
        let is_last = |label: &Label| label.is_usual && label.app == app;
        let last =
            self.labels.read(|all| all.iter().rfind(|(_, it)| is_last(it)).map(|(id, _)| id.clone())).await;
        // The user may have opened it since, which makes it theirs.
        let is_free = |id: &ConversationId| {
            self.turns.in_conversation(id).is_none() && self.records.current().as_ref() != Some(id)
        };
        if let Some(id) = last.filter(|id| script == Script::Last && is_free(id)) {
            return Ok(id);
        }
        let id = self.records.create().await?;
        let replace = |all: &mut BTreeMap<ConversationId, Label>| {
            all.retain(|_, label| !is_last(label));
            all.insert(id.clone(), Label { app: app.clone(), is_usual: true, ..Label::default() });
        };
        self.labels.try_change(replace).await.1?;
        Ok(id)
    }

    /// Makes `id` the current conversation, or a new one if `id` is `None`.
    pub(super) async fn make_current(&self, id: Option<ConversationId>) -> Result<ConversationId> {
        if let Some(id) = id.clone().filter(|id| self.records.current().as_ref() == Some(id)) {
            return Ok(id);
        }
        let switch = move |all: &Conversations| {
            let id = id.map_or_else(|| all.create(), Ok)?;
            all.make_current(&id)?;
            Ok(id)
        };
        self.records.with(switch).await.inspect(|_| self.announce())
    }
}
