//! Carries out a `Rewrite`. A commit that need not change keeps its id.

use git2::{Commit, ObjectType, Oid, Repository};
use rustc_hash::{FxHashMap, FxHashSet};

use super::objects::{Batch, Sink};
use super::repo::Repo;
use super::rewrite::{Rewrite, free_text};
use super::rewrite_trees::TreeRewriter;
use super::trailers::{WAS_TRAILER, origin, split};
use crate::base::protocol::Result;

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
