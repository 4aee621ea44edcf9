//! What a repository remembers for `overview`. Each scan and each commit keeps it up to date.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use git2::Oid;
use rustc_hash::FxHashMap;

use super::folders::{INBOX, LEDGER, PRIVATE, TASKS};
use super::path::is_note;

/// More notes than the prompt's list of memory can show.
const RECENT: usize = 640;
/// The folders whose notes are not among the recent ones. Each has a place of its own in the prompt, or none.
const UNLISTED: [&str; 6] = ["system", "skills", TASKS, LEDGER, INBOX, PRIVATE];

#[derive(Default)]
pub struct OverviewCache {
    /// The newest notes, with the time at which each was modified. It is `None` before the first scan.
    pub recent: Option<FxHashMap<String, SystemTime>>,
    /// Notes from before this time have been left out of `recent`.
    cutoff: Option<SystemTime>,
    /// The number of notes in each of the folders that were counted last, by its tree.
    pub counts: FxHashMap<Oid, usize>,
}

impl OverviewCache {
    pub(super) fn begin_scan(&mut self) {
        (self.recent, self.cutoff) = (Some(FxHashMap::default()), None);
    }

    /// Notes that a file has been committed, or with `None` deleted.
    pub(super) fn note(&mut self, path: &Path, file: Option<&Metadata>) {
        let (Some(recent), Some(path)) = (&mut self.recent, path.to_str()) else { return };
        let Some(modified) =
            file.and_then(|file| file.modified().ok()).filter(|time| Some(*time) > self.cutoff)
        else {
            recent.remove(path);
            return;
        };
        if is_note(path) && path.split_once('/').is_none_or(|(folder, _)| !UNLISTED.contains(&folder)) {
            recent.insert(path.to_owned(), modified);
        }
        if recent.len() >= 2 * RECENT {
            let mut all: Vec<_> = recent.drain().collect();
            self.cutoff = Some(all.select_nth_unstable_by(RECENT, |(_, a), (_, b)| b.cmp(a)).1.1);
            all.truncate(RECENT);
            recent.extend(all);
        }
    }
}
