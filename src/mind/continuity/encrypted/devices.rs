//! Admits, names and removes devices, and tells the others how this one is.

use std::collections::btree_map::Entry;

use jiff::SignedDuration;

use super::fault::{Attempt, Fault};
use super::keys::Keys;
use super::members::Member;
use super::shared::{Device, Shared};
use super::transfer::Transfer;
use super::{EncryptedSync, branches};
use crate::base::protocol::{DeviceInfo, DeviceReport, Error, JoinRequest, Result};
use crate::base::{identity, text};
use crate::device::plexus::key;
use crate::mind::continuity::remote::Branches;

const UNKNOWN_KIND: &str = "unknown";
const SHARED_KEY: &str = "its key is that of a removed device, or of the one whose archive it imported";
const MAX_DEVICES: usize = 32;
const MAX_NAME_LENGTH: usize = 64;
/// A request is some kilobytes. Anyone who can write to the remote can leave one.
const MAX_REQUEST_BYTES: u64 = 1 << 20;
/// A sync that has nothing else to send renews a report of this age.
const REPORT_RENEWAL: SignedDuration = SignedDuration::from_mins(30);

/// What a change of the members leaves to be done once it is pushed.
#[derive(Default)]
pub struct MemberChanges {
    /// The branches of the requests that were admitted or declined.
    pub answered: Vec<String>,
    pub recovery_key: Option<String>,
    pub notes: Vec<String>,
}

