//! Converts imported messages into record entries.

use jiff::Timestamp;

use super::upgrade::Inference;
use crate::base::protocol::{Entry, Error, Kind, Result, TurnId, TurnOutcome, new_id};

/// Builds the entries.
/// Each user message starts a turn, and a message without a time takes the previous one's.
pub fn entries(messages: Vec<(Option<Timestamp>, Kind)>, now: Timestamp) -> Result<Vec<Entry>> {
    if messages.is_empty() {
        return Err(Error::InvalidArgument("there is no message to import".into()));
    }
    let mut time = messages.iter().find_map(|(time, _)| *time).unwrap_or(now);
    let mut turn = TurnId::generate();
    let mut entries = Vec::new();
    let mut inference = Inference::default();
    let end = Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() };
    for (given_time, kind) in messages.into_iter().chain([(None, end)]) {
        time = given_time.unwrap_or(time);
        if matches!(kind, Kind::User { .. }) {
            turn = TurnId::generate();
        }
        let provenance = inference.next(&kind);
        entries.push(Entry { id: new_id("message"), time, turn: turn.clone(), kind, provenance });
    }
    Ok(entries)
}
