//! Merges another device's history, even if either side has run `memory forget`.
//!
//! The phrase itself is never sent. An epoch's commit records its length, and a device infers the phrase from
//! its own copy of the history, at the places where the other copy has a mark.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Oid, Repository};

use super::advance::OldHistory;
use super::objects::DryRun;
use super::repo::Repo;
use super::rewrite::{Rewrite, by_origin, free_text, oldest_first};
use super::rewrite_trees::TreeRewriter;
use super::snapshot::{self, Blob, Changes, Snapshot};
use super::trailers::{EPOCH_TRAILER, REPAIR_TRAILER, origin, trailers};
use crate::base::protocol::{Conflict, Result};
use crate::base::scrub::{MARK, Scrub};

/// The lengths of the phrases that only one side has forgotten.
#[derive(Default, PartialEq)]
pub struct Epochs {
    pub ours: Vec<usize>,
    pub theirs: Vec<usize>,
}

impl Repo {
    pub fn contains(&self, commit: Oid) -> bool {
        let tip = self.tip().ok().flatten();
        tip.is_some_and(|tip| tip == commit || self.git.graph_descendant_of(tip, commit).unwrap_or(false))
    }

    pub fn epochs(&self, theirs: Oid) -> Result<Epochs> {
        let Some(ours) = self.tip()? else { return Ok(Epochs::default()) };
        if self.contains(theirs) {
            return Ok(Epochs::default());
        }
        let our_epochs = self.epochs_in(ours, theirs)?;
        let their_epochs = self.epochs_in(theirs, ours)?;
        let lengths_only_in = |these: &BTreeMap<String, Vec<usize>>, those: &BTreeMap<_, _>| {
            these
                .iter()
                .filter(|(id, _)| !those.contains_key(*id))
                .flat_map(|(_, lengths)| lengths.clone())
                .collect()
        };
        Ok(Epochs {
            ours: lengths_only_in(&our_epochs, &their_epochs),
            theirs: lengths_only_in(&their_epochs, &our_epochs),
        })
    }

    /// Maps the id of each epoch that `tip` has and `seen` lacks to the lengths of its phrases.
    fn epochs_in(&self, tip: Oid, seen: Oid) -> Result<BTreeMap<String, Vec<usize>>> {
        let epoch = |id: Oid| {
            let trailer = trailers(&self.git.find_commit(id).ok()?, EPOCH_TRAILER).pop()?;
            let (name, lengths) = trailer.split_once(' ')?;
            Some((name.to_owned(), lengths.split(' ').filter_map(|length| length.parse().ok()).collect()))
        };
        Ok(oldest_first(&self.git, tip, Some(seen))?.into_iter().filter_map(epoch).collect())
    }

