//! Adds other programs' conversations to the record.

use std::collections::HashSet;
use std::io;

use jiff::Timestamp;

use super::upgrade::Inference;
use super::{Conversations, Lines};
use crate::base::disk;
use crate::base::mask::Mask;
use crate::base::protocol::{
    AgentId, ConversationId, Entry, Error, Kind, Result, TurnId, TurnOutcome, derived_id, new_id,
};

/// A conversation from an export, in which it and its messages have lasting ids.
#[derive(Default)]
pub struct ForeignConversation {
    pub id: String,
    pub title: String,
    pub created: Option<Timestamp>,
    /// The id, time and content of each entry.
    pub entries: Vec<(String, Option<Timestamp>, Kind)>,
}

impl ForeignConversation {
    /// Returns the id that it has here. It is the same at each import, and differs between agents.
    pub fn local_id(&self, agent: &AgentId) -> ConversationId {
        self.derived_id("conv", agent).into()
    }

    fn derived_id(&self, kind: &str, name: &str) -> String {
        derived_id(kind, self.created.unwrap_or_default(), &format!("{}\0{name}", self.id))
    }
}

impl Conversations {
    /// Atomically creates a conversation from imported messages, and returns its id.
    pub fn import(
        &self,
        messages: Vec<(Option<Timestamp>, Kind)>,
        now: Timestamp,
        mask: &Mask,
    ) -> Result<ConversationId> {
        if messages.is_empty() {
            return Err(Error::InvalidArgument("there is no message to import".into()));
        }
        let id = ConversationId::generate();
        let messages = messages.into_iter().map(|(time, kind)| (new_id("message"), time, kind));
        self.create_with(&id, &super::masked(entries(messages.collect(), now, &[]), mask)?)?;
        Ok(id)
    }

    /// Creates the conversation `id`, or appends the entries that it lacks. Returns the number of new messages.
    pub fn merge(
        &self,
        id: &ConversationId,
        mut foreign: ForeignConversation,
        now: Timestamp,
        mask: &Mask,
    ) -> Result<usize> {
        let earlier = disk::optional(self.read_from(id, 0))?.map(|(entries, _)| entries);
        let known: HashSet<_> = earlier.iter().flatten().map(|entry| &entry.id).collect();
        let mut new: Vec<_> = std::mem::take(&mut foreign.entries);
        for (id, ..) in &mut new {
            *id = foreign.derived_id("message", id);
        }
        new.retain(|(id, ..)| !known.contains(id));
        let count = new
            .iter()
            .filter(|(.., kind)| matches!(kind, Kind::User { .. } | Kind::Assistant { .. }))
            .count();
        if new.is_empty() {
            return Ok(0);
        }
        let now = foreign.created.unwrap_or(now);
        if let Some(earlier) = &earlier {
            Lines::open(&self.path(id))?.append(&super::masked(entries(new, now, earlier), mask)?)?;
            self.mark_changed(id);
        } else {
            if !foreign.title.trim().is_empty() {
                new.insert(0, (new_id("message"), foreign.created, Kind::Title { text: foreign.title }));
            }
            let entries = super::masked(entries(new, now, &[]), mask)?;
            self.create_with(id, &entries)?;
            // Conversations are ordered by this time, and an old one must not pass for the latest.
            let last = entries.last().map_or(now, |entry| entry.time);
            std::fs::File::open(self.path(id))?
                .set_modified(last.try_into().unwrap_or(std::time::UNIX_EPOCH))?;
        }
        // A conversation may hold nothing but a pasted text.
        Ok(count.max(1))
    }

    fn create_with(&self, id: &ConversationId, entries: &[Entry]) -> io::Result<()> {
        let mut lines = Vec::new();
        for entry in entries {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
        }
        disk::replace(&self.path(id), lines).inspect(|()| self.mark_changed(id))
    }
}

/// Builds the entries that follow `earlier`.
/// Each user message starts a turn, and a message without a time takes the previous one's.
fn entries(
    messages: Vec<(String, Option<Timestamp>, Kind)>,
    now: Timestamp,
    earlier: &[Entry],
) -> Vec<Entry> {
    let mut time = messages.iter().find_map(|(_, time, _)| *time).unwrap_or(now);
    let mut turn = TurnId::generate();
    let mut entries = Vec::new();
    let mut inference = Inference::default();
    // The other program never saw what was said here, so only its own entries count for its replies.
    earlier
        .iter()
        .filter(|entry| matches!(entry.kind, Kind::Outside { .. }))
        .for_each(|entry| drop(inference.next(&entry.kind)));
    let end = Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() };
    for (id, given_time, kind) in messages.into_iter().chain([(new_id("message"), None, end)]) {
        time = given_time.unwrap_or(time);
        if matches!(kind, Kind::User { .. }) {
            turn = TurnId::generate();
        }
        let provenance = inference.next(&kind);
        entries.push(Entry { id, time, turn: turn.clone(), kind, provenance });
    }
    entries
}
