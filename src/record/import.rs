//! Talk from elsewhere, as a record.

use jiff::Timestamp;

use crate::protocol::{Entry, Error, ImportedMessage, Kind, Result, TurnOutcome, new_id};

/// Each of the person's messages begins a turn. A message without a time has that of the one before.
pub fn entries(messages: Vec<ImportedMessage>, now: Timestamp) -> Result<Vec<Entry>> {
    if messages.is_empty() {
        return Err(Error::InvalidArgument("there is no message to import".into()));
    }
    let mut time = messages.iter().find_map(|message| message.time).unwrap_or(now);
    let (mut turn, mut entries) = (new_id("turn"), Vec::new());
    for ImportedMessage { role, content: text, name, time: stated } in messages {
        time = stated.unwrap_or(time);
        let kind = match role.as_str() {
            "user" => Kind::User { text, name },
            "assistant" => Kind::Assistant { text, name, partial: false },
            // Another program's prompts and results are not orders to this agent.
            other => Kind::Outside { source: format!("imported {other} message"), text },
        };
        if role == "user" {
            turn = new_id("turn");
        }
        entries.push(Entry { id: new_id("message"), time, turn: turn.clone(), kind });
    }
    let kind = Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() };
    entries.push(Entry { id: new_id("message"), time, turn, kind });
    Ok(entries)
}
