//! The plain sync of an agent's memory with a git remote: fetch, verify, merge, push.

use std::path::PathBuf;

use git2::Oid;

use super::encrypted::Forgotten;
use super::remote::{self, Branches, Remote, SHARED};
use super::{Continuity, quiesce};
use crate::base::protocol::{Error, Result, SyncOptions, Synced, UnknownSigner};
use crate::base::scrub::Scrub;
use crate::base::{identity, text};
use crate::mind::agent::Agent;
use crate::store::memfs::{Manifest, RepoKind, Store};

/// The limit on attempts. A retry is needed when another device pushes between our fetch and our push.
const MAX_ATTEMPTS: usize = 5;
const EPOCH_UNSENT: &str = "something was forgotten on this device, and the remote may still have it. \
    Run this sync again with --after-forget, which merges what is new and then replaces the remote's history";
const NOT_AN_AGENT: &str = "that remote holds something other than an agent, such as a README, so nothing was sent; \
    name an empty repository";

const PHRASE_UNKNOWN: &str = "another device has forgotten a phrase that this device cannot identify, so nothing was merged. \
    Run the same `memory forget` on this device, and then `memory sync --after-forget`";

type Tips = [Option<Oid>; 2];
/// A repository, and the tip of its branch on the remote.
type Branch = (RepoKind, Option<Oid>);

struct SyncRun<'a> {
    continuity: &'a Continuity,
    agent: &'a Agent,
    remote: Remote,
    options: &'a SyncOptions,
    /// Whether the remote must hold this agent already. Any other must then not be saved, or a later sync would
    /// send it memory unencrypted.
    needs_manifest: bool,
    report: Synced,
}

impl Continuity {
    pub(super) async fn sync_plain(
        &self,
        agent: &Agent,
        remote: Remote,
        branches: &Branches,
        options: &SyncOptions,
    ) -> Result<Synced> {
        SyncRun::new(self, agent, remote, options).run(remote::tips(branches)).await
    }

    /// Merges what this agent's plain remote has, and sends it nothing.
    pub(super) async fn receive_plain(
        &self,
        agent: &Agent,
        remote: Remote,
        branches: &Branches,
        options: &SyncOptions,
    ) -> Result<Synced> {
        let mut run = SyncRun { needs_manifest: true, ..SyncRun::new(self, agent, remote, options) };
        run.receive(remote::tips(branches)).await.map(|()| run.report)
    }
}

impl<'a> SyncRun<'a> {
    fn new(continuity: &'a Continuity, agent: &'a Agent, remote: Remote, options: &'a SyncOptions) -> Self {
        let report = Synced { remote: remote::without_credentials(&remote.url), ..Synced::default() };
        Self { continuity, agent, remote, options, needs_manifest: false, report }
    }

    async fn run(mut self, mut tips: Tips) -> Result<Synced> {
        for _ in 1..MAX_ATTEMPTS {
            let Err(error) = self.round(tips).await else { return Ok(self.report) };
            let now = remote::tips(&self.remote.branches(self.agent.memory.dir()).await?);
            if std::mem::replace(&mut tips, now) == now {
                return Err(error);
            }
        }
        self.round(tips).await.map(|()| self.report)
    }

    async fn round(&mut self, tips: Tips) -> Result<()> {
        self.receive(tips).await?;
        if self.report.waiting.is_empty() {
            self.push(tips).await?;
        }
        Ok(())
    }

    async fn receive(&mut self, tips: Tips) -> Result<()> {
        self.fetch(tips).await?;
        let manifest = Manifest { id: self.agent.id.clone(), name: self.agent.profile().name };
        let url = self.remote.url.clone();
        let (accept, needs_manifest) = (self.options.accept.clone(), self.needs_manifest);
        self.report.waiting = self
            .agent
            .memory
            .with(move |store| {
                check_owner(store, &manifest, tips[0], needs_manifest)?;
                save_remote(store, &manifest, &url)?;
                withhold_from_new_remote(store, tips)?;
                accept_signers(store, tips, &accept)
            })
            .await?;
        if self.report.waiting.is_empty() {
            self.merge(tips).await?;
        }
        Ok(())
    }

    async fn fetch(&self, tips: Tips) -> Result<()> {
        for (repo_kind, tip) in branches(tips) {
            let inspect = move |store: &mut Store| {
                Ok((store.repo(repo_kind).contains(tip), store.repo(repo_kind).is_epoch_unsent()))
            };
            let (has_tip, is_epoch_unsent) = self.agent.memory.with(inspect).await?;
            if has_tip {
                continue;
            }
            // Fetching would bring the forgotten phrase back to this disk.
            if is_epoch_unsent && !self.options.replaces {
                return Err(Error::Conflict(EPOCH_UNSENT.into()));
            }
            self.remote.fetch(&self.dir(repo_kind), tip).await?;
        }
        Ok(())
    }

