//! Syncs an agent's memory with a git remote: fetch, verify, merge, push.

use std::path::PathBuf;

use git2::Oid;

use super::remote::{self, Remote, SHARED};
use super::{Continuity, forget};
use crate::action::notices::{Link, Notification};
use crate::base::protocol::{
    Conflict, ConversationId, Error, Result, SyncOptions, Synced, Thought, UnknownSigner, Urgency, new_id,
    short_id,
};
use crate::base::scrub::Scrub;
use crate::base::sync::Locked;
use crate::base::{identity, text};
use crate::mind::agent::Agent;
use crate::store::inbox;
use crate::store::memfs::{Manifest, RepoKind, Store};

/// The limit on attempts. A retry is needed when another device pushes between our fetch and our push.
const TRIES: usize = 5;
const EPOCH_UNSENT: &str = "something was forgotten on this device, and the remote still has it. \
    `memory sync --after-forget` replaces the remote's history with one that does not";

const NOT_MADE_OUT: &str = "another device has forgotten something that cannot be made out here, so nothing was merged. \
    Run the same `memory forget` on this device, and then `memory sync --after-forget`";
pub const MAY_REMAIN: &str = "Something was forgotten that the shared history does not show, so it may be in what was merged. \
    Unless you have done so, run the same `memory forget` on this device.";

type Tips = [Option<Oid>; 2];
/// A repository, and the tip of its branch on the remote.
type Branch = (RepoKind, Option<Oid>);

struct Exchange<'a> {
    home: &'a Continuity,
    agent: &'a Agent,
    remote: Remote,
    options: &'a SyncOptions,
    report: Synced,
}

impl Continuity {
    pub async fn sync(&self, agent: &Agent, options: &SyncOptions) -> Result<Synced> {
        let _busy = self.busy.lock().await;
        let saved = agent.memory.with(|store| Ok(store.repo(RepoKind::Main).remote())).await?;
        let url = options.url.clone().or(saved).ok_or_else(|| {
            Error::InvalidArgument(
                "this agent has no remote yet; name one, as in `memory sync ssh://HOST/PATH`".into(),
            )
        })?;
        let report = Synced { remote: remote::public(&url), ..Synced::default() };
        let result = Exchange { home: self, agent, remote: Remote { url }, options, report }.run().await;
        let trouble = match &result {
            Ok(Synced { may_remain: true, .. }) => Some(MAY_REMAIN.into()),
            Ok(Synced { waiting, .. }) => {
                waiting.first().map(|it| format!("commits wait until you accept {it}; run `memory sync`"))
            }
            Err(error) => Some(error.to_string()),
        };
        self.troubles.locked().remove(&agent.id);
        self.troubles.locked().extend(trouble.map(|trouble| (agent.id.clone(), trouble)));
        result
    }
}

