//! Follows what other devices have forgotten or deleted, and keeps what this one has from coming back.

use std::collections::{BTreeMap, BTreeSet};

use super::fault::{Attempt, Fault};
use super::forgetting::{self, Forgotten};
use super::items::{self, REPOSITORIES};
use super::scratch::Scratch;
use super::shared::Shared;
use super::transfer::Transfer;
use super::{EncryptedSync, branches};
use crate::base::protocol::{ConversationId, Error, Result};
use crate::base::scrub::Scrub;
use crate::base::sync::blocking;
use crate::mind::continuity::remote::Branches;
use crate::mind::continuity::{delete, sweep};
use crate::store::memfs::Store;

const PHRASE_UNKNOWN: &str = "a device has forgotten a phrase that this one cannot identify, so nothing was merged. \
    Run the same `memory forget` here, and sync again";

impl EncryptedSync<'_> {
    /// Returns the phrases that this device has forgotten, and `shared` does not list.
    pub(super) async fn unsent_phrases(&self, shared: &Shared) -> Result<Vec<Forgotten>> {
        let (dir, keys) = (self.dir.clone(), self.keys.clone());
        let all = blocking(move || forgetting::unsent(&dir, &keys.identity)).await?;
        // A sync that was killed after its push has left the phrases that it sent.
        let (sent, unsent) = all.into_iter().partition(|phrase| shared.forgotten.contains(&phrase.id));
        self.mark_sent(sent).await.map(|()| unsent)
    }

    pub(super) async fn mark_sent(&self, phrases: Vec<Forgotten>) -> Result<()> {
        let dir = self.dir.clone();
        Ok(blocking(move || phrases.iter().try_for_each(|phrase| phrase.mark_sent(&dir))).await?)
    }

    /// Finishes a `memory forget` that was killed. The sync would otherwise send the phrase as if it were gone.
    pub(super) async fn finish_forgetting(&self) -> Result<()> {
        let unsent = self.unsent_phrases(&Shared::default()).await?;
        let erased = if unsent.is_empty() { BTreeSet::new() } else { self.erased().await? };
        for forgotten in unsent.into_iter().filter(|forgotten| !erased.contains(&forgotten.id)) {
            self.continuity.forget_everywhere(forgotten, Some(self.dir.clone())).await?;
        }
        Ok(())
    }

    /// Erases the phrases that other devices have left for this one, also from `base`.
    pub(super) async fn forget_as_told(
        &mut self,
        transfer: &Transfer,
        theirs: &Shared,
        branches: &Branches,
        base: &mut Shared,
    ) -> Attempt<()> {
        let device = self.keys.device_id();
        let is_ours = |commit: &git2::Oid| theirs.undelivered.get(&commit.to_string()) == Some(&device);
        for commit in branches::phrases(branches).map(|(_, commit)| *commit).filter(is_ours) {
            transfer.fetch(&self.remote, commit, self.options.max_bytes).await?;
            let keys = self.keys.clone();
            let read = move |scratch: &Scratch| {
                Forgotten::decrypt(&keys.identity, &scratch.file(commit, 0)?).map_err(Fault::invalid)
            };
            let forgotten = transfer.with(read).await?;
            if !self.erased().await?.contains(&forgotten.id) {
                base.scrub(&forgotten.scrub()?)?;
                self.continuity.forget_everywhere(forgotten, Some(self.dir.clone())).await?;
                self.report.forgot = true;
            }
        }
        Ok(())
    }

    /// Whether one side has forgotten a phrase that the other was never told.
    pub(super) async fn has_missed_phrase(&self, known: &Shared, theirs: &Shared) -> Result<bool> {
        if known.forgotten == theirs.forgotten {
            return Ok(false);
        }
        let erased = self.erased().await?;
        Ok(!theirs.forgotten.is_superset(&known.forgotten)
            || theirs.forgotten.difference(&known.forgotten).any(|id| !erased.contains(id)))
    }

    async fn erased(&self) -> Result<BTreeSet<String>> {
        let folder = self.continuity.base.folder.clone();
        Ok(blocking(move || forgetting::erased(&folder)).await?)
    }

    /// Finds what only one of the two histories has forgotten, as a plain sync does, and forgets it here. This is
    /// for a phrase that this device was not sent.
    pub(super) async fn infer_phrases(&mut self, theirs: &Shared) -> Attempt<()> {
        let tips = REPOSITORIES.map(|(repo_kind, name)| (repo_kind, theirs.tip(name)));
        let infer = move |store: &mut Store| {
            let mut scrub = Scrub::default();
            for (repo_kind, tip) in tips.into_iter().filter_map(|(kind, tip)| Some((kind, tip?))) {
                let repo = store.repo(repo_kind);
                let epochs = repo.epochs(tip)?;
                let lengths = [epochs.ours, epochs.theirs].concat();
                if !lengths.is_empty() && !repo.learn(tip, &lengths, &mut scrub)? {
                    repo.purge()?;
                    return Err(Error::Conflict(PHRASE_UNKNOWN.into()));
                }
            }
            Ok(scrub)
        };
        let scrub = self.agent.memory.with(infer).await?;
        for forgotten in Forgotten::all_of(&scrub) {
            self.continuity.forget_everywhere(forgotten, None).await?;
            self.report.forgot = true;
        }
        // Forgetting has removed the packs again.
        if scrub.is_empty() { Ok(()) } else { Err(Fault::Again) }
    }

    /// Deletes the conversations that other devices have deleted. Returns all that are deleted now.
    pub(super) async fn delete_as_told(&self, theirs: &Shared) -> Result<BTreeSet<ConversationId>> {
        let ours = self.agent.deleted_conversations().await?;
        let mut never_here = Vec::new();
        for id in theirs.deleted.iter().filter(|id| items::is_valid(id)) {
            if self.agent.records.contains(id).await {
                self.continuity.delete_record(self.agent, id).await?;
            } else if !ours.contains(id) {
                never_here.push(id.clone());
            }
        }
        if !never_here.is_empty() {
            self.agent.mark_deleted(never_here).await?;
        }
        Ok(&ours | &theirs.deleted)
    }
}

/// Removes from received turns what this device has forgotten or deleted, and not yet told the others.
pub async fn cleaned(
    mut turns: BTreeMap<ConversationId, Vec<u8>>,
    scrubs: Vec<Scrub>,
    deleted: Vec<ConversationId>,
) -> BTreeMap<ConversationId, Vec<u8>> {
    blocking(move || {
        for lines in turns.values_mut() {
            for scrub in &scrubs {
                *lines = sweep::scrubbed_record(lines, scrub);
            }
            for id in &deleted {
                *lines = delete::without_quotes(lines, id, &[]);
            }
        }
        turns
    })
    .await
}