    /// Adds to `scrub` the phrases that only one side has forgotten. Returns whether they explain every
    /// difference between the two histories. No branch or file changes.
    pub fn learn(&self, theirs: Oid, lengths: &[usize], scrub: &mut Scrub) -> Result<bool> {
        let Some(ours) = self.tip()? else { return Ok(true) };
        let counterparts = by_origin(&self.git, theirs, Some(ours))?;
        let git = &self.git;
        for id in oldest_first(git, ours, Some(theirs))? {
            let one = git.find_commit(id)?;
            let Some(other) = counterparts.get(&origin(&one)) else { continue };
            let other = git.find_commit(*other)?;
            let trees = [one.tree_id(), other.tree_id()];
            let did_match = trees_match(git, scrub, trees)?;
            if !did_match {
                self.learn_from_files(trees, lengths, scrub)?;
            }
            scrub.learn(free_text(&one).as_bytes(), free_text(&other).as_bytes(), lengths);
            if !did_match && !trees_match(git, scrub, trees)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn learn_from_files(&self, [one, other]: [Oid; 2], lengths: &[usize], scrub: &mut Scrub) -> Result<()> {
        let one = snapshot::of_tree(&self.git, one)?;
        let other = snapshot::of_tree(&self.git, other)?;
        let has_mark = |path: &Path| path.to_string_lossy().contains(MARK);
        for (path, blob) in one.iter().filter(|(path, blob)| other.get(*path) != Some(blob)) {
            // A file whose name held the phrase could be any that has a mark in its name.
            let is_candidate = |it: &&PathBuf| {
                *it == path || (has_mark(path) || has_mark(it)) && one.get(*it) != other.get(*it)
            };
            for (name, candidate) in other.iter().filter(|(name, _)| is_candidate(name)) {
                let mut tried = scrub.clone();
                let contents = [self.content(Some(*blob))?, self.content(Some(*candidate))?];
                tried.learn(&contents[0], &contents[1], lengths);
                // Comparing two unrelated files would infer a wrong phrase.
                if name == path || tried.bytes(&contents[0]) == tried.bytes(&contents[1]) {
                    tried.learn(path.as_os_str().as_bytes(), name.as_os_str().as_bytes(), lengths);
                    *scrub = tried;
                }
            }
        }
        Ok(())
    }

    /// Merges `theirs`. After `memory forget` on one side, the other's commits are replayed on its history.
    pub fn integrate(&mut self, theirs: Option<Oid>, scrub: &Scrub) -> Result<Vec<Conflict>> {
        self.commit_external()?;
        let (mut ours, mut theirs) = match (self.tip()?, theirs) {
            (Some(ours), Some(theirs)) => (ours, theirs),
            (None, Some(theirs)) => return self.advance(theirs, OldHistory::Kept).map(|()| Vec::new()),
            (_, None) if scrub.is_empty() => return Ok(Vec::new()),
            (_, None) => return self.forget(scrub).map(|()| Vec::new()),
        };
        let epochs = self.epochs(theirs)?;
        let old_history = if epochs == Epochs::default() && scrub.is_empty() {
            OldHistory::Kept
        } else {
            OldHistory::Purged
        };
        if old_history == OldHistory::Purged {
            self.rewrite_other_refs(&Rewrite::without(scrub))?;
            if epochs.ours.is_empty() {
                ours = self.replay(ours, theirs, scrub)?;
            } else {
                ours = self.rewrite(ours, &Rewrite::without(scrub))?;
                theirs = self.replay(theirs, ours, scrub)?;
            }
        } else if self.has_repair(ours, theirs)? {
            // The other side still has what was lost here.
            ours = self.replay(ours, theirs, scrub)?;
        }
        let (merged, conflicts) = self.merge(ours, theirs)?;
        if old_history == OldHistory::Purged || Some(merged) != self.tip()? {
            self.advance(merged, old_history)?;
        }
        Ok(conflicts)
    }

    fn has_repair(&self, tip: Oid, seen: Oid) -> Result<bool> {
        let is_repair =
            |id| self.git.find_commit(id).is_ok_and(|it| !trailers(&it, REPAIR_TRAILER).is_empty());
        Ok(oldest_first(&self.git, tip, Some(seen))?.into_iter().any(is_repair))
    }
}

/// Whether two trees are equal after scrubbing. `_` in names is ignored, since which of two colliding names
/// gets that prefix depends on the order of the phrases.
fn trees_match(git: &Repository, scrub: &Scrub, trees: [Oid; 2]) -> Result<bool> {
    let (rewrite, mut sink) = (Rewrite::without(scrub), DryRun);
    let mut rewriter = TreeRewriter::new(git, &rewrite, &mut sink)?;
    let mut scrubbed = |files: Snapshot| -> Result<BTreeSet<_>> {
        let file = |(path, Blob { id, .. }): (PathBuf, Blob)| {
            let mut name = rewriter.path(&path);
            name.retain(|byte| *byte != b'_');
            Ok((name, rewriter.versions(&path, false, &[id])?.remove(&id).flatten().unwrap_or(id)))
        };
        files.into_iter().map(file).collect()
    };
    let Changes { old, new, .. } = Changes::of_trees(git, trees.map(Some))?;
    Ok(scrubbed(old)? == scrubbed(new)?)
}
