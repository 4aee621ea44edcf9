//! A request to a model, and its encoding as JSON.

use serde_json::{Value, json};

use crate::base::config::{OutputLimitField, Provider, Replay};
use crate::base::protocol::{Call, Object, Reasoning};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The only system message, since many chat templates refuse a second one.
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(String),
    Assistant { text: String, reasoning: Option<Reasoning>, calls: Vec<Call> },
    Tool { call_id: String, output: String },
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

impl Request {
    /// Estimates how many bytes the model will read.
    pub fn bytes(&self) -> usize {
        let tools = serde_json::to_string(&self.tools).map_or(0, |tools| tools.len());
        self.system.len() + tools + self.messages.iter().map(Message::bytes).sum::<usize>()
    }

    pub(super) fn to_json(&self, model: &str, provider: &Provider, replay: Replay) -> Value {
        let system = json!({"role": "system", "content": self.system});
        let messages = self.messages.iter().map(|message| message.to_json(replay));
        let mut body = json!({
            "model": model,
            "messages": std::iter::once(system).chain(messages).collect::<Vec<_>>(),
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        if !self.tools.is_empty() {
            body["tools"] =
                self.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
        }
        if let Some(limit) = provider.max_output_tokens {
            let field = match provider.output_limit_field {
                OutputLimitField::MaxTokens => "max_tokens",
                OutputLimitField::MaxCompletionTokens => "max_completion_tokens",
            };
            body[field] = limit.get().into();
        }
        if let Some(temperature) = provider.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }
}

impl Message {
    pub fn bytes(&self) -> usize {
        /// The estimated bytes that a chat template adds around each message or tool call.
        const FRAME: usize = 24;
        FRAME
            + match self {
                Self::User(text) | Self::Tool { output: text, .. } => text.len(),
                Self::Assistant { text, reasoning, calls } => {
                    let reasoning = reasoning.as_ref().filter(|_| !calls.is_empty());
                    let calls: usize =
                        calls.iter().map(|call| FRAME + call.name.len() + call.arguments.len()).sum();
                    text.len() + calls + reasoning.map_or(0, |reasoning| reasoning.text.len())
                }
            }
    }

    fn to_json(&self, replay: Replay) -> Value {
        match self {
            Self::User(text) => json!({"role": "user", "content": text}),
            Self::Tool { call_id, output } => {
                json!({"role": "tool", "tool_call_id": call_id, "content": output})
            }
            Self::Assistant { text, calls, .. } if calls.is_empty() => {
                json!({"role": "assistant", "content": text})
            }
            Self::Assistant { text, reasoning, calls } => {
                let content = Some(text).filter(|text| !text.trim().is_empty());
                let calls: Vec<_> = calls.iter().map(call_to_json).collect();
                let mut message = json!({"role": "assistant", "content": content, "tool_calls": calls});
                add_reasoning(&mut message, reasoning.as_ref().unwrap_or(&Reasoning::default()), replay);
                message
            }
        }
    }
}

/// Adds the reasoning to a message with tool calls. Providers require it back only on such messages.
fn add_reasoning(message: &mut Value, reasoning: &Reasoning, replay: Replay) {
    let field = match replay {
        Replay::None => return,
        Replay::Auto => reasoning.field.as_deref(),
        Replay::ReasoningContent => Some("reasoning_content"),
        Replay::Reasoning => Some("reasoning"),
    };
    if let Some(field) = field {
        message[field] = reasoning.text.clone().into();
    }
    if !reasoning.details.is_empty() {
        message["reasoning_details"] = reasoning.details.clone().into();
    }
}

/// Encodes a tool call, repairing an invalid name or arguments: servers reject a whole history for one bad
/// call.
fn call_to_json(call: &Call) -> Value {
    let is_object = serde_json::from_str::<Object>(&call.arguments).is_ok();
    let allowed = |c: &char| c.is_ascii_alphanumeric() || ['_', '-'].contains(c);
    let name: String = call.name.chars().filter(allowed).take(64).collect();
    json!({
        "id": call.call_id,
        "type": "function",
        "function": {
            "name": if name.is_empty() { "unnamed" } else { &name },
            "arguments": if is_object { &call.arguments } else { "{}" },
        },
    })
}