impl Exchange<'_> {
    async fn run(mut self) -> Result<Synced> {
        let mut tips = self.remote.tips(self.agent.memory.dir()).await?;
        for _ in 1..TRIES {
            let Err(error) = self.round(tips).await else { return Ok(self.report) };
            let before = std::mem::replace(&mut tips, self.remote.tips(self.agent.memory.dir()).await?);
            if tips == before {
                return Err(error);
            }
        }
        self.round(tips).await.map(|()| self.report)
    }

    async fn round(&mut self, tips: Tips) -> Result<()> {
        self.fetch(tips).await?;
        let manifest = Manifest { id: self.agent.id.clone(), name: self.agent.profile().name };
        let url = self.remote.url.clone();
        let accept = self.options.accept.clone();
        self.report.waiting = self
            .agent
            .memory
            .with(move |store| {
                claim(store, &manifest, &url, tips[0])?;
                withhold_from_new_remote(store, tips)?;
                admit(store, tips, &accept)
            })
            .await?;
        if self.report.waiting.is_empty() {
            self.merge(tips).await?;
            self.push(tips).await?;
        }
        Ok(())
    }

    async fn fetch(&self, tips: Tips) -> Result<()> {
        for (repo_kind, tip) in branches(tips) {
            let look = move |store: &mut Store| {
                Ok((store.repo(repo_kind).contains(tip), store.repo(repo_kind).is_epoch_unsent()))
            };
            match self.agent.memory.with(look).await? {
                (true, _) => {}
                // Fetching would bring the forgotten phrase back to this disk.
                (_, true) if !self.options.after_forget => return Err(Error::Conflict(EPOCH_UNSENT.into())),
                _ => self.remote.fetch(&self.dir(repo_kind), tip).await?,
            }
        }
        Ok(())
    }

    async fn merge(&mut self, tips: Tips) -> Result<()> {
        let may_replace = self.options.after_forget;
        let ForgottenPhrases { scrub, order, is_whole } =
            self.agent.memory.with(move |store| learn(store, tips, may_replace)).await?;
        let agents = self.home.registry.all();
        let own = SHARED.map(|(repo_kind, _)| self.dir(repo_kind));
        let _quiesced = forget::quiesce(if scrub.is_empty() { &[] } else { &agents }).await;
        // Erase before the merge drops our old history, since the phrase can only be recovered from that.
        if !scrub.is_empty() {
            self.home.erase(&scrub, &own).await?;
        }
        for (repo_kind, tip) in order {
            let scrub = scrub.clone();
            let take_in = move |store: &mut Store| {
                let repo = store.repo(repo_kind);
                Ok((tip.is_some_and(|tip| !repo.contains(tip)), repo.take_in(tip, &scrub)?))
            };
            let (is_news, conflicts) = self.agent.memory.with(take_in).await?;
            self.report.received |= is_news;
            self.tell(&conflicts).await?;
            self.report.conflicts.extend(conflicts);
        }
        self.report.may_remain |= !is_whole;
        if !scrub.is_empty() {
            self.home.erase_outside_git(&scrub, &[]).await?;
            self.report.forgot |= !may_replace;
        }
        Ok(())
    }

    async fn push(&mut self, tips: Tips) -> Result<()> {
        for ((repo_kind, branch), theirs) in SHARED.into_iter().zip(tips) {
            let look = move |store: &mut Store| {
                let repo = store.repo(repo_kind);
                repo.vouch()?;
                Ok((repo.tip()?, theirs.filter(|tip| !repo.contains(*tip))))
            };
            let (ours, replaced) = self.agent.memory.with(look).await?;
            if let Some(ours) = ours.filter(|_| ours != theirs) {
                self.remote
                    .push(&self.dir(repo_kind), ours, branch, replaced.filter(|_| self.options.after_forget))
                    .await?;
                self.report.sent = true;
            }
            self.agent.memory.with(move |store| store.repo(repo_kind).set_epoch_unsent(false)).await?;
        }
        Ok(())
    }

    /// Reports merge conflicts: to the agent as a thought with the next message, and to the owner as a
    /// notification.
    async fn tell(&self, conflicts: &[Conflict]) -> Result<()> {
        if conflicts.is_empty() {
            return Ok(());
        }
        let each: Vec<_> = conflicts.iter().take(10).map(ToString::to_string).collect();
        let text = format!(
            "Two devices' changes conflict. {} Join the two files of each pair, and delete one.",
            each.join(" ")
        );
        let id = short_id(&new_id("thought")).to_owned();
        let time = self.home.base.clock.now().timestamp();
        let thought = Thought {
            id: id.clone(),
            time,
            source: "sync".into(),
            urgency: Urgency::Low,
            text: text.clone(),
            waiting: true,
            is_outside: false,
        };
        self.agent.memory.with(move |store| inbox::post(store, &thought, &inbox::service("sync"))).await?;
        let link = Link { agent: self.agent.id.clone(), conversation: ConversationId::default() };
        Ok(self
            .home
            .notices
            .tell(Notification { id, title: "Memory has a conflict".into(), text, link })
            .await?)
    }

    fn dir(&self, repo_kind: RepoKind) -> PathBuf {
        repo_kind.dir(&self.home.base.folder, &self.agent.id)
    }
}

fn branches(tips: Tips) -> impl Iterator<Item = (RepoKind, Oid)> {
    SHARED.into_iter().zip(tips).filter_map(|((repo_kind, _), tip)| Some((repo_kind, tip?)))
}

