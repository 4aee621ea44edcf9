//! Builds one model reply from the events of its stream, allowing for the differences between servers.

use serde_json::Value;

use super::constrained;
use super::dialect::{self, Decoder};
use super::error::{Error, ErrorResponse};
use super::event::{CallPart, Event};
use super::request::Action;
use super::think::{Split, ThinkTags};
use super::written::WrittenCalls;
use crate::base::protocol::{Call, Dialect, Object, Progress, Reasoning, Usage};

/// Some gateways drop the output limit, so a runaway reply is cut here too.
const MAX_REPLY_BYTES: usize = 1024 * 1024;
/// The size limit of reasoning details. They are encrypted or signed, so their size says little about tokens.
const MAX_DETAIL_BYTES: usize = 8 * MAX_REPLY_BYTES;
const MAX_CALLS: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    Progress(Progress),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The model finished its reply. Only then may its tool calls run.
    Complete,
    /// The output limit or the context window cut the reply off.
    Truncated,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// Whether an empty reply is a valid answer instead of an error.
    pub may_be_empty: bool,
    pub text: String,
    pub reasoning: Reasoning,
    pub calls: Vec<Call>,
    pub usage: Option<Usage>,
    /// Whether a call was written as text, which the server did not recognise as a call.
    pub has_written_call: bool,
    decoder: Decoder,
    /// The stream's `index` for each of `calls`.
    indexes: Vec<Option<u64>>,
    /// The size of what is kept only to be sent back. Text that is appended to a detail counts as reasoning.
    detail_bytes: usize,
    /// The size of a call that the server has yet to send whole.
    pending_bytes: usize,
    finish_reason: Option<String>,
    think: ThinkTags,
    /// It is set if the request has actions.
    constrained: Option<constrained::Reader>,
    written: WrittenCalls,
}

impl Reply {
    /// Prepares for a stream in `dialect`.
    pub(super) fn begin(&mut self, dialect: Dialect) {
        self.decoder = Decoder::new(dialect);
        self.reasoning.dialect = dialect;
    }

    pub(super) fn expect_one_of(&mut self, actions: Vec<Action>) {
        self.constrained = Some(constrained::Reader::new(actions));
    }

    /// Adds one chunk to the reply, and returns whether the model made progress.
    pub(super) fn absorb(
        &mut self,
        chunk: &Value,
        on: &mut impl FnMut(Delta),
    ) -> Result<bool, ErrorResponse> {
        let before = self.size();
        let mut is_reading = false;
        for event in self.decoder.decode(chunk) {
            match event {
                Event::Text(content) => {
                    let split = self.think.feed(&content);
                    self.add(&split, on);
                }
                Event::Reasoning(reasoning) => self.add(&Split { reasoning, text: String::new() }, on),
                Event::ReasoningField(field) => {
                    self.reasoning.field.get_or_insert_with(|| field.into());
                }
                Event::Detail(detail) => self.add_detail(detail),
                Event::Fields(fields) => {
                    self.detail_bytes += merge_fields(&mut self.reasoning.message_fields, fields);
                }
                Event::Call(part) => self.add_call(part),
                Event::Pending(bytes) => self.pending_bytes += bytes,
                Event::Usage(usage) => self.usage = Some(usage),
                Event::Progress(progress) => {
                    is_reading = true;
                    on(Delta::Progress(progress));
                }
                Event::Finish(reason) => {
                    self.finish_reason.get_or_insert(reason);
                }
                Event::Failure(body) => return Err(ErrorResponse::in_stream(body)),
            }
        }
        Ok(is_reading || self.size() != before)
    }

    fn add(&mut self, split: &Split, on: &mut impl FnMut(Delta)) {
        // D-Bus cannot carry a NUL.
        let reasoning = split.reasoning.replace('\0', "");
        if !reasoning.is_empty() {
            self.reasoning.text.push_str(&reasoning);
            on(Delta::Reasoning(reasoning));
        }
        let spoken = self.constrained.as_mut().map(|reader| reader.feed(&split.text));
        let text = self.written.feed(&spoken.as_ref().unwrap_or(&split.text).replace('\0', ""));
        self.say(text, on);
    }

    fn say(&mut self, text: String, on: &mut impl FnMut(Delta)) {
        if !text.is_empty() {
            self.text.push_str(&text);
            on(Delta::Text(text));
        }
    }

