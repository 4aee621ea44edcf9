//! Syncs memory automatically if `memory.auto_push` is set. It never accepts a new key or forces a push.

use std::time::Duration;

use super::{Continuity, remote};
use crate::action::notices::{Link, Notification};
use crate::base::nervous::{self, Event};
use crate::base::protocol::{ConversationId, Dependency, Error, Health, SyncOptions};
use crate::base::sync::Locked;
use crate::device::plexus::key;
use crate::mind::agent::Agent;
use crate::store::memfs::RepoKind;

/// The delay before a sync, since a turn and its pass make several commits.
const SETTLE: Duration = Duration::from_secs(3);

impl Continuity {
    /// Syncs at startup, after a commit, on unlock and when the network returns. Uses no timer, and never
    /// returns.
    pub async fn auto_push(&self) {
        let mut events = self.base.event_bus.listen();
        let is_on = || self.base.settings().config.memory.auto_push;
        loop {
            while events.try_recv().is_ok() {}
            let mut obstacles = self.obstacles();
            for agent in self.registry.all().iter().filter(|_| is_on() && !obstacles[0]) {
                self.sync_unasked(agent).await;
            }
            loop {
                let is_news =
                    |event: &Event| matches!(event, Event::Memory { .. } | Event::Settings | Event::Beliefs);
                let event = nervous::next(&mut events, |event| is_news(event) && is_on()).await;
                let before = std::mem::replace(&mut obstacles, self.obstacles());
                if !matches!(event, Event::Beliefs)
                    || before.into_iter().zip(obstacles).any(|(was, is)| was && !is)
                {
                    break;
                }
            }
            tokio::time::sleep(SETTLE).await;
        }
    }

    /// Returns whether the device is offline, and whether it is locked.
    fn obstacles(&self) -> [bool; 2] {
        let body = &self.body;
        [body.value(key::CONNECTIVITY) == "none", body.value(key::LOCKED) == true]
    }

    /// Syncs one agent. A problem that only the owner can fix is notified once. An unreachable remote shows
    /// only in `status`.
    async fn sync_unasked(&self, agent: &Agent) {
        if remote_of(agent).await.is_none() {
            return;
        }
        let trouble = || self.troubles.locked().get(&agent.id).cloned();
        let before = trouble();
        let result = self.sync(agent, &SyncOptions::default()).await;
        let Some(text) = trouble().filter(|now| Some(now) != before.as_ref()) else {
            return tracing::debug!("{} is synced as far as it can be", agent.id);
        };
        tracing::warn!("{} is not synced: {text}", agent.id);
        if !matches!(result, Err(Error::Failed(_))) {
            let link = Link { agent: agent.id.clone(), conversation: ConversationId::default() };
            let title = format!("The memory of {} is not synced", agent.profile().name);
            let notification = Notification { id: format!("sync/{}", agent.id), title, text, link };
            let _ = self.notices.tell(notification).await;
        }
    }

    /// Returns the health of an agent's sync, or `None` if the agent has no remote.
    pub async fn sync_health(&self, agent: &Agent) -> Option<Dependency> {
        let url = remote::public(&remote_of(agent).await?);
        let how =
            if self.base.settings().config.memory.auto_push { "by itself" } else { "with `memory sync`" };
        Some(match self.troubles.locked().get(&agent.id) {
            Some(trouble) => Dependency::new("sync", Health::Refused, trouble),
            None => Dependency::new("sync", Health::Live, format!("{url}, {how}")),
        })
    }
}

async fn remote_of(agent: &Agent) -> Option<String> {
    agent.memory.with(|store| Ok(store.repo(RepoKind::Main).remote())).await.ok()?
}
