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
const DEBOUNCE: Duration = Duration::from_secs(3);

/// The device states that can make a sync fail. When one ends, the sync is tried again.
struct Obstacles {
    is_offline: bool,
    is_locked: bool,
}

impl Continuity {
    /// Syncs at startup, after a commit, on unlock and when the network returns. Uses no timer, and never
    /// returns.
    pub async fn auto_push(&self) {
        let mut events = self.base.event_bus.listen();
        let is_on = || self.base.settings().config.memory.auto_push;
        loop {
            while events.try_recv().is_ok() {}
            let mut obstacles = self.obstacles();
            for agent in &self.registry.all() {
                if is_on() && !obstacles.is_offline {
                    self.sync_in_background(agent).await;
                }
            }
            loop {
                let is_relevant =
                    |event: &Event| matches!(event, Event::Memory { .. } | Event::Settings | Event::Beliefs);
                let event = nervous::next(&mut events, |event| is_relevant(event) && is_on()).await;
                let before = std::mem::replace(&mut obstacles, self.obstacles());
                let is_back_online = before.is_offline && !obstacles.is_offline;
                let is_newly_unlocked = before.is_locked && !obstacles.is_locked;
                if !matches!(event, Event::Beliefs) || is_back_online || is_newly_unlocked {
                    break;
                }
            }
            tokio::time::sleep(DEBOUNCE).await;
        }
    }

    fn obstacles(&self) -> Obstacles {
        Obstacles {
            is_offline: self.body.value(key::CONNECTIVITY) == "none",
            is_locked: self.body.value(key::LOCKED) == true,
        }
    }

    /// Syncs one agent. A problem that only the owner can fix is notified once. An unreachable remote shows
    /// only in `status`.
    async fn sync_in_background(&self, agent: &Agent) {
        if remote_of(agent).await.is_none() {
            return;
        }
        let problem = || self.sync_errors.locked().get(&agent.id).cloned();
        let before = problem();
        let result = self.sync(agent, &SyncOptions::default()).await;
        let Some(text) = problem().filter(|now| Some(now) != before.as_ref()) else {
            return tracing::debug!("{} is synced, or has the same problem as before", agent.id);
        };
        tracing::warn!("{} is not synced: {text}", agent.id);
        if !matches!(result, Err(Error::Failed(_))) {
            let link = Link { agent: agent.id.clone(), conversation: ConversationId::default() };
            let title = format!("The memory of {} is not synced", agent.profile().name);
            let notification = Notification { id: format!("sync/{}", agent.id), title, text, link };
            let _ = self.notices.send(notification).await;
        }
    }

    /// Returns the health of an agent's sync, or `None` if the agent has no remote.
    pub async fn sync_health(&self, agent: &Agent) -> Option<Dependency> {
        let url = remote::without_credentials(&remote_of(agent).await?);
        let how =
            if self.base.settings().config.memory.auto_push { "by itself" } else { "with `memory sync`" };
        Some(match self.sync_errors.locked().get(&agent.id) {
            Some(problem) => Dependency::new("sync", Health::Refused, problem),
            None => Dependency::new("sync", Health::Live, format!("{url}, {how}")),
        })
    }
}

async fn remote_of(agent: &Agent) -> Option<String> {
    agent.memory.with(|store| Ok(store.repo(RepoKind::Main).remote())).await.ok()?
}
