//! Turns as a pass reads them: who said what, and which calls were made with what end. Tools' output
//! and attached text are left out, so that a stranger's words do not reach memory this way.

use jiff::ZonedDateTime;

use crate::agent::{Agent, Ended};
use crate::protocol::{Entry, Kind, Result, TurnOutcome, short_id, wire_name};
use crate::record::touches_private;
use crate::sensorium::Cited;
use crate::text;

const LONGEST_MESSAGE: usize = 2000;

#[derive(Default)]
pub struct Batch {
    pub turns: Vec<Ended>,
    pub text: String,
    pub messages: Vec<Cited>,
    pub outside: Vec<String>,
}

/// The oldest of `unread` that fit in `room` bytes, and at least one.
pub async fn batch(agent: &Agent, unread: &[Ended], room: usize, now: &ZonedDateTime) -> Result<Batch> {
    let (mut batch, mut entries) = (Batch::default(), Vec::new());
    for ended in unread {
        if entries.iter().all(|entry: &Entry| entry.turn != ended.turn) {
            entries = agent.entries_since(&ended.conversation, &ended.turn).await?;
        }
        let turn: Vec<_> = entries.iter().filter(|entry| entry.turn == ended.turn).cloned().collect();
        // What a pass notes is synced, and its model may be another provider's.
        let turn = if touches_private(&turn) { &[] } else { &turn[..] };
        let text = render(turn, LONGEST_MESSAGE.min(room / 8), now);
        if !batch.turns.is_empty() && batch.text.len() + text.len() > room {
            break;
        }
        batch.text += &text::clip(&text, room);
        batch.messages.extend(turn.iter().filter_map(|entry| cite(entry, now)));
        batch.outside.extend(outside_sources(turn));
        batch
            .turns
            .push(Ended { messages: if turn.is_empty() { 0 } else { ended.messages }, ..ended.clone() });
    }
    Ok(batch)
}

/// The last of these entries that fit, and the outside text that they had read.
pub fn glimpse(entries: &[Entry], room: usize, now: &ZonedDateTime) -> (String, Vec<String>) {
    // A turn whose start is cut off may have read private memory there.
    let whole = entries.chunk_by(|a, b| a.turn == b.turn).filter(|turn| {
        matches!(turn[0].kind, Kind::Thought { .. })
            || turn.iter().any(|entry| matches!(entry.kind, Kind::User { .. }))
    });
    let (mut text, mut outside) = (String::new(), Vec::new());
    for turn in whole.filter(|turn| !touches_private(turn)).collect::<Vec<_>>().into_iter().rev() {
        let more = render(turn, room / 4, now);
        if text.len() + more.len() > room {
            break;
        }
        text.insert_str(0, &more);
        outside.extend(outside_sources(turn));
    }
    (text, outside)
}

fn outside_sources(turn: &[Entry]) -> impl Iterator<Item = String> {
    turn.iter().filter_map(|entry| match &entry.kind {
        Kind::Outside { source, .. } => Some(source.clone()),
        Kind::ToolResult(result) => result.outside.clone(),
        _ => None,
    })
}

fn cite(entry: &Entry, now: &ZonedDateTime) -> Option<Cited> {
    let is_persons = matches!(entry.kind, Kind::User { .. });
    (is_persons || matches!(entry.kind, Kind::Assistant { .. })).then(|| Cited {
        id: short_id(&entry.id).to_owned(),
        time: entry.time.to_zoned_datetime(now.time_zone().clone()),
        is_persons,
    })
}

/// A line an entry. Line ends inside one become spaces, so that no message can pose as another.
fn render(turn: &[Entry], longest: usize, now: &ZonedDateTime) -> String {
    let flat = |text: &str, longest| text::clip(text.trim(), longest).replace('\n', " ");
    let line = |(index, entry): (usize, &Entry)| {
        let id = short_id(&entry.id);
        Some(match &entry.kind {
            Kind::User { text, .. } => {
                format!("[{id}] Person, {}: {}\n", crate::clock::spoken(entry.time, now), flat(text, longest))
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
