//! Parses a conversation from JSON lines of {role, content, name?, time?}, accepting common variations.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::base::disk::{self, At};
use crate::base::protocol::{ImportedMessage, Object};
use crate::base::text;
use crate::mind::continuity::foreign;

/// The size limit of a file, whose contents must fit in one D-Bus message.
const MAX_BYTES: u64 = 32 << 20;
const ZIP: &[u8] = b"PK";
const GZIP: &[u8] = &[0x1f, 0x8b];

/// Whether a file is a zip or a JSON list, as exports are, and not JSON lines.
pub fn is_export(path: &Path) -> Result<bool> {
    ensure!(
        !path.is_dir(),
        "{} is a folder; name the export's zip, or its conversations.json",
        path.display()
    );
    let start = start_of(path)?;
    ensure!(
        !start.starts_with(GZIP) && !disk::is_visible_with(path, "af"),
        "{0} is an agent's file, or is compressed. For an agent, run: souveraine agent import {0}",
        path.display()
    );
    Ok(start.starts_with(ZIP) || text::normalize(&text::decode_lossy(&start)).trim_start().starts_with('['))
}

/// Whether a file that was given as an agent is one for `conversation import`.
pub fn holds_conversations(path: &Path) -> bool {
    start_of(path).is_ok_and(|start| start.starts_with(ZIP))
        || disk::is_visible_with(path, "jsonl")
        || path.ends_with("conversations.json")
}

/// Returns nothing for a pipe, which can be read only once.
fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    if path.is_file() {
        std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start)).at(path)?;
    }
    Ok(start)
}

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
    let parsed = serde_json::from_str::<Object>(line);
    let mut fields = Value::Object(
        parsed.with_context(|| format!("each line must be one JSON object{}", text::syntax_hint(line)))?,
    );
    foreign::fold_keys(&mut fields);
    let role = match fields["role"].as_str().context("role is missing")?.trim().to_lowercase().as_str() {
        "user" | "human" => "user".to_owned(),
        "assistant" | "ai" | "model" => "assistant".to_owned(),
        other @ ("system" | "tool" | "developer") => other.to_owned(),
        other => bail!("the role {other:?} is not user, assistant, system or tool"),
    };
    let content = match &fields["content"] {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str().or(part.as_str()))
            .collect::<Vec<_>>()
            .join("\n"),
        Value::Null => bail!("content is missing"),
        _ => bail!("content must be text"),
    };
    let name = fields["name"].as_str().map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned);
    let time = foreign::stated_time(&fields).map(|time| {
        foreign::time(time, &TimeZone::system())
            .with_context(|| format!("the time {time} is not like 2026-03-06T09:30:00Z"))
    });
    Ok(ImportedMessage { role, content, name, time: time.transpose()? })
}

#[cfg(test)]
#[path = "../testing/fuzz/import_lines.rs"]
mod fuzz;
