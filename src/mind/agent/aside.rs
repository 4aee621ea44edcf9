//! Adds entries to a conversation without starting a turn. The agent reads them with the user's next message.

use super::Agent;
use super::turn::{Turn, TurnKind, TurnOrigin};
use crate::action::notices::{Link, Notification};
use crate::base::nervous::Event;
use crate::base::protocol::{
    Caller, ConversationId, DelegatedCaller, Kind, Provenance, ReflexRun, Result, Thought, TurnId,
    TurnOutcome, Urgency,
};
use crate::store::inbox;

/// How many recent entries are checked for a thought that a crash may have left half delivered.
const RECENT_ENTRIES: usize = 50;

impl Agent {
    /// Adds entries to a conversation, whether or not a turn is running in it. A failure is only logged.
    pub async fn add_to(&self, conversation: &ConversationId, entries: Vec<Kind>, provenance: &Provenance) {
        self.add_as(conversation, TurnId::generate(), entries, provenance).await;
    }

    /// Like `add_to`. `turn` is the entries' turn, unless one is running.
    pub async fn add_as(
        &self,
        conversation: &ConversationId,
        turn: TurnId,
        entries: Vec<Kind>,
        provenance: &Provenance,
    ) {
        if let Err(error) = self.add(conversation, turn, entries, provenance).await {
            tracing::error!("cannot add to {conversation}: {error}");
        }
    }

    /// Carries out the reflex that the user's message matches, if there is one, and records it in the current
    /// conversation.
    pub async fn reflex(&self, message: &str, remote_device: Option<String>) -> Result<Option<ReflexRun>> {
        let Some(reflex) = self.services.reflexes.find(message, remote_device.as_deref()).await else {
            return Ok(None);
        };
        let conversation = self.open("").await?;
        let turn = TurnId::generate();
        let caller = Caller::Delegated(DelegatedCaller {
            id: self.id.to_string(),
            title: self.profile().name,
            turn: Some(turn.clone()),
            remote_device,
            ..DelegatedCaller::default()
        });
        let run =
            self.services.reflexes.run(&reflex, &self.services.tools.dispatcher, &caller, &self.id).await;
        let run = ReflexRun { said: message.trim().to_owned(), ..run };
        self.add(&conversation, turn, vec![Kind::Reflex(run.clone())], &Provenance::default()).await?;
        Ok(Some(run))
    }

    /// Moves a thought from the inbox to a conversation. Each step can be repeated after a crash.
    pub async fn surface(&self, conversation: &ConversationId, thought: Thought) -> Result<()> {
        let Thought { id, source, urgency, text, is_outside, .. } = thought.clone();
        let conversation_id = conversation.to_owned();
        let recent = self.records.with(move |all| Ok(all.newest(&conversation_id, RECENT_ENTRIES)?)).await?;
        let is_recorded =
            recent.iter().any(|entry| matches!(&entry.kind, Kind::Thought { thought, .. } if *thought == id));
        let agent = self.id.clone();
        let conversation = conversation.to_owned();
        if !is_recorded {
            if urgency == Urgency::High {
                let link = Link { agent: agent.clone(), conversation: conversation.clone() };
                let notification =
                    Notification { id: id.clone(), title: self.profile().name, text: text.clone(), link };
                // The inbox is outside `private/`.
                self.services.notices.send_with(notification, &Provenance::default()).await?;
            }
            let provenance = if is_outside {
                Provenance::outside(&format!("what {source} had read"))
            } else {
                Provenance::default()
            };
            self.add(
                &conversation,
                TurnId::generate(),
                vec![Kind::Thought { thought: id, source, urgency, text }],
                &provenance,
            )
            .await?;
        }
        let sent = thought.clone();
        self.memory.with(move |store| inbox::mark_sent(store, &sent)).await?;
        self.base.event_bus.publish(&Event::Surfaced {
            agent,
            conversation,
            thought: Thought { waiting: false, ..thought },
        });
        Ok(())
    }

    async fn add(
        &self,
        conversation: &ConversationId,
        id: TurnId,
        mut entries: Vec<Kind>,
        provenance: &Provenance,
    ) -> Result<()> {
        let _lock = self.turns.lock.lock().await;
        if let Some(running) = self.turns.in_conversation(conversation) {
            return Ok(running.append_from(provenance, entries).await?);
        }
        entries.push(Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() });
        let origin =
            TurnOrigin::new(TurnKind::Conversation, DelegatedCaller::default(), self.path_policy(None).await);
        let record = self.records.open(conversation).await?;
        let turn = Turn::new(self, id, conversation.to_owned(), record, origin)?;
        Ok(turn.append_from(provenance, entries).await?)
    }
}
