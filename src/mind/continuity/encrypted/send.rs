//! Sends what the other devices lack, as one batch.

use std::collections::BTreeMap;

use git2::Oid;
use jiff::SignedDuration;

use super::batch::{Batch, Header, Writer};
use super::fault::{Attempt, Fault};
use super::forgetting::Forgotten;
use super::items::{Outgoing, REPOSITORIES};
use super::scratch::{self, Scratch};
use super::shared::Shared;
use super::state::{Position, Pushed, State};
use super::transfer::Transfer;
use super::{EncryptedSync, branches, keys, settings};
use crate::base::protocol::{ConversationId, Result};
use crate::base::sync::blocking;
use crate::mind::continuity::remote::{self, Branches};
use crate::store::memfs::Store;
use crate::store::record::Cursor;

/// A log is begun anew once it has grown to twice its snapshot, and by at least this much.
const MIN_GROWTH_TO_COMPACT: u64 = 64 << 20;
/// How long the devices remember that a reminder is done.
const DONE_KEPT: SignedDuration = SignedDuration::from_hours(90 * 24);

/// The branches to change on the remote, each with its new commit, or `None` to delete it.
type Updates = BTreeMap<String, Option<Oid>>;

impl EncryptedSync<'_> {
    /// `received` is the repository with the log's end, or `None` if the remote has no log to go on with.
    pub(super) async fn send(
        &mut self,
        state: &mut State,
        received: Option<Transfer>,
        branches: &Branches,
    ) -> Attempt<()> {
        let has_log = received.is_some();
        let transfer = match received {
            Some(transfer) => transfer,
            None => Transfer::begin(&self.continuity.base.folder, None).await?,
        };
        let mut next = state.shared.clone();
        let needs_recovery_key =
            self.options.new_recovery_key || (state.owes_recovery_key && !self.options.is_automatic);
        let roster = self.change_members(&transfer, &mut next, branches, has_log, needs_recovery_key).await?;
        let phrases = self.unsent_phrases(&next).await?;
        let mut updates = self.pass_on(&transfer, &phrases, &mut next).await?;
        self.gather(&mut next, state).await?;
        // A new member cannot read the old log, and what was erased must leave it.
        let is_snapshot = !has_log
            || state.owes_snapshot
            || next.members.len() > state.shared.members.len()
            || !phrases.is_empty()
            || next.deleted != state.shared.deleted
            || (self.options.max_bytes.is_none() && state.position.as_ref().is_some_and(Position::is_long));
        let (outgoing, cursors) = self.outgoing(&mut next, state, is_snapshot).await?;
        let has_news = is_snapshot || !outgoing.turns.is_empty() || next.differs_in_content(&state.shared);
        let sequence = state.position.as_ref().map_or(1, |position| position.sequence.saturating_add(1));
        let is_report_due = self.report_device(&mut next, sequence).await?;
        updates
            .extend(roster.answered.into_iter().chain(leftovers(branches, &next)).map(|name| (name, None)));
        self.report.requests = branches::requests(branches);
        self.report
            .requests
            .retain(|request| !updates.contains_key(&branches::of_request(&request.public_key)));
        let is_unchanged = Shared { devices: state.shared.devices.clone(), ..next.clone() } == state.shared;
        if !has_news && !is_report_due && is_unchanged && updates.is_empty() {
            return Ok(());
        }

        let batch = self.write_batch(&transfer, state, &next, outgoing, sequence, is_snapshot).await?;
        if self.options.max_bytes.is_some_and(|max| batch.bytes > max) {
            return Err(Fault::TooLarge);
        }
        let (dir, has_recovery_key) = (self.dir.clone(), roster.recovery_key.is_some());
        let pushed = Pushed { digest: batch.digest.clone(), has_recovery_key };
        blocking(move || pushed.save(&dir)).await?;
        self.push(&transfer, batch.commit, updates, branches).await?;
        self.report.sent |= has_news || !roster.notes.is_empty();
        self.report.recovery_key = roster.recovery_key;
        self.report.notes.extend(roster.notes);
        let position = Some(state.position.take().unwrap_or_default().after(&batch));
        let (alias, owes_recovery_key) = (state.alias.take(), state.owes_recovery_key && !has_recovery_key);
        *state = State { position, shared: next, cursors, alias, owes_snapshot: false, owes_recovery_key };
        self.save(state).await?;
        Ok(self.mark_sent(phrases).await?)
    }

    /// Encrypts each phrase to each other device, on a branch that the device deletes once it has read it.
    async fn pass_on(
        &self,
        transfer: &Transfer,
        phrases: &[Forgotten],
        next: &mut Shared,
    ) -> Result<Updates> {
        let device = self.keys.device_id();
        let others: BTreeMap<_, _> = next
            .active_devices()
            .filter(|(id, _)| **id != device)
            .map(|(id, member)| (id.clone(), member.recipient.clone()))
            .collect();
        next.undelivered.retain(|_, to| others.contains_key(to));
        let mut updates = Updates::new();
        for phrase in phrases {
            next.forgotten.insert(phrase.id.clone());
            for (id, recipient) in &others {
                let (phrase, recipient) = (phrase.clone(), keys::parse_recipient(recipient)?);
                let commit = move |scratch: &Scratch| {
                    scratch.commit(&[scratch.blob(&phrase.encrypt(recipient)?)?], None)
                };
                let commit = transfer.with(commit).await?;
                next.undelivered.insert(commit.to_string(), id.clone());
                updates.insert(branches::of_phrase(commit), Some(commit));
            }
        }
        Ok(updates)
    }

    /// Puts this device's small state into `next`.
    async fn gather(&self, next: &mut Shared, state: &State) -> Result<()> {
        let read_tips = |store: &mut Store| {
            store.commit_external_edits();
            store.revisions()
        };
        for ((_, name), tip) in REPOSITORIES.into_iter().zip(self.agent.memory.with(read_tips).await?) {
            next.tips.extend((!tip.is_empty()).then(|| (name.to_owned(), tip)));
        }
        next.settings = settings::of(&self.agent.profile(), state.alias.as_ref(), &next.settings);
        next.deleted.extend(self.agent.deleted_conversations().await?);
        // Schedules are read first, since a reminder that fires is in the outbox before its file is gone.
        let (folder, base) = (self.schedules(), std::mem::take(&mut next.schedules));
        next.schedules = blocking(move || folder.scan(&base)).await?;
        self.continuity.notices.share_reminders(&self.agent.id, &mut next.reminders, &mut next.done).await;
        next.done.retain(|_, time| self.now().duration_since(*time) < DONE_KEPT);
        self.exchange_turns(next).await
    }

    /// Returns the large contents of the batch, and the cursors once it is sent.
    async fn outgoing(
        &self,
        next: &mut Shared,
        state: &State,
        is_snapshot: bool,
    ) -> Attempt<(Outgoing, BTreeMap<ConversationId, Cursor>)> {
        let mut cursors = if is_snapshot { BTreeMap::new() } else { state.cursors.clone() };
        let turns = self.agent.unsent_turns(cursors.clone()).await?.ok_or(Fault::Gap)?;
        let mut outgoing = Outgoing { turns, packs: Vec::new() };
        outgoing.turns.retain(|(id, _)| !next.deleted.contains(id));
        cursors.extend(outgoing.turns.iter().map(|(id, unsent)| (id.clone(), unsent.cursor.clone())));
        if let Some(current) = self.agent.records.current().filter(|id| cursors.contains_key(id)) {
            next.current = current;
        }
        let settings = self.continuity.base.settings();
        for (repo_kind, name) in REPOSITORIES {
            let base = state.shared.tip(name).filter(|_| !is_snapshot);
            if let Some(tip) = next.tip(name).filter(|tip| Some(*tip) != base) {
                outgoing
                    .packs
                    .push((name, self.agent.memory.pack(&settings.environment, repo_kind, tip, base).await?));
            }
        }
        Ok((outgoing, cursors))
    }

    async fn write_batch(
        &self,
        transfer: &Transfer,
        state: &State,
        next: &Shared,
        outgoing: Outgoing,
        sequence: u64,
        is_snapshot: bool,
    ) -> Result<Batch> {
        let previous = state.position.as_ref().filter(|_| !is_snapshot);
        let parent = previous.map(|position| scratch::end_of(position.commit.parse()?)).transpose()?;
        let patch =
            if is_snapshot { next.patch_from(&Shared::default()) } else { next.patch_from(&state.shared) };
        let (agent, digest) = (self.agent.id.clone(), previous.map(|position| position.digest.clone()));
        let header =
            Header::new(agent, self.keys.device_id(), sequence, digest, patch.map_err(std::io::Error::from)?);
        let readers = next.members.values().filter(|member| !member.is_removed);
        let recipients =
            readers.map(|member| keys::parse_recipient(&member.recipient)).collect::<Result<Vec<_>>>()?;
        let keys = self.keys.clone();
        let write = move |scratch: &Scratch| {
            let mut writer = Writer::new(scratch, header);
            outgoing.write(&mut writer)?;
            writer.finish(&keys, &recipients, parent)
        };
        transfer.with(write).await
    }

    async fn push(
        &self,
        transfer: &Transfer,
        batch: Oid,
        mut updates: Updates,
        branches: &Branches,
    ) -> Result<()> {
        let agent = self.agent.id.clone();
        let (end, notice) = transfer
            .with(move |scratch| Result::Ok((scratch.end(batch)?, scratch.store_notice(&agent)?)))
            .await?;
        updates.extend([(branches::LOG.to_owned(), Some(end)), (remote::MAIN.to_owned(), Some(notice))]);
        self.remote.push_together(&transfer.dir, &updates, branches).await
    }
}

/// Returns the branches that must not stay: phrases that have been read, and what a plain sync has pushed.
fn leftovers(branches: &Branches, next: &Shared) -> Vec<String> {
    let read =
        branches::phrases(branches).filter(|(_, commit)| !next.undelivered.contains_key(&commit.to_string()));
    read.chain(branches.get_key_value(remote::SUBCONSCIOUS)).map(|(name, _)| name.clone()).collect()
}

impl Position {
    /// Whether headers and superseded state make up most of the log.
    fn is_long(&self) -> bool {
        self.log_bytes.saturating_sub(self.snapshot_bytes) > self.snapshot_bytes.max(MIN_GROWTH_TO_COMPACT)
    }
}
