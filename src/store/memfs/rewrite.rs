//! Rewrites a history without a phrase. A commit that need not change keeps its id.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use git2::build::TreeUpdateBuilder;
use git2::{Buf, Commit, ObjectType, Oid, Repository, Signature, Sort, Tree};

use super::MANIFEST;
use super::repo::{DOMAIN, Repo};
use super::snapshot::MAX_DEPTH;
use super::trailers::TURN_TRAILER;
use crate::base::protocol::{Error, Result};
use crate::base::scrub::Scrub;

/// The trailer with a rewritten commit's original id, by which devices match their histories.
const WAS_TRAILER: &str = "Was: ";
/// The trailer that marks a `memory forget`. It holds an id and the length of each phrase.
pub const EPOCH_TRAILER: &str = "Epoch: ";

pub struct Rewriter<'a> {
    repo: &'a Repo,
    git: &'a Repository,
    scrub: Scrub,
    /// Maps the trees and blobs that are already rewritten to their new ids.
    new_ids: HashMap<Oid, Oid>,
    /// The files to remove from every commit.
    dropped: Vec<PathBuf>,
}

impl Repo {
    /// Runs `work` on a handle that keeps new objects in RAM, then stores its commits as one pack. Fsyncing
    /// each object separately would take minutes.
    pub(super) fn with_packed_writes<T>(&self, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        let git = Repository::open(self.dir())?;
        let objects = git.odb()?;
        let mempack = objects.add_new_mempack_backend(1000)?;
        let result = work(&git)?;
        let mut pack = Buf::new();
        mempack.dump(&git, &mut pack)?;
        self.add_pack(&pack)?;
        Ok(result)
    }

    pub fn add_pack(&self, pack: &[u8]) -> Result<()> {
        /// The size of an empty pack: a header and a checksum.
        const EMPTY: usize = 32;
        if pack.len() != EMPTY {
            let objects = self.git.odb()?;
            let mut writer = objects.packwriter()?;
            writer.write_all(pack)?;
            writer.commit()?;
        }
        Ok(())
    }
}

impl<'a> Rewriter<'a> {
    pub fn new(repo: &'a Repo, git: &'a Repository, scrub: &Scrub) -> Self {
        Self { repo, git, scrub: scrub.clone(), new_ids: HashMap::new(), dropped: Vec::new() }
    }

    pub fn dropping(self, dropped: &[PathBuf]) -> Self {
        Self { dropped: dropped.to_vec(), ..self }
    }

    /// Rewrites the history of `tip`, and returns the new tip. A commit whose original id is in `grafts` is
    /// replaced by the commit that it maps to.
    pub fn history(&mut self, tip: Oid, grafts: &HashMap<Oid, Oid>) -> Result<Oid> {
        let mut new = HashMap::new();
        for id in oldest_first(self.git, tip, None)? {
            let commit = self.git.find_commit(id)?;
            let parents: Vec<_> =
                commit.parent_ids().map(|parent| *new.get(&parent).unwrap_or(&parent)).collect();
            let rewritten = match grafts.get(&origin(&commit)) {
                Some(graft) => *graft,
                None => self.commit(&commit, &parents)?,
            };
            new.insert(id, rewritten);
        }
        Ok(*new.get(&tip).unwrap_or(&tip))
    }

    fn commit(&mut self, commit: &Commit<'_>, parents: &[Oid]) -> Result<Oid> {
        let tree = self.tree(self.without_dropped(&commit.tree()?)?, 0)?;
        if tree == commit.tree_id()
            && commit.parent_ids().eq(parents.iter().copied())
            && !self.scrub.finds(free_text(commit).as_bytes())
        {
            return Ok(commit.id());
        }
        let (prose, mut trailers) = split(commit);
        trailers.retain(|line| !line.starts_with(WAS_TRAILER));
        trailers.push(format!("{WAS_TRAILER}{}", origin(commit)));
        let message = format!("{}\n\n{}\n", self.scrub.text(&prose), trailers.join("\n"));
        let people = [self.scrub_identity(&commit.author())?, self.scrub_identity(&commit.committer())?];
        self.repo.sign(self.git, &people, &message, tree, parents)
    }

