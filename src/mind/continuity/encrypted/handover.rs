//! Hands turns from the passes of a device on battery to those of a device on mains power.
//!
//! A turn is in exactly one place: a device's backlog, or the shared offers. A device takes an offer by pushing its
//! name beside it, and only one of two such pushes can succeed. So no turn is read twice.

use jiff::SignedDuration;

use super::EncryptedSync;
use super::shared::{Device, OfferedTurn, Shared};
use crate::base::nervous::Event;
use crate::base::protocol::Result;
use crate::mind::agent::FinishedTurn;

/// After this long, a device on battery takes an offer too. A device that was silent for as long gets none.
const MAX_OFFER_AGE: SignedDuration = SignedDuration::from_hours(24);
/// How long a taken offer stays, so that neither device repeats its part after a crash.
const TAKEN_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);

impl EncryptedSync<'_> {
    /// Offers this device's turns, or takes those of others, in `next`.
    pub(super) async fn exchange_turns(&self, next: &mut Shared) -> Result<()> {
        let (device, now) = (self.keys.device_id(), self.now());
        let age = |finished: &FinishedTurn| now.duration_since(finished.time);
        self.continuity.body.wait_until_ready().await;
        let is_on_battery = self.continuity.body.is_on_battery();
        let is_better_placed = |(id, other): (&String, &Device)| {
            let is_recent =
                other.report.last_contact.is_some_and(|time| now.duration_since(time) < MAX_OFFER_AGE);
            *id != device && is_recent && !other.report.is_on_battery
        };
        let offers = is_on_battery && next.devices.iter().any(is_better_placed);
        let (offered, saved) = self
            .agent
            .backlog
            .try_change(|backlog| {
                if offers {
                    let passes = self.continuity.consciousness.waiting_for_mains(self.agent);
                    backlog
                        .offer(&passes, |it| age(it) < MAX_OFFER_AGE && !next.turns.contains_key(&it.turn));
                }
                backlog.offered.clone()
            })
            .await;
        saved?;
        next.turns.retain(|_, offer| offer.taken_by.is_none() || age(&offer.finished) < TAKEN_KEPT);
        for finished in offered {
            next.turns.entry(finished.turn.clone()).or_insert(OfferedTurn { finished, taken_by: None });
        }
        for offer in next.turns.values_mut().filter(|offer| offer.taken_by.is_none()) {
            let can_read = offer.finished.unread_by.iter().all(|pass| self.agent.runs(*pass));
            if (!is_on_battery && can_read) || age(&offer.finished) >= MAX_OFFER_AGE {
                offer.taken_by = Some(device.clone());
            }
        }
        Ok(())
    }

    /// Lets go of the offers that were sent, and adds those that this device has taken to its backlog.
    pub(super) async fn take_turns(&self, shared: &Shared) -> Result<()> {
        let device = Some(self.keys.device_id());
        let taken =
            shared.turns.values().filter(|offer| offer.taken_by == device).map(|it| it.finished.clone());
        let (has_new, saved) = self
            .agent
            .backlog
            .try_change(|backlog| {
                backlog.offered.retain(|finished| !shared.turns.contains_key(&finished.turn));
                backlog.take(taken.collect())
            })
            .await;
        if has_new {
            self.continuity.base.event_bus.publish(&Event::Backlog);
        }
        Ok(saved?)
    }
}
