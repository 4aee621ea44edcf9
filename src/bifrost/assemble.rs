//! Builds one model reply from the chunks of a stream, allowing for the differences between servers.

use serde_json::Value;

use super::think::{Split, ThinkTags};
use super::written::WrittenCall;
use super::{Error, Request};
use crate::base::protocol::{Call, Progress, Reasoning, Stage, Usage};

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
    /// The stream's `index` for each of `calls`.
    indexes: Vec<Option<u64>>,
    /// The total size of the first fragment of each detail block. Text appended later counts as reasoning.
    detail_bytes: usize,
    finish_reason: Option<String>,
    think: ThinkTags,
    /// Detects tool calls written as text. It is set only if the request has no tools, so such a call never
    /// runs.
    written: Option<WrittenCall>,
}

impl Reply {
    pub fn to(request: &Request) -> Self {
        Self { written: request.tools.is_empty().then(WrittenCall::default), ..Self::default() }
    }

    /// Adds one chunk to the reply, and returns whether the model made progress.
    pub(super) fn absorb(&mut self, chunk: &Value, on: &mut impl FnMut(Delta)) -> Result<bool, Error> {
        let is_flat_error = chunk.get("choices").is_none() && chunk.get("message").is_some();
        if !chunk["error"].is_null() || is_flat_error {
            return Err(Error::from_body(None, None, &chunk.to_string()));
        }
        if chunk["usage"].is_object() {
            self.usage = serde_json::from_value(chunk["usage"].clone()).ok().or(self.usage);
        }
        let before = self.size();
        let choice = &chunk["choices"][0];
        // A server that ignores `stream` sends one whole `message`.
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.absorb_reasoning(delta, on);
        let content = content_of(&delta["content"]);
        let split = self.think.feed(&content);
        self.add(&split, on);
        for call in delta["tool_calls"].as_array().into_iter().flatten() {
            self.absorb_call(call);
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason.get_or_insert_with(|| reason.to_lowercase());
        }
        if let Some(progress) = prompt_progress(&chunk["prompt_progress"]) {
            on(Delta::Progress(progress));
            return Ok(true);
        }
        Ok(self.size() > before)
    }

    fn absorb_reasoning(&mut self, delta: &Value, on: &mut impl FnMut(Delta)) {
        let details = delta["reasoning_details"].as_array().map(Vec::as_slice).unwrap_or_default();
        for detail in details {
            let blocks = self.reasoning.details.len();
            merge_detail(&mut self.reasoning.details, detail);
            if self.reasoning.details.len() > blocks {
                self.detail_bytes += detail.to_string().len();
            }
        }
        let fields = ["reasoning_content", "reasoning"].map(|field| Some((field, delta[field].as_str()?)));
        let mut copies = fields.into_iter().flatten();
        // Remember the field's name even if it is empty, since DeepSeek requires it to be sent back.
        if let Some((field, _)) = copies.clone().next() {
            self.reasoning.field.get_or_insert_with(|| field.to_owned());
        }
        let reasoning = match copies.find(|(_, text)| !text.is_empty()) {
            Some((_, text)) => text.to_owned(),
            None => details.iter().filter_map(|detail| detail["text"].as_str()).collect(),
        };
        self.add(&Split { reasoning, text: String::new() }, on);
    }

    fn add(&mut self, split: &Split, on: &mut impl FnMut(Delta)) {
        // D-Bus cannot carry a NUL.
        let reasoning = split.reasoning.replace('\0', "");
        let mut text = split.text.replace('\0', "");
        if let Some(written) = &mut self.written {
            text = written.feed(&text);
        }
        if !reasoning.is_empty() {
            self.reasoning.text.push_str(&reasoning);
            on(Delta::Reasoning(reasoning));
        }
        if !text.is_empty() {
            self.text.push_str(&text);
            on(Delta::Text(text));
        }
    }

