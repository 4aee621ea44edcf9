//! JSON as people and other programs write it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

/// What lies under these keys has fields of the format. Under any other, the keys are someone's data.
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

/// Puts the format's keys in lower case, without spaces around them.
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

/// RFC 3339 or 2822, a date and time in `zone`, or Unix time in seconds or milliseconds.
/// `01/02/2026` could be either day, so it is none.
pub fn time(value: &Value, zone: &TimeZone) -> Option<Timestamp> {
    let text = plain(value);
    // From 2001 to 2286, so that neither 20260306 nor a spreadsheet's count of days passes for 1970.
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

/// Text as it is, nothing as no text, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
