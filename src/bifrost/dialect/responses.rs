//! OpenAI's Responses. Nothing is stored on the server, so reasoning travels with the request, encrypted.

use serde_json::{Value, json};

use super::Target;
use super::blocks::Shapes;
use crate::base::protocol::{Call, Reasoning, Usage};
use crate::bifrost::event::{CallPart, Event, cost_of, count_of, items_of, text_of};
use crate::bifrost::request::{Message, Request, ToolSpec};

const SHAPES: Shapes = Shapes {
    text_type: "message",
    call_type: "function_call",
    read_text: message_text,
    write_text: |item, text| {
        item["type"] = "message".into();
        item["role"] = "assistant".into();
        item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
    },
    write_call: |item, call| {
        item["type"] = "function_call".into();
        item["call_id"] = call.call_id.clone().into();
        item["name"] = call.name.clone().into();
        item["arguments"] = call.arguments.clone().into();
    },
};

pub fn encode(request: &Request, history: &[Message], target: &Target<'_>) -> Value {
    let mut body = json!({
        "instructions": request.system,
        "input": [],
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    // `json!` would copy them.
    body["input"] = history.iter().flat_map(encode_message).collect();
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(encode_tool).collect();
        if request.forbids_calls {
            body["tool_choice"] = "none".into();
        }
    }
    if let Some(limit) = target.provider.max_output_tokens {
        body["max_output_tokens"] = limit.get().into();
    }
    if let Some(effort) = &target.provider.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    if let Some(key) = &request.origin.cache_key {
        body["prompt_cache_key"] = key.clone().into();
    }
    body
}

/// Unless `strict` is false, the model must fill in every optional parameter.
fn encode_tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn encode_message(message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, pictures } => {
            let pictures = pictures.iter().map(
                |picture| json!({"type": "input_image", "image_url": picture.data_url(), "detail": "auto"}),
            );
            let content: Vec<_> = pictures.chain([json!({"type": "input_text", "text": text})]).collect();
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
        Message::Tool { call_id, output } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": output})]
        }
        Message::Assistant { text, reasoning, calls } => encode_reply(text, calls, reasoning.as_ref()),
    }
}

fn encode_reply(text: &str, calls: &[Call], reasoning: Option<&Reasoning>) -> Vec<Value> {
    let is_reasoning = |item: &Value| item["type"] == "reasoning";
    let mut items = SHAPES.lay_out(text, calls, reasoning);
    // With only an id, the server would look for an item that it has not stored.
    items.retain(|item| {
        !is_reasoning(item) || item["encrypted_content"].is_string() || item["content"].is_array()
    });
    // Reasoning must be followed by what it led to, and an item's id must come with its reasoning.
    while items.pop_if(|item| is_reasoning(item)).is_some() {}
    if !items.iter().any(is_reasoning) {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.shift_remove("id");
        }
    }
    items
}

#[derive(Debug, Default)]
pub struct Decoder {
    /// How many items are complete.
    items: u64,
    /// Whether the text of the current item has come as deltas.
    has_streamed: bool,
    /// Whether a message is complete, so that further text starts a paragraph.
    is_after_message: bool,
}

impl Decoder {
    pub fn decode(&mut self, chunk: &Value) -> Vec<Event> {
        let delta = text_of(&chunk["delta"]);
        match chunk["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" | "response.refusal.delta" => vec![self.text(&delta)],
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                vec![Event::Reasoning(delta)]
            }
            "response.reasoning_summary_part.done" => vec![Event::Reasoning("\n\n".into())],
            "response.function_call_arguments.delta" => vec![Event::Pending(delta.len())],
            "response.output_item.done" => self.item(&chunk["item"]),
            "response.completed" | "response.incomplete" | "response.failed" => self.end(&chunk["response"]),
            _ if chunk["output"].is_array() => self.end(chunk),
            _ => Vec::new(),
        }
    }

    fn text(&mut self, text: &str) -> Event {
        self.has_streamed = true;
        let gap = if std::mem::take(&mut self.is_after_message) { "\n\n" } else { "" };
        Event::Text(format!("{gap}{text}"))
    }

    fn item(&mut self, item: &Value) -> Vec<Event> {
        let mut kept = item.clone();
        let mut events = Vec::new();
        if item["type"] == SHAPES.text_type {
            if !self.has_streamed {
                events.push(self.text(&message_text(item)));
            }
            self.has_streamed = false;
            self.is_after_message = true;
        } else if item["type"] == SHAPES.call_type {
            events.push(Event::Call(CallPart {
                index: Some(self.items),
                id: text_of(&item["call_id"]),
                name: text_of(&item["name"]),
                arguments: kept["arguments"].take(),
                ..CallPart::default()
            }));
        }
        self.items += 1;
        events.extend(kept.is_object().then_some(Event::Detail(kept)));
        events
    }

    fn end(&mut self, response: &Value) -> Vec<Event> {
        let mut events = Vec::new();
        // Some servers list the items only here.
        if self.items == 0 {
            events.extend(items_of(&response["output"]).iter().flat_map(|item| self.item(item)));
        }
        events.extend(response["usage"].is_object().then(|| Event::Usage(decode_usage(&response["usage"]))));
        events.push(if response["status"] == "failed" || !response["error"].is_null() {
            Event::Failure(json!({"error": response["error"]}).to_string())
        } else {
            Event::Finish(response["incomplete_details"]["reason"].as_str().unwrap_or("stop").to_owned())
        });
        events
    }
}

fn message_text(item: &Value) -> String {
    items_of(&item["content"])
        .iter()
        .map(|part| text_of(&part["text"]) + &text_of(&part["refusal"]))
        .collect()
}

fn decode_usage(usage: &Value) -> Usage {
    Usage {
        prompt_tokens: count_of(&usage["input_tokens"]),
        completion_tokens: count_of(&usage["output_tokens"]),
        cached_tokens: count_of(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: count_of(&usage["input_tokens_details"]["cache_write_tokens"]),
        cost: cost_of(usage),
    }
}