    /// Adds a block, or a fragment of the last one. Details must be sent back as whole blocks.
    fn add_detail(&mut self, detail: Value) {
        self.pending_bytes = 0;
        let is_continued = |last: &&mut Value| {
            let is_streamed =
                ["reasoning.text", "reasoning.summary"].iter().any(|kind| last["type"] == *kind);
            is_streamed && last["type"] == detail["type"] && last["index"] == detail["index"]
        };
        let Some(block) = self.reasoning.details.last_mut().filter(is_continued) else {
            self.detail_bytes += detail.to_string().len();
            return self.reasoning.details.push(detail);
        };
        for (key, value) in detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), &mut block[key], value) {
                ("text" | "summary", Value::String(text), Value::String(more)) => text.push_str(more),
                (_, slot, _) => *slot = value.clone(),
            }
        }
    }

    fn add_call(&mut self, part: CallPart) {
        // One chunk can hold any number of calls. Stop at one over the limit, which gets the reply cut.
        if self.calls.len() > MAX_CALLS {
            return;
        }
        let latest = self.indexes.iter().rposition(|known| part.index.is_none() || *known == part.index);
        let continued = latest.filter(|at| !starts_new_call(&part, &self.calls[*at]));
        let at = continued.unwrap_or_else(|| {
            self.indexes.push(part.index);
            self.calls.push(Call::default());
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.call_id.is_empty() {
            call.call_id = part.id;
        }
        if call.name.is_empty() {
            call.name = part.name;
        }
        match part.arguments {
            Value::Null => {}
            Value::String(more) => call.arguments.push_str(&more),
            whole => call.arguments = whole.to_string(),
        }
        if !part.fields.is_empty() {
            let call_fields = &mut self.reasoning.call_fields;
            call_fields.resize_with(call_fields.len().max(at + 1), Object::new);
            self.detail_bytes += merge_fields(&mut call_fields[at], part.fields);
        }
    }

    /// Returns how many bytes the model has written.
    pub fn size(&self) -> usize {
        let calls: usize = self.calls.iter().map(|call| 1 + call.name.len() + call.arguments.len()).sum();
        let action = self.constrained.as_ref().map_or(0, constrained::Reader::pending_bytes);
        let held_back = self.pending_bytes + self.written.pending_bytes() + action;
        self.text.len() + self.reasoning.text.len() + self.reasoning.details.len() + calls + held_back
    }

    pub(super) fn has_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Ends a reply that has run far past `max_tokens`, and returns whether it did so.
    pub(super) fn cut_if_runaway(&mut self, max_tokens: Option<u32>) -> bool {
        const MAX_BYTES_PER_TOKEN: usize = 8;
        let max = max_tokens.map_or(MAX_REPLY_BYTES, |tokens| tokens as usize * MAX_BYTES_PER_TOKEN);
        let is_runaway = self.size() - self.pending_bytes + self.think.pending_bytes()
            > max.min(MAX_REPLY_BYTES)
            || self.calls.len() > MAX_CALLS
            || self.detail_bytes + self.pending_bytes > MAX_DETAIL_BYTES;
        if is_runaway {
            self.finish_reason = Some("length".into());
        }
        is_runaway
    }

    /// Closes the reply when the stream ends. `received_done` is whether the server sent `[DONE]`.
    pub(super) fn end(&mut self, received_done: bool, on: &mut impl FnMut(Delta)) -> Result<Ending, Error> {
        let rest = self.think.finish();
        self.add(&rest, on);
        let (text, written) = std::mem::take(&mut self.written).finish();
        self.say(text, on);
        self.calls.extend(self.constrained.take().and_then(constrained::Reader::finish));
        // Some servers pass on the text of the calls that they have parsed.
        if self.calls.is_empty() && !written.is_empty() {
            self.has_written_call = true;
            self.calls.extend(written.into_iter().take(MAX_CALLS));
        }
        if self.reasoning.dialect != Dialect::Chat && dialect::are_plain(&self.reasoning.details) {
            self.reasoning.details.clear();
        }
        self.give_calls_unique_ids();
        let is_empty = self.text.trim().is_empty() && self.calls.is_empty();
        match self.finish_reason.as_deref() {
            None if !received_done => Err(Error::transient("The model's reply broke off before its end")),
            Some("model_context_window_exceeded") if is_empty => Err(Error::Overflow {
                message: "the window filled".into(),
                window: None,
                prompt_tokens: None,
            }),
            Some("length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded") => {
                Ok(Ending::Truncated)
            }
            Some(reason @ ("content_filter" | "sensitive" | "safety" | "refusal")) => {
                Err(Error::Rejected(format!("The provider's filter ended the reply ({reason})")))
            }
            Some(
                reason @ ("error" | "network_error" | "insufficient_system_resource" | "abort" | "aborted"),
            ) => Err(Error::transient(format!("The provider ended the reply early ({reason})"))),
            _ if is_empty && !self.may_be_empty => Err(Error::transient("The model's reply was empty")),
            _ => Ok(Ending::Complete),
        }
    }

    /// Returns the reasoning, unless there is nothing in it to show or to send back.
    pub fn kept_reasoning(&self) -> Option<Reasoning> {
        let empty = Reasoning { dialect: self.reasoning.dialect, ..Reasoning::default() };
        (self.reasoning != empty).then(|| self.reasoning.clone())
    }

    /// Replaces missing or duplicate call ids with nine letters and digits, the only form that Mistral's
    /// templates accept.
    fn give_calls_unique_ids(&mut self) {
        let mut seen = std::collections::HashSet::new();
        for call in &mut self.calls {
            if call.call_id.is_empty() || !seen.insert(call.call_id.clone()) {
                call.call_id = uuid::Uuid::new_v4().simple().to_string().chars().take(9).collect();
            }
        }
    }
}

/// Whether `part` starts a new call instead of continuing `call`. The stream's index can be missing or always
/// 0, so this goes by a new id, a new name, or a repeated name after complete arguments.
fn starts_new_call(part: &CallPart, call: &Call) -> bool {
    let has_new_id = !part.id.is_empty() && !call.call_id.is_empty() && call.call_id != part.id;
    let has_new_name = !part.name.is_empty() && !call.name.is_empty() && call.name != part.name;
    if has_new_id || has_new_name {
        return true;
    }
    let starts_over = !part.name.is_empty() && part.arguments != "";
    starts_over && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
}

/// Keeps the latest value of each field, and returns how many bytes that added.
fn merge_fields(kept: &mut Object, fields: Object) -> usize {
    let mut bytes = 0;
    for (name, value) in fields {
        if kept.get(&name) != Some(&value) {
            bytes += name.len() + value.to_string().len();
            kept.insert(name, value);
        }
    }
    bytes
}
