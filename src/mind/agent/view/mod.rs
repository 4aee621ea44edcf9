//! Converts record entries to the messages of a model request.
//!
//! Whatever the record holds, the result is well formed: it starts with a user message, and every call is
//! followed by exactly one result.

use super::carryover;
use crate::base::protocol::{Call, CallResult, Entry, Kind, Reasoning, ReflexRun, TurnOutcome};
use crate::base::text;
use crate::bifrost::{Message, Picture};
use crate::store::record::Tail;

const RAISED_HAND: &str = "The person has raised a hand: they may want to speak. \
    Pause and hand over to them, unless you judge it better to finish first.";
const SURFACED: &str = "This thought of yours, from the background, was shown to the person:";
const RECALLED: &str =
    "From your memory, oldest first, in case it helps. Where two of these disagree, the later one holds.";
const RESULT_PICTURES: &str = "These pictures came with the results above.";
const DROPPED: &str = "[This result was dropped to free the window.]";
const INVALID_CALL: &str = "This call was not run.";
const NO_RESULT: &str = "Outcome unknown: no result was recorded.";
/// Clipping an entry below this would leave nothing to read.
const MIN_CLIP_BYTES: usize = 160;

/// Returns the messages for `model`, and the size to which long entries were clipped to fit in `room`.
pub fn messages(tail: &Tail, model: &str, room: usize) -> (Vec<Message>, usize) {
    let carried = tail
        .carryover
        .as_ref()
        .filter(|carryover| carryover.left_out > 0)
        .map(|carryover| wrap("context", "earlier", &carryover::render(carryover)));
    let mut clip = usize::MAX;
    loop {
        let messages = build(&tail.entries, carried.clone(), model, clip);
        if bytes(&messages) <= room || clip <= MIN_CLIP_BYTES {
            return (messages, clip);
        }
        clip = (clip.min(room) / 4 * 3).max(MIN_CLIP_BYTES);
    }
}

pub fn whole(tail: &Tail, model: &str) -> Vec<Message> {
    messages(tail, model, usize::MAX).0
}

/// Returns the size in bytes of the whole tail as messages.
pub fn size(tail: &Tail) -> usize {
    bytes(&whole(tail, ""))
}

/// Returns how many entries to drop so that the rest fit in `keep` bytes. Only whole turns go, so that no
/// call loses its result. The last turn always stays, as does the message that a retry will answer.
pub fn turns_to_drop(entries: &[Entry], keep: usize) -> usize {
    let mut size = 0;
    let mut dropped = entries.len();
    // A turn that begins with an app's results belongs to the one that made the calls.
    let is_same_turn = |a: &Entry, b: &Entry| a.turn == b.turn || matches!(b.kind, Kind::ToolResult(_));
    for (age, turn) in entries.chunk_by(is_same_turn).rev().enumerate() {
        size += bytes(&build(turn, None, "", usize::MAX));
        if age > 0 && size > keep {
            break;
        }
        dropped -= turn.len();
    }
    let last_message = entries
        .iter()
        .rfind(|entry| matches!(entry.kind, Kind::User { .. } | Kind::Assistant { .. } | Kind::Reflex(_)));
    let unanswered = last_message.filter(|entry| matches!(entry.kind, Kind::User { .. }));
    let unanswered_turn_start =
        unanswered.and_then(|message| entries.iter().position(|entry| entry.turn == message.turn));
    unanswered_turn_start.map_or(dropped, |start| start.min(dropped))
}

pub fn bytes(messages: &[Message]) -> usize {
    messages.iter().map(Message::bytes).sum()
}

