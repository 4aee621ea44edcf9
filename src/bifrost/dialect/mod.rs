//! The three APIs that model servers speak. Each file encodes a `Request` and decodes a stream to `Event`s.

mod blocks;
mod chat;
mod messages;
mod repair;
mod responses;

use serde_json::Value;

use super::event::Event;
use super::quirks::Quirks;
use super::request::Request;
use crate::base::config::Provider;
use crate::base::protocol::{Dialect, Object};

/// Everything besides the request that decides how it is encoded.
pub struct Target<'a> {
    pub dialect: Dialect,
    pub model: &'a str,
    pub provider: &'a Provider,
    pub quirks: &'a Quirks,
    /// The model's own limit on a reply, if its server states one.
    pub max_output_tokens: Option<u32>,
    /// Fields that this kind of server needs.
    pub server_fields: Object,
}

pub fn route(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Chat => "/chat/completions",
        Dialect::Responses => "/responses",
        Dialect::Messages => "/messages",
    }
}

pub fn encode(request: &Request, target: &Target<'_>) -> Value {
    let history = repair::history(request, target.dialect, target.quirks);
    let mut body = match target.dialect {
        Dialect::Chat => chat::encode(request, &history, target),
        Dialect::Responses => responses::encode(request, &history, target),
        Dialect::Messages => messages::encode(request, &history, target),
    };
    body["model"] = target.model.into();
    body["stream"] = true.into();
    merge(&mut body, &target.server_fields);
    if let Some(temperature) = target.provider.temperature {
        body["temperature"] = temperature.into();
    }
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|name, _| target.quirks.allows(name));
    }
    merge(&mut body, &target.provider.extra_body);
    body
}

/// Adds `fields` to an object. Where both have an object under one name, those are merged too.
fn merge(into: &mut Value, fields: &Object) {
    for (name, value) in fields {
        match value {
            Value::Object(inner) if into[name].is_object() => merge(&mut into[name], inner),
            _ => into[name] = value.clone(),
        }
    }
}

/// Translates the chunks of one reply.
#[derive(Debug, Default)]
pub enum Decoder {
    #[default]
    Chat,
    Responses(responses::Decoder),
    Messages(messages::Decoder),
}

impl Decoder {
    pub fn new(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Chat => Self::Chat,
            Dialect::Responses => Self::Responses(responses::Decoder::default()),
            Dialect::Messages => Self::Messages(messages::Decoder::default()),
        }
    }

    /// Translates one chunk of a stream, or the whole reply of a server that does not stream.
    pub fn decode(&mut self, chunk: &Value) -> Vec<Event> {
        if !chunk["error"].is_null() || chunk["type"] == "error" {
            return vec![Event::Failure(chunk.to_string())];
        }
        match self {
            Self::Chat => chat::decode(chunk),
            Self::Responses(decoder) => decoder.decode(chunk),
            Self::Messages(decoder) => decoder.decode(chunk),
        }
    }
}

/// Whether a reply's blocks hold nothing but its text and its calls, and so need not be kept.
pub fn are_plain(blocks: &[Value]) -> bool {
    const KINDS: [&str; 4] = ["text", "message", "tool_use", "function_call"];
    const FIELDS: [&str; 9] = ["type", "id", "call_id", "name", "role", "status", "text", "content", "input"];
    let is_plain = |block: &Value| {
        let mut fields = block.as_object().into_iter().flatten();
        KINDS.iter().any(|kind| block["type"] == *kind)
            && fields.all(|(name, value)| value.is_null() || FIELDS.contains(&name.as_str()))
    };
    blocks.iter().all(is_plain)
}
