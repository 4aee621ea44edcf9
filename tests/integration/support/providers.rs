//! Replies in the `messages` and `responses` dialects, and mocks that refuse what their provider refuses.

use serde_json::{Value, json};

use super::{Model, Reply, Request};

pub const CHAT_ROUTE: &str = "/v1/chat/completions";
pub const MESSAGES_ROUTE: &str = "/v1/messages";
pub const RESPONSES_ROUTE: &str = "/v1/responses";

impl Reply {
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"error": {"message": message}}))
    }

    /// Streams whole content blocks as Anthropic does: each begins empty, and is filled by deltas.
    pub fn blocks(blocks: &[Value]) -> Self {
        let usage =
            json!({"input_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 90});
        let mut reply = Self::stream().event(&json!({"type": "message_start", "message": {"usage": usage}}));
        for (index, block) in blocks.iter().enumerate() {
            let mut start = block.clone();
            let mut deltas = Vec::new();
            for field in
                ["text", "thinking", "signature"].into_iter().filter(|field| block[field].is_string())
            {
                deltas.push(json!({"type": format!("{field}_delta"), field: block[field]}));
                start[field] = "".into();
            }
            if block["input"].is_object() {
                let input = block["input"].to_string();
                let halves = [&input[..1], &input[1..]];
                deltas.extend(halves.map(|half| json!({"type": "input_json_delta", "partial_json": half})));
                start["input"] = json!({});
            }
            reply =
                reply.event(&json!({"type": "content_block_start", "index": index, "content_block": start}));
            for delta in deltas {
                reply = reply.event(&json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            reply = reply.event(&json!({"type": "content_block_stop", "index": index}));
        }
        let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 50}});
        reply.event(&end).event(&json!({"type": "message_stop"}))
    }

    /// Streams whole output items as OpenAI does.
    pub fn items(items: &[Value]) -> Self {
        let mut reply = Self::stream();
        for item in items {
            if let Some(text) = item["content"][0]["text"].as_str() {
                reply = reply.event(&json!({"type": "response.output_text.delta", "delta": text}));
            }
            reply = reply.event(&json!({"type": "response.output_item.done", "item": item}));
        }
        let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}, "output_tokens": 50});
        let response = json!({"status": "completed", "output": items, "usage": usage});
        reply.event(&json!({"type": "response.completed", "response": response}))
    }
}

pub fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn message_item(text: &str) -> Value {
    json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

impl Model {
    /// Refuses each request that breaks `rules`, and answers the others with `replies` in turn. Other routes
    /// than `route` do not exist.
    pub fn act_as(&self, route: &'static str, rules: fn(&Value) -> Result<(), String>, replies: Vec<Reply>) {
        let replies = std::sync::Mutex::new(replies.into_iter());
        self.play_all(move |request: &Request| {
            if request.path != route {
                return Reply::http(404, "", "Not Found");
            }
            match rules(&request.body) {
                Ok(()) => {
                    replies.lock().unwrap().next().unwrap_or_else(|| Reply::error(418, "no reply is left"))
                }
                Err(fault) => Reply::error(400, &fault),
            }
        });
    }
}
