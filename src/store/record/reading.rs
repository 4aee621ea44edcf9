//! Reads parts of a conversation's record. Every method blocks on disk I/O.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use memchr::memmem::Finder;

use super::{Conversations, newest_first, parse};
use crate::base::disk::At;
use crate::base::protocol::{ConversationId, Entry, Kind, Object, TurnId};

const RECENT_FILES: usize = 16;

/// The last turns of a conversation.
#[derive(Default)]
pub struct LastTurns {
    pub entries: Vec<Entry>,
    /// Whether those are all of its turns.
    pub is_whole: bool,
}

impl Conversations {
    /// Returns the entries from the start of `turn` onward, or none if that turn is gone.
    pub fn since_turn(&self, id: &ConversationId, turn: &TurnId) -> io::Result<Vec<Entry>> {
        super::since_turn(&self.path(id), turn)
    }

    /// See `Pager::page`.
    pub fn page(&self, id: &ConversationId, before: Option<&str>, limit: usize) -> io::Result<Vec<Object>> {
        self.pager.page(&self.path(id), before, limit)
    }

    /// Returns the last `count` entries.
    pub fn newest(&self, id: &ConversationId, count: usize) -> io::Result<Vec<Entry>> {
        let mut entries = newest_first(&self.path(id))?.take(count).collect::<io::Result<Vec<_>>>()?;
        entries.reverse();
        Ok(entries)
    }

    /// Returns the user's latest message in any recently modified conversation.
    pub fn last_message(&self) -> io::Result<Option<Entry>> {
        let mut files: Vec<_> = self.ids()?.iter().map(|id| self.path(id)).collect();
        files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        let mut last = Vec::new();
        // Reminders and thoughts modify a file too, so the newest file need not hold the latest message.
        for file in files.iter().take(RECENT_FILES) {
            let is_message = |entry: &io::Result<Entry>| {
                entry.as_ref().map_or(true, |it| matches!(it.kind, Kind::User { .. }))
            };
            last.extend(newest_first(file)?.find(is_message).transpose()?);
        }
        Ok(last.into_iter().max_by_key(|entry| entry.time))
    }

    /// Returns the entries from byte `start` onward, and the offset after the last complete line.
    pub fn read_from(&self, id: &ConversationId, start: u64) -> io::Result<(Vec<Entry>, u64)> {
        self.read_part(id, start, u64::MAX)
    }

    /// Like `read_from`, but stops at the first line's end after `max` bytes.
    pub fn read_part(&self, id: &ConversationId, start: u64, max: u64) -> io::Result<(Vec<Entry>, u64)> {
        let path = self.path(id);
        let mut file = BufReader::new(File::open(&path).at(&path)?);
        let mut entries = Vec::new();
        let mut end = file.seek(SeekFrom::Start(start))?;
        let mut line = Vec::new();
        while end - start < max && file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            entries.extend(parse::entry(&line));
            end += std::mem::take(&mut line).len() as u64;
        }
        Ok((entries, end))
    }

    /// Returns as many whole turns from the end as have `count` entries.
    pub fn last_turns(&self, id: &ConversationId, count: usize) -> io::Result<LastTurns> {
        let mut last = LastTurns { entries: Vec::new(), is_whole: true };
        for entry in newest_first(&self.path(id))? {
            let entry = entry?;
            if last.entries.len() >= count && last.entries.last().is_none_or(|later| later.turn != entry.turn)
            {
                last.is_whole = false;
                break;
            }
            last.entries.push(entry);
        }
        last.entries.reverse();
        Ok(last)
    }

    /// Whether any entry derives from private memory. Only the lines that have the word are parsed.
    pub fn holds_private(&self, id: &ConversationId) -> io::Result<bool> {
        let path = self.path(id);
        let mut file = BufReader::new(File::open(&path).at(&path)?);
        let (word, mut lines) = (Finder::new(r#""private""#), Vec::new());
        let is_private = |line: &[u8]| {
            word.find(line).is_some() && parse::entry(line).is_some_and(|it| it.provenance.is_private())
        };
        // Many lines are searched at once, since finding each line's end would take longer than the search.
        while file.by_ref().take(1 << 16).read_to_end(&mut lines)? > 0 {
            file.read_until(b'\n', &mut lines)?;
            if word.find(&lines).is_some() && lines.split_inclusive(|byte| *byte == b'\n').any(is_private) {
                return Ok(true);
            }
            lines.clear();
        }
        Ok(false)
    }
}