    fn without_dropped(&self, tree: &Tree<'_>) -> Result<Oid> {
        let present: Vec<_> = self.dropped.iter().filter(|path| tree.get_path(path).is_ok()).collect();
        if present.is_empty() {
            return Ok(tree.id());
        }
        let mut update = TreeUpdateBuilder::new();
        for path in present {
            update.remove(path);
        }
        Ok(update.create_updated(self.git, tree)?)
    }

    fn scrub_identity(&self, who: &Signature<'_>) -> Result<Signature<'static>> {
        let [name, email] = [who.name_bytes(), who.email_bytes()].map(String::from_utf8_lossy);
        // The service's own authors are agents and passes, whose names stay.
        let is_service = email.ends_with(DOMAIN);
        let [name, email] =
            [name, email].map(|part| if is_service { part.into_owned() } else { self.scrub.text(&part) });
        Ok(Signature::new(&name, &email, &who.when())
            .or_else(|_| Signature::new("Unknown", "unknown", &who.when()))?)
    }

    pub fn tree(&mut self, id: Oid, depth: usize) -> Result<Oid> {
        if let Some(new) = self.new_ids.get(&id) {
            return Ok(*new);
        }
        if depth > MAX_DEPTH {
            return Err(Error::Failed(format!("memory's history has folders more than {MAX_DEPTH} deep")));
        }
        let tree = self.git.find_tree(id)?;
        let mut builder = None;
        for entry in &tree {
            let content = match entry.kind() {
                Some(ObjectType::Tree) => self.tree(entry.id(), depth + 1)?,
                Some(ObjectType::Blob) if entry.name_bytes() != MANIFEST.as_bytes() => {
                    self.blob(entry.id())?
                }
                _ => entry.id(),
            };
            let mut name = self.scrub.name(entry.name_bytes()).into_owned();
            if content != entry.id() || name.as_slice() != entry.name_bytes() {
                let builder = match &mut builder {
                    Some(builder) => builder,
                    none => none.insert(self.git.treebuilder(Some(&tree))?),
                };
                builder.remove(entry.name_bytes())?;
                // Two names can collide once the phrase is removed.
                while builder.get(&name[..])?.is_some() {
                    name.insert(0, b'_');
                }
                builder.insert(name, content, entry.filemode())?;
            }
        }
        let new = builder.map_or(Ok(id), |builder| builder.write())?;
        self.new_ids.insert(id, new);
        Ok(new)
    }

    fn blob(&mut self, id: Oid) -> Result<Oid> {
        if !self.new_ids.contains_key(&id) {
            let blob = self.git.find_blob(id)?;
            let content = self.scrub.note(blob.content());
            self.new_ids.insert(id, if *content == *blob.content() { id } else { self.git.blob(&content)? });
        }
        Ok(self.new_ids[&id])
    }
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

/// Returns the id that a commit had before any rewrite.
pub fn origin(commit: &Commit<'_>) -> Oid {
    trailer(commit, WAS_TRAILER).and_then(|id| id.parse().ok()).unwrap_or(commit.id())
}

pub fn trailer(commit: &Commit<'_>, name: &str) -> Option<String> {
    split(commit).1.iter().rev().find_map(|line| line.strip_prefix(name)).map(str::to_owned)
}

/// Returns the free text of a commit: its message, and any author or committer that is not the service's.
pub fn free_text(commit: &Commit<'_>) -> String {
    let people = [commit.author(), commit.committer()].map(|who| {
        let [name, email] = [who.name_bytes(), who.email_bytes()].map(String::from_utf8_lossy);
        if email.ends_with(DOMAIN) { String::new() } else { format!("{name} <{email}>") }
    });
    format!("{}\n{}\n", split(commit).0, people.join("\n"))
}

/// Splits a commit message into its free text and the trailers that hold only ids.
fn split(commit: &Commit<'_>) -> (String, Vec<String>) {
    let message = String::from_utf8_lossy(commit.message_bytes());
    let is_id_trailer =
        |line: &&str| [TURN_TRAILER, WAS_TRAILER, EPOCH_TRAILER].iter().any(|name| line.starts_with(name));
    let (trailers, prose): (Vec<_>, Vec<_>) = message.lines().partition(is_id_trailer);
    (prose.join("\n").trim_end().to_owned(), trailers.into_iter().map(str::to_owned).collect())
}
