//! An app session's conversations and turns.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::AppSession;
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{
    Access, Attachment, CallResult, ConversationId, Entry, Error, Result, TurnId, TurnOutcome,
};
use crate::bifrost::ToolSpec;
use crate::mind::agent::{Agent, Label, Message, Permit};
use crate::store::record::{self, LastTurns};

/// A client that falls this many events behind is dropped, while its turn continues.
const MAX_UNREAD: usize = 4096;

#[derive(Default)]
pub struct AppMessage {
    pub text: String,
    /// See `Message::is_retry`.
    pub is_retry: bool,
    /// The app's own instructions to the agent, separate from its user's text.
    pub instructions: Option<String>,
    pub attachments: Vec<Attachment>,
    pub max_rounds: Option<u32>,
    pub permit: Option<Permit>,
    /// See `Message::app_tools`.
    pub tools: Vec<ToolSpec>,
    pub results: Vec<CallResult>,
}

/// A subscription to one turn's events. The last event is always `Finished`.
pub struct TurnSubscription {
    pub turn: TurnId,
    pub stops_when_dropped: bool,
    agent: Arc<Agent>,
    events: Option<mpsc::Receiver<TurnEvent>>,
    revoked: CancellationToken,
}

impl TurnSubscription {
    pub async fn next(&mut self) -> Option<TurnEvent> {
        let failed = |why: &str| TurnEvent::Finished { outcome: TurnOutcome::Failed, detail: why.to_owned() };
        let event = match self.revoked.run_until_cancelled(self.events.as_mut()?.recv()).await {
            None => failed("The token was revoked."),
            Some(event) => event
                .unwrap_or_else(|| failed("The client read too slowly. The whole reply is in the record.")),
        };
        if matches!(event, TurnEvent::Finished { .. }) {
            self.events = None;
        }
        Some(event)
    }
}

impl Drop for TurnSubscription {
    fn drop(&mut self) {
        if self.stops_when_dropped {
            let _ = self.agent.turns.stop(&self.turn);
        }
    }
}

impl AppSession {
    /// Starts a turn. It fails with `Conflict` if the conversation already has one running.
    pub async fn start_turn(
        &self,
        agent: &Arc<Agent>,
        conversation: &ConversationId,
        request: AppMessage,
    ) -> Result<TurnSubscription> {
        self.check_conversation(agent, conversation).await?;
        let (follower, events) = mpsc::channel(MAX_UNREAD);
        let message = Message {
            text: request.text,
            is_retry: request.is_retry,
            attachments: request.attachments,
            instructions: request.instructions,
            max_rounds: request.max_rounds,
            permit: request.permit,
            app_tools: request.tools,
            app_results: request.results,
            role: self.credential.role.clone().unwrap_or_default(),
            follower: Some(follower),
            revoked: self.credential.revoked.clone(),
            ..Message::default()
        };
        let (_, turn) = agent.send(conversation, message).await?;
        Ok(self.subscription(agent, turn, events))
    }

    /// Subscribes to the conversation's running turn, and replays its events from the start.
    pub async fn rejoin(
        &self,
        agent: &Arc<Agent>,
        conversation: &ConversationId,
    ) -> Result<Option<TurnSubscription>> {
        // Only the owner may rejoin, since the turn may go on to read private memory.
        self.require_owner()?;
        let (follower, events) = mpsc::channel(MAX_UNREAD);
        Ok(agent.follow(conversation, follower).await?.map(|turn| self.subscription(agent, turn, events)))
    }

    fn subscription(
        &self,
        agent: &Arc<Agent>,
        turn: TurnId,
        events: mpsc::Receiver<TurnEvent>,
    ) -> TurnSubscription {
        TurnSubscription {
            turn,
            stops_when_dropped: false,
            agent: agent.clone(),
            events: Some(events),
            revoked: self.credential.revoked.clone(),
        }
    }

    /// Stops the app's turns for which `is_selected(conversation, turn)` holds, and returns their ids.
    pub async fn stop(
        &self,
        agent: &Agent,
        is_selected: impl Fn(&ConversationId, &TurnId) -> bool,
    ) -> Vec<TurnId> {
        let mut stopped = Vec::new();
        for (conversation, turn) in agent.turns.ids() {
            if is_selected(&conversation, &turn)
                && self.owns(agent, &conversation).await
                && agent.turns.stop(&turn).is_ok()
            {
                stopped.push(turn);
            }
        }
        stopped
    }

