//! git's tree objects, as bytes. A folder of thousands of notes has a new version for each change in it, so work
//! on a version must cost little more than a copy of it.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use git2::{FileMode, ObjectType, Oid};

use crate::base::protocol::{Error, Result};

const ID_BYTES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Entry<'a> {
    /// In octal digits.
    pub mode: &'a [u8],
    pub name: &'a [u8],
    pub id: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn new(mode: FileMode, name: &'a [u8], id: &'a Oid) -> Self {
        let mode = match mode {
            FileMode::Tree => "40000",
            FileMode::BlobExecutable => "100755",
            FileMode::Link => "120000",
            FileMode::Commit => "160000",
            _ => "100644",
        };
        Self { mode: mode.as_bytes(), name, id: id.as_bytes() }
    }

    pub fn id(&self) -> Oid {
        Oid::from_bytes(self.id).unwrap_or(Oid::ZERO_SHA1)
    }

    pub fn name(&self) -> &'a OsStr {
        OsStr::from_bytes(self.name)
    }

    pub fn mode(&self) -> FileMode {
        match self.mode {
            b"40000" | b"040000" => FileMode::Tree,
            b"100755" => FileMode::BlobExecutable,
            b"120000" => FileMode::Link,
            b"160000" => FileMode::Commit,
            _ => FileMode::Blob,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.mode() == FileMode::Tree
    }

    /// Returns the kind of the entry's object, or `None` for a submodule, whose commit is not stored here.
    pub fn kind(&self) -> Option<ObjectType> {
        match self.mode() {
            FileMode::Tree => Some(ObjectType::Tree),
            FileMode::Commit => None,
            _ => Some(ObjectType::Blob),
        }
    }

    /// git sorts a folder as if its name ended in a slash.
    fn order(&self, other: &Self) -> Ordering {
        let common = self.name.len().min(other.name.len());
        let next = |entry: &Self| entry.name.get(common).copied().or(entry.is_folder().then_some(b'/'));
        self.name[..common].cmp(&other.name[..common]).then_with(|| next(self).cmp(&next(other)))
    }
}

/// Returns the length of the first entry: its mode, a space, its name, a NUL and its id.
fn first_length(tree: &[u8]) -> Result<usize> {
    let length = memchr::memchr(0, tree).map(|end| end + 1 + ID_BYTES);
    length.filter(|length| *length <= tree.len()).ok_or_else(malformed)
}

fn split_first(tree: &[u8]) -> Result<Option<(Entry<'_>, &[u8])>> {
    if tree.is_empty() {
        return Ok(None);
    }
    let (entry, rest) = tree.split_at(first_length(tree)?);
    let (label, id) = entry.split_at(entry.len() - ID_BYTES);
    let space = label.iter().position(|byte| *byte == b' ').ok_or_else(malformed)?;
    Ok(Some((Entry { mode: &label[..space], name: &label[space + 1..label.len() - 1], id }, rest)))
}

fn malformed() -> Error {
    Error::Repository("a tree is malformed".into())
}

pub fn parse(mut tree: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    while let Some((entry, rest)) = split_first(tree)? {
        entries.push(entry);
        tree = rest;
    }
    Ok(entries)
}

pub fn serialize(mut entries: Vec<Entry<'_>>) -> Vec<u8> {
    // The stable sort takes one pass over what is nearly in order.
    entries.sort_by(Entry::order);
    let mut tree = Vec::with_capacity(entries.iter().map(|it| it.name.len() + 8 + ID_BYTES).sum());
    for Entry { mode, name, id } in entries {
        tree.extend_from_slice(mode);
        tree.push(b' ');
        tree.extend_from_slice(name);
        tree.push(0);
        tree.extend_from_slice(id);
    }
    tree
}

/// Returns the entries that only `old` has, and those that only `new` has.
pub fn difference<'a>(mut old: &'a [u8], mut new: &'a [u8]) -> Result<[Vec<Entry<'a>>; 2]> {
    let [mut removed, mut added] = [Vec::new(), Vec::new()];
    while old != new {
        let mut same = common_prefix(old, new);
        while same > 0
            && let Some(rest) = same.checked_sub(first_length(old)?)
        {
            (old, new) = (&old[same - rest..], &new[same - rest..]);
            same = rest;
        }
        let firsts = (split_first(old)?, split_first(new)?);
        let order = match firsts {
            (Some((ours, _)), Some((theirs, _))) => ours.order(&theirs),
            _ => Ordering::Equal,
        };
        if let Some((entry, rest)) = firsts.0.filter(|_| order.is_le()) {
            removed.push(entry);
            old = rest;
        }
        if let Some((entry, rest)) = firsts.1.filter(|_| order.is_ge()) {
            added.push(entry);
            new = rest;
        }
    }
    Ok([removed, added])
}

pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    // Whole chunks are compared by `memcmp`, which is many times faster than a loop over bytes.
    const CHUNK: usize = 128;
    let chunks = a.chunks_exact(CHUNK).zip(b.chunks_exact(CHUNK)).take_while(|(a, b)| a == b).count();
    let start = chunks * CHUNK;
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}