fn build(entries: &[Entry], opening: Option<String>, model: &str, clip: usize) -> Vec<Message> {
    let mut view = Builder { inputs: opening.into_iter().map(Input::from).collect(), ..Builder::default() };
    let cut = |text: &str| text::clip(text, clip).into_owned();
    let mut is_own_reasoning = true;
    let drops_results =
        |entry: &Entry| matches!(&entry.kind, Kind::Compaction(compaction) if compaction.drops_results);
    let dropped_until = entries.iter().rposition(drops_results).unwrap_or(0);
    for (index, entry) in entries.iter().enumerate() {
        match &entry.kind {
            Kind::User { text, .. } => view.add_input(cut(text)),
            Kind::Context { source, text } => view.add_input(wrap("context", source, &cut(text))),
            Kind::Outside { source, text, .. } => {
                let text = wrap("outside", source, &cut(text));
                view.add_input(Input { text, pictures: pictures(&entry.kind) });
            }
            Kind::Thought { source, text, .. } => {
                let tag = if entry.provenance.is_outside() { "outside" } else { "context" };
                view.add_input(wrap(tag, source, &format!("{SURFACED}\n{}", cut(text))));
            }
            Kind::Recalled { quotes } => {
                let tag = if entry.provenance.is_outside() { "outside" } else { "context" };
                let lines: Vec<_> = quotes.iter().map(ToString::to_string).collect();
                view.add_before_message(wrap(
                    tag,
                    "recall",
                    &cut(&format!("{RECALLED}\n{}", lines.join("\n"))),
                ));
            }
            Kind::Reflex(run) => {
                view.add_to_last_input(&wrap("context", "reflex", &cut(&render_reflex(run))));
            }
            Kind::RaisedHand => view.add_input(wrap("context", "raised_hand", RAISED_HAND)),
            Kind::Step(step) => {
                view.begin_reply(step.unread);
                // Send reasoning only to the model that wrote it, since another provider may reject unknown
                // fields.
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
                    let is_large = result.output.len() > MIN_CLIP_BYTES || !result.media.is_empty();
                    *slot = Some(if index < dropped_until && is_large {
                        DROPPED.to_owned().into()
                    } else {
                        Input { text: render_result(result, clip), pictures: pictures(&entry.kind) }
                    });
                }
            }
            // The model must know of a correction, or it would repeat its claim.
            Kind::Finished { outcome: TurnOutcome::Completed, detail } if !detail.is_empty() => {
                view.add_input(wrap("context", "last_turn", &format!("The person was told: {detail}")));
            }
            Kind::Reasoning(_)
            | Kind::Notice { .. }
            | Kind::Prompt { .. }
            | Kind::Title { .. }
            | Kind::View(_)
            | Kind::Compaction(_)
            | Kind::Finished { .. }
            | Kind::Unknown(_) => {}
        }
    }
    view.begin_reply(0);
    view.messages
}

fn render_reflex(ReflexRun { said, method, arguments, done, .. }: &ReflexRun) -> String {
    let cause = if said.is_empty() {
        "That message was".into()
    } else {
        format!("The person said {said:?}. That was")
    };
    let outcome = if *done { "it is done" } else { "it did not work" };
    format!("{cause} carried out without you, as {method} {arguments}, and {outcome}.")
}

fn render_result(result: &CallResult, clip: usize) -> String {
    let output = text::clip(&result.output, clip).into_owned();
    if let Some(source) = &result.outside {
        return wrap("outside", source, &output);
    }
    if result.invalid {
        return format!("{}\n\n{output}", wrap("context", "invalid_call", INVALID_CALL));
    }
    output
}

fn pictures(kind: &Kind) -> Vec<Picture> {
    kind.pictures().map(|blob| Picture { blob: blob.clone(), base64: "".into() }).collect()
}

/// Something for the model to read: a part of a user message, or a call's result.
struct Input {
    text: String,
    pictures: Vec<Picture>,
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self { text, pictures: Vec::new() }
    }
}

#[derive(Default)]
struct Builder {
    messages: Vec<Message>,
    /// The parts of the next user message.
    inputs: Vec<Input>,
    reply: Option<Reply>,
    /// Whether an input came after `reply`. Further model output then starts a new reply, even without a
    /// `Step`.
    has_input_after_reply: bool,
}

