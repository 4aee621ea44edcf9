//! Lets an app change an agent's settings or a conversation's summary, or delete an agent, within its rights.

use super::AppSession;
use crate::base::protocol::{Access, AgentSettings, ConversationId, Error, Result};
use crate::mind::agent::Agent;

impl AppSession {
    /// Checks whether the settings would be accepted, without applying them.
    pub fn check_settings(&self, agent: &Agent, settings: &AgentSettings) -> Result<()> {
        if settings.model.is_some() || settings.context_window.is_some() || settings.max_tool_rounds.is_some()
        {
            self.require_owner_if_default(agent)?;
        }
        self.service.agents.profile_with(agent, settings.clone()).map(drop)
    }

    pub async fn delete_agent(&self, agent: &Agent) -> Result<()> {
        self.require_owner_if_default(agent)?;
        self.service.agents.delete(&agent.id).await.map(drop)
    }

    /// Fails unless the app may know that the conversation exists.
    pub async fn check_knows(&self, agent: &Agent, conversation: &ConversationId) -> Result<()> {
        if self.owns(agent, conversation).await { Ok(()) } else { self.require(Access::MemoryRead) }
    }

    /// Sets the summary of one of the app's conversations. `None` leaves it unchanged.
    pub async fn summarize(
        &self,
        agent: &Agent,
        conversation: &ConversationId,
        summary: Option<String>,
    ) -> Result<()> {
        if !self.owns(agent, conversation).await {
            return Err(Error::NotPermitted("that conversation does not belong to this token".into()));
        }
        if summary.is_some() {
            let id = conversation.to_owned();
            agent.labels.try_change(|all| all.entry(id).or_default().summary = summary).await.1?;
        }
        Ok(())
    }

    fn require_owner_if_default(&self, agent: &Agent) -> Result<()> {
        if self.is_owner() || self.service.agents.default_agent().id != agent.id {
            return Ok(());
        }
        Err(Error::NotPermitted(
            "only the owner can delete the default agent, or change its model, window or tools".into(),
        ))
    }
}
