//! The copy of a reminder that was set on a remote from this machine. Its name, `NAME@REMOTE`, is its only link to
//! the original, so the link also holds while it waits in the outbox.

use std::collections::BTreeSet;

use super::Schedules;
use super::job::Job;
use super::times::When;
use crate::base::protocol::AgentId;
use crate::base::sync::Locked;

const MAX_NAME_BYTES: usize = 240;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteCopy {
    /// The reminder's name on the remote.
    pub original: String,
    /// The remote's label.
    pub remote: String,
}

impl RemoteCopy {
    pub fn name(&self) -> String {
        format!("{}@{}", self.original, self.remote)
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (original, remote) = name.split_once('@')?;
        let is_plain = |part: &str| !part.is_empty() && !part.contains(['/', '.', '@', '\0']);
        (is_plain(original) && is_plain(remote) && name.len() <= MAX_NAME_BYTES)
            .then(|| Self { original: original.into(), remote: remote.into() })
    }

    /// Whether `name` is the original's. Only the random end is compared, since `memory forget` may have changed
    /// the words on one of the two machines.
    pub fn is_of(&self, name: &str) -> bool {
        self.original.rsplit('-').next() == name.rsplit('-').next()
    }
}

/// Makes a new reminder a copy with this name.
pub(super) fn from_draft(job: Job, name: String) -> Result<Job, String> {
    RemoteCopy::parse(&name).ok_or("copy_of: expected NAME@REMOTE, of at most 240 bytes")?;
    // The same path, process or unit would be another one here.
    if matches!(job.when, When::Watching { .. }) {
        return Err("it waits for an event on that machine".into());
    }
    Ok(Job { file: job.file.with_file_name(format!("{name}.md")), name, ..job })
}

impl Schedules {
    pub(super) fn note_copies(&self, jobs: &[Job]) {
        *self.copied_remotes.locked() =
            jobs.iter().filter_map(|job| Some(RemoteCopy::parse(&job.name)?.remote)).collect();
    }

    /// Returns the labels of the remotes whose reminders had a copy here when the scheduler last looked. It reads no
    /// file.
    pub async fn copied_remotes(&self) -> BTreeSet<String> {
        let mut labels = self.copied_remotes.locked().clone();
        let fired = self.notices.reminder_ids().await;
        labels.extend(fired.iter().filter_map(|id| Some(RemoteCopy::parse(id.split_once('/')?.1)?.remote)));
        labels
    }

    /// Returns an agent's copies, including those that have fired and are not yet done.
    pub async fn remote_copies(&self, agent: &AgentId) -> Vec<RemoteCopy> {
        self.list(agent)
            .await
            .0
            .iter()
            .filter(|job| !job.held)
            .filter_map(|job| RemoteCopy::parse(&job.name))
            .collect()
    }

    /// Ends a copy whose original has ended. That was the action, so this is not one of its own to undo.
    pub async fn remove_remote_copy(&self, agent: &AgentId, copy: &RemoteCopy) {
        let name = copy.name();
        super::lanes::remove(&self.base.folder.schedules(agent).join(format!("{name}.md"))).await;
        self.notices.withdraw(&format!("{agent}/{name}")).await;
    }
}

#[cfg(test)]
#[test]
fn a_copy_s_name_is_a_plain_file_name() {
    let copy = RemoteCopy::parse("call-the-clinic-1a2b@home").unwrap();
    assert!(copy.is_of("call-the-forgotten-1a2b") && !copy.is_of("call-the-clinic-3c4d"));
    for name in ["pills", "@home", "a@", "../a@home", "a@b@c", &format!("{}@b", "a".repeat(239))] {
        assert_eq!(RemoteCopy::parse(name), None, "{name}");
    }
}
