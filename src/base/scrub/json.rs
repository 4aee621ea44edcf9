//! Scrubs phrases from the service's JSON, but keeps the ids, times and names that its structure depends on.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Scrub;
use crate::base::protocol::Object;

/// The keys whose values are always scrubbed as free text, even if they look like ids.
#[rustfmt::skip]
const FREE_TEXT_KEYS: &[&str] = &[
    "text", "output", "reason", "summary", "standing", "done", "exchange", "details", "message_fields", "call_fields",
    "metadata",
];
/// The keys whose values are the service's own keywords or ids, and are never scrubbed.
#[rustfmt::skip]
const KEYWORD_KEYS: &[&str] = &[
    "type", "kind", "outcome", "urgency", "status", "code", "effect", "scopes", "unread_by", "bandwidth", "model",
    "field", "method", "caller", "asker", "agent", "app", "call_id", "conversation", "known_to", "media", "server", "phrase",
    "dialect",
];

impl Scrub {
    /// Scrubs a JSON file or line. Invalid JSON is scrubbed as plain text.
    pub fn json_text<'a>(&self, old: &'a [u8], is_indented: bool) -> Cow<'a, [u8]> {
        if !self.occurs_in(old) {
            return self.prose(old);
        }
        let Ok(before) = serde_json::from_slice::<Value>(old) else { return self.prose(old) };
        let mut after = before.clone();
        self.json(&mut after);
        if after == before {
            return old.into();
        }
        let text = if is_indented { format!("{after:#}\n") } else { format!("{after}\n") };
        text.into_bytes().into()
    }

    /// Scrubs a value that the service holds in RAM, and would otherwise save again unscrubbed.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> std::io::Result<()> {
        let mut json = serde_json::to_value(&*value)?;
        self.json(&mut json);
        *value = serde_json::from_value(json)?;
        Ok(())
    }

    /// Scrubs a call's argument values. Argument names, the method and the command are the tool's, and stay.
    pub fn arguments(&self, arguments: &mut Value) {
        match arguments {
            Value::Object(fields) => {
                let is_command =
                    |key: &str, value: &Value| key == "command" && value.as_str().is_some_and(is_identifier);
                for (key, value) in fields {
                    if key != "method" && !is_command(key, value) {
                        self.free_text(value);
                    }
                }
            }
            // The record stores arguments as a string of the JSON that the model wrote.
            Value::String(text)
                if let Ok(before @ Value::Object(_)) = serde_json::from_str::<Value>(text) =>
            {
                let mut after = before.clone();
                self.arguments(&mut after);
                if after != before {
                    *text = after.to_string();
                }
            }
            other => self.free_text(other),
        }
    }

    pub(super) fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) if !is_generated(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => self.object(fields),
            _ => {}
        }
    }

    fn object(&self, fields: &mut Object) {
        let kind =
            fields.get("type").or(fields.get("kind")).and_then(Value::as_str).unwrap_or_default().to_owned();
        for (key, mut field) in std::mem::take(fields) {
            match (key.as_str(), kind.as_str()) {
                // Only a speaker's name is scrubbed. Any other name is a tool's or an agent's.
                ("name", "user" | "assistant") => self.json(&mut field),
                ("name", _) | ("source", "context") | (_, "atmosphere") => {}
                // Ids stay, except a notice's `AGENT/SCHEDULE`, whose schedule name may hold a phrase.
                ("id", _) if field.as_str().is_some_and(|id| !id.contains('/')) => {}
                ("path" | "file", _)
                    if let Some((dir, name)) =
                        field.as_str().and_then(|path| path.rsplit_once("/schedules/")) =>
                {
                    field = format!("{dir}/schedules/{}", self.text(name)).into();
                }
                ("arguments", _) => self.arguments(&mut field),
                (key, _) if FREE_TEXT_KEYS.contains(&key) => self.free_text(&mut field),
                (key, _) if KEYWORD_KEYS.contains(&key) => {}
                _ => self.json(&mut field),
            }
            let is_reserved = is_identifier(&key) || is_generated(&key);
            fields.insert(if is_reserved { key } else { self.text(&key) }, field);
        }
    }

    /// Scrubs a value that is entirely free text, including its keys.
    fn free_text(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = String::from_utf8_lossy(&self.prose(text.as_bytes())).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.free_text(item)),
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.free_text(&mut field);
                    fields.insert(self.text(&key), field);
                }
            }
            _ => {}
        }
    }
}

fn is_identifier(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

/// Whether `text` is a time, a hash, or an id such as `turn-UUID`.
fn is_generated(text: &str) -> bool {
    let is_uuid = |end: &str| end.parse::<uuid::Uuid>().is_ok();
    let is_id = !text.contains(' ') && text.get(text.len().saturating_sub(36)..).is_some_and(is_uuid);
    let is_hash = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id
        || is_hash
        || (text.contains('-') && text.parse::<jiff::civil::Date>().is_ok())
        || text.parse::<jiff::Timestamp>().is_ok()
}
