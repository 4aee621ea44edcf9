//! Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Target;
use super::blocks::Shapes;
use crate::base::protocol::{Object, Usage};
use crate::bifrost::event::{CallPart, Event, cost_of, count_of, items_of, text_of};
use crate::bifrost::quirks::Quirk;
use crate::bifrost::request::{Message, Picture, Request, ToolSpec};

/// The dialect requires a limit on the reply. It includes the model's thinking, so it is generous.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
const MIN_THINKING_BUDGET: u32 = 1024;
/// The limit on blocks that have begun and not ended. Anthropic has one at a time, and llama-server a few.
const MAX_OPEN_BLOCKS: usize = 128;

const SHAPES: Shapes = Shapes {
    text_type: "text",
    call_type: "tool_use",
    read_text: |block| text_of(&block["text"]),
    write_text: |block, text| {
        block["type"] = "text".into();
        block["text"] = text.into();
    },
    write_call: |block, call| {
        block["type"] = "tool_use".into();
        block["id"] = call.call_id.clone().into();
        block["name"] = call.name.clone().into();
        block["input"] = serde_json::from_str::<Object>(&call.arguments).unwrap_or_default().into();
    },
};

pub fn encode(request: &Request, history: &[Message], target: &Target<'_>) -> Value {
    let model_limit = target.quirks.max_output_tokens().or(target.max_output_tokens);
    let wanted = target.provider.max_output_tokens.map_or(DEFAULT_MAX_TOKENS, u32::from);
    let max_tokens = wanted.min(model_limit.unwrap_or(u32::MAX));
    let mut body = json!({"max_tokens": max_tokens});
    body["messages"] = messages(history).into();
    if !request.system.trim().is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system}]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(encode_tool).collect();
        if request.forbids_calls {
            body["tool_choice"] = json!({"type": "none"});
        }
    }
    match target.provider.reasoning_effort.as_deref() {
        None | Some("none") => {}
        Some(effort) if target.quirks.has(Quirk::ThinkingBudget) => {
            body["thinking"] =
                json!({"type": "enabled", "budget_tokens": thinking_budget(effort, max_tokens)});
        }
        Some(effort) => {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"] = json!({"effort": effort});
        }
    }
    if target.quirks.allows("cache_control") {
        mark_for_cache(&mut body);
    }
    body
}

fn encode_tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

fn encode_picture(Picture { blob, base64 }: &Picture) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": blob.media_type, "data": &**base64}})
}

/// Converts an effort for the older models, which take a number of tokens.
fn thinking_budget(effort: &str, max_tokens: u32) -> u32 {
    let budget = match effort {
        "minimal" | "low" => 2000,
        "medium" => 8000,
        _ => 16_000,
    };
    budget.min(max_tokens / 2).max(MIN_THINKING_BUDGET)
}