    pub async fn begin_conversation(&self, agent: &Agent, summary: Option<String>) -> Result<ConversationId> {
        self.label(agent, agent.records.create().await?, Label { summary, ..Label::default() }).await
    }

    /// Returns the app's default conversation, creating it if needed. `start_new` always starts a new one.
    pub async fn default_conversation(&self, agent: &Agent, start_new: bool) -> Result<ConversationId> {
        let _one_at_a_time = agent.choosing.lock().await;
        if let Some(id) = self.find_default_conversation(agent).await.filter(|_| !start_new) {
            return Ok(id);
        }
        let label = Label { is_usual: true, ..Label::default() };
        self.label(agent, agent.records.create().await?, label).await
    }

    pub async fn find_default_conversation(&self, agent: &Agent) -> Option<ConversationId> {
        let is_usual = |label: &Label| label.is_usual && label.app == self.credential.id;
        agent
            .labels
            .read(|all| all.iter().rfind(|(_, label)| is_usual(label)).map(|(id, _)| id.clone()))
            .await
    }

    /// Returns the ids of the conversations that the app may know of, oldest first.
    pub async fn conversations(&self, agent: &Agent) -> Result<Vec<ConversationId>> {
        let mut all = agent.records.ids().await?;
        if !self.has(Access::MemoryRead) {
            let is_own = |label: &Label| label.app == self.credential.id;
            agent.labels.read(|labels| all.retain(|id| labels.get(id).is_some_and(is_own))).await;
        }
        Ok(all)
    }

    pub async fn entries(&self, agent: &Agent, conversation: &ConversationId) -> Result<Vec<Entry>> {
        Ok(self.last_turns(agent, conversation, usize::MAX).await?.entries)
    }

    /// Returns as many whole turns from a conversation's end as have `count` entries. An app may read someone
    /// else's conversation only if it could search it anyway, and never one that holds anything from `private/`.
    pub async fn last_turns(
        &self,
        agent: &Agent,
        conversation: &ConversationId,
        count: usize,
    ) -> Result<LastTurns> {
        self.require(Access::Chat)?;
        self.check_knows(agent, conversation).await?;
        if self.is_owner() {
            return agent.records.last_turns(conversation, count).await;
        }
        let last = agent.turns_for_others(conversation, count).await?;
        if record::provenance(&last.entries).is_private()
            || (!last.is_whole && agent.records.holds_private(conversation).await?)
        {
            return Err(Error::NotPermitted(
                "that conversation holds private memory, which no app may read".into(),
            ));
        }
        Ok(last)
    }

    /// Whether the app may see a conversation's title or summary.
    pub async fn may_read(&self, agent: &Agent, conversation: &ConversationId) -> bool {
        // If no entry is visible yet, the title would reveal the start of a turn that is still hidden.
        let shows_anything =
            || async { self.entries(agent, conversation).await.is_ok_and(|all| !all.is_empty()) };
        self.check_conversation(agent, conversation).await.is_ok()
            && (self.owns(agent, conversation).await
                || !agent.turns.ids().contains_key(conversation)
                || shows_anything().await)
    }

    /// Fails unless the app may talk in the conversation. Talking reveals its contents, so this needs read
    /// access.
    async fn check_conversation(&self, agent: &Agent, conversation: &ConversationId) -> Result<()> {
        let is_safe = self.is_owner()
            || agent
                .labels
                .read(|all| {
                    all.get(conversation).is_some_and(|it| it.app == self.credential.id && !it.is_shared)
                })
                .await;
        if is_safe {
            self.require(Access::Chat)
        } else {
            self.last_turns(agent, conversation, 0).await.map(drop)
        }
    }

    pub async fn owns(&self, agent: &Agent, conversation: &ConversationId) -> bool {
        self.is_owner()
            || agent
                .labels
                .read(|all| all.get(conversation).is_some_and(|it| it.app == self.credential.id))
                .await
    }

    pub(super) async fn label(
        &self,
        agent: &Agent,
        id: ConversationId,
        label: Label,
    ) -> Result<ConversationId> {
        let label = Label { app: self.credential.id.clone(), ..label };
        let add = |all: &mut BTreeMap<ConversationId, Label>| {
            for other in all.values_mut().filter(|other| other.app == label.app) {
                other.is_usual &= !label.is_usual;
            }
            all.insert(id.clone(), label);
        };
        agent.labels.try_change(add).await.1?;
        Ok(id)
    }
}
