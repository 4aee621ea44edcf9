//! Adds to a conversation without starting a turn. The agent reads it with the person's next message.

use super::Agent;
use super::turn::{Brief, Turn};
use crate::authority::Fence;
use crate::protocol::{Deputy, Kind, Result, TurnOutcome, new_id};
use crate::sync::blocking;

impl Agent {
    /// Brings a background subagent's report to the conversation that asked for it.
    pub(super) async fn deliver(&self, asker: &Turn, task: &str, report: String) {
        let task = crate::text::headline(task, 60);
        let notice = Kind::Notice { text: format!("A background task has ended: {task}") };
        let report = Kind::Outside { source: format!("your subagent, on: {task}"), text: report };
        self.add_to(asker, vec![report, notice]).await;
    }

    /// To the conversation of a turn that may have ended.
    pub(super) async fn add_to(&self, earlier: &Turn, entries: Vec<Kind>) {
        let _doorway = self.doorway.lock().await;
        if let Err(error) = self.add(&earlier.conversation, earlier.brief.clone(), entries).await {
            tracing::error!("cannot add to {}: {error}", earlier.conversation);
        }
    }

    /// To the current conversation.
    pub async fn note(&self, entries: Vec<Kind>) {
        let (settings, id) = (self.world.settings(), self.id.clone());
        let brief = Brief::new(Deputy::default(), blocking(move || Fence::new(&settings, &id, None)).await);
        let add = async {
            let _doorway = self.enter().await?;
            self.add(&self.make_current(self.current_conversation()).await?, brief, entries).await
        };
        if let Err(error) = add.await {
            tracing::error!("cannot add to the current conversation: {error}");
        }
    }

    /// The caller holds the doorway.
    async fn add(&self, conversation: &str, brief: Brief, mut entries: Vec<Kind>) -> Result<()> {
        if let Some(running) = self.turn_in(conversation) {
            return Ok(running.append(entries).await?);
        }
        entries.push(Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() });
        let record = self.open_record(conversation).await?;
        Ok(Turn::new(self, new_id("turn"), conversation.to_owned(), record, brief).append(entries).await?)
    }
}
