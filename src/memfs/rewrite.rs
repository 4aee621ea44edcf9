//! Writes a history anew without a phrase. A commit that need not change keeps its id.

use std::collections::HashMap;
use std::io::Write;

use git2::{Buf, Commit, ObjectType, Oid, Repository, Signature, Sort};

use super::repo::{Repo, TURN_TRAILER};
use super::snapshot::DEEPEST;
use crate::protocol::{Error, Result};
use crate::scrub::Scrub;

/// Names the commit that this one first was, so that devices can match their histories.
const WAS_TRAILER: &str = "Was: ";
/// Marks a forgetting: an id, and the length of each phrase.
pub const EPOCH_TRAILER: &str = "Epoch: ";

pub struct Rewriter<'a> {
    repo: &'a Repo,
    git: &'a Repository,
    scrub: Scrub,
    /// The trees and blobs that have been dealt with.
    done: HashMap<Oid, Oid>,
}

impl Repo {
    /// Gives `work` a handle whose new objects stay in memory, and then stores those of its commits
    /// as one pack. To sync each by itself would take minutes.
    pub(super) fn drafting<T>(&self, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        let git = Repository::open(self.dir())?;
        let objects = git.odb()?;
        let drafts = objects.add_new_mempack_backend(1000)?;
        let (result, mut pack) = (work(&git)?, Buf::new());
        drafts.dump(&git, &mut pack)?;
        self.add_pack(&pack)?;
        Ok(result)
    }

    pub(super) fn add_pack(&self, pack: &[u8]) -> Result<()> {
        /// A header and a checksum.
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
        Self { repo, git, scrub: scrub.clone(), done: HashMap::new() }
    }

    /// Gives the new tip. A commit whose origin is in `grafts` becomes the one that is named there.
    pub fn history(&mut self, tip: Oid, grafts: &HashMap<Oid, Oid>) -> Result<Oid> {
        let mut new = HashMap::new();
        for id in oldest_first(self.git, tip, None)? {
            let commit = self.git.find_commit(id)?;
            let parents: Vec<_> =
                commit.parent_ids().map(|parent| *new.get(&parent).unwrap_or(&parent)).collect();
            let grafted = grafts.get(&origin(&commit)).copied();
            new.insert(id, grafted.map_or_else(|| self.commit(&commit, &parents), Ok)?);
        }
        Ok(*new.get(&tip).unwrap_or(&tip))
    }

    fn commit(&mut self, commit: &Commit<'_>, parents: &[Oid]) -> Result<Oid> {
        let tree = self.tree(commit.tree_id(), 0)?;
        if tree == commit.tree_id()
            && commit.parent_ids().eq(parents.iter().copied())
            && !self.scrub.finds(words(commit).as_bytes())
        {
            return Ok(commit.id());
        }
        let (prose, mut trailers) = split(commit);
        trailers.retain(|line| !line.starts_with(WAS_TRAILER));
        trailers.push(format!("{WAS_TRAILER}{}", origin(commit)));
        let message = format!("{}\n\n{}\n", self.scrub.text(&prose), trailers.join("\n"));
        let people = [self.person(&commit.author())?, self.person(&commit.committer())?];
        self.repo.sign(self.git, &people, &message, tree, parents)
    }

    fn person(&self, who: &Signature<'_>) -> Result<Signature<'static>> {
        let [name, email] =
            [who.name_bytes(), who.email_bytes()].map(|part| self.scrub.text(&String::from_utf8_lossy(part)));
        // An id of ours holds no one's words.
        let email = if who.email_bytes() == self.repo.email().as_bytes() { self.repo.email() } else { email };
        Ok(Signature::new(&name, &email, &who.when())
            .or_else(|_| Signature::new("Unknown", "unknown", &who.when()))?)
    }

    pub fn tree(&mut self, id: Oid, depth: usize) -> Result<Oid> {
        if let Some(new) = self.done.get(&id) {
            return Ok(*new);
        }
        if depth > DEEPEST {
            return Err(Error::Failed(format!("memory's history has folders more than {DEEPEST} deep")));
        }
        let tree = self.git.find_tree(id)?;
        let mut builder = None;
        for entry in &tree {
            let is_manifest = entry.name_bytes() == super::MANIFEST.as_bytes();
            let content = match entry.kind() {
                Some(ObjectType::Tree) => self.tree(entry.id(), depth + 1)?,
                Some(ObjectType::Blob) => self.blob(entry.id(), is_manifest)?,
                _ => entry.id(),
            };
            let mut name =
                if is_manifest { entry.name_bytes().into() } else { self.scrub.bytes(entry.name_bytes()) }
                    .into_owned();
            if (content, &name[..]) != (entry.id(), entry.name_bytes()) {
                let builder = match &mut builder {
                    Some(builder) => builder,
                    none => none.insert(self.git.treebuilder(Some(&tree))?),
                };
                builder.remove(entry.name_bytes())?;
                // Two names may differ only in what is forgotten.
                while builder.get(&name[..])?.is_some() {
                    name.insert(0, b'_');
                }
                builder.insert(name, content, entry.filemode())?;
            }
        }
        let new = builder.map_or(Ok(id), |builder| builder.write())?;
        self.done.insert(id, new);
        Ok(new)
    }

    fn blob(&mut self, id: Oid, is_json: bool) -> Result<Oid> {
        if !self.done.contains_key(&id) {
            let blob = self.git.find_blob(id)?;
            let content = match blob.content() {
                json if is_json => self.scrub.json_text(json, true),
                // In a picture, three letters are chance, and a mark would ruin it.
                binary if binary.contains(&0) => binary.into(),
                text => self.scrub.bytes(text),
            };
            self.done.insert(id, if *content == *blob.content() { id } else { self.git.blob(&content)? });
        }
        Ok(self.done[&id])
    }
}

/// The commits that `tip` has and `seen` lacks, each after its parents.
pub fn oldest_first(git: &Repository, tip: Oid, seen: Option<Oid>) -> Result<Vec<Oid>> {
    let mut walk = git.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(tip)?;
    seen.map_or(Ok(()), |seen| walk.hide(seen))?;
    Ok(walk.collect::<std::result::Result<_, _>>()?)
}

pub fn origin(commit: &Commit<'_>) -> Oid {
    trailer(commit, WAS_TRAILER).and_then(|id| id.parse().ok()).unwrap_or(commit.id())
}

pub fn trailer(commit: &Commit<'_>, name: &str) -> Option<String> {
    split(commit).1.iter().rev().find_map(|line| line.strip_prefix(name)).map(str::to_owned)
}

/// All in a commit that a person or a model may have written.
pub fn words(commit: &Commit<'_>) -> String {
    let people = [commit.author(), commit.committer()].map(|who| {
        let email = Some(String::from_utf8_lossy(who.email_bytes()))
            .filter(|email| !email.ends_with(super::repo::DOMAIN));
        format!("{} <{}>", String::from_utf8_lossy(who.name_bytes()), email.unwrap_or_default())
    });
    format!("{}\n{}\n", split(commit).0, people.join("\n"))
}

/// A message, and apart from it the lines that hold only ids.
fn split(commit: &Commit<'_>) -> (String, Vec<String>) {
    let message = String::from_utf8_lossy(commit.message_bytes());
    let is_ids =
        |line: &&str| [TURN_TRAILER, WAS_TRAILER, EPOCH_TRAILER].iter().any(|name| line.starts_with(name));
    let (trailers, prose): (Vec<_>, Vec<_>) = message.lines().partition(is_ids);
    (prose.join("\n").trim_end().to_owned(), trailers.into_iter().map(str::to_owned).collect())
}
