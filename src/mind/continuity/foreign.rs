//! Lenient reading of JSON that people or other programs wrote.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

/// The keys whose values contain more fields of the format. Under any other key, nested keys are user data.
const STRUCTURE: [&str; 11] = [
    "agents",
    "llm_config",
    "blocks",
    "memory_blocks",
    "core_memory",
    "tools",
    "messages",
    "content",
    "tool_calls",
    "function",
    "tool_returns",
];

/// Lowercases and trims the format's keys.
pub fn fold_keys(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(fold_keys),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                let key = key.trim().to_lowercase();
                if STRUCTURE.contains(&key.as_str()) {
                    fold_keys(&mut field);
                }
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

pub fn stated_time(message: &Value) -> Option<&Value> {
    let all = ["time", "created_at", "timestamp", "date"].map(|key| &message[key]);
    all.into_iter().find(|time| !plain(time).trim().is_empty())
}

/// Parses RFC 3339 or 2822, a date and time in `zone`, or Unix time in seconds or milliseconds. An ambiguous
/// date such as `01/02/2026` returns `None`.
pub fn time(value: &Value, zone: &TimeZone) -> Option<Timestamp> {
    let text = plain(value);
    // Accept only 2001 to 2286, so that neither 20260306 nor a spreadsheet's day count is read as a time in
    // 1970.
    let milliseconds = match text.trim().parse::<f64>() {
        Ok(seconds @ 1e9..1e10) => seconds * 1000.0,
        Ok(milliseconds @ 1e12..1e13) => milliseconds,
        _ => {
            let mailed = || Some(jiff::fmt::rfc2822::parse(text.trim()).ok()?.timestamp());
            return crate::base::clock::parse(&text, zone).or_else(mailed);
        }
    };
    Timestamp::from_millisecond(milliseconds as i64).ok()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Converts a value to text: a string unchanged, null as an empty string, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
