//! Exchanges a conversation's entries with other devices. Every function blocks on disk I/O.
//!
//! A record is the entries that the devices share, followed by those that this device has not sent. Received
//! entries go between the two, so every device ends with the same order, and turns stay whole.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Backwards, Conversations, Lines};
use crate::base::disk::{self, At};
use crate::base::protocol::{
    Compaction, ConversationId, Entry, Kind, Provenance, TurnId, TurnOutcome, View, new_id,
};

const WENT_ON_APART: &str = "This conversation went on separately on two devices. \
    The turns of one come first, and then those of the other, which did not know of them.";

/// Where the shared part of a record ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// The id of the last shared entry. Unlike an offset, it stays valid when `memory forget` rewrites the file.
    last: String,
    /// The offset after that entry. A file of this length need not be read.
    end: u64,
}

/// The finished turns that the other devices lack.
pub struct Unsent {
    pub lines: Vec<u8>,
    /// The pictures and recordings that those lines name.
    pub blobs: Vec<PathBuf>,
    /// The cursor once they are sent.
    pub cursor: Cursor,
}

/// How a record must change to take in received entries.
pub struct Merge {
    path: PathBuf,
    start: u64,
    /// What the file holds from `start` onward, and what it will hold.
    old: Vec<u8>,
    new: Vec<u8>,
    pub cursor: Cursor,
}

/// The fields of an entry that a sync reads without knowing its type.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
}

impl Conversations {
    /// Whether the record has changed since `cursor` was made.
    pub fn has_changed(&self, id: &ConversationId, cursor: Option<&Cursor>) -> bool {
        self.path(id).metadata().is_ok_and(|file| file.len() != cursor.map_or(0, |cursor| cursor.end))
    }

    /// Returns the offset after the shared entries, or `None` if the record has lost the last of them.
    pub fn shared_end(&self, id: &ConversationId, cursor: Option<&Cursor>) -> io::Result<Option<u64>> {
        let Some(cursor) = cursor else { return Ok(Some(0)) };
        let Some(mut lines) = disk::optional(Backwards::open(&self.path(id)))? else { return Ok(None) };
        while let Some(line) = lines.next().transpose()? {
            if key_of(&line) == cursor.last {
                return Ok(Some(lines.offset() + line.len() as u64 + 1));
            }
        }
        Ok(None)
    }

    /// Returns the finished turns from the offset `start` onward, if there are any.
    pub fn unsent(&self, id: &ConversationId, start: u64) -> io::Result<Option<Unsent>> {
        let mut lines = read_from(&self.path(id), start)?;
        lines.truncate(finished_length(&lines));
        let Some(cursor) = cursor_after(start, &lines) else { return Ok(None) };
        let mut blobs = disk::children(&self.blob_dir(id))?;
        blobs.retain(|blob| {
            let name = blob.file_name().unwrap_or_default().as_encoded_bytes();
            memchr::memmem::find(&lines, name).is_some()
        });
        Ok(Some(Unsent { lines, blobs, cursor }))
    }

    /// Plans to put `received` at the offset `start`. Entries that are in both are kept once, so a merge can be
    /// repeated. Returns `None` if nothing was received.
    pub fn plan_merge(
        &self,
        id: &ConversationId,
        start: u64,
        received: &[u8],
        now: Timestamp,
    ) -> io::Result<Option<Merge>> {
        let received = whole_lines(received);
        let Some(cursor) = cursor_after(start, received) else { return Ok(None) };
        let path = self.path(id);
        let old = read_from(&path, start)?;
        let new = if old.starts_with(received) { old.clone() } else { join(received, &old, now)? };
        Ok(Some(Merge { path, start, old, new, cursor }))
    }
}

impl Merge {
    pub fn changes_file(&self) -> bool {
        self.new != self.old
    }

    /// Whether it moves or replaces entries, and does not only append.
    pub fn rewrites_file(&self) -> bool {
        !self.new.starts_with(&self.old)
    }

    pub fn apply(&self) -> io::Result<()> {
        // Conversations are ordered by this time, and an old one that has just arrived must not pass for the latest.
        let last = lines(&self.new).rev().find_map(|line| serde_json::from_slice::<Entry>(line).ok());
        let modified = last.and_then(|entry| entry.time.try_into().ok()).unwrap_or_else(SystemTime::now);
        if self.rewrites_file() || self.start == 0 {
            let mut content = Vec::new();
            if let Some(file) = disk::optional(File::open(&self.path)).at(&self.path)? {
                file.take(self.start).read_to_end(&mut content).at(&self.path)?;
            }
            content.extend(&self.new);
            return disk::replace_dated(&self.path, content, modified);
        }
        Lines::open(&self.path)?.append_bytes(&self.new[self.old.len()..])?;
        File::open(&self.path).and_then(|file| file.set_modified(modified)).at(&self.path)
    }
}

