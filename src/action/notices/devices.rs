//! Reminders on several devices: one that has fired shows where the user is, and Done ends it everywhere.

use std::collections::BTreeMap;
use std::io;

use jiff::{SignedDuration, Timestamp};

use super::Notices;
use super::outbox::{Kind, Link, Notice, Outbox};
use crate::base::disk;
use crate::base::nervous::Event;
use crate::base::protocol::{AgentId, FiredReminder};
use crate::base::sync::Locked;
use crate::device::plexus::key;

/// How long an unattended device waits for a sync to say whether another is in use.
const HOLD_FOR_SYNC: SignedDuration = SignedDuration::from_secs(10);
/// How long it then leaves the reminder to that device.
const HOLD_FOR_OTHER: SignedDuration = SignedDuration::from_mins(3);
/// A time that is further ahead than this comes from a wrong clock, and would silence a reminder until then.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
const MAX_DONE: usize = 2000;

/// The time up to which each reminder is done, by `done_key`.
pub type Done = BTreeMap<String, Timestamp>;

/// A reminder that is not shown yet, in case the user is at another device.
pub struct Hold {
    began: Timestamp,
    pub until: Timestamp,
}

impl Notices {
    /// Whether this occurrence of a reminder has come from another device already, or was done there.
    pub async fn knows_reminder(&self, id: &str, due: Timestamp) -> bool {
        let is_posted = |notice: &Notice| notice.id == id && notice.since == Some(due);
        let is_done = |done: &Done| {
            done.get(&done_key(id)).is_some_and(|time| *time >= due && self.is_plausible(*time))
        };
        self.is_synced(id)
            && (self.done.read(is_done).await
                || self.outbox.read(|outbox| outbox.0.iter().any(is_posted)).await)
    }

    /// Adds this device's fired reminders, and what it knows to be done, to those that an agent's devices share.
    pub async fn share_reminders(
        &self,
        agent: &AgentId,
        fired: &mut BTreeMap<String, FiredReminder>,
        done: &mut Done,
    ) {
        let prefix = format!("{agent}/");
        done.retain(|_, time| self.is_plausible(*time));
        fired.retain(|_, reminder| self.is_plausible(reminder.due));
        let own = self
            .outbox
            .read(|outbox| outbox.0.iter().filter_map(|it| describe(it, &prefix)).collect::<Vec<_>>());
        for (name, reminder) in own.await {
            if self.is_plausible(reminder.due)
                && fired.get(&name).is_none_or(|shared| shared.due < reminder.due)
            {
                fired.insert(name, reminder);
            }
        }
        self.done.read(|all| self.merge_done(done, all, &prefix)).await;
        fired.retain(|name, reminder| !is_done(done, &format!("{prefix}{name}"), reminder.due));
    }

    /// Shows the reminders that have fired on other devices, and withdraws those that were done there.
    pub async fn adopt_reminders(
        &self,
        agent: &AgentId,
        fired: &BTreeMap<String, FiredReminder>,
        done: &Done,
    ) -> io::Result<()> {
        let prefix = format!("{agent}/");
        let done = self.change_done(|all| self.merge_done(all, done, &prefix)).await?;
        let adopt = |outbox: &mut Outbox| {
            let before = outbox.clone();
            let has_ended = |it: &&mut Notice| {
                it.is_reminder() && it.since.is_some_and(|due| is_done(&done, &it.id, due))
            };
            outbox.0.iter_mut().filter(has_ended).for_each(|notice| notice.kind = Kind::Withdrawn);
            for (name, reminder) in fired {
                let id = format!("{prefix}{name}");
                let is_here = outbox.0.iter().any(|it| it.id == id && it.since >= Some(reminder.due));
                if !is_here && self.is_plausible(reminder.due) && !is_done(&done, &id, reminder.due) {
                    self.hold_if_unattended(&id);
                    outbox.post(notice_of(id, agent, reminder.clone(), self.now()));
                }
            }
            *outbox != before
        };
        let (has_changed, saved) = self.try_change(adopt).await;
        if has_changed {
            self.posted.notify_one();
            self.base.event_bus.publish(&Event::Schedules);
        }
        saved
    }

    /// Notes that a reminder is done up to `time`, if other devices may need to know.
    pub(super) async fn note_done(&self, id: &str, time: Timestamp) {
        if self.is_synced(id)
            && let Err(error) =
                self.change_done(|all| self.merge_done(all, &[(done_key(id), time)].into(), "")).await
        {
            tracing::error!("the other devices will not learn that a reminder is done: {error}");
        }
    }

