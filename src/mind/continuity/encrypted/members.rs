//! The members of an encrypted sync, and the signatures by which one vouches for another.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::keys::{self, Keys};
use crate::base::identity::{self, Seed};
use crate::base::protocol::Result;

const ADMISSION: &str = "souveraine-admission";
const REQUEST: &str = "souveraine-request";

/// The members by device id. Removed ones stay, since they may have admitted others.
pub type Members = BTreeMap<String, Member>;

/// A device, or the recovery key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The public key of its seed, in OpenSSH format.
    pub key: String,
    pub recipient: String,
    /// The signature over both keys, by the member that admitted it. In a request, it is the device's own.
    signature: String,
    #[serde(default)]
    pub is_recovery: bool,
    #[serde(default)]
    pub is_removed: bool,
}

impl Member {
    /// Returns a device's request to be admitted.
    pub fn request(keys: &Keys) -> Result<Self> {
        let unsigned = Self {
            key: keys.public_key().to_owned(),
            recipient: keys.recipient.clone(),
            signature: String::new(),
            is_recovery: false,
            is_removed: false,
        };
        unsigned.signed(REQUEST, &keys.seed)
    }

    /// Whether this is a request that the owner of `key` made. Otherwise the remote could put in its own age key.
    pub fn is_request_of(&self, key: &str) -> bool {
        self.key == key
            && self.signer(REQUEST).as_deref() == Some(key)
            && keys::parse_recipient(&self.recipient).is_ok()
    }

    pub fn admitted_by(self, member: &Seed) -> Result<Self> {
        Self { is_recovery: false, is_removed: false, ..self }.signed(ADMISSION, member)
    }

    pub fn id(&self) -> String {
        keys::device_id(&self.recipient)
    }

    pub fn is_device(&self) -> bool {
        !self.is_recovery && !self.is_removed
    }

    /// Returns the key of the member that admitted it.
    pub fn sponsor(&self) -> Option<String> {
        self.signer(ADMISSION)
    }

    fn signed(self, purpose: &str, seed: &Seed) -> Result<Self> {
        Ok(Self { signature: seed.sign(purpose, self.message().as_bytes())?, ..self })
    }

    fn signer(&self, purpose: &str) -> Option<String> {
        identity::signer_of(purpose, self.message().as_bytes(), self.signature.as_bytes())
    }

    fn message(&self) -> String {
        format!("{}\n{}\n", self.key, self.recipient)
    }
}

/// The keys that a device knows to be good, and those that it knows to be removed.
#[derive(Default)]
pub struct Trust {
    pub good: BTreeSet<String>,
    removed: BTreeSet<String>,
}

impl Trust {
    pub fn of(members: &Members) -> Self {
        let keys = |is_removed| {
            members.values().filter(move |it| it.is_removed == is_removed).map(|it| it.key.clone())
        };
        Self { good: keys(false).collect(), removed: keys(true).collect() }
    }

    /// Whether `key` is good, or a chain of admissions in `members` leads to it from one that is.
    pub fn reaches(&self, key: &str, members: &Members) -> bool {
        let sponsor = |key: &String| members.values().find(|member| member.key == *key)?.sponsor();
        // The chain is cut at the number of members, since a forged one may be a circle.
        let mut chain = std::iter::successors(Some(key.to_owned()), sponsor).take(members.len() + 1);
        chain
            .find(|key| self.good.contains(key) || self.removed.contains(key))
            .is_some_and(|key| self.good.contains(&key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(members: &mut Members, sponsor: &Keys, new: &Keys) {
        members.insert(new.device_id(), Member::request(new).unwrap().admitted_by(&sponsor.seed).unwrap());
    }

    #[test]
    fn trust_follows_admissions_but_not_through_a_removed_device_or_in_a_circle() {
        let [first, second, third, stranger] = [(); 4].map(|()| Keys::generate_recovery().unwrap());
        let mut members = Members::new();
        admit(&mut members, &first, &first);
        let early = Trust::of(&members);
        admit(&mut members, &first, &second);
        let mut with_removal = members.clone();
        with_removal.get_mut(&second.device_id()).unwrap().is_removed = true;
        admit(&mut members, &second, &third);
        admit(&mut members, &stranger, &stranger);

        let reached = |trust: &Trust| {
            [&first, &second, &third, &stranger].map(|it| trust.reaches(it.public_key(), &members))
        };
        assert_eq!(reached(&early), [true, true, true, false]);
        assert_eq!(reached(&Trust::of(&with_removal)), [true, false, false, false]);
    }

    #[test]
    fn a_request_with_another_age_key_is_not_the_devices() {
        let [device, remote] = [(); 2].map(|()| Keys::generate_recovery().unwrap());
        let request = Member::request(&device).unwrap();
        assert!(request.is_request_of(device.public_key()));
        assert!(!Member { recipient: remote.recipient, ..request }.is_request_of(device.public_key()));
    }
}
