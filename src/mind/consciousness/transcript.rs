//! Renders turns as a transcript for a pass: the messages, and each tool call with its outcome. Tool output
//! and attachments are left out, so that untrusted text cannot reach memory this way.

use jiff::ZonedDateTime;

use crate::base::protocol::{
    ActionStatus, Content, Entry, Kind, Pass, Provenance, Result, TurnOutcome, short_id, wire_name,
};
use crate::base::text;
use crate::mind::agent::{FinishedTurn, Records};
use crate::mind::sensorium::SourceMessage;
use crate::store::record;

const MAX_MESSAGE_LENGTH: usize = 2000;

#[derive(Default)]
pub struct Batch {
    pub turns: Vec<FinishedTurn>,
    pub text: String,
    pub messages: Vec<SourceMessage>,
    pub provenance: Provenance,
}

/// Returns the transcript of the oldest `unread` turns that fit in `room` bytes, and of at least one.
pub async fn batch(
    records: &Records,
    pass: Pass,
    unread: &[FinishedTurn],
    room: usize,
    now: &ZonedDateTime,
) -> Result<Batch> {
    let mut batch = Batch::default();
    let mut entries = Vec::new();
    for finished in unread {
        if entries.iter().all(|entry: &Entry| entry.turn != finished.turn) {
            entries = records.entries_since(&finished.conversation, &finished.turn).await?;
        }
        let turn: Vec<_> = entries.iter().filter(|entry| entry.turn == finished.turn).cloned().collect();
        let turn = &readable(turn, pass);
        let text = render(turn, MAX_MESSAGE_LENGTH.min(room / 8), now);
        if !batch.turns.is_empty() && batch.text.len() + text.len() > room {
            break;
        }
        batch.text += &text::clip(&text, room);
        batch.messages.extend(turn.iter().filter_map(|entry| source_message(entry, now)));
        batch.provenance.join(&record::provenance(turn));
        batch.turns.push(FinishedTurn {
            messages: if turn.is_empty() { 0 } else { finished.messages },
            ..finished.clone()
        });
    }
    Ok(batch)
}

fn readable(mut turn: Vec<Entry>, pass: Pass) -> Vec<Entry> {
    // Skip private turns: a pass's notes are synced, and its model may be on another provider.
    if record::provenance(&turn).is_private() {
        return Vec::new();
    }
    // Reflection changes `system/` without asking, so it reads nothing that derives from an untrusted source.
    turn.retain(|entry| pass != Pass::Reflection || !entry.provenance.is_outside());
    turn
}

/// Returns the transcript of the last turns in `entries` that fit in `room` bytes.
pub fn recent_turns(entries: &[Entry], room: usize, now: &ZonedDateTime) -> Content {
    // Skip a turn whose start is cut off, since it may have read private memory in the missing part.
    let complete = entries.chunk_by(|a, b| a.turn == b.turn).filter(|turn| {
        matches!(turn[0].kind, Kind::Thought { .. })
            || turn.iter().any(|entry| matches!(entry.kind, Kind::User { .. }))
    });
    let mut text = String::new();
    let mut provenance = Provenance::default();
    let shareable: Vec<_> = complete.filter(|turn| !record::provenance(turn).is_private()).collect();
    for turn in shareable.into_iter().rev() {
        let rendered = render(turn, room / 4, now);
        if text.len() + rendered.len() > room {
            break;
        }
        text.insert_str(0, &rendered);
        provenance.join(&record::provenance(turn));
    }
    Content::new(text, provenance)
}

fn source_message(entry: &Entry, now: &ZonedDateTime) -> Option<SourceMessage> {
    let is_from_user = matches!(entry.kind, Kind::User { .. });
    (is_from_user || matches!(entry.kind, Kind::Assistant { .. })).then(|| SourceMessage {
        id: short_id(&entry.id).to_owned(),
        time: entry.time.to_zoned_datetime(now.time_zone().clone()),
        is_from_user,
    })
}

/// Renders one line per entry. Newlines inside an entry become spaces, so that no message can pose as
/// another.
fn render(turn: &[Entry], max_length: usize, now: &ZonedDateTime) -> String {
    let one_line = |text: &str, max_length| text::clip(text.trim(), max_length).replace('\n', " ");
    let line = |(index, entry): (usize, &Entry)| {
        let id = short_id(&entry.id);
        Some(match &entry.kind {
            Kind::User { text, .. } => {
                format!(
                    "[{id}] Person, {}: {}\n",
                    crate::base::clock::format_time(entry.time, now),
                    one_line(text, max_length)
                )
            }
            Kind::Assistant { text, .. } if entry.provenance.is_outside() => {
                format!("[{id}] Agent, after outside text: {}\n", one_line(text, max_length))
            }
            Kind::Assistant { text, .. } => format!("[{id}] Agent: {}\n", one_line(text, max_length)),
            Kind::Thought { text, .. } => format!("Surfaced: {}\n", one_line(text, max_length)),
            Kind::ToolCall(call) => {
                let result = turn[index..].iter().find_map(|later| match &later.kind {
                    Kind::ToolResult(result) if result.call_id == call.call_id => Some(result),
                    _ => None,
                });
                let end = match result {
                    Some(result) if result.is_error => "failed",
                    Some(result) if result.status == Some(ActionStatus::Unconfirmed) => "unconfirmed",
                    Some(_) => "done",
                    None => "no result",
                };
                format!(
                    "Agent calls {} {}: {end}\n",
                    one_line(&call.name, 40),
                    one_line(&call.arguments, max_length.min(300))
                )
            }
            Kind::Finished { outcome, .. } if *outcome != TurnOutcome::Completed => {
                format!("The turn ended: {}\n", wire_name(outcome))
            }
            _ => return None,
        })
    };
    turn.iter().enumerate().filter_map(line).collect()
}
