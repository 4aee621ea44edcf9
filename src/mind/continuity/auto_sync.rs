//! Syncs at the moments that call for it: an encrypted sync always, and a plain one if `memory.auto_push` is set.
//! It never accepts a device, and never replaces a history that it cannot merge.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use tokio::sync::mpsc;

use super::Continuity;
use crate::action::notices::{Link, Notification};
use crate::base::backoff::Backoff;
use crate::base::nervous::{self, Event};
use crate::base::protocol::{AgentId, DeviceInfo, Error, ScheduleKind, SyncOptions};
use crate::base::sync::Locked;
use crate::device::body::wire::{bus, logind};
use crate::device::plexus::key;
use crate::mind::agent::Agent;

/// The delay before a sync, since a turn and its pass make several commits.
const DEBOUNCE: Duration = Duration::from_secs(3);
/// The delays after a failure, and while a reminder waits that may be done on another device.
const AGAIN: Backoff = Backoff::new(Duration::from_secs(30), Duration::from_mins(30));
/// How much a sync that nobody asked for may send, or fetch, over a metered link.
const METERED_BYTES: u64 = 4 << 20;
/// How long a device counts as in use after it has said so.
const IN_USE_FOR: SignedDuration = SignedDuration::from_hours(1);

/// The states of the device whose changes call for a sync.
#[derive(Clone, Copy, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
struct Situation {
    is_offline: bool,
    is_metered: bool,
    is_locked: bool,
    is_unattended: bool,
    is_on_battery: bool,
    is_sleeping: bool,
}

/// Why to sync.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trigger {
    /// Something has changed that only an encrypted sync carries.
    Change,
    /// Memory has changed, or the remote may be within reach again.
    Memory,
    /// A reminder has fired or the device is about to sleep. Like `Memory`, it starts both kinds of sync, but at once.
    Urgent,
}

impl Continuity {
    /// Never returns.
    pub async fn auto_sync(&self) {
        tokio::join!(self.sync_at_triggers(), self.stop_cut_off_syncs());
    }

    /// A connection that sleep or a lost network has cut would otherwise hold up every sync until its timeout.
    async fn stop_cut_off_syncs(&self) {
        let mut events = self.base.event_bus.listen();
        let mut was_connected = true;
        let mut woke_at = serde_json::Value::Null;
        loop {
            nervous::next(&mut events, |event| matches!(event, Event::Beliefs)).await;
            let is_connected = !self.body.is_offline();
            let has_slept = std::mem::replace(&mut woke_at, self.body.value(key::WOKE_AT)) != woke_at;
            if (std::mem::replace(&mut was_connected, is_connected) && !is_connected) || has_slept {
                drop(self.take_over().await);
            }
        }
    }

    /// It sets a timer only after a failure, and while a reminder waits to be done.
    async fn sync_at_triggers(&self) {
        let mut events = self.base.event_bus.listen();
        let mut trigger = Trigger::Memory;
        let mut waits = 0;
        // The agents that have too much to transfer over this link.
        let mut postponed = BTreeSet::new();
        let mut sleep_delay = None;
        loop {
            while events.try_recv().is_ok() {}
            let is_any_encrypted = self.registry.all().iter().any(|agent| self.syncs_encrypted(agent));
            if is_any_encrypted {
                self.body.wait_until_ready().await;
            }
            let situation = self.situation();
            postponed.retain(|_| situation.is_metered);
            let mut comes_again = false;
            for agent in self.due_agents(trigger) {
                comes_again |= self.sync_in_background(&agent, situation, &mut postponed).await;
            }
            sleep_delay = match sleep_delay {
                _ if situation.is_sleeping || !is_any_encrypted => None,
                None => Box::pin(delay_sleep()).await,
                held => held,
            };
            let began = self.base.clock.now().timestamp();
            let again = began.checked_add(AGAIN.delay(waits)).ok().filter(|_| comes_again);
            (trigger, waits) = tokio::select! {
                trigger = self.wait_for_trigger(&mut events, situation) => (trigger, if comes_again { waits } else { 0 }),
                () = self.base.clock.sleep_from(began, again) => (Trigger::Change, waits.saturating_add(1)),
            };
            if trigger == Trigger::Urgent {
                waits = 0;
            }
        }
    }

    fn due_agents(&self, trigger: Trigger) -> Vec<Arc<Agent>> {
        let syncs_plain = trigger != Trigger::Change && self.base.settings().config.memory.auto_push;
        self.registry.all().into_iter().filter(|agent| syncs_plain || self.syncs_encrypted(agent)).collect()
    }

    /// Waits for a trigger, and then for those that follow it closely. Returns the most pressing.
    async fn wait_for_trigger(
        &self,
        events: &mut mpsc::Receiver<Event>,
        mut situation: Situation,
    ) -> Trigger {
        let mut trigger = self.next_trigger(events, &mut situation).await;
        let debounce = async {
            while trigger != Trigger::Urgent {
                trigger = trigger.max(self.next_trigger(events, &mut situation).await);
            }
        };
        let _ = tokio::time::timeout(DEBOUNCE, debounce).await;
        trigger
    }

