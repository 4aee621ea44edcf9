//! Tracks, from commit trailers, which files were written by a turn that had read outside text.

use std::collections::BTreeMap;
use std::path::PathBuf;

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::trailers::outside_sources;
use crate::base::disk;
use crate::base::protocol::{Provenance, Result};

/// The name of the cache file in `.git`. Without it, the whole history is read again.
pub const CACHE: &str = "souveraine-outside.json";
/// The number of new commits after which the cache is saved. Rereading fewer costs less than saving.
const SAVE_AFTER: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct OutsideFiles {
    /// The last commit that has been read.
    tip: String,
    files: BTreeMap<String, Provenance>,
    #[serde(skip)]
    unsaved: usize,
}

impl OutsideFiles {
    /// Returns the provenance of each affected file, by path, over the history up to `tip`.
    pub fn at(&mut self, git: &Repository, tip: Oid) -> Result<&BTreeMap<String, Provenance>> {
        if self.tip.is_empty() {
            let saved = disk::read_text(&cache(git)).ok().flatten();
            *self = saved.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        }
        if self.tip != tip.to_string() {
            self.catch_up(git, tip)?;
        }
        Ok(&self.files)
    }

    fn catch_up(&mut self, git: &Repository, tip: Oid) -> Result<()> {
        let mut walk = git.revwalk()?;
        walk.push(tip)?;
        // After `memory forget` the cached tip no longer exists, so start over.
        if !self.tip.parse().is_ok_and(|seen| walk.hide(seen).is_ok()) {
            self.files.clear();
        }
        for id in walk {
            let commit = git.find_commit(id?)?;
            self.unsaved += 1;
            let Some(source) = outside_sources(&commit).pop() else { continue };
            let before = commit.parent(0).and_then(|parent| parent.tree()).ok();
            for delta in git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?.deltas() {
                let path = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default());
                self.files.insert(path.into_owned(), Provenance::outside(&source));
            }
        }
        self.tip = tip.to_string();
        if self.unsaved >= SAVE_AFTER {
            self.unsaved = 0;
            // A full disk must not stop a read.
            let _ = disk::replace(&cache(git), serde_json::json!(self).to_string());
        }
        Ok(())
    }
}

fn cache(git: &Repository) -> PathBuf {
    git.path().join(CACHE)
}
