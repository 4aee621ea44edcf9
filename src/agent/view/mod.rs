//! From the typed record to the messages of a request.
//!
//! Whatever the record holds, the result is well formed: it starts with a user message, and
//! every call is followed by exactly one result.

use crate::bifrost::Message;
use crate::protocol::{Call, Entry, Kind, Reasoning};
use crate::record::Tail;
use crate::text;

const RAISED_HAND: &str = "The person has raised a hand: they may want to speak. \
    Pause and hand over to them, unless you judge it better to finish first.";
const NO_RESULT: &str = "Outcome unknown: no result was recorded.";
/// Clipping an entry below this would leave nothing to read.
const SMALLEST_CLIP: usize = 160;

/// The messages for `model`, with long entries clipped if that is the only way into `room` bytes.
pub fn messages(tail: &Tail, model: &str, room: usize) -> Vec<Message> {
    let mut clip = usize::MAX;
    loop {
        let left_out = tail.view.as_ref().map(|view| {
            let count = view.left_out;
            wrap(
                "context",
                "window",
                &format!("{count} earlier messages no longer fit and are left out here."),
            )
        });
        let messages = build(&tail.entries, left_out, model, clip);
        if bytes(&messages) <= room || clip <= SMALLEST_CLIP {
            return messages;
        }
        clip = (clip.min(room) / 4 * 3).max(SMALLEST_CLIP);
    }
}

/// If the entries outgrow `room`, how many to leave out: whole turns, and enough of them that
/// the start then stays put, and cached, for a good while.
pub fn overflow(entries: &[Entry], model: &str, room: usize) -> usize {
    let turns = entries.chunk_by(|a, b| a.turn == b.turn);
    let sizes: Vec<_> =
        turns.map(|turn| (turn.len(), bytes(&build(turn, None, model, usize::MAX)))).collect();
    let mut size: usize = sizes.iter().map(|(_, bytes)| bytes).sum();
    if size <= room {
        return 0;
    }
    let mut dropped = 0;
    for (count, bytes) in &sizes[..sizes.len().saturating_sub(1)] {
        if size <= room / 5 * 3 {
            break;
        }
        (size, dropped) = (size - bytes, dropped + count);
    }
    dropped
}

fn bytes(messages: &[Message]) -> usize {
    messages.iter().map(Message::bytes).sum()
}

fn build(entries: &[Entry], opening: Option<String>, model: &str, clip: usize) -> Vec<Message> {
    let mut view = Builder { inputs: opening.into_iter().collect(), ..Builder::default() };
    let cut = |text: &str| text::clip(text, clip).into_owned();
    let mut is_own_reasoning = true;
    for entry in entries {
        match &entry.kind {
            Kind::User { text } => view.add_input(cut(text)),
            Kind::Context { source, text } => view.add_input(wrap("context", source, &cut(text))),
            Kind::Outside { source, text } => view.add_input(wrap("outside", source, &cut(text))),
            Kind::RaisedHand => view.add_input(wrap("context", "raised_hand", RAISED_HAND)),
            Kind::Step(step) => {
                view.begin_reply(step.unread);
                // Another provider may refuse fields that it does not know.
                is_own_reasoning = step.model == model;
            }
            Kind::Reasoning(reasoning) if is_own_reasoning => {
                view.reply().reasoning = Some(Reasoning { text: cut(&reasoning.text), ..reasoning.clone() });
            }
            Kind::Assistant { text, .. } => join(&mut view.reply().text, &cut(text)),
            Kind::ToolCall(call) => {
                view.reply().calls.push((Call { arguments: cut(&call.arguments), ..call.clone() }, None));
            }
            Kind::ToolResult(result) => {
                let mut calls = view.reply.iter_mut().flat_map(|reply| &mut reply.calls);
                if let Some((_, slot)) =
                    calls.find(|(call, slot)| call.call_id == result.call_id && slot.is_none())
                {
                    *slot = Some(cut(&result.output));
                }
            }
            Kind::Reasoning(_)
            | Kind::Notice { .. }
            | Kind::View(_)
            | Kind::Finished { .. }
            | Kind::Unknown(_) => {}
        }
    }
    view.begin_reply(0);
    view.messages
}

#[derive(Default)]
struct Builder {
    messages: Vec<Message>,
    /// What the next user message will hold.
    inputs: Vec<String>,
    reply: Option<Reply>,
    /// An input came after `reply`, so further speech is a new reply, even without a step.
    is_answered: bool,
}

#[derive(Default)]
struct Reply {
    text: String,
    reasoning: Option<Reasoning>,
    calls: Vec<(Call, Option<String>)>,
}

impl Builder {
    fn add_input(&mut self, text: String) {
        self.inputs.push(text);
        self.is_answered = true;
    }

    /// The last `unread` inputs came while the model was replying, so they go after its reply.
    fn begin_reply(&mut self, unread: usize) {
        if let Some(reply) = self.reply.replace(Reply::default()) {
            self.push_reply(reply);
        }
        self.is_answered = false;
        let read: Vec<_> = self.inputs.drain(..self.inputs.len().saturating_sub(unread)).collect();
        for input in read {
            match self.messages.last_mut() {
                Some(Message::User(text)) => join(text, &input),
                _ => self.messages.push(Message::User(input)),
            }
        }
    }

    fn reply(&mut self) -> &mut Reply {
        if self.is_answered || self.reply.is_none() {
            self.begin_reply(0);
        }
        self.reply.get_or_insert_default()
    }

    fn push_reply(&mut self, Reply { mut text, reasoning, calls }: Reply) {
        if text.trim().is_empty() && calls.is_empty() {
            return;
        }
        if self.messages.is_empty() {
            self.messages.push(Message::User(wrap("context", "start", "The conversation begins.")));
        }
        // Some templates refuse two replies in a row.
        if let Some(Message::Assistant { text: mut earlier, .. }) =
            self.messages.pop_if(|last| matches!(last, Message::Assistant { .. }))
        {
            join(&mut earlier, &text);
            text = earlier;
        }
        let (calls, outputs): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let results = calls.iter().zip(outputs).map(|(call, output)| Message::Tool {
            call_id: call.call_id.clone(),
            output: output.unwrap_or_else(|| NO_RESULT.into()),
        });
        let results: Vec<_> = results.collect();
        self.messages.push(Message::Assistant { text, reasoning, calls });
        self.messages.extend(results);
    }
}

fn join(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}

/// Nothing in `text` can close the tag or open one of ours.
fn wrap(tag: &str, source: &str, text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (index, piece) in text.split('<').enumerate() {
        let name = piece.trim_start_matches(['/', ' ']).get(..7).unwrap_or_default();
        let is_ours = ["context", "outside"].iter().any(|ours| name.eq_ignore_ascii_case(ours));
        if index > 0 {
            safe.push_str(if is_ours { "&lt;" } else { "<" });
        }
        safe.push_str(piece);
    }
    let source = source.replace(['"', '<', '>', '\n'], " ");
    format!("<{tag} source=\"{source}\">{safe}</{tag}>")
}

#[cfg(test)]
mod tests;