    async fn change_done(&self, change: impl FnOnce(&mut Done)) -> io::Result<Done> {
        let change_within_limit = |all: &mut Done| {
            all.retain(|_, time| self.is_plausible(*time));
            change(all);
            if all.len() > MAX_DONE {
                let mut times: Vec<_> = all.values().copied().collect();
                let oldest_kept = *times.select_nth_unstable(all.len() - MAX_DONE).1;
                all.retain(|_, time| *time >= oldest_kept);
            }
            all.clone()
        };
        let (all, saved) = self.done.try_change(change_within_limit).await;
        saved.map(|()| all)
    }

    /// Adds the later times in `more` whose keys start with `prefix`.
    fn merge_done(&self, done: &mut Done, more: &Done, prefix: &str) {
        for (key, time) in
            more.iter().filter(|(key, time)| key.starts_with(prefix) && self.is_plausible(**time))
        {
            done.entry(key.clone()).and_modify(|known| *known = (*known).max(*time)).or_insert(*time);
        }
    }

    fn is_plausible(&self, time: Timestamp) -> bool {
        time.duration_since(self.now()) < MAX_CLOCK_SKEW
    }

    /// A phone never holds a reminder: it is with the user, and may be awake only for this moment.
    pub(super) fn hold_if_unattended(&self, id: &str) {
        if self.is_synced(id) && self.body.is_unattended() && self.body.value(key::FORM_FACTOR) != "phone" {
            let began = self.now();
            let until = began.checked_add(HOLD_FOR_SYNC).unwrap_or(began);
            self.holds.locked().insert(id.to_owned(), Hold { began, until });
        }
    }

    /// After a sync, holds an agent's reminders for longer if another device is in use, and else shows them.
    pub fn settle_holds(&self, agent: &AgentId, is_in_use_elsewhere: bool) {
        let mut holds = self.holds.locked();
        if holds.is_empty() {
            return;
        }
        holds.retain(|id, hold| {
            if !id.starts_with(&**agent) {
                return true;
            }
            let is_held = is_in_use_elsewhere && hold.until > self.now();
            hold.until = hold.began.checked_add(HOLD_FOR_OTHER).unwrap_or(hold.began);
            is_held
        });
        self.posted.notify_one();
    }

    /// Returns when a notice's hold ends, if it is held. The user's return ends it at once.
    pub(super) fn held_until(&self, notice: &Notice) -> Option<Timestamp> {
        let hold = self.holds.locked().get(&notice.id).map(|hold| hold.began..hold.until)?;
        (hold.contains(&self.now()) && self.body.is_unattended()).then_some(hold.end)
    }

    /// Returns when the first hold ends that has not ended by `after`.
    pub fn next_release(&self, after: Timestamp) -> Option<Timestamp> {
        self.holds.locked().values().map(|hold| hold.until).filter(|until| *until > after).min()
    }

    fn is_synced(&self, id: &str) -> bool {
        id.split_once('/').is_some_and(|(agent, _)| self.base.folder.syncs_encrypted(&agent.into()))
    }
}

/// The name is hashed, since it has the reminder's first words and this outlives the reminder.
fn done_key(id: &str) -> String {
    let (agent, name) = id.split_once('/').unwrap_or_default();
    format!("{agent}/{:.16}", disk::sha256_hex(name.as_bytes()))
}

fn is_done(done: &Done, id: &str, due: Timestamp) -> bool {
    done.get(&done_key(id)).is_some_and(|time| *time >= due)
}

fn describe(notice: &Notice, prefix: &str) -> Option<(String, FiredReminder)> {
    let name = notice.id.strip_prefix(prefix).filter(|_| notice.is_reminder())?;
    let reminder = FiredReminder {
        due: notice.since?,
        text: notice.text.clone(),
        cause: notice.cause.clone(),
        until_done: notice.kind == Kind::ReminderUntilDone,
        provenance: notice.provenance.clone(),
    };
    Some((name.to_owned(), reminder))
}

fn notice_of(id: String, agent: &AgentId, reminder: FiredReminder, now: Timestamp) -> Notice {
    let FiredReminder { due, text, cause, until_done, provenance } = reminder;
    let kind = if until_done { Kind::ReminderUntilDone } else { Kind::Reminder };
    let link = Some(Link::to_agent(agent.clone()));
    Notice {
        since: Some(due),
        provenance,
        cause,
        link,
        ..Notice::new(id, kind, "Reminder".into(), text, now)
    }
}
