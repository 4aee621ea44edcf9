//! Takes in another device's history, also across a forgetting on either side.
//!
//! The phrase itself never travels. An epoch's commit says how long it was, and a device reads it
//! from its own copy of the history, at the places where the other has a mark.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;

use git2::{Oid, Repository};

use super::advance::Behind;
use super::repo::Repo;
use super::rewrite::{self, EPOCH_TRAILER, Rewriter, oldest_first, origin};
use super::snapshot::{self, Snapshot};
use crate::protocol::{Conflict, Error, Result};
use crate::scrub::Scrub;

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
        let Some(ours) = self.tip()?.filter(|_| !self.contains(theirs)) else { return Ok(Epochs::default()) };
        let (ours, theirs) = (self.epochs_in(ours, theirs)?, self.epochs_in(theirs, ours)?);
        let only = |these: &BTreeMap<String, Vec<usize>>, those: &BTreeMap<_, _>| {
            these
                .iter()
                .filter(|(id, _)| !those.contains_key(*id))
                .flat_map(|(_, lengths)| lengths.clone())
                .collect()
        };
        Ok(Epochs { ours: only(&ours, &theirs), theirs: only(&theirs, &ours) })
    }

    fn epochs_in(&self, tip: Oid, seen: Oid) -> Result<BTreeMap<String, Vec<usize>>> {
        let epoch = |id: Oid| {
            let trailer = rewrite::trailer(&self.git.find_commit(id).ok()?, EPOCH_TRAILER)?;
            let (name, lengths) = trailer.split_once(' ')?;
            Some((name.to_owned(), lengths.split(' ').filter_map(|length| length.parse().ok()).collect()))
        };
        Ok(oldest_first(&self.git, tip, Some(seen))?.into_iter().filter_map(epoch).collect())
    }

    /// Adds to `scrub` what one side has forgotten and the other still has. Changes nothing.
    pub fn learn(&self, theirs: Oid, lengths: &[usize], scrub: &mut Scrub) -> Result<()> {
        let Some(ours) = self.tip()? else { return Ok(()) };
        let counterparts = by_origin(&self.git, theirs, Some(ours))?;
        self.drafting(|git| {
            let mut rewriter = Rewriter::new(self, git, scrub);
            for id in oldest_first(git, ours, Some(theirs))? {
                let one = git.find_commit(id)?;
                let Some(other) = counterparts.get(&origin(&one)).map(|id| git.find_commit(*id)).transpose()? else { continue };
                let agree = |it: &mut Rewriter<'_>| Result::Ok(it.tree(one.tree_id(), 0)? == it.tree(other.tree_id(), 0)?);
                scrub.learn(rewrite::words(&one).as_bytes(), rewrite::words(&other).as_bytes(), lengths);
                if !agree(&mut rewriter)? {
                    self.learn_from_files([id, other.id()], lengths, scrub)?;
                    rewriter = Rewriter::new(self, git, scrub);
                }
                if !agree(&mut rewriter)? {
                    return Err(Error::Conflict(
                        "another device has forgotten something that cannot be made out here, so nothing was merged. \
                         Run the same `memory forget` on this device, and then `memory sync --after-forget`"
                            .into(),
                    ));
                }
            }
            Ok(())
        })
    }

    fn learn_from_files(&self, commits: [Oid; 2], lengths: &[usize], scrub: &mut Scrub) -> Result<()> {
        let (one, other) =
            (snapshot::of(&self.git, Some(commits[0]))?, snapshot::of(&self.git, Some(commits[1]))?);
        for a in one.keys().filter(|path| !other.contains_key(*path)) {
            for b in other.keys().filter(|path| !one.contains_key(*path)) {
                scrub.learn(a.as_os_str().as_bytes(), b.as_os_str().as_bytes(), lengths);
            }
        }
        let renamed = |files: Snapshot| -> BTreeMap<_, _> {
            files
                .into_iter()
                .map(|(path, blob)| (scrub.bytes(path.as_os_str().as_bytes()).into_owned(), blob))
                .collect()
        };
        let (one, other) = (renamed(one), renamed(other));
        for (a, b) in one.iter().filter_map(|(path, a)| Some((*a, *other.get(path).filter(|b| *b != a)?))) {
            scrub.learn(&self.content(Some(a))?, &self.content(Some(b))?, lengths);
        }
        Ok(())
    }

    /// Merges `theirs`. After a forgetting, our own commits are first replayed onto their history.
    pub fn take_in(&mut self, theirs: Option<Oid>, scrub: &Scrub) -> Result<Vec<Conflict>> {
        self.settle()?;
        let (mut ours, mut theirs) = match (self.tip()?, theirs) {
            (Some(ours), Some(theirs)) => (ours, theirs),
            (None, Some(theirs)) => return self.advance(theirs, Behind::Kept).map(|()| Vec::new()),
            (_, None) if scrub.is_empty() => return Ok(Vec::new()),
            (_, None) => return self.forget(scrub).map(|()| Vec::new()),
        };
        let epochs = self.epochs(theirs)?;
        let behind =
            if epochs == Epochs::default() && scrub.is_empty() { Behind::Kept } else { Behind::Purged };
        if behind == Behind::Purged {
            self.forget_in_other_refs(scrub)?;
            (ours, theirs) = self.drafting(|git| {
                let mut rewriter = Rewriter::new(self, git, scrub);
                let theirs = if epochs.ours.is_empty() {
                    theirs
                } else {
                    rewriter.history(theirs, &HashMap::new())?
                };
                Ok((rewriter.history(ours, &by_origin(git, theirs, None)?)?, theirs))
            })?;
        }
        let (merged, conflicts) = self.merge(ours, theirs)?;
        if behind == Behind::Purged || Some(merged) != self.tip()? {
            self.advance(merged, behind)?;
        }
        Ok(conflicts)
    }
}

fn by_origin(git: &Repository, tip: Oid, seen: Option<Oid>) -> Result<HashMap<Oid, Oid>> {
    oldest_first(git, tip, seen)?.into_iter().map(|id| Ok((origin(&git.find_commit(id)?), id))).collect()
}