impl EncryptedSync<'_> {
    /// Makes the changes of members that the options ask for, and adds this device if it founds or recovers the agent.
    pub(super) async fn change_members(
        &self,
        transfer: &Transfer,
        next: &mut Shared,
        branches: &Branches,
        has_log: bool,
        needs_recovery_key: bool,
    ) -> Attempt<MemberChanges> {
        let mut changes = MemberChanges::default();
        let is_first = next.members.is_empty();
        if let Entry::Vacant(place) = next.members.entry(self.keys.device_id()) {
            let sponsor = self.recovery.as_ref().or(is_first.then_some(&self.keys)).ok_or_else(|| {
                Error::Conflict("the recovery was not finished; run `agent clone --recover` again".into())
            })?;
            place.insert(Member::request(&self.keys)?.admitted_by(&sponsor.seed)?);
        }
        if is_first || needs_recovery_key {
            changes.recovery_key = Some(self.replace_recovery_key(next)?);
        }
        // Without a log, `accept` names the signers of a plain sync.
        for word in self.options.accept.iter().filter(|_| has_log) {
            self.admit(transfer, word, next, branches, &mut changes).await?;
        }
        if let Some(word) = &self.options.remove {
            self.remove(word, next, branches, &mut changes)?;
        }
        changes.notes.extend(
            self.options.name.as_ref().map(|name| format!("This device is now named {}.", name.trim())),
        );
        Ok(changes)
    }

    /// Offers the requests that can be admitted, and explains those that cannot.
    pub(super) fn report_requests(&mut self, requests: impl Iterator<Item = JoinRequest>, shared: &Shared) {
        let has_own_key = |request: &JoinRequest| request.public_key == self.keys.public_key();
        let is_removed = |request: &JoinRequest| {
            shared.members.values().any(|member| member.key == request.public_key && member.is_removed)
        };
        let (refused, open): (Vec<_>, _) = requests.partition(|it| has_own_key(it) || is_removed(it));
        self.report.requests = open;
        for JoinRequest { public_key, .. } in refused {
            let note = format!(
                "A device asks to join, but cannot be admitted: {SHARED_KEY}. {} \
                 Here, this only declines the request: souveraine device remove '{public_key}'",
                self.how_to_start_again()
            );
            // A round may be repeated.
            if !self.report.notes.contains(&note) {
                self.report.notes.push(note);
            }
        }
    }

    /// Tells how a device gets a key of its own. The spare agent is needed since the only one cannot be deleted.
    pub(super) fn how_to_start_again(&self) -> String {
        format!(
            "To join, that device must clone the agent: `agent create Spare`, `agent delete {}`, and then `agent clone {}`. \
             What only it has stays in its trash.",
            self.agent.id, self.report.remote
        )
    }

    fn replace_recovery_key(&self, next: &mut Shared) -> Result<String> {
        next.members
            .values_mut()
            .filter(|member| member.is_recovery)
            .for_each(|member| member.is_removed = true);
        let keys = Keys::generate_recovery()?;
        let mut member = Member::request(&keys)?.admitted_by(&self.keys.seed)?;
        member.is_recovery = true;
        next.members.insert(member.id(), member);
        Ok(keys.secret())
    }

    async fn admit(
        &self,
        transfer: &Transfer,
        word: &str,
        next: &mut Shared,
        branches: &Branches,
        changes: &mut MemberChanges,
    ) -> Attempt<()> {
        let Some((key, branch)) = find_request(word, branches) else {
            let is_member = next.active_devices().any(|(_, member)| branches::names_key(word, &member.key));
            return if is_member { Ok(()) } else { Err(no_request(word).into()) };
        };
        let commit = branches[&branch];
        let refuse = |why: &str| Fault::from(Error::Conflict(format!("that device was not admitted: {why}")));
        match transfer.fetch(&self.remote, commit, Some(MAX_REQUEST_BYTES)).await {
            Err(Fault::TooLarge) => return Err(refuse("its request is over 1 MiB")),
            fetched => fetched?,
        }
        let request = transfer.with(move |scratch| scratch.file(commit, 0)).await.unwrap_or_default();
        let request = serde_json::from_slice::<Member>(&request).ok().filter(|it| it.is_request_of(&key));
        let request =
            request.ok_or_else(|| refuse("its request is damaged, or was not made with its key"))?;
        // Two devices with one signing key could not be removed apart.
        if next
            .members
            .iter()
            .any(|(id, member)| member.key == key && (member.is_removed || *id != request.id()))
        {
            return Err(refuse(&format!("{SHARED_KEY}. {}", self.how_to_start_again())));
        }
        if next.active_devices().count() >= MAX_DEVICES {
            return Err(refuse(&format!("an agent can have at most {MAX_DEVICES} devices")));
        }
        next.members.insert(request.id(), request.admitted_by(&self.keys.seed)?);
        changes.answered.push(branch);
        changes.notes.push(format!(
            "The device is admitted. Run `agent clone` there again, or `memory sync` if it has the agent. This device's glyphs are {}.",
            identity::long_glyphs_of(self.keys.public_key()).unwrap_or_default()
        ));
        Ok(())
    }

    fn remove(
        &self,
        word: &str,
        next: &mut Shared,
        branches: &Branches,
        changes: &mut MemberChanges,
    ) -> Result<()> {
        if let Some((_, branch)) = find_request(word, branches) {
            changes.answered.push(branch);
            changes.notes.push("The request is declined.".into());
            return Ok(());
        }
        let is_named = |(id, member): &(&String, &Member)| {
            name_of(next, id).to_lowercase() == word.trim().to_lowercase()
                || branches::names_key(word, &member.key)
        };
        let Some(id) = next.active_devices().find(is_named).map(|(id, _)| id.clone()) else {
            let names = text::list(next.active_devices().map(|(id, _)| name_of(next, id)));
            return Err(Error::NotFound(format!(
                "there is no device {:?}, only {names}",
                text::headline(word, 80)
            )));
        };
        if id == self.keys.device_id() {
            return Err(Error::InvalidArgument("a device cannot remove itself; do that on another".into()));
        }
        changes.notes.push(format!(
            "{} is removed, and can read nothing new. It keeps what it has. Also take away its access to the remote.",
            name_of(next, &id)
        ));
        next.devices.remove(&id);
        next.members.entry(id).and_modify(|member| member.is_removed = true);
        Ok(())
    }

    /// Puts this device's name and report into `next`. Returns whether that alone is worth a push.
    pub(super) async fn report_device(&self, next: &mut Shared, sequence: u64) -> Result<bool> {
        let id = self.keys.device_id();
        let old = next.devices.remove(&id);
        let is_taken =
            |name: &str| next.devices.values().any(|it| it.name.to_lowercase() == name.to_lowercase());
        let name = match (self.options.name.as_deref().map(valid_name).transpose()?, &old) {
            (Some(name), _) if is_taken(&name) => {
                return Err(Error::Conflict(format!("another device is named {name}")));
            }
            (Some(name), _) => name,
            (None, Some(old)) => old.name.clone(),
            (None, None) => {
                let host = valid_name(&rustix::system::uname().nodename().to_string_lossy())
                    .unwrap_or("device".into());
                let numbered = (2..=MAX_DEVICES + 1).map(|number| format!("{host}-{number}"));
                std::iter::once(host.clone()).chain(numbered).find(|name| !is_taken(name)).unwrap_or(host)
            }
        };
        let report = self.own_report().await;
        let is_current = old.is_some_and(|old| {
            let age = old.report.last_contact.map(|time| self.now().duration_since(time).abs());
            let essence = |it: &DeviceReport| (it.is_in_use, it.is_on_battery, it.kind.clone());
            old.name == name
                && essence(&old.report) == essence(&report)
                && age.is_some_and(|age| age < REPORT_RENEWAL)
        });
        next.devices.insert(id, Device { name, sequence, report });
        Ok(!is_current)
    }

    async fn own_report(&self) -> DeviceReport {
        let body = &self.continuity.body;
        body.wait_until_ready().await;
        let surfaces = self.continuity.surfaces.list(None).await.manifests;
        DeviceReport {
            last_contact: Some(self.now()),
            kind: body.value(key::FORM_FACTOR).as_str().unwrap_or(UNKNOWN_KIND).to_owned(),
            is_in_use: body.value(key::PRESENCE) == "present"
                && [key::LOCKED, key::SLEEPING].iter().all(|it| body.value(*it) != true),
            is_on_battery: body.is_on_battery(),
            battery_percent: body.value(key::BATTERY_LEVEL).as_f64().map(|percent| percent.round() as u8),
            surfaces: surfaces.iter().map(|manifest| manifest.surface.clone()).collect(),
        }
    }
}

