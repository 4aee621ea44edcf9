//! The small state that all devices share, and the patches by which a batch changes it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::members::{Member, Members};
use crate::base::protocol::{ConversationId, DeviceReport, FiredReminder, Object, TurnId};
use crate::base::scrub::Scrub;
use crate::mind::agent::FinishedTurn;
use crate::mind::continuity::sweep;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shared {
    pub members: Members,
    /// What each device says of itself, by device id.
    pub devices: BTreeMap<String, Device>,
    /// The last commit of each of memory's repositories.
    pub tips: BTreeMap<String, String>,
    /// The fields of the agent's profile.
    pub settings: BTreeMap<String, Value>,
    pub current: ConversationId,
    pub deleted: BTreeSet<ConversationId>,
    /// The id of each run of `memory forget`.
    pub forgotten: BTreeSet<String>,
    /// The id of the device that has yet to read it, by the commit that holds a forgotten phrase.
    pub undelivered: BTreeMap<String, String>,
    pub schedules: BTreeMap<String, Schedule>,
    /// The reminders that have fired, by their schedule's name.
    pub reminders: BTreeMap<String, FiredReminder>,
    /// The time up to which each reminder is done, by a hash of its name.
    pub done: BTreeMap<String, Timestamp>,
    /// The turns that one device has offered to another's passes.
    pub turns: BTreeMap<TurnId, OfferedTurn>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// The sequence number of its last batch.
    pub sequence: u64,
    pub report: DeviceReport,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub text: String,
    /// The file's modification time, from which "tomorrow" counts.
    pub modified: Timestamp,
    pub runs_on: RunsOn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunsOn {
    Every,
    /// Only the device with this id. The others list it as held.
    One(String),
    None,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OfferedTurn {
    pub finished: FinishedTurn,
    pub taken_by: Option<String>,
}

impl Shared {
    /// Returns each field that differs from `old`. Of a map it has only the keys that differ, with null for a
    /// removed one.
    pub fn patch_from(&self, old: &Self) -> serde_json::Result<Object> {
        let old = old.fields()?;
        let difference = |(name, new): (String, Value)| match (old.get(&name), new) {
            (Some(old), new) if *old == new => None,
            (Some(Value::Object(old)), Value::Object(mut new)) => {
                let removed: Vec<_> = old.keys().filter(|key| !new.contains_key(*key)).cloned().collect();
                new.retain(|key, value| old.get(key) != Some(value));
                new.extend(removed.into_iter().map(|key| (key, Value::Null)));
                Some((name, new.into()))
            }
            (_, new) => Some((name, new)),
        };
        Ok(self.fields()?.into_iter().filter_map(difference).collect())
    }

    pub fn patched(&self, patch: &Object) -> serde_json::Result<Self> {
        let mut fields = self.fields()?;
        for (name, change) in patch {
            if let (Some(Value::Object(map)), Value::Object(changes)) = (fields.get_mut(name), change) {
                map.extend(changes.clone());
                map.retain(|_, value| !value.is_null());
            } else {
                fields.insert(name.clone(), change.clone());
            }
        }
        serde_json::from_value(fields.into())
    }

    fn fields(&self) -> serde_json::Result<Object> {
        serde_json::to_value(self).and_then(serde_json::from_value)
    }

    /// Whether the user would see a difference, other than in the devices.
    pub fn differs_in_content(&self, other: &Self) -> bool {
        self.tips != other.tips
            || self.settings != other.settings
            || self.deleted != other.deleted
            || self.schedules != other.schedules
            || self.reminders != other.reminders
    }

    pub fn is_removed(&self, device: &str) -> bool {
        self.members.get(device).is_some_and(|member| member.is_removed)
    }

    /// Adds the removals and the forgotten phrases of `known`, which no log may undo. Returns whether any was missing.
    pub fn keep_erasures(&mut self, known: &Self) -> bool {
        let mut was_missing = !self.forgotten.is_superset(&known.forgotten);
        self.forgotten.extend(known.forgotten.iter().cloned());
        for (id, member) in known.members.iter().filter(|(_, member)| member.is_removed) {
            was_missing |= self.members.insert(id.clone(), member.clone()).is_some_and(|it| !it.is_removed);
            self.devices.remove(id);
        }
        was_missing
    }

    /// Returns the members that are devices and have not been removed, with their ids.
    pub fn active_devices(&self) -> impl Iterator<Item = (&String, &Member)> {
        self.members.iter().filter(|(_, member)| member.is_device())
    }

    /// Changes it in the way that `memory forget` changes the files that it describes.
    pub fn scrub(&mut self, scrub: &Scrub) -> std::io::Result<()> {
        for (name, schedule) in std::mem::take(&mut self.schedules) {
            let text = sweep::scrubbed_schedule(schedule.text.as_bytes(), scrub);
            let text = String::from_utf8_lossy(&text).into_owned();
            self.schedules.insert(scrub.text(&name), Schedule { text, ..schedule });
        }
        for (name, mut reminder) in std::mem::take(&mut self.reminders) {
            scrub.value(&mut reminder)?;
            self.reminders.insert(scrub.text(&name), reminder);
        }
        scrub.value(&mut self.settings)
    }
}

/// How two devices' changes to one value combine.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    KeepOurs,
    TakeTheirs,
    /// Both changed it, to different values.
    Conflict,
}

/// Compares two versions of a value with the one that both began from. An edit wins over a deletion.
pub fn three_way<T: PartialEq>(base: Option<&T>, ours: Option<&T>, theirs: Option<&T>) -> Outcome {
    match (ours, theirs) {
        _ if theirs == base || theirs == ours => Outcome::KeepOurs,
        _ if ours == base => Outcome::TakeTheirs,
        (None, _) => Outcome::TakeTheirs,
        (_, None) => Outcome::KeepOurs,
        _ => Outcome::Conflict,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed_and_leads_to_the_new_state() {
        let state = |value| serde_json::from_value::<Shared>(value).unwrap();
        let old =
            state(json!({"tips": {"a": "1", "b": "2"}, "settings": {"metadata": {"x": 1}}, "current": "c"}));
        let new = state(
            json!({"tips": {"a": "1", "c": "3"}, "settings": {"metadata": {"y": null}}, "current": "c"}),
        );
        let patch = new.patch_from(&old).unwrap();
        assert_eq!(
            json!(patch),
            json!({"tips": {"b": null, "c": "3"}, "settings": {"metadata": {"y": null}}})
        );
        assert_eq!(old.patched(&patch).unwrap(), new);
    }
}
