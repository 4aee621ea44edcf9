//! Permanently deletes a conversation, and the copies of its text that the service keeps elsewhere.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use super::{Continuity, leftovers, quiesce};
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::protocol::{ConversationId, Entry, Error, Kind, Pass, Quote, Result};
use crate::base::sync::blocking;
use crate::mind::agent::Agent;

/// The shortest id suffix that is accepted. A shorter one may be a typo that happens to match.
const MIN_ID_LENGTH: usize = 6;

impl Continuity {
    /// Deletes a conversation and returns its full id.
    pub async fn delete_conversation(&self, agent: &Agent, wanted: &str) -> Result<ConversationId> {
        let unnamed = || Error::InvalidArgument("name the conversation to delete".into());
        let named = wanted.trim();
        if named.is_empty() {
            return Err(unnamed());
        }
        if named.len() < MIN_ID_LENGTH {
            return Err(Error::InvalidArgument(format!(
                "give at least {MIN_ID_LENGTH} characters of the conversation's id"
            )));
        }
        let id = agent.records.find(named).await?.ok_or_else(unnamed)?;
        let _busy = self.take_over().await;
        let folder = self.base.folder.clone();
        blocking(move || leftovers::remove_sync_scratch(&folder)).await?;
        self.delete_record(agent, &id).await.map(|()| id)
    }

    /// The record is removed last, so that an interrupted delete can be run again. The caller must hold `busy`.
    pub(super) async fn delete_record(&self, agent: &Agent, id: &ConversationId) -> Result<()> {
        let agents = self.registry.all();
        let _quiesced = quiesce(&agents).await;
        let mut entries = agent.records.entries(id).await?;
        let mut to_remove = Vec::new();
        // A consulted agent stores its side of the exchange among its own conversations.
        for other in &agents {
            let mut subtasks = other.records.subtasks_of(id, entries.clone()).await?;
            for subtask in &subtasks {
                entries.extend(other.records.entries(subtask).await?);
            }
            // The passes' records quote this conversation, among others.
            if other.id == agent.id {
                subtasks.extend(Pass::ALL.map(ConversationId::of_pass));
            }
            to_remove.push((other, subtasks));
        }
        self.notices.withdraw_messages(id).await?;
        let folder = self.base.folder.clone();
        let trail = self.trail.clone();
        let records = agent.records.files().await?;
        let deleted = id.clone();
        blocking(move || {
            leftovers::remove_drafts(&folder)?;
            trail.rewrite(|file| clear_trail(file, &entries))?;
            clear_chat_history(&folder, &entries)?;
            records
                .iter()
                .try_for_each(|record| rewrite(record, |old| without_quotes(old, &deleted, &entries)))?;
            remove_outputs(&folder, &entries)
        })
        .await?;
        for (other, subtasks) in to_remove {
            other.remove_conversations(subtasks).await?;
        }
        agent.remove_conversations(vec![id.clone()]).await?;
        agent.records.prune_vectors().await
    }
}

/// Removes the arguments and reasons of these turns' actions from the trail. The trail keeps that each action
/// happened, and how to undo it.
fn clear_trail(file: &Path, entries: &[Entry]) -> io::Result<()> {
    let turns: HashSet<_> = entries.iter().map(|entry| &*entry.turn).collect();
    rewrite_lines(file, |line| {
        let mut stage = serde_json::from_slice::<Value>(line).unwrap_or_default();
        let is_deleted = stage["turn"].as_str().is_some_and(|turn| turns.contains(turn));
        let Some(fields) = stage.as_object_mut().filter(|_| is_deleted) else { return line.to_vec() };
        fields.entry("arguments").and_modify(|arguments| *arguments = json!({}));
        fields.shift_remove("reason");
        format!("{stage}\n").into_bytes()
    })
}

/// Returns another conversation's record without what it has recalled or found of the deleted one.
pub fn without_quotes(record: &[u8], deleted: &ConversationId, entries: &[Entry]) -> Vec<u8> {
    without_search_hits(&without_recalled(record, deleted), deleted, entries)
}