#[derive(Default)]
struct Reply {
    text: String,
    reasoning: Option<Reasoning>,
    calls: Vec<(Call, Option<Input>)>,
}

impl Builder {
    fn add_input(&mut self, input: impl Into<Input>) {
        self.inputs.push(input.into());
        self.has_input_after_reply = true;
    }

    /// Appends to the last input. A separate one would make `Step::unread`, which does not count this text, point at
    /// the wrong input.
    fn add_to_last_input(&mut self, text: &str) {
        match self.inputs.last_mut() {
            Some(last) => join(&mut last.text, text),
            None => self.add_input(text.to_owned()),
        }
    }

    /// Adds an input before the last one, so that the user's words are what the model reads last.
    fn add_before_message(&mut self, text: String) {
        self.inputs.insert(self.inputs.len().saturating_sub(1), text.into());
        self.has_input_after_reply = true;
    }

    /// Starts a new reply. The last `unread` inputs arrived while the model was writing it, so they go after
    /// it.
    fn begin_reply(&mut self, unread: usize) {
        if let Some(reply) = self.reply.replace(Reply::default()) {
            self.push_reply(reply);
        }
        self.has_input_after_reply = false;
        let read: Vec<_> = self.inputs.drain(..self.inputs.len().saturating_sub(unread)).collect();
        for input in read {
            match self.messages.last_mut() {
                Some(Message::User { text, pictures }) => {
                    join(text, &input.text);
                    pictures.extend(input.pictures);
                }
                _ => self.messages.push(Message::User { text: input.text, pictures: input.pictures }),
            }
        }
    }

    fn reply(&mut self) -> &mut Reply {
        if self.has_input_after_reply || self.reply.is_none() {
            self.begin_reply(0);
        }
        self.reply.get_or_insert_default()
    }

    fn push_reply(&mut self, Reply { mut text, reasoning, calls }: Reply) {
        if text.trim().is_empty() && calls.is_empty() {
            return;
        }
        if self.messages.is_empty() {
            self.messages.push(Message::user(wrap("context", "start", "The conversation begins.")));
        }
        // Some chat templates reject two assistant messages in a row.
        if let Some(Message::Assistant { text: mut earlier, .. }) =
            self.messages.pop_if(|last| matches!(last, Message::Assistant { .. }))
        {
            join(&mut earlier, &text);
            text = earlier;
        }
        let (calls, results): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let ids: Vec<_> = calls.iter().map(|call| call.call_id.clone()).collect();
        self.messages.push(Message::Assistant { text, reasoning, calls });
        let mut pictures = Vec::new();
        for (call_id, result) in ids.into_iter().zip(results) {
            let result = result.unwrap_or_else(|| NO_RESULT.to_owned().into());
            self.messages.push(Message::Tool { call_id, output: result.text });
            pictures.extend(result.pictures);
        }
        // Most servers take pictures only in a user message.
        if !pictures.is_empty() {
            self.messages.push(Message::User { text: wrap("outside", "results", RESULT_PICTURES), pictures });
        }
    }
}

fn join(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(more);
}

/// Wraps `text` in a tag, escaped so that it cannot open or close a `context` or `outside` tag.
pub fn wrap(tag: &str, source: &str, text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, piece) in text.split('<').enumerate() {
        let name = piece.trim_start_matches(['/', ' ']).get(..7).unwrap_or_default();
        let is_reserved = ["context", "outside"].iter().any(|reserved| name.eq_ignore_ascii_case(reserved));
        if index > 0 {
            escaped.push_str(if is_reserved { "&lt;" } else { "<" });
        }
        escaped.push_str(piece);
    }
    let source = source.replace(['"', '<', '>', '\n'], " ");
    format!("<{tag} source=\"{source}\">{escaped}</{tag}>")
}

#[cfg(test)]
mod dialect_tests;
#[cfg(test)]
mod tests;
