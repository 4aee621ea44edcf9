//! `memory sync`: chooses between the plain and the encrypted sync, and tells how it went.

use super::{Continuity, encrypted, remote};
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{
    Conflict, Dependency, Error, Health, Result, SyncOptions, Synced, Thought, Urgency, new_id, short_id,
};
use crate::base::sync::Locked;
use crate::mind::agent::Agent;
use crate::store::inbox;
use crate::store::memfs::{RepoKind, Store};

pub const MAY_REMAIN: &str = "Something was forgotten that the shared history does not show, so it may be in what was merged. \
    Unless you have done so, run the same `memory forget` on this device.";

impl Continuity {
    pub async fn sync(&self, agent: &Agent, options: &SyncOptions) -> Result<Synced> {
        let _busy = self.busy.lock().await;
        let url = if options.url.is_some() { options.url.clone() } else { self.remote_of(agent).await? };
        let url = url.ok_or_else(|| {
            Error::InvalidArgument(
                "this agent has no remote yet; name one, as in `memory sync ssh://HOST/PATH`".into(),
            )
        })?;
        // A large file that was just added is to be sent too.
        agent.memory.commit_large_files().await;
        let mut result = Box::pin(self.sync_with(agent, url.clone(), options)).await;
        // git reads the history too, and its errors do not say whose objects are damaged.
        if matches!(result, Err(Error::Failed(_))) && agent.memory.with(Store::check).await.unwrap_or(false) {
            result = Box::pin(self.sync_with(agent, url, options)).await;
        }
        match result.as_ref().map_or_else(|error| Some(error.to_string()), problem_of) {
            Some(problem) => self.sync_errors.locked().insert(agent.id.clone(), problem),
            None => self.sync_errors.locked().remove(&agent.id),
        };
        result
    }

    async fn sync_with(&self, agent: &Agent, url: String, options: &SyncOptions) -> Result<Synced> {
        let remote = self.remote_at(url).await;
        let branches = remote.branches(agent.memory.dir()).await?;
        if options.all || self.syncs_encrypted(agent) || branches.contains_key(encrypted::LOG) {
            return Box::pin(self.sync_encrypted(agent, remote, branches, options)).await;
        }
        if options.remove.is_some() || options.name.is_some() || options.new_recovery_key {
            return Err(Error::Conflict(
                "only an encrypted sync knows its devices; begin one with `memory sync --all`".into(),
            ));
        }
        self.sync_plain(agent, remote, &branches, options).await
    }

    pub(super) fn syncs_encrypted(&self, agent: &Agent) -> bool {
        self.base.folder.syncs_encrypted(&agent.id)
    }

    pub(super) async fn remote_of(&self, agent: &Agent) -> Result<Option<String>> {
        agent.memory.with(|store| Ok(store.repo(RepoKind::Main).remote())).await
    }

    /// Returns the health of an agent's sync, or `None` if the agent has no remote.
    pub async fn sync_health(&self, agent: &Agent) -> Option<Dependency> {
        let url = remote::without_credentials(&self.remote_of(agent).await.ok()??);
        let how = match self.base.settings().config.memory.auto_push {
            _ if self.syncs_encrypted(agent) => "encrypted, by itself",
            true => "by itself, unencrypted",
            false => "with `memory sync`, unencrypted",
        };
        Some(match self.sync_errors.locked().get(&agent.id) {
            Some(problem) => Dependency::new("sync", Health::Refused, problem),
            None => Dependency::new("sync", Health::Live, format!("{url}, {how}")),
        })
    }

    /// Reports merge conflicts: to the agent as a thought with the next message, and to the owner as a
    /// notification.
    pub(super) async fn report_conflicts(&self, agent: &Agent, conflicts: &[Conflict]) -> Result<()> {
        if conflicts.is_empty() {
            return Ok(());
        }
        let descriptions: Vec<_> = conflicts.iter().take(10).map(ToString::to_string).collect();
        let text = format!(
            "Two devices' changes conflict. {} Join the two files of each pair, and delete one.",
            descriptions.join(" ")
        );
        let id = short_id(&new_id("thought")).to_owned();
        let time = self.base.clock.now().timestamp();
        let thought = Thought {
            id: id.clone(),
            time,
            source: "sync".into(),
            urgency: Urgency::Low,
            text: text.clone(),
            waiting: true,
            is_outside: false,
        };
        agent.memory.with(move |store| inbox::post(store, &thought, &inbox::pass_author("sync"))).await?;
        let link = Link::to_agent(agent.id.clone());
        let notification = Notification { id, title: "Memory has a conflict".into(), text, link };
        Ok(self.notices.send(notification).await?)
    }
}

/// Returns what the owner must still do after a sync.
fn problem_of(synced: &Synced) -> Option<String> {
    if synced.may_remain {
        Some(MAY_REMAIN.into())
    } else if synced.own_request.is_some() {
        Some("this device waits to be admitted; run `memory sync` on it, and on one that is".into())
    } else if !synced.requests.is_empty() {
        Some("a device asks to join; run `memory sync` to admit or decline it".into())
    } else {
        synced.waiting.first().map(|it| format!("commits wait until you accept {it}; run `memory sync`"))
    }
}
