//! Keeps an agent still while the owner has something forgotten. A turn or a pass that has read the
//! phrase could otherwise write it down again afterwards.

use tokio::sync::{MutexGuard, OwnedRwLockReadGuard, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use super::Agent;
use crate::base::protocol::{Error, Result};
use crate::base::scrub::Scrub;
use crate::base::sync::Locked;

/// Held by whatever carries text from memory or the record, until it has written its last.
pub struct Ticket {
    pub stop: CancellationToken,
    _held: OwnedRwLockReadGuard<()>,
}

/// While this lives, nothing runs, and a new message waits.
pub struct Silence<'a> {
    _tickets: RwLockWriteGuard<'a, ()>,
    _doorway: MutexGuard<'a, ()>,
    _packing: MutexGuard<'a, ()>,
}

impl Agent {
    /// Stops every turn and pass, and waits until each has ended.
    pub async fn hush(&self) -> Silence<'_> {
        self.era.locked().cancel();
        let tickets = self.tickets.write().await;
        *self.era.locked() = self.retired.child_token();
        Silence {
            _tickets: tickets,
            _doorway: self.doorway.lock().await,
            _packing: self.memory.packing.lock().await,
        }
    }

    pub async fn ticket(&self) -> Ticket {
        let held = self.tickets.clone().read_owned().await;
        Ticket { stop: self.era.locked().child_token(), _held: held }
    }

    /// For a caller that must not wait, since it may hold a ticket or the doorway already.
    pub(super) fn try_ticket(&self) -> Result<Ticket> {
        let held = self.tickets.clone().try_read_owned();
        let held = held.map_err(|_| {
            Error::Conflict("the agent is forgetting something; try again in a moment".into())
        })?;
        Ok(Ticket { stop: self.era.locked().child_token(), _held: held })
    }

    /// Takes a phrase out of what the agent holds outside its files.
    pub async fn scrub(&self, scrub: &Scrub) -> Result<()> {
        (*self.familiar.locked(), *self.last_map.locked()) = (None, None);
        scrub.value(&mut *self.profile.locked())?;
        self.announce();
        Ok(self.labels.scrub(scrub).await?)
    }
}
