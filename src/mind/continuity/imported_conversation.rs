//! Converts other programs' messages to record entries. It reads Letta's stored format, OpenAI's, and the
//! blocks of older Souveraine folders, which share most of their fields.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::foreign::{self, items, plain};
use crate::base::protocol::{Call, CallResult, Kind, Reasoning, Step, Urgency, new_id, short_id};

/// The model id of imported replies. No real model has it, so imported reasoning is never sent to a provider.
const MODEL: &str = "imported";
/// The tool through which older Letta agents send their replies.
const REPLY_TOOL: &str = "send_message";
/// How many entries back to look for a result's call. The bound keeps the import's time linear.
const MAX_CALL_DISTANCE: usize = 100;
/// The folders in which older Souveraine versions kept private memory.
const PRIVATE_FOLDERS: [&str; 2] = ["private/", "erotic/"];

#[derive(Default)]
pub struct ImportedConversation {
    pub entries: Vec<(Option<Timestamp>, Kind)>,
    /// The number of messages that were understood.
    pub messages: usize,
    /// The number of parts that were left out because they are not text, such as images.
    pub left_out: usize,
    /// The number of messages whose time could not be parsed.
    pub undated: usize,
    /// The number of messages with an unknown role.
    pub unknown_roles: usize,
    time: Option<Timestamp>,
}

impl ImportedConversation {
    /// Adds a message. Returns `false` if the value has no role, and so is not a message.
    pub fn add(&mut self, message: &Value) -> bool {
        let Some(role) = message["role"].as_str().map(|role| role.trim().to_lowercase()) else {
            return false;
        };
        let stated = foreign::stated_time(message);
        self.time = stated.and_then(|time| foreign::time(time, &TimeZone::UTC));
        self.undated += usize::from(stated.is_some() && self.time.is_none());
        self.unknown_roles += usize::from(!["user", "assistant", "system", "tool"].contains(&role.as_str()));
        self.messages += 1;
        if let Ok(kind @ (Kind::Outside { .. } | Kind::Thought { .. })) =
            serde_json::from_value(message["souveraine"].clone())
        {
            self.push(kind);
        } else if role == "tool" && message["blocks"].is_null() {
            self.add_results(message);
        } else {
            let content = if message["blocks"].is_null() { &message["content"] } else { &message["blocks"] };
            let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
            parts
                .iter()
                .filter(|part| !part.is_null())
                .for_each(|part| self.add_part(&role, part, message["name"].as_str()));
            items(&message["tool_calls"]).for_each(|call| {
                self.add_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
            });
        }
        true
    }

    fn add_part(&mut self, role: &str, part: &Value, name: Option<&str>) {
        match (part["type"].as_str(), part.as_str().or(part["text"].as_str())) {
            (Some("reasoning"), plain) => {
                let text = part["reasoning"].as_str().or(plain).unwrap_or_default().to_owned();
                self.push(Kind::Reasoning(Reasoning { text, ..Reasoning::default() }));
            }
            (Some("tool_use" | "tool_call"), _) => self.add_call(&part["id"], &part["name"], &part["input"]),
            (Some("tool_result"), _) => {
                self.add_result(&part["tool_use_id"], &part["output"], part["is_error"] == true);
            }
            (_, Some(text)) if text.trim().is_empty() => {}
            (_, Some(text)) => self.push(self.text_entry(role, text.to_owned(), name.map(str::to_owned))),
            (_, None) => self.left_out += 1,
        }
    }