/// Describes the devices, this one first.
pub fn describe(shared: &Shared, this: &str) -> Vec<DeviceInfo> {
    let describe = |(id, member): (&String, &Member)| DeviceInfo {
        name: name_of(shared, id),
        is_this: id == this,
        glyphs: identity::long_glyphs_of(&member.key).unwrap_or_default(),
        public_key: member.key.clone(),
        report: shared.devices.get(id).map_or_else(
            || DeviceReport { kind: UNKNOWN_KIND.into(), ..DeviceReport::default() },
            |device| device.report.clone(),
        ),
    };
    let mut all: Vec<_> = shared.active_devices().map(describe).collect();
    all.sort_by_key(|device| (!device.is_this, device.name.clone()));
    all
}

/// A device names itself at its first sync.
fn name_of(shared: &Shared, id: &str) -> String {
    shared.devices.get(id).map_or_else(|| format!("new-{id:.4}"), |device| device.name.clone())
}

/// Returns the key and the branch of the request that the user's `word` names.
fn find_request(word: &str, branches: &Branches) -> Option<(String, String)> {
    let key = branches::requesting_keys(branches).find(|key| branches::names_key(word, key))?;
    let branch = branches::of_request(&key);
    branches.contains_key(&branch).then_some((key, branch))
}

fn no_request(word: &str) -> Error {
    Error::NotFound(format!(
        "no device asks to join as {:?}. Give its whole key, or all 20 of its glyphs; `memory sync` lists the requests",
        text::headline(word, 100)
    ))
}

fn valid_name(name: &str) -> Result<String> {
    let name = name.trim();
    if !(1..=MAX_NAME_LENGTH).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(Error::InvalidArgument(format!(
            "a device's name is 1 to {MAX_NAME_LENGTH} characters on one line"
        )));
    }
    Ok(name.to_owned())
}
