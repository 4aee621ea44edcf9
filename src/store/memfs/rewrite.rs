//! Describes a rewrite of a history: without a phrase, on top of another history, or around lost objects.

use std::collections::HashMap;
use std::path::PathBuf;

use git2::{Commit, Oid, Repository, Signature, Sort};
use rustc_hash::FxHashMap;

use super::signing::DOMAIN;
use super::trailers::{origin, split};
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

    pub fn identity(&self, who: &Signature<'_>) -> Result<Signature<'static>> {
        let [name, email] = [who.name_bytes(), who.email_bytes()].map(String::from_utf8_lossy);
        // The service's own authors are agents and passes, whose names stay.
        let is_service = email.ends_with(DOMAIN);
        let [name, email] =
            [name, email].map(|part| if is_service { part.into_owned() } else { self.scrub.text(&part) });
        Ok(Signature::new(&name, &email, &who.when())
            .or_else(|_| Signature::new("Unknown", "unknown", &who.when()))?)
    }
}

/// Returns the free text of a commit: its message, and any author or committer that is not the service's.
pub fn free_text(commit: &Commit<'_>) -> String {
    let people = [commit.author(), commit.committer()].map(|who| {
        let [name, email] = [who.name_bytes(), who.email_bytes()].map(String::from_utf8_lossy);
        if email.ends_with(DOMAIN) { String::new() } else { format!("{name} <{email}>") }
    });
    format!("{}\n{}\n", split(commit).0, people.join("\n"))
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
