//! Pauses an agent's turns and passes during `memory forget`. A turn or a pass that has read the phrase could
//! otherwise write it back afterwards.

use tokio::sync::{MutexGuard, OwnedRwLockReadGuard, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use super::Agent;
use crate::base::protocol::{Error, Result};
use crate::base::scrub::Scrub;
use crate::base::sync::Locked;

/// Code that handles text from memory or the record holds this guard until its last write, and `quiesce`
/// waits for it.
pub struct WorkGuard {
    pub stop: CancellationToken,
    _held: OwnedRwLockReadGuard<()>,
}

/// While this guard exists, no turn or pass runs, and new messages wait.
pub struct QuiesceGuard<'a> {
    _work_guards: RwLockWriteGuard<'a, ()>,
    _turn_start: MutexGuard<'a, ()>,
    _packing: MutexGuard<'a, ()>,
}

impl Agent {
    /// Stops every turn and pass, and waits until each has ended.
    pub async fn quiesce(&self) -> QuiesceGuard<'_> {
        self.work_cancel.locked().cancel();
        let tickets = self.work_guards.write().await;
        *self.work_cancel.locked() = self.retired.child_token();
        QuiesceGuard {
            _work_guards: tickets,
            _turn_start: self.turn_start.lock().await,
            _packing: self.memory.packing.lock().await,
        }
    }

    pub async fn guard(&self) -> WorkGuard {
        let held = self.work_guards.clone().read_owned().await;
        WorkGuard { stop: self.work_cancel.locked().child_token(), _held: held }
    }

    /// Like `guard`, but fails instead of waiting. It is for callers that may already hold a `WorkGuard` or
    /// the `turn_start` lock, and so could deadlock.
    pub(super) fn try_guard(&self) -> Result<WorkGuard> {
        let held = self.work_guards.clone().try_read_owned();
        let held = held.map_err(|_| {
            Error::Conflict("the agent is forgetting something; try again in a moment".into())
        })?;
        Ok(WorkGuard { stop: self.work_cancel.locked().child_token(), _held: held })
    }

    /// Removes a phrase from the agent's in-process state: its caches, its profile and its labels.
    pub async fn scrub(&self, scrub: &Scrub) -> Result<()> {
        (*self.snapshot.locked(), *self.cached_listing.locked()) = (None, None);
        scrub.value(&mut *self.profile.locked())?;
        self.announce();
        Ok(self.labels.scrub(scrub).await?)
    }
}