/// Saves `url` as this agent's remote, unless that remote holds another agent.
fn claim(store: &mut Store, ours: &Manifest, url: &str, tip: Option<Oid>) -> Result<()> {
    let repo = store.repo(RepoKind::Main);
    if let Some(other) =
        tip.and_then(|tip| Manifest::at(repo.dir(), tip)).filter(|theirs| theirs.id != ours.id)
    {
        let name = text::headline(&other.name, 64);
        return Err(Error::Conflict(format!(
            "that remote holds another agent, {name}; `agent clone` brings it here"
        )));
    }
    repo.set_remote(url)?;
    if repo.manifest().is_none() {
        repo.set_manifest(ours)?;
    }
    Ok(())
}

/// Keeps the old private folder from a new remote. A migration of format 1 left that folder in the history.
fn withhold_from_new_remote(store: &mut Store, tips: Tips) -> Result<()> {
    for ((repo_kind, _), _) in SHARED.into_iter().zip(tips).filter(|(_, tip)| tip.is_none()) {
        if store.repo(repo_kind).has_old_private_history()? {
            store.repo(repo_kind).commit_external()?;
            store.withhold_private_history(repo_kind)?;
        }
    }
    Ok(())
}

/// Trusts the unknown signers that `accept` names, and returns the rest.
fn admit(store: &mut Store, tips: Tips, accept: &[String]) -> Result<Vec<UnknownSigner>> {
    let mut all = Vec::new();
    for (repo_kind, tip) in branches(tips) {
        let found = store.repo(repo_kind).unknown_signers(tip)?;
        all.extend(found.into_iter().filter(|it| !all.contains(it)).collect::<Vec<_>>());
    }
    // Glyphs have only 16 bits, so a key can be made to look like another. Accept them only if they are
    // unique.
    let mut keys = store.repo(RepoKind::Main).trusted_keys()?;
    keys.extend(all.iter().filter_map(UnknownSigner::key).map(str::to_owned));
    let is_named = |stranger: &mut UnknownSigner| {
        accept.iter().map(|word| word.trim()).any(|word| match &*stranger {
            UnknownSigner::Device { glyphs, .. } if word == glyphs => {
                keys.iter().filter(|key| identity::glyphs_of(key).as_ref() == Some(glyphs)).count() == 1
            }
            UnknownSigner::Device { key, .. } => word == key || key.split(' ').nth(1) == Some(word),
            UnknownSigner::Unsigned { commit, .. } => word.len() >= 8 && commit.starts_with(word),
        })
    };
    for accepted in all.extract_if(.., is_named) {
        if let Some(key) = accepted.key() {
            SHARED.iter().try_for_each(|(repo_kind, _)| store.repo(*repo_kind).trust(key))?;
        }
    }
    Ok(all)
}

/// The phrases that `memory forget` has removed on only one side of the sync.
struct ForgottenPhrases {
    scrub: Scrub,
    /// The merge order. A branch that reveals a phrase goes last, so that an interrupted sync can recover the
    /// phrase again.
    order: Vec<Branch>,
    /// Whether every phrase could be recovered from the histories.
    is_whole: bool,
}

fn learn(store: &mut Store, tips: Tips, may_replace: bool) -> Result<ForgottenPhrases> {
    let mut forgotten = ForgottenPhrases { scrub: Scrub::default(), order: Vec::new(), is_whole: true };
    let mut all_lengths = Vec::new();
    for ((repo_kind, _), tip) in SHARED.into_iter().zip(tips) {
        let repo = store.repo(repo_kind);
        let epochs = tip.map(|tip| repo.epochs(tip)).transpose()?.unwrap_or_default();
        if !epochs.ours.is_empty() && !may_replace {
            // Someone has pushed the old history back to the remote, and we have just fetched it.
            repo.set_epoch_unsent(true)?;
            repo.purge()?;
            return Err(Error::Conflict(EPOCH_UNSENT.into()));
        }
        let lengths = [epochs.ours, epochs.theirs].concat();
        if let Some(tip) = tip.filter(|_| !lengths.is_empty()) {
            forgotten.is_whole &= repo.learn(tip, &lengths, &mut forgotten.scrub)?;
        }
        forgotten.order.insert(if lengths.is_empty() { 0 } else { forgotten.order.len() }, (repo_kind, tip));
        all_lengths.extend(lengths);
    }
    if !forgotten.is_whole && !may_replace {
        return Err(Error::Conflict(NOT_MADE_OUT.into()));
    }
    forgotten.is_whole &=
        all_lengths.iter().all(|length| forgotten.scrub.lengths().any(|known| known == *length));
    Ok(forgotten)
}
