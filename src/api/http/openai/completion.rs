//! Turns a turn's events into a chat completion, whole or as a stream.

use axum::response::sse::Event;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::request::ChatRequest;
use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::stream::{self, data};
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Call, Entry, Kind, TurnOutcome, Usage};
use crate::service::app_call_id;

pub struct Completion {
    pub usage: Usage,
    common_fields: Value,
    streams_usage: bool,
    /// The names of the client's own tools.
    tool_names: Vec<String>,
    /// The calls that the client must run, each with the id that the client gets.
    calls: Vec<(String, Call)>,
    text: String,
    /// Whether a step has just ended, so that the next text is a new model reply and starts a paragraph.
    is_after_step: bool,
    is_truncated: bool,
}

impl Completion {
    pub fn new(id: &str, time: Timestamp, request: &ChatRequest, tool_names: Vec<String>) -> Self {
        Self {
            usage: Usage::default(),
            common_fields: json!({"id": id, "created": time.as_second(), "model": request.model}),
            streams_usage: request.field("stream_options")["include_usage"] == true,
            tool_names,
            calls: Vec::new(),
            text: String::new(),
            is_after_step: false,
            is_truncated: false,
        }
    }

    /// Takes in a turn's event, and returns a delta if the event has anything to show.
    pub fn absorb(&mut self, event: TurnEvent) -> Option<Value> {
        match event {
            TurnEvent::Text(text) => return Some(self.say(&text)),
            TurnEvent::Reasoning(text) => return Some(json!({"reasoning_content": text})),
            TurnEvent::Recorded { entry, .. } => self.absorb_entry(&entry),
            TurnEvent::Progress(_) | TurnEvent::Finished { .. } => {}
        }
        None
    }

    fn absorb_entry(&mut self, entry: &Entry) {
        match &entry.kind {
            Kind::Step(step) => {
                self.is_after_step = true;
                self.usage = self.usage + step.cost();
                self.calls.clear();
            }
            Kind::Assistant { partial, .. } => self.is_truncated = *partial,
            Kind::ToolCall(call) if self.tool_names.contains(&call.name) => {
                self.calls.push((app_call_id(entry), call.clone()));
            }
            // The service has answered this call itself, as it does for one that was cut off.
            Kind::ToolResult(result) => self.calls.retain(|(_, call)| call.call_id != result.call_id),
            _ => {}
        }
    }

    fn say(&mut self, text: &str) -> Value {
        let gap = if std::mem::take(&mut self.is_after_step) && !self.text.is_empty() { "\n\n" } else { "" };
        self.text.extend([gap, text]);
        json!({"content": format!("{gap}{text}")})
    }

    /// Returns the finish reason, and a delta if the service adds something to the reply, such as a correction.
    fn finish(&mut self, outcome: TurnOutcome, detail: String) -> ApiResult<(&'static str, Option<Value>)> {
        match outcome {
            TurnOutcome::Failed => Err(ApiError::turn_failed(detail)),
            TurnOutcome::Stopped => Err(ApiError::turn_failed("The turn was stopped.".into())),
            _ if !self.calls.is_empty() => Ok(("tool_calls", None)),
            _ if self.is_truncated => Ok(("length", None)),
            _ => Ok(("stop", (!detail.is_empty()).then(|| self.say(&format!("[{detail}]"))))),
        }
    }

    pub fn whole(&mut self, outcome: TurnOutcome, detail: String) -> ApiResult<Value> {
        let (reason, _) = self.finish(outcome, detail)?;
        let mut message = json!({"role": "assistant", "content": self.text});
        if !self.calls.is_empty() {
            message["content"] = Some(self.text.as_str()).filter(|text| !text.is_empty()).into();
            message["tool_calls"] = self.tool_calls().collect();
        }
        let choice = json!({"index": 0, "message": message, "finish_reason": reason});
        Ok(self.response("chat.completion", json!([choice]), true))
    }

    pub fn first_event(&self) -> Event {
        self.chunk(&json!({"role": "assistant", "content": ""}), None)
    }

    /// Converts a turn's event. The stream ends with the last chunk or an error, and then `[DONE]`.
    pub fn stream(&mut self, event: TurnEvent) -> Vec<Event> {
        let TurnEvent::Finished { outcome, detail } = event else {
            return self.absorb(event).iter().map(|delta| self.chunk(delta, None)).collect();
        };
        let (reason, note) = match self.finish(outcome, detail) {
            Ok(ending) => ending,
            Err(error) => return vec![data(&error.body()), stream::done()],
        };
        // Home Assistant reads only the first call of a chunk.
        let calls = self.tool_calls().enumerate().map(|(index, mut call)| {
            call["index"] = index.into();
            json!({"tool_calls": [call]})
        });
        let mut events: Vec<_> =
            note.into_iter().chain(calls).map(|delta| self.chunk(&delta, None)).collect();
        events.push(self.chunk(&json!({}), Some(reason)));
        if self.streams_usage {
            events.push(data(&self.response("chat.completion.chunk", json!([]), true)));
        }
        events.push(stream::done());
        events
    }

    fn tool_calls(&self) -> impl Iterator<Item = Value> {
        self.calls.iter().map(|(id, call)| {
            // A model writes nothing at all for a function without parameters.
            let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
            json!({"id": id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
        })
    }

    fn chunk(&self, delta: &Value, finish_reason: Option<&str>) -> Event {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        data(&self.response("chat.completion.chunk", choices, false))
    }

    fn response(&self, object: &str, choices: Value, has_usage: bool) -> Value {
        let mut reply = self.common_fields.clone();
        reply["object"] = object.into();
        reply["choices"] = choices;
        if has_usage {
            reply["usage"] = self.usage.with_total();
        }
        reply
    }
}
