//! Which files of a repository were written with outside text in the window, by their commits' trailers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::history::outside_sources;
use super::repo::Repo;
use crate::disk;
use crate::protocol::{Provenance, Result};

/// In `.git`. It is an index: without it, the whole history is read again.
pub const CACHE: &str = "souveraine-outside.json";
/// To read fewer commits than this again, at the next start, costs less than to save the index.
const SAVE_AFTER: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct OutsideFiles {
    /// The last commit that has been read.
    tip: String,
    files: BTreeMap<String, Provenance>,
    #[serde(skip)]
    unsaved: usize,
}

impl Repo {
    /// Of the file at `path`, over its whole history.
    pub(super) fn provenance(&self, path: &str) -> Result<Provenance> {
        self.with_outside_files(|files| files.get(path).cloned().unwrap_or_default())
    }

    pub(super) fn with_outside_files<T>(
        &self,
        read: impl FnOnce(&BTreeMap<String, Provenance>) -> T,
    ) -> Result<T> {
        let Some(tip) = self.tip()? else { return Ok(read(&BTreeMap::new())) };
        let mut known = self.outside.borrow_mut();
        let known = known.get_or_insert_with(|| {
            let saved = disk::read_text(&self.outside_cache()).ok().flatten();
            saved.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
        });
        if known.tip != tip.to_string() {
            self.catch_up(known, tip)?;
        }
        Ok(read(&known.files))
    }

    fn catch_up(&self, known: &mut OutsideFiles, tip: Oid) -> Result<()> {
        let mut walk = self.git.revwalk()?;
        walk.push(tip)?;
        // After a forgetting, that commit is gone.
        if !known.tip.parse().is_ok_and(|seen| walk.hide(seen).is_ok()) {
            known.files.clear();
        }
        for id in walk {
            let commit = self.git.find_commit(id?)?;
            known.unsaved += 1;
            let Some(source) = outside_sources(&commit).pop() else { continue };
            let before = commit.parent(0).and_then(|parent| parent.tree()).ok();
            for delta in self.git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?.deltas() {
                let path = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default());
                known.files.insert(path.into_owned(), Provenance::outside(&source));
            }
        }
        known.tip = tip.to_string();
        if known.unsaved >= SAVE_AFTER {
            known.unsaved = 0;
            // A full disk must not stop a read.
            let _ = disk::replace(&self.outside_cache(), serde_json::json!(known).to_string());
        }
        Ok(())
    }

    fn outside_cache(&self) -> PathBuf {
        self.git.path().join(CACHE)
    }
}