/// Results are blocks of a user message, so roles alternate, and results come before the user's next words.
fn messages(history: &[Message]) -> Vec<Value> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in history {
        let (role, blocks) = match message {
            Message::User { text, pictures } => {
                let text = if text.trim().is_empty() { "…" } else { text };
                let text = json!({"type": "text", "text": text});
                ("user", pictures.iter().map(encode_picture).chain([text]).collect())
            }
            Message::Tool { call_id, output } => {
                ("user", vec![json!({"type": "tool_result", "tool_use_id": call_id, "content": output})])
            }
            Message::Assistant { text, reasoning, calls } => {
                let mut blocks = SHAPES.lay_out(text, calls, reasoning.as_ref());
                // Thinking that broke off has no signature, and a message may not end in thinking.
                blocks.retain(|block| block["type"] != "thinking" || block["signature"].is_string());
                while blocks.pop_if(|block| text_of(&block["type"]).ends_with("thinking")).is_some() {}
                ("assistant", blocks)
            }
        };
        match messages.last_mut() {
            Some((last_role, content)) if *last_role == role => content.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    messages.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

/// Sets the four marks that a request may have. The server looks back only 20 blocks for a cached prefix, so
/// the end of the previous request is marked as well as the end of this one.
fn mark_for_cache(body: &mut Value) {
    let mark_last = |blocks: Option<&mut Value>| {
        if let Some(block) = blocks.and_then(Value::as_array_mut).and_then(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    };
    mark_last(body.get_mut("tools"));
    mark_last(body.get_mut("system"));
    let messages = body["messages"].as_array_mut().into_iter().flatten();
    for message in messages.filter(|message| message["role"] == "user").rev().take(2) {
        mark_last(message.get_mut("content"));
    }
}

#[derive(Debug, Default)]
pub struct Decoder {
    /// The blocks that have begun and not ended, by their index.
    open: BTreeMap<u64, Value>,
    /// The latest value of each field of the usage, which comes in two parts.
    usage: Object,
}

impl Decoder {
    pub fn decode(&mut self, chunk: &Value) -> Vec<Event> {
        let index = chunk["index"].as_u64().unwrap_or(0);
        match chunk["type"].as_str().unwrap_or_default() {
            "message_start" => vec![self.usage(&chunk["message"]["usage"])],
            "content_block_start" => self.start(index, &chunk["content_block"]),
            "content_block_delta" => Vec::from_iter(self.delta(index, &chunk["delta"])),
            "content_block_stop" => self.stop(index),
            "message_delta" => self.end(&chunk["delta"], &chunk["usage"]),
            // A server that ignores `stream` sends the whole message.
            "message" => {
                let blocks = (0..).zip(items_of(&chunk["content"]));
                let mut events: Vec<_> = blocks.flat_map(|(index, block)| self.start(index, block)).collect();
                events.extend(self.end(chunk, &chunk["usage"]));
                events
            }
            _ => Vec::new(),
        }
    }

    fn start(&mut self, index: u64, block: &Value) -> Vec<Event> {
        if !block.is_object() || self.open.len() >= MAX_OPEN_BLOCKS {
            return Vec::new();
        }
        self.open.insert(index, block.clone());
        if block["type"] != SHAPES.call_type {
            return vec![Event::Reasoning(text_of(&block["thinking"])), Event::Text(text_of(&block["text"]))];
        }
        vec![Event::Call(CallPart {
            index: Some(index),
            id: text_of(&block["id"]),
            name: text_of(&block["name"]),
            // An empty input is a placeholder for the deltas that follow.
            arguments: block["input"].as_object().filter(|input| !input.is_empty()).cloned().into(),
            ..CallPart::default()
        })]
    }

    fn delta(&mut self, index: u64, delta: &Value) -> Option<Event> {
        let block = self.open.get_mut(&index)?;
        let mut append = |field: &str| {
            let more = text_of(&delta[field]);
            match &mut block[field] {
                Value::String(text) => text.push_str(&more),
                other => *other = more.clone().into(),
            }
            more
        };
        match delta["type"].as_str()? {
            "text_delta" => Some(Event::Text(append("text"))),
            "thinking_delta" => Some(Event::Reasoning(append("thinking"))),
            "signature_delta" => Some(Event::Pending(append("signature").len())),
            "input_json_delta" if block["type"] == SHAPES.call_type => Some(Event::Call(CallPart {
                index: Some(index),
                arguments: delta["partial_json"].clone(),
                ..CallPart::default()
            })),
            _ => None,
        }
    }

    fn stop(&mut self, index: u64) -> Vec<Event> {
        let Some(mut block) = self.open.remove(&index) else { return Vec::new() };
        if block["type"] == SHAPES.call_type {
            // The call itself keeps the input.
            block["input"] = Value::Null;
        }
        vec![Event::Detail(block)]
    }

    fn end(&mut self, ending: &Value, usage: &Value) -> Vec<Event> {
        let open: Vec<_> = self.open.keys().copied().collect();
        let mut events: Vec<_> = open.into_iter().flat_map(|index| self.stop(index)).collect();
        events.push(self.usage(usage));
        events.extend(ending["stop_reason"].as_str().map(|reason| Event::Finish(reason.to_owned())));
        events
    }

    fn usage(&mut self, update: &Value) -> Event {
        const FIELDS: [&str; 5] = [
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "cost",
        ];
        for field in FIELDS.into_iter().filter(|field| !update[field].is_null()) {
            self.usage.insert(field.to_owned(), update[field].clone());
        }
        let usage = json!(self.usage);
        let cached_tokens = count_of(&usage["cache_read_input_tokens"]);
        let cache_write_tokens = count_of(&usage["cache_creation_input_tokens"]);
        // Unlike in the other dialects, the input tokens leave out what went through the cache.
        let uncached_tokens = count_of(&usage["input_tokens"]);
        Event::Usage(Usage {
            prompt_tokens: uncached_tokens.saturating_add(cached_tokens).saturating_add(cache_write_tokens),
            completion_tokens: count_of(&usage["output_tokens"]),
            cached_tokens,
            cache_write_tokens,
            cost: cost_of(&usage),
        })
    }
}
