//! The temporary git repository from which a sync pushes, and into which it fetches. Every function blocks on
//! disk I/O.
//!
//! The log is a chain of batches. Each is a commit with its files, and then an empty commit that ends it. An end
//! can be made again from its parent's id. So a shallow repository with only that commit is enough to fetch what
//! follows it, and a device keeps no copy of the log.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Oid, Repository};

use super::fault::Fault;
use crate::base::disk::{self, At};
use crate::base::protocol::{AgentId, Result};
use crate::store::memfs;

const AUTHOR: &str = "Souveraine";
/// An earlier release shows this when it refuses to merge the commit, which is unsigned.
const NOTICE_AUTHOR: &str = "an encrypted sync. Do not accept it; upgrade Souveraine";
const MAX_FILE_BYTES: usize = 64 << 20;

pub struct Scratch {
    dir: PathBuf,
    git: Repository,
}

impl Scratch {
    /// Creates the repository. If `known` is given, git takes the log up to the end of that batch as present.
    pub fn create(dir: PathBuf, known: Option<Oid>) -> Result<Self> {
        remove(&dir)?;
        memfs::init_scratch(&dir)?;
        let scratch = Self { git: Repository::open(&dir)?, dir };
        if let Some(batch) = known {
            let end = scratch.end(batch)?;
            for file in ["shallow", "refs/heads/known"] {
                let file = scratch.git.path().join(file);
                std::fs::write(&file, format!("{end}\n")).at(&file)?;
            }
        }
        Ok(scratch)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn has(&self, commit: Oid) -> bool {
        self.git.find_commit(commit).is_ok()
    }

    pub fn blob(&self, content: &[u8]) -> Result<Oid> {
        Ok(self.git.blob(content)?)
    }

    /// Commits these blobs as files, which are named by their index.
    pub fn commit(&self, blobs: &[Oid], parent: Option<Oid>) -> Result<Oid> {
        let mut tree = self.git.treebuilder(None)?;
        for (index, blob) in blobs.iter().enumerate() {
            tree.insert(index.to_string(), *blob, FileMode::Blob.into())?;
        }
        self.store(&commit_text(tree.write()?, parent, AUTHOR, "Sync"))
    }

    /// Stores the commit that ends a batch.
    pub fn end(&self, batch: Oid) -> Result<Oid> {
        self.commit(&[], Some(batch))
    }

    /// Stores the commit that `notice` names.
    pub fn store_notice(&self, agent: &AgentId) -> Result<Oid> {
        self.git.treebuilder(None)?.write()?;
        self.store(&notice_text(agent)?)
    }

    fn store(&self, commit: &str) -> Result<Oid> {
        Ok(self.git.odb()?.write(ObjectType::Commit, commit.as_bytes())?)
    }

    /// Returns the batches from the start of the log, or from after `known`, up to the end `tip`. The flag says
    /// whether they start the log.
    pub fn batches(&self, tip: Oid, known: Option<Oid>) -> std::result::Result<(Vec<Oid>, bool), Fault> {
        let known_end = known.map(end_of).transpose()?;
        let parent = |commit| self.git.find_commit(commit).map(|commit| commit.parent_id(0).ok());
        let mut batches = Vec::new();
        let mut next = Some(tip);
        while let Some(end) = next.filter(|end| Some(*end) != known_end) {
            let batch = parent(end)?.filter(|batch| end_of(*batch).is_ok_and(|expected| expected == end));
            let batch =
                batch.ok_or_else(|| Fault::invalid("it has a commit that Souveraine did not make"))?;
            next = parent(batch)?;
            batches.push(batch);
        }
        batches.reverse();
        Ok((batches, next.is_none()))
    }

    /// Returns the commit's file with this index.
    pub fn file(&self, commit: Oid, index: usize) -> std::result::Result<Vec<u8>, Fault> {
        let tree = self.git.find_commit(commit)?.tree()?;
        let blob = tree.get_name(&index.to_string()).ok_or_else(|| Fault::invalid("a file is missing"))?.id();
        if self.git.odb()?.read_header(blob)?.0 > MAX_FILE_BYTES {
            return Err(Fault::invalid("a file is over 64 MiB"));
        }
        Ok(self.git.find_blob(blob)?.content().to_vec())
    }
}

pub fn remove(dir: &Path) -> std::io::Result<()> {
    disk::optional(std::fs::remove_dir_all(dir)).at(dir).map(drop)
}

pub fn end_of(batch: Oid) -> Result<Oid> {
    let text = commit_text(empty_tree()?, Some(batch), AUTHOR, "Sync");
    Ok(Oid::hash_object(ObjectType::Commit, text.as_bytes())?)
}

/// Returns the id of the commit on an encrypted remote's `main`. It keeps an earlier release from pushing plain
/// text there. It also shows whose remote this is, to a device that knows the agent's id.
pub fn notice(agent: &AgentId) -> Result<Oid> {
    Ok(Oid::hash_object(ObjectType::Commit, notice_text(agent)?.as_bytes())?)
}

fn notice_text(agent: &AgentId) -> Result<String> {
    Ok(commit_text(empty_tree()?, None, NOTICE_AUTHOR, &disk::sha256_hex(agent.as_bytes())))
}

fn empty_tree() -> Result<Oid> {
    Ok(Oid::hash_object(ObjectType::Tree, b"")?)
}

/// The time is fixed, so that the same content always gives the same id.
fn commit_text(tree: Oid, parent: Option<Oid>, author: &str, message: &str) -> String {
    let mut text = format!("tree {tree}\n");
    if let Some(parent) = parent {
        let _ = writeln!(text, "parent {parent}");
    }
    let person = format!("{author} <sync@souveraine.local> 1000000000 +0000");
    format!("{text}author {person}\ncommitter {person}\n\n{message}\n")
}