    fn text_entry(&self, role: &str, text: String, name: Option<String>) -> Kind {
        // Older Letta versions wrap both the user's text and their own events in JSON.
        let wrapped = serde_json::from_str::<Value>(&text).unwrap_or_default();
        // Older Souveraine versions stored a surfaced thought as `[surfacing: SOURCE] TEXT`.
        let surfaced = text.strip_prefix("[surfacing:").and_then(|rest| rest.split_once(']'));
        match (role, wrapped["type"].as_str(), surfaced) {
            ("assistant", ..) => Kind::Assistant { text, name, partial: false },
            ("user", Some("user_message"), _) => Kind::User { text: plain(&wrapped["message"]), name },
            ("user", Some(event @ ("heartbeat" | "login" | "system_alert")), _) => {
                Kind::outside(format!("imported {event}"), text)
            }
            ("user", ..) => Kind::User { text, name },
            ("system", _, Some((source, thought))) => Kind::Thought {
                thought: short_id(&new_id("thought")).to_owned(),
                source: source.trim().to_owned(),
                urgency: Urgency::Low,
                text: thought.trim().to_owned(),
            },
            ("system", ..) if self.messages == 1 => Kind::Prompt { text },
            // Another program's prompts must not act as instructions to this agent.
            _ => Kind::outside(format!("imported {} message", crate::base::text::headline(role, 20)), text),
        }
    }

    fn add_call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let call = Call { call_id: plain(id), name: plain(name), arguments: plain(arguments) };
        match serde_json::from_str::<Value>(&call.arguments).unwrap_or_default()["message"].as_str() {
            Some(text) if call.name == REPLY_TOOL => {
                self.push(Kind::Assistant { text: text.to_owned(), name: None, partial: false });
            }
            _ => self.push(Kind::ToolCall(call)),
        }
        if is_private(&plain(arguments))
            && let Some((_, Kind::Step(step))) =
                self.entries.iter_mut().rfind(|(_, kind)| matches!(kind, Kind::Step(_)))
        {
            step.private = true;
        }
    }

    fn add_results(&mut self, message: &Value) {
        let content = &message["content"];
        let text: Value = content
            .as_str()
            .map_or_else(|| items(content).filter_map(|part| part["text"].as_str()).collect(), str::to_owned)
            .into();
        let or = |value: &Value, other: &Value| if value.is_null() { other.clone() } else { value.clone() };
        let mut returns: Vec<_> = items(&message["tool_returns"]).collect();
        if returns.is_empty() {
            returns.push(&Value::Null);
        }
        for returned in returns {
            self.add_result(
                &or(&returned["tool_call_id"], &message["tool_call_id"]),
                &or(&returned["func_response"], &text),
                returned["status"] == "error",
            );
        }
    }

    fn add_result(&mut self, id: &Value, output: &Value, is_error: bool) {
        let call_id = plain(id);
        let called = self.entries.iter().rev().take(MAX_CALL_DISTANCE).find_map(|(_, kind)| match kind {
            Kind::ToolCall(call) if call.call_id == call_id => Some(call.clone()),
            _ => None,
        });
        let call = called.unwrap_or(Call { call_id, name: "imported".into(), arguments: String::new() });
        let private = is_private(&call.arguments);
        self.push(Kind::ToolResult(CallResult {
            is_error,
            private,
            outside: Some("an imported result".into()),
            ..call.answer(Ok(plain(output)))
        }));
    }

    /// Adds an entry, with a `Step` before each reply, even if the other program stored a whole turn as one
    /// message.
    fn push(&mut self, kind: Kind) {
        let is_reply =
            |kind: &Kind| matches!(kind, Kind::Reasoning(_) | Kind::Assistant { .. } | Kind::ToolCall(_));
        if is_reply(&kind) && !self.entries.last().is_some_and(|(_, last)| is_reply(last)) {
            self.entries.push((self.time, Kind::Step(Step { model: MODEL.into(), ..Step::default() })));
        }
        self.entries.push((self.time, kind));
    }
}

/// Whether a call's arguments name private memory. Older versions used the same tool for it as for other
/// memory.
fn is_private(arguments: &str) -> bool {
    PRIVATE_FOLDERS.iter().any(|folder| arguments.contains(folder))
}

#[cfg(test)]
#[path = "../../testing/fuzz/imported_messages.rs"]
mod fuzz;
