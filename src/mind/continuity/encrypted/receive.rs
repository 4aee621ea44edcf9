//! Merges the log into this device. Each step can be repeated, and the state is saved last.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;

use super::fault::{Attempt, Fault};
use super::forgetting::Forgotten;
use super::items::{Incoming, REPOSITORIES};
use super::log::{Log, MayLack};
use super::members::Trust;
use super::shared::Shared;
use super::state::{Pushed, State};
use super::transfer::Transfer;
use super::{EncryptedSync, branches, erasing, scratch, settings};
use crate::base::protocol::{Conflict, ConversationId, Result};
use crate::base::scrub::Scrub;
use crate::base::sync::blocking;
use crate::mind::agent::Received;
use crate::mind::continuity::remote::Branches;
use crate::store::memfs::{RepoKind, Store};

type Packs = BTreeMap<String, Vec<Vec<u8>>>;

impl EncryptedSync<'_> {
    /// Merges the log up to `tip`, and returns the repository from which to push after it.
    pub(super) async fn receive(
        &mut self,
        state: &mut State,
        tip: Oid,
        branches: &Branches,
        reads_whole: bool,
    ) -> Attempt<Transfer> {
        let unsent = self.unsent_phrases(&state.shared).await?;
        let known = state.position.as_ref().and_then(|position| position.commit.parse().ok());
        let is_current = known.map(scratch::end_of).transpose()? == Some(tip);
        // New batches build on the history from before `memory forget`, which only the whole log still has.
        let since = known.filter(|_| !reads_whole && (is_current || unsent.is_empty()));
        let transfer = match self.fetched.take() {
            Some(transfer) => transfer,
            None => Transfer::begin(&self.continuity.base.folder, since).await?,
        };
        transfer.fetch(&self.remote, tip, self.options.max_bytes).await?;
        let dir = self.dir.clone();
        let pushed = blocking(move || Pushed::load(&dir)).await?;
        let log = self.read_log(&transfer, tip, since, state, pushed.digest).await?;
        let owes_recovery_key =
            state.owes_recovery_key || (pushed.has_recovery_key && log.after_own_batch.is_some());
        if log.is_whole || unsent.is_empty() {
            let merged = State { owes_recovery_key, ..self.merge(&transfer, log, state, branches).await? };
            if merged != *state {
                self.save(&merged).await?;
                *state = merged;
            }
        }
        Ok(transfer)
    }

    async fn read_log(
        &self,
        transfer: &Transfer,
        tip: Oid,
        since: Option<Oid>,
        state: &State,
        pushed: String,
    ) -> Attempt<Log> {
        let mut trust = Trust::of(&state.shared.members);
        if state.position.is_none() {
            trust.good = self.keys_known_before().await?;
        }
        let reader = self.recovery.clone().unwrap_or_else(|| self.keys.clone());
        let (state, accepted) = (state.clone(), self.options.accept.clone());
        let may_lack = match self.options.replaces {
            _ if self.is_moving => MayLack::Batches,
            true => MayLack::Erasures,
            false => MayLack::Nothing,
        };
        let read = move |scratch: &scratch::Scratch| {
            let log = Log::read(scratch, tip, since, &state, &reader.identity, &pushed)?;
            let is_accepted = |key: &&str| {
                state.position.is_none() && accepted.iter().any(|word| branches::names_key(word, key))
            };
            trust.good.extend(log.founder().filter(is_accepted).map(str::to_owned));
            log.check(&state, &trust, may_lack).map(|()| log)
        };
        let log = transfer.with(read).await?;
        if log.batches.iter().any(|batch| batch.header.agent != self.agent.id) {
            return Err(Fault::NotForUs);
        }
        Ok(log)
    }

    /// Returns the keys to trust without a state: those of the last known devices, or else of a plain sync.
    async fn keys_known_before(&self) -> Result<BTreeSet<String>> {
        match self.device_keys().await {
            none if none.is_empty() => {
                self.agent.memory.with(|store| store.repo(RepoKind::Main).trusted_keys()).await
            }
            keys => Ok(keys),
        }
    }

    /// Returns the state after the merge.
    async fn merge(
        &mut self,
        transfer: &Transfer,
        mut log: Log,
        state: &State,
        branches: &Branches,
    ) -> Attempt<State> {
        let unsent = self.unsent_phrases(&log.shared).await?;
        let scrubs = unsent.iter().map(Forgotten::scrub).collect::<Result<Vec<_>>>()?;
        let mut base = log.after_own_batch.take().unwrap_or_else(|| state.shared.clone());
        let last_sent =
            |shared: &Shared| shared.devices.get(&self.keys.device_id()).map(|device| device.sequence);
        // A log that was replaced may lack our changes, which must not look as if another device had undone them.
        if last_sent(&log.shared) < last_sent(&base) {
            base = Shared::default();
        }
        let mut theirs = log.shared.clone();
        self.forget_as_told(transfer, &theirs, branches, &mut base).await?;
        let has_joined = state.position.is_some();
        let has_missed_phrase = has_joined && self.has_missed_phrase(&state.shared, &theirs).await?;
        self.report.may_remain |= has_missed_phrase;
        let owes_snapshot = theirs.keep_erasures(&state.shared) || state.owes_snapshot;
        for scrub in &scrubs {
            base.scrub(scrub)?;
            theirs.scrub(scrub)?;
        }
        let deleted = self.delete_as_told(&theirs).await?;

        let (batches, skipped, blob_store) =
            (std::mem::take(&mut log.batches), deleted.clone(), self.agent.blob_stores());
        let Incoming { packs, turns } =
            transfer.with(move |scratch| Incoming::read(scratch, &batches, &skipped, blob_store)).await?;
        self.report.received |= !packs.is_empty() || !turns.is_empty() || theirs.differs_in_content(&base);
        self.add_packs(packs, &log, state).await?;
        if (has_missed_phrase || !has_joined) && scrubs.is_empty() {
            self.infer_phrases(&theirs).await?;
        }
        self.merge_memory(&theirs, log.is_whole, scrubs.clone()).await?;

        let mut merged = State { position: Some(log.position), owes_snapshot, ..state.clone() };
        merged.cursors.retain(|id, _| !log.is_whole && !deleted.contains(id));
        let unsent_deletions = deleted.difference(&theirs.deleted).cloned().collect();
        self.merge_turns(erasing::cleaned(turns, scrubs, unsent_deletions).await, &mut merged).await?;
        if theirs != base {
            merged.alias = self.merge_settings(&base, &theirs, state).await?;
            self.merge_the_rest(base, theirs.clone()).await?;
        }
        Ok(State { shared: theirs, ..merged })
    }

    async fn add_packs(&self, packs: Packs, log: &Log, state: &State) -> Attempt<()> {
        let known = (!log.is_whole).then(|| REPOSITORIES.map(|(_, name)| state.shared.tip(name)));
        let add = move |store: &mut Store| {
            for (index, (repo_kind, name)) in REPOSITORIES.into_iter().enumerate() {
                let repo = store.repo(repo_kind);
                if known.and_then(|tips| tips[index]).is_some_and(|tip| !repo.has_object(tip)) {
                    return Ok(false);
                }
                packs.get(name).into_iter().flatten().try_for_each(|pack| repo.add_pack(pack))?;
            }
            Ok(true)
        };
        if self.agent.memory.with(add).await? { Ok(()) } else { Err(Fault::Gap) }
    }

    async fn merge_memory(&mut self, theirs: &Shared, is_whole: bool, scrubs: Vec<Scrub>) -> Result<()> {
        // A repack during a purge would keep the purged objects.
        let _packing = if is_whole { Some(self.agent.memory.packing.lock().await) } else { None };
        for (repo_kind, name) in REPOSITORIES {
            let (Some(tip), scrubs) = (theirs.tip(name), scrubs.clone()) else { continue };
            let merge = move |store: &mut Store| {
                store.commit_external_edits();
                let repo = store.repo(repo_kind);
                if is_whole { repo.rebase_on(tip, &scrubs) } else { repo.merge_shared(tip) }
            };
            let mut conflicts = self.agent.memory.with(merge).await?;
            // The report goes to the inbox, which is not private, so it names no private file.
            if repo_kind == RepoKind::Private && !conflicts.is_empty() {
                let (path, copy) = ("a private file".into(), "in private/conflicts/".into());
                conflicts = vec![Conflict { path, copy, renamed: false }];
            }
            self.continuity.report_conflicts(self.agent, &conflicts).await?;
            self.report.conflicts.extend(conflicts);
        }
        Ok(())
    }

    async fn merge_turns(&self, turns: BTreeMap<ConversationId, Vec<u8>>, state: &mut State) -> Attempt<()> {
        for (id, lines) in turns {
            match self.agent.receive_turns(&id, state.cursors.get(&id).cloned(), lines).await? {
                Received::Merged(cursor) => drop(state.cursors.insert(id, cursor)),
                Received::Nothing => {}
                Received::Gap => return Err(Fault::Gap),
            }
        }
        Ok(())
    }

    /// Returns the name that the agent keeps here, if it cannot have the shared one.
    async fn merge_settings(&self, base: &Shared, theirs: &Shared, state: &State) -> Result<Option<String>> {
        let ours = settings::of(&self.agent.profile(), state.alias.as_ref(), &base.settings);
        let merged = match state.position {
            Some(_) => settings::merge(&base.settings, ours.clone(), &theirs.settings),
            None => theirs.settings.clone(),
        };
        if merged == ours {
            return Ok(state.alias.clone());
        }
        let profile = settings::to_profile(&self.agent.id, &merged)?;
        let wanted = profile.name.clone();
        self.continuity.registry.adopt(self.agent, profile).await?;
        Ok(Some(self.agent.profile().name).filter(|name| *name != wanted))
    }

    async fn merge_the_rest(&self, base: Shared, theirs: Shared) -> Result<()> {
        let agent = self.agent;
        let is_unchanged = agent.records.current().is_none_or(|current| current == base.current);
        if is_unchanged && agent.turns.is_empty() && agent.records.contains(&theirs.current).await {
            agent.open(&theirs.current).await?;
        }
        // A reminder that has fired must be in the outbox before its schedule is removed.
        self.continuity.notices.adopt_reminders(&agent.id, &theirs.reminders, &theirs.done).await?;
        let folder = self.schedules();
        Ok(blocking(move || folder.merge(&base.schedules, &theirs.schedules)).await?)
    }
}
