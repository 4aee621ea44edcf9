//! The turns that an agent is running, and the lock that orders their starts and ends.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::turn::Turn;
use crate::base::protocol::{ConversationId, Error, Kind, Result, TurnId};
use crate::base::sync::Locked;

#[derive(Default)]
pub struct RunningTurns {
    by_conversation: Mutex<BTreeMap<ConversationId, Arc<Turn>>>,
    /// Held while a turn starts, is joined or ends, so that no message is lost to a race between these.
    pub(super) lock: tokio::sync::Mutex<()>,
    pub(super) retired: CancellationToken,
    /// The agent's tasks, which `retire` waits for.
    pub(super) tasks: TaskTracker,
}

impl RunningTurns {
    /// Returns the id of each running turn, by conversation id.
    pub fn ids(&self) -> BTreeMap<ConversationId, TurnId> {
        let all = self.by_conversation.locked();
        all.iter().map(|(conversation, turn)| (conversation.clone(), turn.id.clone())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.by_conversation.locked().is_empty()
    }

    /// Tells the agent that the user has raised a hand. The agent reads that at its next step, and decides
    /// whether to pause.
    pub async fn raise_hand(&self, turn: &TurnId) -> Result<()> {
        let _lock = self.lock.lock().await;
        Ok(self.find(turn)?.append(vec![Kind::RaisedHand]).await?)
    }

    pub fn stop(&self, turn: &TurnId) -> Result<()> {
        self.find(turn).map(|turn| turn.stop.cancel())
    }

    /// Stops every turn, waits until each has recorded its end, and refuses new ones.
    pub async fn retire(&self) {
        let lock = self.lock.lock().await;
        self.retired.cancel();
        drop(lock);
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    /// Takes the lock, and fails if the agent is retired.
    pub(super) async fn enter(&self) -> Result<MutexGuard<'_, ()>> {
        let lock = self.lock.lock().await;
        if self.is_retired() {
            return Err(Error::Conflict("this agent is shutting down".into()));
        }
        Ok(lock)
    }

    pub(super) fn insert(&self, turn: Arc<Turn>) {
        self.by_conversation.locked().insert(turn.conversation.clone(), turn);
    }

    /// Returns whether the turn was listed. A pass's turn never is.
    pub(super) fn remove(&self, turn: &Turn) -> bool {
        self.by_conversation.locked().remove(&turn.conversation).is_some()
    }

    pub fn runs_in(&self, conversation: &ConversationId) -> bool {
        self.in_conversation(conversation).is_some()
    }

    pub(super) fn in_conversation(&self, conversation: &ConversationId) -> Option<Arc<Turn>> {
        self.by_conversation.locked().get(conversation).cloned()
    }

    /// Returns the ids of the turns that may yet read private memory.
    pub(super) fn that_see_private(&self) -> Vec<TurnId> {
        let all = self.by_conversation.locked();
        all.values().filter(|turn| turn.sees_private()).map(|turn| turn.id.clone()).collect()
    }

    fn find(&self, id: &TurnId) -> Result<Arc<Turn>> {
        let found = self.by_conversation.locked().values().find(|turn| turn.id == *id).cloned();
        found.ok_or_else(|| Error::NotFound(format!("no turn {:?} is running", &**id)))
    }
}
