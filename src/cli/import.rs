//! Reads JSON lines of {role, content, name?, time?}, as people and other programs write them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde_json::Value;

use crate::disk::At;
use crate::protocol::{ImportedMessage, Object};
use crate::text;

/// It travels in one D-Bus message.
const MAX_BYTES: u64 = 32 << 20;

pub fn read(path: &Path) -> Result<Vec<ImportedMessage>> {
    ensure!(
        path.metadata().at(path)?.len() <= MAX_BYTES,
        "{} is over 32 MiB; split it into several conversations",
        path.display()
    );
    let source = text::normalize(&std::fs::read(path).and_then(|bytes| text::decode(&bytes)).at(path)?);
    let lines = (1..).zip(source.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines
        .map(|(number, line)| {
            message(line).with_context(|| format!("nothing was imported: {}:{number}", path.display()))
        })
        .collect()
}

fn message(line: &str) -> Result<ImportedMessage> {
    let fields: Object = serde_json::from_str(line).context("each line must be one JSON object")?;
    let field = |names: &[&str]| {
        fields
            .iter()
            .find(|(key, value)| names.contains(&key.trim().to_lowercase().as_str()) && !value.is_null())
            .map(|(_, value)| value)
    };
    let role = match field(&["role"])
        .and_then(Value::as_str)
        .context("role is missing")?
        .trim()
        .to_lowercase()
        .as_str()
    {
        "user" | "human" => "user".to_owned(),
        "assistant" | "ai" | "model" => "assistant".to_owned(),
        other @ ("system" | "tool" | "developer") => other.to_owned(),
        other => bail!("the role {other:?} is not user, assistant, system or tool"),
    };
    let content = match field(&["content"]).context("content is missing")? {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str().or(part.as_str()))
            .collect::<Vec<_>>()
            .join("\n"),
        _ => bail!("content must be text"),
    };
    let name = field(&["name"])
        .and_then(Value::as_str)
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty());
    let time = field(&["time", "timestamp"]).filter(|time| **time != "");
    let time = time
        .map(|time| {
            parse_time(time).with_context(|| format!("the time {time} is not like 2026-03-06T09:30:00Z"))
        })
        .transpose()?;
    Ok(ImportedMessage { role, content, name, time })
}

/// RFC 3339 or 2822, a local date and time, or Unix time. `01/02/2026` could be either day, so it is refused.
fn parse_time(time: &Value) -> Option<Timestamp> {
    /// As seconds, this would be beyond the year 5000.
    const MILLISECONDS_FROM: f64 = 1e11;
    if let Some(number) = time.as_f64() {
        return Timestamp::from_millisecond(
            (if number < MILLISECONDS_FROM { number * 1000.0 } else { number }) as i64,
        )
        .ok();
    }
    let text = time.as_str()?.trim();
    let local = || text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    text.parse()
        .ok()
        .or_else(|| local().or_else(|| jiff::fmt::rfc2822::parse(text).ok()).map(|time| time.timestamp()))
}

#[cfg(test)]
#[test]
fn fuzz_lines() {
    let seeds = [
        r#"{"role": "user", "content": "Hello", "name": "Potter", "time": "2026-03-06 09:30"}"#,
        r#"{"Role": "AI", "content": [{"text": "a"}, "b"], "timestamp": 1750000000}"#,
        r#"{"role": "tool", "content": "", "time": "Fri, 6 Mar 2026 09:30:00 +0100"}"#,
    ];
    crate::fuzz::run_on_text(2000, &seeds, |line| {
        let Ok(read) = message(line) else { return };
        let again = message(&serde_json::to_string(&read).unwrap()).unwrap();
        assert_eq!((again.role, again.content, again.time), (read.role, read.content, read.time));
    });
}
