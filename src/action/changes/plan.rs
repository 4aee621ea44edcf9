//! A plan: the paths that change, each with what it holds before and after.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::version::Version;

/// The changes, sorted by path, so that a folder comes before its contents.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan(pub(super) Vec<Change>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
    pub path: PathBuf,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// A file's name need not be UTF-8, as JSON's strings must.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(String),
    Bytes(OsString),
}

fn write_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_os_str()
        .to_owned()
        .into_string()
        .map_or_else(StoredPath::Bytes, StoredPath::Text)
        .serialize(serializer)
}

fn read_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Ok(match StoredPath::deserialize(deserializer)? {
        StoredPath::Text(text) => text.into(),
        StoredPath::Bytes(bytes) => bytes.into(),
    })
}

impl Plan {
    /// Whether applying the plan would change nothing. It may still list read-only folders.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|change| match (&change.before, &change.after) {
            (Some(before), Some(after)) => before.is_folder() && before.state == after.state,
            _ => false,
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|change| change.path.as_path())
    }

    /// Returns the size of the files that an undo needs. A file that only moves does not count.
    pub fn displaced_bytes(&self) -> u64 {
        let placed: HashSet<_> =
            self.0.iter().filter_map(|change| Some(change.after.as_ref()?.slot)).collect();
        let before = self.0.iter().filter_map(|change| change.before.as_ref());
        before.filter(|version| !placed.contains(&version.slot)).map(|version| version.state.size).sum()
    }

    /// Drops the changes in and below `paths`. A file that was moved there stays where it was.
    pub fn leave_out(&mut self, paths: &[PathBuf]) {
        let paths: HashSet<_> = paths.iter().map(PathBuf::as_path).collect();
        let dropped = self
            .0
            .iter()
            .enumerate()
            .filter(|(_, change)| change.path.ancestors().any(|it| paths.contains(it)));
        let dropped = dropped.map(|(index, _)| index).collect();
        self.drop_with_moves(dropped);
    }

    /// Drops the changes at these indexes, and those at the other end of their moves. Returns them all.
    pub(super) fn drop_with_moves(&mut self, mut dropped: Vec<usize>) -> Vec<Change> {
        let mut by_slot = std::collections::HashMap::<usize, Vec<usize>>::new();
        for (index, change) in self.0.iter().enumerate() {
            change.slots().for_each(|slot| by_slot.entry(slot).or_default().push(index));
        }
        let mut is_dropped = vec![false; self.0.len()];
        while let Some(index) = dropped.pop() {
            is_dropped[index] = true;
            dropped.extend(self.0[index].slots().filter_map(|slot| by_slot.remove(&slot)).flatten());
        }
        let mut is_dropped = is_dropped.into_iter();
        self.0.extract_if(.., |_| is_dropped.next() == Some(true)).collect()
    }

    pub(super) fn reversed(mut self) -> Self {
        self.0.iter_mut().for_each(|change| std::mem::swap(&mut change.before, &mut change.after));
        self
    }
}

impl Change {
    fn slots(&self) -> impl Iterator<Item = usize> {
        self.before
            .iter()
            .chain(&self.after)
            .filter(|version| !version.is_folder())
            .map(|version| version.slot)
    }
}
