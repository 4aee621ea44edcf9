//! Makes a history acceptable to a server, whichever models wrote it. Servers reject a whole request for one
//! bad call.

use std::collections::{HashSet, VecDeque};

use crate::base::disk;
use crate::base::protocol::{Call, Dialect, Object};
use crate::bifrost::quirks::{Quirk, Quirks};
use crate::bifrost::request::{Message, Request, is_name_character};

/// OpenAI's limit.
const MAX_ID_LENGTH: usize = 40;
const MAX_NAME_LENGTH: usize = 64;
/// Mistral accepts only ids of this many letters and digits.
const SHORT_ID_LENGTH: usize = 9;

/// Returns the request's messages, with valid calls, and without reasoning that the server cannot read. Each
/// message depends only on those before it, so a cached prefix stays the same.
pub fn history(request: &Request, dialect: Dialect, quirks: &Quirks) -> Vec<Message> {
    let mut history = request.messages.clone();
    let mut used_ids = HashSet::new();
    let mut unanswered = VecDeque::new();
    for message in &mut history {
        match message {
            Message::User { .. } => {}
            Message::Assistant { reasoning, calls, .. } => {
                reasoning.take_if(|it| it.dialect != dialect || quirks.has_rejected(it));
                for call in calls {
                    repair_call(call);
                    while !is_valid_id(&call.call_id, dialect, quirks) || used_ids.contains(&call.call_id) {
                        let seed = format!("{} {}", used_ids.len(), call.call_id);
                        call.call_id = disk::sha256_hex(seed.as_bytes());
                        call.call_id.truncate(SHORT_ID_LENGTH);
                    }
                    used_ids.insert(call.call_id.clone());
                    unanswered.push_back(call.call_id.clone());
                }
            }
            // Results come in the order of their calls.
            Message::Tool { call_id, .. } => *call_id = unanswered.pop_front().unwrap_or_default(),
        }
    }
    history
}

fn repair_call(call: &mut Call) {
    call.name = call.name.chars().filter(|c| is_name_character(*c)).take(MAX_NAME_LENGTH).collect();
    if call.name.is_empty() {
        call.name = "unnamed".into();
    }
    if serde_json::from_str::<Object>(&call.arguments).is_err() {
        call.arguments = "{}".into();
    }
}

fn is_valid_id(id: &str, dialect: Dialect, quirks: &Quirks) -> bool {
    if quirks.has(Quirk::ShortCallIds) {
        return id.len() == SHORT_ID_LENGTH && id.chars().all(|c| c.is_ascii_alphanumeric());
    }
    // Kimi needs its own ids back, such as `functions.body:0`, so `chat` keeps any characters.
    (1..=MAX_ID_LENGTH).contains(&id.len()) && (dialect == Dialect::Chat || id.chars().all(is_name_character))
}
