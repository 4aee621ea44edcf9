//! Reads the log's headers, and checks that members made them and that nothing was taken back. Every function
//! blocks on disk I/O.

use age::pq::Identity;
use git2::Oid;

use super::batch::Batch;
use super::fault::{Attempt, Fault};
use super::members::{Members, Trust};
use super::scratch::Scratch;
use super::shared::Shared;
use super::state::{Position, State};

/// The batches that were fetched.
pub struct Log {
    pub batches: Vec<Batch>,
    /// Whether they begin with a snapshot, and so hold everything.
    pub is_whole: bool,
    pub position: Position,
    pub shared: Shared,
    /// The shared state after a batch that this device has pushed, if it was stopped before it noted that.
    pub after_own_batch: Option<Shared>,
    /// The members as the snapshot gives them.
    founders: Members,
}

/// What a log may lack of what this device has seen, and still be merged.
#[derive(Clone, Copy, PartialEq)]
pub enum MayLack {
    Nothing,
    /// Removals and forgotten phrases, if it is newer. Two devices that went on from a restored remote meet again so.
    Erasures,
    /// Those, and the latest batches too, as a remote does that the owner is moving to.
    Batches,
}

impl Log {
    /// Reads the log up to `tip`. `since` is the last batch of `known`, if the earlier ones were not fetched.
    /// `pushed` is the digest of the batch that this device last began to push.
    pub fn read(
        scratch: &Scratch,
        tip: Oid,
        since: Option<Oid>,
        known: &State,
        reader: &Identity,
        pushed: &str,
    ) -> Attempt<Self> {
        let (commits, is_whole) = scratch.batches(tip, since)?;
        let (position, shared) = match &known.position {
            Some(position) if !is_whole => (position.clone(), known.shared.clone()),
            _ => Default::default(),
        };
        let mut log = Self {
            batches: Vec::new(),
            is_whole,
            position,
            shared,
            after_own_batch: None,
            founders: Members::new(),
        };
        for commit in commits {
            let batch = Batch::open(scratch, commit, reader)?;
            log.follow(&batch)?;
            let is_new = known.position.as_ref().is_none_or(|known| batch.header.sequence > known.sequence);
            if is_new && batch.digest == pushed {
                log.after_own_batch = Some(log.shared.clone());
            }
            log.batches.push(batch);
        }
        Ok(log)
    }

    fn follow(&mut self, batch: &Batch) -> Attempt<()> {
        let header = &batch.header;
        let is_snapshot = self.is_whole && self.batches.is_empty();
        let next = self.shared.patched(&header.patch).map_err(Fault::invalid)?;
        if header.previous.as_ref() != (!is_snapshot).then_some(&self.position.digest) {
            return Err(Fault::invalid("a part of it is missing or out of order"));
        }
        if is_snapshot {
            self.founders = next.members.clone();
        }
        let members = if is_snapshot { &next.members } else { &self.shared.members };
        if !members.get(&header.device).is_some_and(|it| it.is_device() && it.key == batch.signer) {
            return Err(Fault::invalid("a part of it is not from one of the agent's devices"));
        }
        self.position = self.position.after(batch);
        self.shared = next;
        Ok(())
    }

    /// Checks a whole log against what this device knows. `trust` must vouch for whoever began it. With
    /// `may_lack`, the owner has chosen this log even though it lacks something.
    pub fn check(&self, known: &State, trust: &Trust, may_lack: MayLack) -> Attempt<()> {
        let Some(snapshot) = self.batches.first().filter(|_| self.is_whole) else { return Ok(()) };
        let position = known.position.as_ref();
        // Each header names the one before it, so the known batch vouches for the snapshot.
        if position.is_some_and(|known| self.batches.iter().any(|batch| batch.digest == known.digest)) {
            return Ok(());
        }
        if !trust.reaches(&snapshot.signer, &self.founders) {
            return Err(match position {
                Some(_) => Fault::invalid("it is not from one of the agent's devices"),
                None => Fault::UnknownSigner(snapshot.signer.clone()),
            });
        }
        let is_from_removed = |batch: &Batch| {
            known.shared.is_removed(&batch.header.device) && !self.shared.is_removed(&batch.header.device)
        };
        if self.batches.iter().any(is_from_removed) {
            return Err(Fault::invalid("a part of it is from a device that was removed"));
        }
        if may_lack != MayLack::Batches
            && position.is_some_and(|known| snapshot.header.sequence <= known.sequence)
        {
            return Err(Fault::invalid("it is older than what this device has seen there"));
        }
        let lacks_erasure =
            self.lacks_removal(known) || !self.shared.forgotten.is_superset(&known.shared.forgotten);
        if may_lack == MayLack::Nothing && lacks_erasure {
            return Err(Fault::invalid("it lacks a removal or a `memory forget` that this device has seen"));
        }
        Ok(())
    }

    fn lacks_removal(&self, known: &State) -> bool {
        self.shared.members.iter().any(|(id, member)| !member.is_removed && known.shared.is_removed(id))
    }

    /// Returns the key that began the log.
    pub fn founder(&self) -> Option<&str> {
        self.batches.first().filter(|_| self.is_whole).map(|snapshot| &*snapshot.signer)
    }
}

impl Position {
    pub fn after(&self, batch: &Batch) -> Self {
        let is_snapshot = batch.header.previous.is_none();
        Self {
            commit: batch.commit.to_string(),
            sequence: batch.header.sequence,
            digest: batch.digest.clone(),
            snapshot_bytes: if is_snapshot { batch.bytes } else { self.snapshot_bytes },
            log_bytes: batch.bytes.saturating_add(if is_snapshot { 0 } else { self.log_bytes }),
        }
    }
}