    fn absorb_call(&mut self, delta: &Value) {
        // One chunk can hold any number of calls. Stop at one over the limit, which gets the reply cut.
        if self.calls.len() > MAX_CALLS {
            return;
        }
        let index = delta["index"].as_u64();
        let id = delta["id"].as_str().unwrap_or_default();
        let name = delta["function"]["name"].as_str().unwrap_or_default();
        let latest = self.indexes.iter().rposition(|known| index.is_none() || *known == index);
        let continued = latest.filter(|at| !starts_new_call(delta, &self.calls[*at]));
        let at = continued.unwrap_or_else(|| {
            self.indexes.push(index);
            self.calls.push(Call::default());
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.call_id.is_empty() {
            id.clone_into(&mut call.call_id);
        }
        if call.name.is_empty() {
            name.clone_into(&mut call.name);
        }
        match &delta["function"]["arguments"] {
            Value::Null => {}
            Value::String(part) => call.arguments.push_str(part),
            whole => call.arguments = whole.to_string(),
        }
    }

    fn size(&self) -> usize {
        let calls: usize = self.calls.iter().map(|call| 1 + call.name.len() + call.arguments.len()).sum();
        let written = self.written.as_ref().map_or(0, WrittenCall::pending_bytes);
        self.text.len() + self.reasoning.text.len() + self.reasoning.details.len() + calls + written
    }

    pub(super) fn has_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Ends a reply that has run far past `max_tokens`, and returns whether it did so.
    pub(super) fn cut_if_runaway(&mut self, max_tokens: Option<u32>) -> bool {
        const MAX_BYTES_PER_TOKEN: usize = 8;
        let max = max_tokens.map_or(MAX_REPLY_BYTES, |tokens| tokens as usize * MAX_BYTES_PER_TOKEN);
        let is_runaway = self.size() + self.think.pending_bytes() > max.min(MAX_REPLY_BYTES)
            || self.calls.len() > MAX_CALLS
            || self.detail_bytes > MAX_DETAIL_BYTES;
        if is_runaway {
            self.finish_reason = Some("length".into());
        }
        is_runaway
    }

    /// Closes the reply when the stream ends. `received_done` is whether the server sent `[DONE]`.
    pub(super) fn end(&mut self, received_done: bool, on: &mut impl FnMut(Delta)) -> Result<Ending, Error> {
        let rest = self.think.finish();
        self.add(&rest, on);
        if let Some((text, call)) = self.written.take().map(WrittenCall::finish) {
            self.add(&Split { text, ..Split::default() }, on);
            self.calls.extend(call);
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
            Some("length" | "max_tokens" | "model_context_window_exceeded") => Ok(Ending::Truncated),
            Some(reason @ ("content_filter" | "sensitive" | "safety")) => {
                Err(Error::Rejected(format!("The provider's filter ended the reply ({reason})")))
            }
            Some(
                reason @ ("error" | "network_error" | "insufficient_system_resource" | "abort" | "aborted"),
            ) => Err(Error::transient(format!("The provider ended the reply early ({reason})"))),
            _ if is_empty && !self.may_be_empty => Err(Error::transient("The model's reply was empty")),
            _ => Ok(Ending::Complete),
        }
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

/// Whether `delta` starts a new call instead of continuing `call`. The stream's index can be missing or
/// always 0, so this goes by a new id, a new name, or a repeated name after complete arguments.
fn starts_new_call(delta: &Value, call: &Call) -> bool {
    let id = delta["id"].as_str().unwrap_or_default();
    let name = delta["function"]["name"].as_str().unwrap_or_default();
    let has_new_id = !id.is_empty() && !call.call_id.is_empty() && call.call_id != id;
    let has_new_name = !name.is_empty() && !call.name.is_empty() && call.name != name;
    if has_new_id || has_new_name {
        return true;
    }
    let starts_over = !name.is_empty() && !delta["function"]["arguments"].as_str().is_some_and(str::is_empty);
    starts_over && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
}

/// Returns the text of `content`, which is either a string or a list of parts.
fn content_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// Merges a streamed fragment into the reasoning details, which must be sent back as whole blocks.
fn merge_detail(details: &mut Vec<Value>, fragment: &Value) {
    let same_block = |last: &&mut Value| {
        let is_streamed = ["reasoning.text", "reasoning.summary"].iter().any(|kind| last["type"] == *kind);
        is_streamed && last["type"] == fragment["type"] && last["index"] == fragment["index"]
    };
    let Some(block) = details.last_mut().filter(same_block) else { return details.push(fragment.clone()) };
    for (key, value) in fragment.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match (key.as_str(), &mut block[key], value) {
            ("text" | "summary", Value::String(text), Value::String(more)) => text.push_str(more),
            (_, slot, _) => *slot = value.clone(),
        }
    }
}

/// Parses llama-server's report of how much of the prompt it has processed.
fn prompt_progress(progress: &Value) -> Option<Progress> {
    let read = progress["processed"].as_u64()?;
    let total = progress["total"].as_u64()?;
    let percent = read.saturating_mul(100).checked_div(total)?;
    Some(Progress { stage: Stage::Reading, detail: format!("Reading the conversation: {percent}%") })
}
