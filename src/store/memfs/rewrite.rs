//! Rewrites a history: without a phrase, on top of another history, or around lost objects. A commit that need not
//! change keeps its id.

use std::collections::HashMap;
use std::path::PathBuf;

use git2::{Commit, ObjectType, Oid, Repository, Signature, Sort};
use rustc_hash::{FxHashMap, FxHashSet};

use super::objects::{Batch, Sink};
use super::repo::Repo;
use super::rewrite_trees::TreeRewriter;
use super::signing::DOMAIN;
use super::trailers::{WAS_TRAILER, free_text, origin, split};
use crate::base::protocol::Result;
use crate::base::scrub::Scrub;

/// What to change in a history.
#[derive(Default)]
pub struct Rewrite {
    pub scrub: Scrub,
    /// The files to remove from every commit.
    pub dropped: Vec<PathBuf>,
    /// The commits to take as they are, by the original id of the commit that each replaces.
    pub grafts: HashMap<Oid, Oid>,
    /// For each lost object, the one that takes its place, if any does.
    pub substitutes: FxHashMap<Oid, Option<Oid>>,
}

impl Rewrite {
    pub fn without(scrub: &Scrub) -> Self {
        Self { scrub: scrub.clone(), ..Self::default() }
    }

    pub fn substitute(&self, id: Oid) -> Option<Oid> {
        self.substitutes.get(&id).copied().unwrap_or(Some(id))
    }

    fn identity(&self, who: &Signature<'_>) -> Result<Signature<'static>> {
        let [name, email] = [who.name_bytes(), who.email_bytes()].map(String::from_utf8_lossy);
        // The service's own authors are agents and passes, whose names stay.
        let is_service = email.ends_with(DOMAIN);
        let [name, email] =
            [name, email].map(|part| if is_service { part.into_owned() } else { self.scrub.text(&part) });
        Ok(Signature::new(&name, &email, &who.when())
            .or_else(|_| Signature::new("Unknown", "unknown", &who.when()))?)
    }
}

impl Repo {
    /// Stores the rewritten history of `tip`, and returns its last commit. No branch moves.
    pub(super) fn rewrite(&self, tip: Oid, rewrite: &Rewrite) -> Result<Oid> {
        let (commits, mut new_ids) = parents_first(&self.git, tip, rewrite)?;
        let mut batch = Batch::packed(&self.git)?;
        let roots: Vec<_> = commits.iter().rev().map(Commit::tree_id).collect();
        let trees = TreeRewriter::new(&self.git, rewrite, &mut batch)?.roots(&roots)?;
        for commit in &commits {
            let parents = commit.parent_ids().filter_map(|parent| rewrite.substitute(parent));
            let parents: Vec<_> = parents.map(|parent| *new_ids.get(&parent).unwrap_or(&parent)).collect();
            let tree = match *trees.get(&commit.tree_id()).unwrap_or(&Some(commit.tree_id())) {
                Some(tree) => tree,
                None => batch.write(ObjectType::Tree, &[])?,
            };
            new_ids.insert(commit.id(), self.rewrite_commit(&mut batch, commit, tree, &parents, rewrite)?);
        }
        batch.finish()?;
        Ok(*new_ids.get(&tip).unwrap_or(&tip))
    }

    fn rewrite_commit(
        &self,
        sink: &mut dyn Sink,
        commit: &Commit<'_>,
        tree: Oid,
        parents: &[Oid],
        rewrite: &Rewrite,
    ) -> Result<Oid> {
        if tree == commit.tree_id()
            && commit.parent_ids().eq(parents.iter().copied())
            && !rewrite.scrub.finds(free_text(commit).as_bytes())
        {
            return Ok(commit.id());
        }
        let (prose, mut trailers) = split(commit);
        trailers.retain(|line| !line.starts_with(WAS_TRAILER));
        trailers.push(format!("{WAS_TRAILER}{}", origin(commit)));
        let message = format!("{}\n\n{}\n", rewrite.scrub.text(&prose), trailers.join("\n"));
        let people = [rewrite.identity(&commit.author())?, rewrite.identity(&commit.committer())?];
        self.signer.sign(sink, &people, &message, tree, parents)
    }
}

/// Returns the commits to rewrite, and the graft of each commit at which the history is cut. libgit2's own walk
/// would stop at a lost parent.
fn parents_first<'a>(
    git: &'a Repository,
    tip: Oid,
    rewrite: &Rewrite,
) -> Result<(Vec<Commit<'a>>, FxHashMap<Oid, Oid>)> {
    let (mut commits, mut grafted, mut seen) = (Vec::new(), FxHashMap::default(), FxHashSet::default());
    // An item has its commit once the parents are above it.
    let mut stack = vec![(tip, None)];
    while let Some((id, commit)) = stack.pop() {
        if commit.is_some() || !seen.insert(id) {
            commits.extend(commit);
            continue;
        }
        let commit = git.find_commit(id)?;
        if !rewrite.grafts.is_empty()
            && let Some(graft) = rewrite.grafts.get(&origin(&commit))
        {
            grafted.insert(id, *graft);
            continue;
        }
        let parents: Vec<_> = commit.parent_ids().filter_map(|parent| rewrite.substitute(parent)).collect();
        stack.push((id, Some(commit)));
        stack.extend(parents.into_iter().map(|parent| (parent, None)));
    }
    Ok((commits, grafted))
}

/// Returns the commits reachable from `tip` but not from `seen`, parents first.
pub fn oldest_first(git: &Repository, tip: Oid, seen: Option<Oid>) -> Result<Vec<Oid>> {
    let mut walk = git.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(tip)?;
    if let Some(seen) = seen {
        walk.hide(seen)?;
    }
    Ok(walk.collect::<std::result::Result<_, _>>()?)
}

/// Maps the original id of each commit of `tip`, unless `seen` has it, to its current id.
pub fn by_origin(git: &Repository, tip: Oid, seen: Option<Oid>) -> Result<HashMap<Oid, Oid>> {
    oldest_first(git, tip, seen)?.into_iter().map(|id| Ok((origin(&git.find_commit(id)?), id))).collect()
}
