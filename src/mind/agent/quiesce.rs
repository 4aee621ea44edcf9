//! Pauses an agent's turns and passes during `memory forget`. A turn or a pass that has read the phrase could
//! otherwise write it back afterwards.

use std::sync::{Arc, Mutex};

use tokio::sync::{MutexGuard, OwnedRwLockReadGuard, RwLock, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use super::Agent;
use crate::base::protocol::{Error, Result};
use crate::base::scrub::Scrub;
use crate::base::sync::Locked;

/// Code that handles text from memory or the record holds this guard until its last write, and `quiesce`
/// waits for it.
pub struct WorkGuard {
    pub stop: CancellationToken,
    _lock: OwnedRwLockReadGuard<()>,
}

/// While this guard exists, no turn or pass runs, and new messages wait.
pub struct QuiesceGuard<'a> {
    _work_guards: RwLockWriteGuard<'a, ()>,
    _turns: MutexGuard<'a, ()>,
    _packing: MutexGuard<'a, ()>,
}

pub struct WorkGuards {
    /// Each `WorkGuard` holds this lock for reading.
    lock: Arc<RwLock<()>>,
    /// The parent of each guard's `stop`.
    stop: Mutex<CancellationToken>,
    retired: CancellationToken,
}

impl WorkGuards {
    pub(super) fn new(retired: CancellationToken) -> Self {
        Self { lock: Arc::default(), stop: Mutex::new(retired.child_token()), retired }
    }

    pub async fn acquire(&self) -> WorkGuard {
        let lock = self.lock.clone().read_owned().await;
        WorkGuard { stop: self.stop.locked().child_token(), _lock: lock }
    }

    /// Like `acquire`, but fails instead of waiting. It is for callers that may already hold a `WorkGuard` or
    /// the lock of `RunningTurns`, and so could deadlock.
    pub(super) fn try_acquire(&self) -> Result<WorkGuard> {
        let lock = self.lock.clone().try_read_owned().map_err(|_| {
            Error::Conflict(
                "the agent is paused while something is being erased; try again in a moment".into(),
            )
        })?;
        Ok(WorkGuard { stop: self.stop.locked().child_token(), _lock: lock })
    }

    async fn stop_all(&self) -> RwLockWriteGuard<'_, ()> {
        self.stop.locked().cancel();
        let lock = self.lock.write().await;
        *self.stop.locked() = self.retired.child_token();
        lock
    }
}

impl Agent {
    /// Stops every turn and pass, and waits until each has ended.
    pub async fn quiesce(&self) -> QuiesceGuard<'_> {
        QuiesceGuard {
            _work_guards: self.work_guards.stop_all().await,
            _turns: self.turns.lock.lock().await,
            _packing: self.memory.packing.lock().await,
        }
    }

    /// Removes a phrase from the agent's in-process state: its caches, its profile and its labels.
    pub async fn scrub(&self, scrub: &Scrub) -> Result<()> {
        self.prompt_cache.clear();
        self.services.tools.jobs.clear(&self.id);
        self.services.bifrost.sent().clear().await?;
        self.services.reflexes.scrub(scrub).await?;
        scrub.value(&mut *self.profile.locked())?;
        self.announce();
        Ok(self.labels.scrub(scrub).await?)
    }
}
