//! Merges the history that the devices of an encrypted sync share. The result always descends from it, so that
//! only this device's own commits have to be sent.

use git2::Oid;

use super::advance::OldHistory;
use super::repo::Repo;
use super::rewrite::{Rewrite, by_origin};
use crate::base::protocol::{Conflict, Result};
use crate::base::scrub::Scrub;

impl Repo {
    /// Whether the commit is stored here, on the branch or not.
    pub fn has_object(&self, commit: Oid) -> bool {
        self.git.find_commit(commit).is_ok()
    }

    /// The caller must have just called `Store::commit_external_edits`.
    pub fn merge_shared(&mut self, shared: Oid) -> Result<Vec<Conflict>> {
        if self.contains(shared) {
            return Ok(Vec::new());
        }
        if self.clean_at != Some(self.tip()?) || self.check_is_idle().is_err() {
            self.commit_external()?;
        }
        self.advance_to_merge(self.tip()?, shared, OldHistory::Kept)
    }

    /// Like `merge_shared`, where `memory forget` may have rewritten either history. `unsent` is what this
    /// device has forgotten, and the shared history may still hold.
    pub fn rebase_on(&mut self, mut shared: Oid, unsent: &[Scrub]) -> Result<Vec<Conflict>> {
        self.commit_external()?;
        for scrub in unsent {
            let dropped = self.files_to_delete(shared, scrub)?;
            shared = self.rewrite(shared, &Rewrite { dropped, ..Rewrite::without(scrub) })?;
        }
        let replay = |ours| self.replay(ours, shared, &Scrub::default());
        let ours = self.tip()?.map(replay).transpose()?;
        let is_rewritten = !unsent.is_empty() || ours != self.tip()?;
        self.advance_to_merge(ours, shared, if is_rewritten { OldHistory::Purged } else { OldHistory::Kept })
    }

    /// Rewrites `ours` without the phrases, on top of those of its commits that `theirs` has a version of.
    pub(super) fn replay(&self, ours: Oid, theirs: Oid, scrub: &Scrub) -> Result<Oid> {
        self.rewrite(
            ours,
            &Rewrite { grafts: by_origin(&self.git, theirs, None)?, ..Rewrite::without(scrub) },
        )
    }

    fn advance_to_merge(&mut self, ours: Option<Oid>, shared: Oid, old: OldHistory) -> Result<Vec<Conflict>> {
        let (merged, conflicts) = ours.map_or(Ok((shared, Vec::new())), |ours| self.merge(ours, shared))?;
        if old == OldHistory::Purged || Some(merged) != self.tip()? {
            self.advance(merged, old)?;
        }
        Ok(conflicts)
    }
}
