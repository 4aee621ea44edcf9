//! Forgetting in the service's JSON, which keeps the ids, times and names that hold a file together.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Scrub;
use crate::base::protocol::Object;

/// What lies under these keys is someone's words, whatever it looks like.
const PROSE: [&str; 9] =
    ["text", "output", "reason", "summary", "standing", "done", "exchange", "details", "metadata"];
/// What lies under these is a word or an id of ours.
#[rustfmt::skip]
const VOCABULARY: &[&str] = &[
    "type", "kind", "outcome", "urgency", "status", "code", "effect", "scopes", "unread_by", "bandwidth", "model",
    "field", "method", "caller", "asker", "agent", "app", "call_id", "conversation", "known_to", "media", "server", "phrase",
];

impl Scrub {
    /// For a file or a line. What is not valid JSON is taken as text.
    pub fn json_text<'a>(&self, old: &'a [u8], is_indented: bool) -> Cow<'a, [u8]> {
        let parsed = self.occurs_in(old).then(|| serde_json::from_slice::<Value>(old).ok()).flatten();
        let Some(before) = parsed else { return self.prose(old) };
        let mut after = before.clone();
        self.json(&mut after);
        match is_indented {
            _ if after == before => old.into(),
            true => format!("{after:#}\n").into_bytes().into(),
            false => format!("{after}\n").into_bytes().into(),
        }
    }

    /// For what the service holds in memory and would save again.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> std::io::Result<()> {
        let mut json = serde_json::to_value(&*value)?;
        self.json(&mut json);
        *value = serde_json::from_value(json)?;
        Ok(())
    }

    /// For the arguments of a call, whose names and command are the tool's.
    pub fn arguments(&self, arguments: &mut Value) {
        match arguments {
            Value::Object(fields) => {
                let is_command =
                    |key: &str, value: &Value| key == "command" && value.as_str().is_some_and(is_identifier);
                let given =
                    fields.iter_mut().filter(|(key, value)| *key != "method" && !is_command(key, value));
                given.for_each(|(_, value)| self.words(value));
            }
            // The record has them as the model's own text.
            Value::String(text)
                if let Ok(before @ Value::Object(_)) = serde_json::from_str::<Value>(text) =>
            {
                let mut after = before.clone();
                self.arguments(&mut after);
                if after != before {
                    *text = after.to_string();
                }
            }
            other => self.words(other),
        }
    }

    pub(super) fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) if !is_machine_made(text) => *text = self.text(text),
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
                // Any other name is a tool's or an agent's.
                ("name", "user" | "assistant") => self.json(&mut field),
                ("name", _) | ("source", "context") | (_, "atmosphere") => {}
                // That of a notice is an agent's id, a slash and a schedule's name.
                ("id", _) if field.as_str().is_some_and(|id| !id.contains('/')) => {}
                ("path" | "file", _)
                    if let Some((dir, name)) =
                        field.as_str().and_then(|path| path.rsplit_once("/schedules/")) =>
                {
                    field = format!("{dir}/schedules/{}", self.text(name)).into();
                }
                ("arguments", _) => self.arguments(&mut field),
                (key, _) if PROSE.contains(&key) => self.words(&mut field),
                (key, _) if VOCABULARY.contains(&key) => {}
                _ => self.json(&mut field),
            }
            let is_ours = is_identifier(&key) || is_machine_made(&key);
            fields.insert(if is_ours { key } else { self.text(&key) }, field);
        }
    }

    /// For a value that is all someone's own, its keys too.
    fn words(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = String::from_utf8_lossy(&self.prose(text.as_bytes())).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.words(item)),
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.words(&mut field);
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

/// A time, a sum, or an id such as `turn-UUID`.
fn is_machine_made(text: &str) -> bool {
    let is_uuid = |end: &str| end.parse::<uuid::Uuid>().is_ok();
    let is_id = !text.contains(' ') && text.get(text.len().saturating_sub(36)..).is_some_and(is_uuid);
    let is_sum = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id
        || is_sum
        || (text.contains('-') && text.parse::<jiff::civil::Date>().is_ok())
        || text.parse::<jiff::Timestamp>().is_ok()
}
