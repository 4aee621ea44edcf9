//! The typed, append-only record of each conversation.

mod conversations;
mod import;
mod lines;
mod paging;
mod parse;
mod reading;
mod replica;
mod upgrade;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub use conversations::{Conversations, DELETED_FILE, FORMAT_FILE, id_of};
pub use import::ForeignConversation;
pub use lines::{Backwards, Lines};
pub use reading::LastTurns;
pub use replica::{Cursor, Merge, Unsent};

use crate::base::clock::Clock;
use crate::base::mask::Mask;
use crate::base::protocol::{
    Call, CallResult, Carryover, Entry, Kind, Provenance, TurnId, TurnOutcome, new_id,
};
use crate::base::sync::{Locked, blocking};

const OUTCOME_UNKNOWN: &str = "Outcome unknown: the service stopped before this call returned. \
    It was not run again. Check whether it took effect before repeating it.";

/// One conversation, open for writing.
pub struct Record {
    path: PathBuf,
    lines: Arc<Mutex<Lines>>,
    clock: Clock,
    mask: Mask,
    /// Whether private content has ever been in the context window. Each turn's last entry records this, so
    /// that a reader of one turn need not read the earlier ones.
    is_private: AtomicBool,
}

/// The latest part of a conversation, which is what a request includes.
#[derive(Debug, Clone, Default)]
pub struct Tail {
    /// What replaces the earlier entries, if any were left out.
    pub carryover: Option<Carryover>,
    pub entries: Vec<Entry>,
}

impl Record {
    /// Opens a conversation that has no running turn, and closes any turn that a crash left open.
    pub async fn open(path: PathBuf, clock: Clock, mask: Mask) -> io::Result<Self> {
        let (lines, (open_turn, last_end)) =
            blocking(move || io::Result::Ok((Lines::open(&path)?, unfinished_turn(&path)?))).await?;
        let in_window = open_turn.iter().filter(|entry| entry.kind.is_in_window());
        let is_private = in_window.chain(&last_end).any(|entry| entry.provenance.is_private()).into();
        let record =
            Self { path: lines.lasting_path(), lines: Arc::new(Mutex::new(lines)), clock, mask, is_private };
        if let Some(last) = open_turn.last() {
            record.append(&last.turn, closing_entries(&open_turn), &Provenance::default()).await?;
        }
        Ok(record)
    }

    /// Appends entries durably, with secrets masked. Each entry's provenance is derived from `provenance`.
    pub async fn append(
        &self,
        turn: &TurnId,
        kinds: Vec<Kind>,
        provenance: &Provenance,
    ) -> io::Result<Vec<Entry>> {
        let time = self.clock.now().timestamp();
        let entry = |kind: Kind| {
            let provenance = self.provenance_of(&kind, provenance);
            Entry { id: new_id("message"), time, turn: turn.to_owned(), kind, provenance }
        };
        let entries = masked(kinds.into_iter().map(entry).collect(), &self.mask)?;
        let lines = self.lines.clone();
        blocking(move || lines.locked().append(&entries).map(|()| entries)).await
    }

    pub fn is_private(&self) -> bool {
        self.is_private.load(Ordering::Relaxed)
    }

    fn provenance_of(&self, kind: &Kind, given: &Provenance) -> Provenance {
        let provenance = match kind {
            Kind::Finished { .. } if self.is_private() => Provenance::private(),
            // A brief provenance is enough, since the reply's `Step` entry lists every source.
            Kind::Reasoning(_) | Kind::Assistant { .. } | Kind::ToolCall(_) => given.brief(),
            Kind::Outside { source, .. } => {
                given.clone().joined(&Provenance::outside(&self.mask.apply(source)))
            }
            Kind::ToolResult(CallResult { outside: Some(source), .. }) if !given.is_outside() => {
                given.clone().joined(&Provenance::outside(source))
            }
            _ => given.clone(),
        };
        self.is_private.fetch_or(provenance.is_private() && kind.is_in_window(), Ordering::Relaxed);
        provenance
    }

    /// Reads back to the start set by the newest compaction, or by the newest view that applies to `window`.
    pub async fn tail(&self, window: Option<u32>) -> io::Result<Tail> {
        let path = self.path.clone();
        blocking(move || {
            let mut tail = Tail::default();
            let mut first = None;
            for entry in newest_first(&path)? {
                let entry = entry?;
                let fits = |view_window| window.is_none_or(|window| window <= view_window);
                if first.is_none()
                    && let Some((from, carryover)) = start_of(&entry.kind, fits)
                {
                    first = Some(from.to_owned());
                    tail.carryover = Some(carryover.clone());
                }
                let is_first = first.as_ref() == Some(&entry.id);
                tail.entries.push(entry);
                if is_first {
                    break;
                }
            }
            tail.entries.reverse();
            Ok(tail)
        })
        .await
    }