fn without_recalled(record: &[u8], deleted: &ConversationId) -> Vec<u8> {
    map_lines(record, |line| {
        let entry = memchr::memmem::find(line, deleted.as_bytes())
            .and_then(|_| serde_json::from_slice::<Entry>(line).ok());
        let Some(mut entry) = entry else { return line.to_vec() };
        let Kind::Recalled { quotes } = &mut entry.kind else { return line.to_vec() };
        for quote in quotes.iter_mut().filter(|quote| quote.conversation.as_ref() == Some(deleted)) {
            quote.text = "[deleted]".into();
        }
        format!("{}\n", json!(entry)).into_bytes()
    })
}

fn without_search_hits(record: &[u8], deleted: &ConversationId, entries: &[Entry]) -> Vec<u8> {
    const COMPARED_CHARS: usize = 80;
    let dated_text = |entry: &Entry| match &entry.kind {
        Kind::User { text, .. } | Kind::Assistant { text, .. } => {
            Some((entry.time.strftime("%Y-%m-%d").to_string(), text.replace('\n', " ")))
        }
        _ => None,
    };
    let messages: Vec<_> = entries.iter().filter_map(dated_text).collect();
    let address = Quote::address_of(deleted);
    let is_quote = |hit: &&str| {
        let (source, excerpt) = hit.split_once("] ").unwrap_or_default();
        let start: String = excerpt.trim_start_matches('…').chars().take(COMPARED_CHARS).collect();
        // A result in format 1 has no address, so it is known by its day and its words.
        let is_same = |(day, text): &(String, String)| {
            source.ends_with(day) && text.contains(start.trim_end_matches('…'))
        };
        source.contains(&address) || messages.iter().any(is_same)
    };
    map_lines(record, |line| {
        if memchr::memmem::find(line, br#""name":"memory""#).is_none() {
            return line.to_vec();
        }
        let Ok(mut entry) = serde_json::from_slice::<Value>(line) else { return line.to_vec() };
        let output = entry["output"].as_str().unwrap_or_default();
        if !output.lines().any(|hit| is_quote(&hit)) {
            return line.to_vec();
        }
        let kept = output.lines().map(|hit| if is_quote(&hit) { "[deleted]" } else { hit });
        entry["output"] = kept.collect::<Vec<_>>().join("\n").into();
        format!("{entry}\n").into_bytes()
    })
}

fn clear_chat_history(folder: &Folder, entries: &[Entry]) -> io::Result<()> {
    // Escape the messages as rustyline does in its history file.
    let history_line = |entry: &Entry| match &entry.kind {
        Kind::User { text, .. } => Some(text.trim().replace('\\', "\\\\").replace('\n', "\\n").into_bytes()),
        _ => None,
    };
    let messages: HashSet<_> = entries.iter().filter_map(history_line).collect();
    rewrite_lines(&folder.state("chat-history"), |line| {
        if messages.contains(line.trim_ascii()) { Vec::new() } else { line.to_vec() }
    })
}

/// Removes the saved outputs of the conversation's shell commands that were too long for the model.
fn remove_outputs(folder: &Folder, entries: &[Entry]) -> io::Result<()> {
    let is_named = |file: &&std::path::PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        entries
            .iter()
            .any(|entry| matches!(&entry.kind, Kind::ToolResult(result) if result.output.contains(&*name)))
    };
    disk::children(&folder.state("outputs"))?.iter().filter(is_named).try_for_each(|file| disk::remove(file))
}

fn map_lines(all: &[u8], change: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    all.split_inclusive(|byte| *byte == b'\n').flat_map(change).collect()
}

fn rewrite_lines(file: &Path, change: impl Fn(&[u8]) -> Vec<u8>) -> io::Result<()> {
    rewrite(file, |old| map_lines(old, &change))
}

fn rewrite(file: &Path, change: impl Fn(&[u8]) -> Vec<u8>) -> io::Result<()> {
    let Some(old) = disk::optional(fs::read(file)).at(file)? else { return Ok(()) };
    let new = change(&old);
    if new == old {
        return Ok(());
    }
    // Keep the modification time, since conversations are ordered by it.
    disk::replace_keeping_time(file, new)
}