    async fn merge(&mut self, tips: Tips) -> Result<()> {
        let may_replace = self.options.replaces;
        let ForgottenPhrases { scrub, order, is_complete } =
            self.agent.memory.with(move |store| recover_phrases(store, tips, may_replace)).await?;
        let agents = self.continuity.registry.all();
        let synced_dirs = SHARED.map(|(repo_kind, _)| self.dir(repo_kind));
        let _quiesced = quiesce(if scrub.is_empty() { &[] } else { &agents }).await;
        let forgotten = Forgotten::all_of(&scrub);
        // Erase before the merge drops our old history, since the phrase can only be recovered from that.
        if !scrub.is_empty() {
            self.continuity.queue_for_sync(forgotten.clone(), None).await?;
            self.continuity.erase(&scrub, &synced_dirs).await?;
        }
        for (repo_kind, tip) in order {
            let scrub = scrub.clone();
            let merge = move |store: &mut Store| {
                let repo = store.repo(repo_kind);
                Ok((tip.is_some_and(|tip| !repo.contains(tip)), repo.integrate(tip, &scrub)?))
            };
            let (has_new_commits, conflicts) = self.agent.memory.with(merge).await?;
            self.report.received |= has_new_commits;
            self.continuity.report_conflicts(self.agent, &conflicts).await?;
            self.report.conflicts.extend(conflicts);
        }
        self.report.may_remain |= !is_complete;
        if !scrub.is_empty() {
            self.continuity.erase_outside_git(&scrub, &[]).await?;
            self.continuity.note_erased(forgotten).await?;
            self.report.forgot |= !may_replace;
        }
        Ok(())
    }

    async fn push(&mut self, tips: Tips) -> Result<()> {
        for ((repo_kind, branch), theirs) in SHARED.into_iter().zip(tips) {
            let inspect = move |store: &mut Store| {
                let repo = store.repo(repo_kind);
                repo.vouch()?;
                Ok((repo.tip()?, theirs.filter(|tip| !repo.contains(*tip))))
            };
            let (ours, replaced) = self.agent.memory.with(inspect).await?;
            if let Some(ours) = ours.filter(|_| ours != theirs) {
                self.remote
                    .push(&self.dir(repo_kind), ours, branch, replaced.filter(|_| self.options.replaces))
                    .await?;
                self.report.sent = true;
            }
            self.agent.memory.with(move |store| store.repo(repo_kind).set_epoch_unsent(false)).await?;
        }
        Ok(())
    }

    fn dir(&self, repo_kind: RepoKind) -> PathBuf {
        repo_kind.dir(&self.continuity.base.folder, &self.agent.id)
    }
}

fn branches(tips: Tips) -> impl Iterator<Item = (RepoKind, Oid)> {
    SHARED.into_iter().zip(tips).filter_map(|((repo_kind, _), tip)| Some((repo_kind, tip?)))
}

/// Fails if the remote holds another agent, or holds none and `needs_manifest`.
fn check_owner(store: &Store, ours: &Manifest, tip: Option<Oid>, needs_manifest: bool) -> Result<()> {
    match tip.and_then(|tip| Manifest::at(store.dir(), tip)) {
        Some(other) if other.id != ours.id => Err(Error::Conflict(format!(
            "that remote holds another agent, {}; `agent clone` brings it here",
            text::headline(&other.name, 64)
        ))),
        None if needs_manifest => Err(Error::Conflict(NOT_AN_AGENT.into())),
        _ => Ok(()),
    }
}

fn save_remote(store: &mut Store, ours: &Manifest, url: &str) -> Result<()> {
    let repo = store.repo(RepoKind::Main);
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
fn accept_signers(store: &mut Store, tips: Tips, accept: &[String]) -> Result<Vec<UnknownSigner>> {
    let mut all = Vec::new();
    for (repo_kind, tip) in branches(tips) {
        let found = store.repo(repo_kind).unknown_signers(tip)?;
        all.extend(found.into_iter().filter(|it| !all.contains(it)).collect::<Vec<_>>());
    }
    // Glyphs have only 16 bits, so a key can be made to look like another. Accept them only if they are
    // unique.
    let mut keys = store.repo(RepoKind::Main).trusted_keys()?;
    keys.extend(all.iter().filter_map(UnknownSigner::key).map(str::to_owned));
    let is_named = |signer: &mut UnknownSigner| {
        accept.iter().map(|word| word.trim()).any(|word| match &*signer {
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
    is_complete: bool,
}

/// Recovers, by comparing the two histories, the phrases that only one side has forgotten.
fn recover_phrases(store: &mut Store, tips: Tips, may_replace: bool) -> Result<ForgottenPhrases> {
    let mut forgotten = ForgottenPhrases { scrub: Scrub::default(), order: Vec::new(), is_complete: true };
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
            forgotten.is_complete &= repo.learn(tip, &lengths, &mut forgotten.scrub)?;
        }
        forgotten.order.insert(if lengths.is_empty() { 0 } else { forgotten.order.len() }, (repo_kind, tip));
        all_lengths.extend(lengths);
    }
    if !forgotten.is_complete && !may_replace {
        return Err(Error::Conflict(PHRASE_UNKNOWN.into()));
    }
    forgotten.is_complete &=
        all_lengths.iter().all(|length| forgotten.scrub.lengths().any(|known| known == *length));
    Ok(forgotten)
}