/// Returns `received`, and then the lines of `local` that it lacks.
fn join(received: &[u8], local: &[u8], now: Timestamp) -> io::Result<Vec<u8>> {
    if local.is_empty() {
        return Ok(received.to_vec());
    }
    let only_in = |these: &[u8], those: &[u8]| -> Vec<u8> {
        let known: HashSet<_> = lines(those).map(key_of).collect();
        lines(these).filter(|line| !known.contains(&key_of(line))).collect::<Vec<_>>().concat()
    };
    let new = entries(&only_in(received, local));
    // Each device records a reminder in a turn of the same id, and one of those is enough.
    let mut repeated: HashSet<_> = new.iter().map(|entry| &*entry.turn).collect();
    let mut own = only_in(local, received);
    for shared in entries(&only_in(local, &own)) {
        repeated.remove(&*shared.turn);
    }
    let is_repeated = |line: &&[u8]| entries(line).iter().any(|entry| repeated.contains(&*entry.turn));
    own = lines(&own).filter(|line| !is_repeated(line)).collect::<Vec<_>>().concat();
    let mut joined = [received, &own].concat();
    for entry in closing_turn(&new, &entries(&own), now) {
        serde_json::to_writer(&mut joined, &entry)?;
        joined.push(b'\n');
    }
    Ok(joined)
}

/// Returns the turn that must follow two devices' entries, if any must. It says that they were made apart. It
/// also carries on that the first were private, since a later turn reads that from the last entry alone.
fn closing_turn(first: &[Entry], second: &[Entry], now: Timestamp) -> Vec<Entry> {
    let has_message = |all: &[Entry]| all.iter().any(|entry| matches!(entry.kind, Kind::User { .. }));
    let is_private = |all: &[Entry]| all.last().is_some_and(|end| end.provenance.is_private());
    let went_on_apart = has_message(first) && has_message(second);
    let starts = earlier_starts(first, second);
    let hides_privacy = is_private(first) && !is_private(second);
    let is_needed = went_on_apart || hides_privacy || !starts.is_empty();
    if second.is_empty() || !is_needed {
        return Vec::new();
    }
    let turn = TurnId::generate();
    let entry =
        |kind, provenance| Entry { id: new_id("message"), time: now, turn: turn.clone(), kind, provenance };
    let told = [Kind::context("sync", WENT_ON_APART), Kind::Notice { text: WENT_ON_APART.into() }];
    let told = told.into_iter().filter(|_| went_on_apart).map(|kind| entry(kind, Provenance::default()));
    let provenance =
        if is_private(first) || is_private(second) { Provenance::private() } else { Provenance::default() };
    let end = Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() };
    let starts = starts.into_iter().map(|start| entry(start.kind, start.provenance));
    starts.chain(told).chain([entry(end, provenance)]).collect()
}

/// Returns the views and compactions of `second` that would leave `first` out of every request, unsummarised. They
/// are changed to start with it.
fn earlier_starts(first: &[Entry], second: &[Entry]) -> Vec<Entry> {
    let moved = |entry: &Entry| {
        let mut entry = entry.clone();
        let (Kind::View(View { from, .. }) | Kind::Compaction(Compaction { from, .. })) = &mut entry.kind
        else {
            return None;
        };
        second.iter().find(|entry| entry.id == *from)?;
        from.clone_from(&first.first()?.id);
        Some(entry)
    };
    second.iter().filter_map(moved).collect()
}

fn read_from(path: &Path, start: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut file) = disk::optional(File::open(path)).at(path)? {
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).at(path)?;
    }
    Ok(bytes)
}

/// Returns the length of `all` without a turn that is still running.
fn finished_length(all: &[u8]) -> usize {
    let is_end = |line: &[u8]| {
        line.ends_with(b"\n")
            && serde_json::from_slice::<Head<'_>>(line).is_ok_and(|head| head.kind == "finished")
    };
    all.len() - lines(all).rev().take_while(|line| !is_end(line)).map(<[u8]>::len).sum::<usize>()
}

/// Leaves out a last line without its end, which would run into the next entry and damage that too.
fn whole_lines(all: &[u8]) -> &[u8] {
    &all[..memchr::memrchr(b'\n', all).map_or(0, |end| end + 1)]
}

fn cursor_after(start: u64, all: &[u8]) -> Option<Cursor> {
    Some(Cursor { last: key_of(lines(all).next_back()?).into_owned(), end: start + all.len() as u64 })
}

/// Returns an entry's id, or a hash if the line is damaged.
fn key_of(line: &[u8]) -> Cow<'_, str> {
    serde_json::from_slice::<Head<'_>>(line)
        .map_or_else(|_| disk::sha256_hex(line.trim_ascii_end()).into(), |head| head.id)
}

fn lines(all: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    all.split_inclusive(|byte| *byte == b'\n')
}

fn entries(all: &[u8]) -> Vec<Entry> {
    lines(all).filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

#[cfg(test)]
#[test]
fn a_compaction_made_apart_does_not_hide_the_other_devices_turns() {
    let line = |id: &str, fields: &str| {
        format!("{{\"id\":\"{id}\",\"time\":\"2026-03-06T09:30:00Z\",\"turn\":\"{}\",{fields}}}\n", &id[..1])
    };
    let (message, end) = (r#""type":"user","text":"Hello""#, r#""type":"finished","outcome":"completed""#);
    let compaction = r#""type":"compaction","from":"b1","drops_results":false"#;
    let received = [line("a1", message), line("a2", end)].concat();
    let own = [line("b1", message), line("b2", compaction), line("b3", end)].concat();
    let joined = entries(&join(received.as_bytes(), own.as_bytes(), Timestamp::UNIX_EPOCH).unwrap());
    let start = joined.iter().rev().find_map(|entry| super::start_of(&entry.kind, |_| true));
    assert_eq!(start.unwrap().0, "a1");
}

#[cfg(test)]
#[path = "../../testing/fuzz/received_turns.rs"]
mod fuzz;
