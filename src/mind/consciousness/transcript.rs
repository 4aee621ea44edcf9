//! Renders turns as a transcript for a pass: the messages, and each tool call with its outcome. Tool output
//! and attachments are left out, so that untrusted text cannot reach memory this way.

use jiff::ZonedDateTime;

use crate::base::protocol::{
    Content, Entry, Kind, Pass, Provenance, Result, TurnOutcome, short_id, wire_name,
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
    for ended in unread {
        if entries.iter().all(|entry: &Entry| entry.turn != ended.turn) {
            entries = records.entries_since(&ended.conversation, &ended.turn).await?;
        }
        let turn: Vec<_> = entries.iter().filter(|entry| entry.turn == ended.turn).cloned().collect();
        let turn = &readable(turn, pass);
        let text = render(turn, MAX_MESSAGE_LENGTH.min(room / 8), now);
        if !batch.turns.is_empty() && batch.text.len() + text.len() > room {
            break;
        }
        batch.text += &text::clip(&text, room);
        batch.messages.extend(turn.iter().filter_map(|entry| cite(entry, now)));
        batch.provenance.join(&record::provenance(turn));
        batch.turns.push(FinishedTurn {
            messages: if turn.is_empty() { 0 } else { ended.messages },
            ..ended.clone()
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
pub fn glimpse(entries: &[Entry], room: usize, now: &ZonedDateTime) -> Content {
    // Skip a turn whose start is cut off, since it may have read private memory in the missing part.
    let whole = entries.chunk_by(|a, b| a.turn == b.turn).filter(|turn| {
        matches!(turn[0].kind, Kind::Thought { .. })
            || turn.iter().any(|entry| matches!(entry.kind, Kind::User { .. }))
    });
    let mut text = String::new();
    let mut provenance = Provenance::default();
    for turn in
        whole.filter(|turn| !record::provenance(turn).is_private()).collect::<Vec<_>>().into_iter().rev()
    {
        let more = render(turn, room / 4, now);
        if text.len() + more.len() > room {
            break;
        }
        text.insert_str(0, &more);
        provenance.join(&record::provenance(turn));
    }
    Content::new(text, provenance)
}

fn cite(entry: &Entry, now: &ZonedDateTime) -> Option<SourceMessage> {
    let is_persons = matches!(entry.kind, Kind::User { .. });
    (is_persons || matches!(entry.kind, Kind::Assistant { .. })).then(|| SourceMessage {
        id: short_id(&entry.id).to_owned(),
        time: entry.time.to_zoned_datetime(now.time_zone().clone()),
        is_persons,
    })
}

/// Renders one line per entry. Newlines inside an entry become spaces, so that no message can pose as
/// another.
fn render(turn: &[Entry], longest: usize, now: &ZonedDateTime) -> String {
    let flat = |text: &str, longest| text::clip(text.trim(), longest).replace('\n', " ");
    let line = |(index, entry): (usize, &Entry)| {
        let id = short_id(&entry.id);
        Some(match &entry.kind {
            Kind::User { text, .. } => {
                format!(
                    "[{id}] Person, {}: {}\n",
                    crate::base::clock::spoken(entry.time, now),
                    flat(text, longest)
                )
            }
            Kind::Assistant { text, .. } if entry.provenance.is_outside() => {
                format!("[{id}] Agent, after outside text: {}\n", flat(text, longest))
            }
            Kind::Assistant { text, .. } => format!("[{id}] Agent: {}\n", flat(text, longest)),
            Kind::Thought { text, .. } => format!("Surfaced: {}\n", flat(text, longest)),
            Kind::ToolCall(call) => {
                let result = turn[index..].iter().find_map(|later| match &later.kind {
                    Kind::ToolResult(result) if result.call_id == call.call_id => Some(result),
                    _ => None,
                });
                let end = match result {
                    Some(result) if result.is_error => "failed",
                    Some(result) if result.output.starts_with(r#"{"status":"unconfirmed""#) => "unconfirmed",
                    Some(_) => "done",
                    None => "no result",
                };
                format!(
                    "Agent calls {} {}: {end}\n",
                    flat(&call.name, 40),
                    flat(&call.arguments, longest.min(300))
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
