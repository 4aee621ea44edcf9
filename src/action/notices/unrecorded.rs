//! The reminders that were sent, and that their agent's conversation does not have yet.

use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::base::persisted::Persisted;
use crate::base::protocol::{AgentId, Provenance, TurnId};
use crate::base::scrub::Scrub;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SentReminder {
    pub agent: AgentId,
    /// The turn that its entries get.
    pub turn: TurnId,
    pub time: Timestamp,
    pub title: String,
    pub text: String,
    pub provenance: Provenance,
}

/// A queue that outlasts a restart. It has one reader.
pub struct Unrecorded {
    queue: Persisted<Vec<SentReminder>>,
    pushed: Notify,
}

impl Unrecorded {
    /// Blocks on disk I/O.
    pub(super) fn load(file: PathBuf) -> Self {
        Self { queue: Persisted::load(file), pushed: Notify::new() }
    }

    pub async fn push(&self, reminder: SentReminder) {
        self.queue.change(|queue| queue.push(reminder)).await;
        self.pushed.notify_one();
    }

    /// Waits for a reminder, and returns the oldest. It stays until it is removed.
    pub async fn next(&self) -> SentReminder {
        loop {
            if let Some(reminder) = self.queue.read(|queue| queue.first().cloned()).await {
                return reminder;
            }
            self.pushed.notified().await;
        }
    }

    pub async fn remove(&self, turn: &TurnId) {
        self.queue.change(|queue| queue.retain(|reminder| reminder.turn != *turn)).await;
    }

    pub(super) async fn scrub(&self, scrub: &Scrub) -> io::Result<()> {
        self.queue.scrub(scrub).await
    }

    #[cfg(test)]
    pub async fn is_empty(&self) -> bool {
        self.queue.read(Vec::is_empty).await
    }
}