    pub async fn since_turn(&self, turn: &TurnId) -> io::Result<Vec<Entry>> {
        let path = self.path.clone();
        let turn = turn.to_owned();
        blocking(move || since_turn(&path, &turn)).await
    }
}

impl Tail {
    /// Adds an entry that was just written. A view or a compaction moves the start.
    pub fn push(&mut self, entry: Entry) {
        if let Some((from, carryover)) = start_of(&entry.kind, |_| true) {
            let start = self.entries.iter().position(|entry| entry.id == from).unwrap_or(0);
            self.entries.drain(..start);
            self.carryover = Some(carryover.clone());
        }
        self.entries.push(entry);
    }

    /// Returns the provenance of all that a request includes.
    /// The view or compaction entry covers `carryover`.
    pub fn provenance(&self) -> Provenance {
        self.entries.iter().filter(|entry| entry.kind.is_in_window()).map(|entry| &entry.provenance).collect()
    }
}

/// Returns the combined provenance of these entries.
pub fn provenance(entries: &[Entry]) -> Provenance {
    entries.iter().map(|entry| &entry.provenance).collect()
}

/// For a view or a compaction, returns the id of the entry at which requests start, and the carryover.
fn start_of(kind: &Kind, applies_to_window: impl Fn(u32) -> bool) -> Option<(&str, &Carryover)> {
    match kind {
        Kind::View(view) if applies_to_window(view.window) => Some((&view.from, &view.carryover)),
        Kind::Compaction(compaction) => Some((&compaction.from, &compaction.carryover)),
        _ => None,
    }
}

pub fn masked(entries: Vec<Entry>, mask: &Mask) -> io::Result<Vec<Entry>> {
    let mask = |entry: Entry| {
        let mut kind = serde_json::to_value(entry.kind)?;
        let fields = kind.as_object_mut().into_iter().flatten().filter(|(key, _)| *key != "type");
        fields.for_each(|(_, value)| mask.apply_to_json(value));
        Ok(Entry { kind: serde_json::from_value(kind)?, ..entry })
    };
    entries.into_iter().map(mask).collect()
}

/// Reads entries from the end. It skips a damaged line, which then loses one entry and not the conversation.
fn newest_first(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>> + use<>> {
    Ok(Backwards::open(path)?.filter_map(|line| line.map(|line| parse::entry(&line)).transpose()))
}

fn since_turn(path: &Path, turn: &TurnId) -> io::Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for entry in crate::base::disk::optional(newest_first(path))?.into_iter().flatten() {
        let entry = entry?;
        if entry.turn != *turn && entries.last().is_some_and(|later| later.turn == *turn) {
            break;
        }
        entries.push(entry);
    }
    entries.reverse();
    Ok(entries.into_iter().skip_while(|entry| entry.turn != *turn).collect())
}

/// Returns the entries of the last turn if it is unfinished, and the last entry of the turn before those.
fn unfinished_turn(path: &Path) -> io::Result<(Vec<Entry>, Option<Entry>)> {
    let mut entries = Vec::<Entry>::new();
    let mut last_end = None;
    for entry in newest_first(path)? {
        let entry = entry?;
        let is_earlier = entries.first().is_some_and(|newest| newest.turn != entry.turn);
        if matches!(entry.kind, Kind::Unknown(_)) {
            continue;
        }
        if is_earlier || matches!(entry.kind, Kind::Finished { .. }) {
            last_end = Some(entry);
            break;
        }
        entries.push(entry);
    }
    entries.reverse();
    Ok((entries, last_end))
}

/// Returns the entries that close an interrupted turn: an error for each unanswered call, then `Finished`.
fn closing_entries(open_turn: &[Entry]) -> Vec<Kind> {
    let mut open_calls: Vec<&Call> = Vec::new();
    for entry in open_turn {
        match &entry.kind {
            Kind::ToolCall(call) => open_calls.push(call),
            Kind::ToolResult(result) => open_calls.retain(|call| call.call_id != result.call_id),
            _ => {}
        }
    }
    let results = open_calls.iter().map(|call| Kind::ToolResult(call.answer(Err(OUTCOME_UNKNOWN.into()))));
    let detail = "The service stopped in the middle of this turn.".into();
    results.chain([Kind::Finished { outcome: TurnOutcome::Failed, detail }]).collect()
}

#[cfg(test)]
mod tests;
