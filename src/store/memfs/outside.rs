//! Tracks, from commit trailers, which files were written by a turn that had read outside text.

use std::collections::BTreeMap;
use std::path::PathBuf;

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::snapshot::Changes;
use super::trailers::{OUTSIDE_FILE_TRAILER, outside_sources, trailers};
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
        self.last_known(git);
        if self.tip != tip.to_string() {
            self.catch_up(git, tip)?;
        }
        Ok(&self.files)
    }

    /// Returns the files as of the last commit that was read, without reading any.
    pub fn last_known(&mut self, git: &Repository) -> &BTreeMap<String, Provenance> {
        if self.tip.is_empty() {
            let saved = disk::read_text(&cache(git)).ok().flatten();
            *self = saved.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        }
        &self.files
    }

    fn catch_up(&mut self, git: &Repository, tip: Oid) -> Result<()> {
        let mut walk = git.revwalk()?;
        walk.push(tip)?;
        // After `memory forget` the cached tip no longer exists, so start over.
        let is_continued = self.tip.parse().is_ok_and(|seen| walk.hide(seen).is_ok());
        let mut found = BTreeMap::new();
        for id in walk {
            let commit = git.find_commit(id?)?;
            self.unsaved += 1;
            let repaired = trailers(&commit, OUTSIDE_FILE_TRAILER);
            found.extend(
                repaired.iter().filter_map(|json| serde_json::from_str::<(String, String)>(json).ok()),
            );
            let Some(source) = outside_sources(&commit).pop() else { continue };
            for (path, _) in Changes::of_commits(git, [commit.parent_id(0).ok(), Some(commit.id())])?.files()
            {
                found.insert(path.to_string_lossy().into_owned(), source.clone());
            }
        }
        // A repair relies on the cache for the commits that are lost, so a new file is saved at once.
        let has_news = !found.is_empty();
        self.files.retain(|_, _| is_continued);
        self.files.extend(found.into_iter().map(|(path, source)| (path, Provenance::outside(&source))));
        self.tip = tip.to_string();
        if has_news || self.unsaved >= SAVE_AFTER {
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