    async fn next_trigger(&self, events: &mut mpsc::Receiver<Event>, situation: &mut Situation) -> Trigger {
        loop {
            let trigger = match nervous::next(events, |event| !matches!(event, Event::Turn { .. })).await {
                Event::Memory { .. } | Event::Settings => Trigger::Memory,
                // The device in use reports first, so that an unattended one learns that it need not ring.
                Event::Due { kind: ScheduleKind::Reminder, .. } if !situation.is_unattended => {
                    Trigger::Urgent
                }
                Event::Backlog | Event::Agents | Event::Schedules | Event::Due { .. } => Trigger::Change,
                Event::Agent { agent } if self.registry.find(&agent).is_ok_and(|it| it.turns.is_empty()) => {
                    Trigger::Change
                }
                Event::Beliefs if !self.due_agents(Trigger::Memory).is_empty() => {
                    let Some(trigger) = situation.change_to(self.situation()) else { continue };
                    trigger
                }
                _ => continue,
            };
            if !self.due_agents(trigger).is_empty() {
                return trigger;
            }
        }
    }

    fn situation(&self) -> Situation {
        Situation {
            is_offline: self.body.is_offline(),
            is_metered: self.body.is_metered(),
            is_locked: self.body.value(key::LOCKED) == true,
            is_unattended: self.body.is_unattended(),
            is_on_battery: self.body.is_on_battery(),
            is_sleeping: self.body.value(key::SLEEPING) == true,
        }
    }

    /// Syncs one agent, and returns whether to do so again without a new trigger.
    async fn sync_in_background(
        &self,
        agent: &Agent,
        situation: Situation,
        postponed: &mut BTreeSet<AgentId>,
    ) -> bool {
        let can_sync = !situation.is_offline && !postponed.contains(&agent.id);
        let mut has_failed = false;
        if can_sync && self.remote_of(agent).await.is_ok_and(|url| url.is_some()) {
            match self.sync_and_tell(agent, situation.is_metered.then_some(METERED_BYTES)).await {
                Some(Error::NotPermitted(_)) => drop(postponed.insert(agent.id.clone())),
                error => has_failed = matches!(error, Some(Error::Failed(_))),
            }
        }
        if !self.syncs_encrypted(agent) {
            return false;
        }
        let now = self.base.clock.now().timestamp();
        let is_in_use = |device: &DeviceInfo| {
            let is_recent =
                device.report.last_contact.is_some_and(|time| now.duration_since(time) < IN_USE_FOR);
            !device.is_this && device.report.is_in_use && is_recent
        };
        let (has_others, is_elsewhere) =
            agent.devices.read(|all| (all.len() > 1, all.iter().any(is_in_use))).await;
        self.notices.settle_holds(&agent.id, can_sync && !has_failed && is_elsewhere);
        can_sync && (has_failed || (has_others && !self.notices.reminders_of(&agent.id).await.is_empty()))
    }

    /// Syncs, and returns the error. A problem that only the owner can fix is notified once. A remote that is out of
    /// reach shows only in `status`.
    async fn sync_and_tell(&self, agent: &Agent, max_bytes: Option<u64>) -> Option<Error> {
        let problem = || self.sync_errors.locked().get(&agent.id).cloned();
        let before = problem();
        let error = self
            .sync(agent, &SyncOptions { is_automatic: true, max_bytes, ..SyncOptions::default() })
            .await
            .err();
        let Some(text) = problem().filter(|now| Some(now) != before.as_ref()) else {
            tracing::debug!("{} is synced, or has the same problem as before", agent.id);
            return error;
        };
        tracing::warn!("{} is not synced: {text}", agent.id);
        if !matches!(error, Some(Error::Failed(_) | Error::NotPermitted(_))) {
            let link = Link::to_agent(agent.id.clone());
            let title = format!("The sync of {} needs you", agent.profile().name);
            let notification = Notification { id: format!("sync/{}", agent.id), title, text, link };
            let _ = self.notices.send(notification).await;
        }
        error
    }
}

impl Situation {
    /// Takes the new situation, and returns what trigger that is.
    fn change_to(&mut self, new: Self) -> Option<Trigger> {
        let old = std::mem::replace(self, new);
        if new.is_sleeping && !old.is_sleeping {
            Some(Trigger::Urgent)
        } else if (old.is_offline && !new.is_offline) || (old.is_locked && !new.is_locked) {
            Some(Trigger::Memory)
        } else {
            (old != new).then_some(Trigger::Change)
        }
    }
}

async fn delay_sleep() -> Option<zbus::OwnedFd> {
    logind::delay_sleep(&bus::system().await.ok()?, "The agent syncs first").await
}
