//! Sends what the other devices lack, as one batch.

use std::collections::BTreeMap;

use git2::Oid;
use jiff::SignedDuration;

use super::batch::{Batch, Header, Writer};
use super::devices::MemberChanges;
use super::fault::{Attempt, Fault};
use super::forgetting::Forgotten;
use super::items::{Outgoing, REPOSITORIES};
use super::scratch::{self, Scratch};
use super::shared::Shared;
use super::state::{Position, Pushed, State};
use super::transfer::Transfer;
use super::{EncryptedSync, branches, keys, settings};
use crate::action::schedule::RemoteCopy;
use crate::base::protocol::{ConversationId, JoinRequest, Result};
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

/// What the next batch will bring about.
struct Draft {
    next: Shared,
    sequence: u64,
    is_snapshot: bool,
    updates: Updates,
    phrases: Vec<Forgotten>,
    members: MemberChanges,
}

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
        let mut draft = self.draft(&transfer, state, branches, has_log).await?;
        let (outgoing, cursors) = self.outgoing(&mut draft.next, state, draft.is_snapshot).await?;
        let has_news =
            draft.is_snapshot || !outgoing.turns.is_empty() || draft.next.differs_in_content(&state.shared);
        let has_changes = has_news || draft.next != state.shared || !draft.updates.is_empty();
        let is_report_due = self.report_device(&mut draft.next, draft.sequence).await?;
        let is_open = |it: &JoinRequest| !draft.updates.contains_key(&branches::of_request(&it.public_key));
        self.report_requests(branches::requests(branches).into_iter().filter(is_open), &draft.next);
        if !has_changes && !is_report_due {
            return Ok(());
        }

        let batch = self.write_batch(&transfer, state, &draft, outgoing).await?;
        self.push(&transfer, &batch, &draft, branches).await?;
        *state = State {
            position: Some(state.position.take().unwrap_or_default().after(&batch)),
            shared: draft.next,
            cursors,
            alias: state.alias.take(),
            owes_snapshot: false,
            owes_recovery_key: state.owes_recovery_key && draft.members.recovery_key.is_none(),
        };
        self.report.sent |= has_news || !draft.members.notes.is_empty();
        self.report.recovery_key = draft.members.recovery_key;
        self.report.notes.extend(draft.members.notes);
        self.save(state).await?;
        Ok(self.mark_sent(draft.phrases).await?)
    }

    async fn draft(
        &self,
        transfer: &Transfer,
        state: &State,
        branches: &Branches,
        has_log: bool,
    ) -> Attempt<Draft> {
        let mut next = state.shared.clone();
        let needs_recovery_key =
            self.options.new_recovery_key || (state.owes_recovery_key && !self.options.is_automatic);
        let members = self.change_members(transfer, &mut next, branches, has_log, needs_recovery_key).await?;
        let phrases = self.unsent_phrases(&next).await?;
        let mut updates = self.pass_on(transfer, &phrases, &mut next).await?;
        updates.extend(
            members.answered.iter().cloned().chain(leftovers(branches, &next)).map(|name| (name, None)),
        );
        self.gather(&mut next, state).await?;
        // A new member cannot read the old log, and what was erased must leave it.
        let is_snapshot = !has_log
            || state.owes_snapshot
            || next.members.len() > state.shared.members.len()
            || !phrases.is_empty()
            || next.deleted != state.shared.deleted
            || (self.options.max_bytes.is_none() && state.position.as_ref().is_some_and(Position::is_long));
        let sequence = state.position.as_ref().map_or(1, |position| position.sequence.saturating_add(1));
        Ok(Draft { next, sequence, is_snapshot, updates, phrases, members })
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
        next.reminders.retain(|name, _| RemoteCopy::parse(name).is_none());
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
                // A repair may have dropped the shared history, which the whole log brings back.
                let has_base = move |store: &mut Store| {
                    Ok(base.is_none_or(|base| store.repo(repo_kind).has_object(base)))
                };
                if !self.agent.memory.with(has_base).await? {
                    return Err(Fault::Gap);
                }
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
        draft: &Draft,
        outgoing: Outgoing,
    ) -> Result<Batch> {
        let Draft { ref next, sequence, is_snapshot, .. } = *draft;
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
        batch: &Batch,
        draft: &Draft,
        branches: &Branches,
    ) -> Attempt<()> {
        if self.options.max_bytes.is_some_and(|max| batch.bytes > max) {
            return Err(Fault::TooLarge);
        }
        let pushed =
            Pushed { digest: batch.digest.clone(), has_recovery_key: draft.members.recovery_key.is_some() };
        let dir = self.dir.clone();
        blocking(move || pushed.save(&dir)).await?;
        let (batch, mut updates) = (batch.commit, draft.updates.clone());
        let agent = self.agent.id.clone();
        let (end, notice) = transfer
            .with(move |scratch| Result::Ok((scratch.end(batch)?, scratch.store_notice(&agent)?)))
            .await?;
        updates.extend([(branches::LOG.to_owned(), Some(end)), (remote::MAIN.to_owned(), Some(notice))]);
        Ok(self.remote.push_together(&transfer.dir, &updates, branches).await?)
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
