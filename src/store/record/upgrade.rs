//! Infers provenance for entries that have none: those in format 1, and imported conversations.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use crate::base::disk::{self, At};
use crate::base::protocol::{Call, Entry, Kind, Object, Provenance};

/// Infers the safest provenance for each entry of a conversation, in order.
#[derive(Default)]
pub struct Inference {
    /// Whether the agent has ever had private memory. If not, nothing can derive from it.
    may_be_private: bool,
    /// The provenance of everything that has been in the context window so far.
    window: Provenance,
    /// The ids of calls whose results may be private without format 1 having marked them.
    unmarked_calls: HashSet<String>,
}

impl Inference {
    pub fn next(&mut self, kind: &Kind) -> Provenance {
        let mut provenance = kind.provenance();
        let is_unmarked = match kind {
            Kind::ToolCall(call) if may_return_private(call) => {
                self.unmarked_calls.insert(call.call_id.clone());
                false
            }
            Kind::ToolResult(result) => self.unmarked_calls.remove(&result.call_id),
            _ => false,
        };
        if is_unmarked && self.may_be_private {
            provenance.join(&Provenance::private());
        }
        if kind.is_in_window() {
            self.window.join(&provenance);
        }
        match kind {
            Kind::Finished { .. } if self.window.is_private() => Provenance::private(),
            _ if kind.is_reply() => self.window.brief(),
            _ => provenance,
        }
    }
}

fn may_return_private(call: &Call) -> bool {
    let arguments = serde_json::from_str::<Value>(&call.arguments).unwrap_or_default();
    let command = arguments["command"].as_str().unwrap_or_default().trim().to_lowercase();
    match call.name.trim().to_lowercase().as_str() {
        "subagent" => true,
        // In format 1, a read without a path was a search too.
        "memory" => {
            ["search", "find", "recall"].contains(&&*command)
                || (command == "read" && arguments["path"].is_null())
        }
        _ => !arguments["force"].is_null() && call.arguments.contains("private"),
    }
}

/// Adds `provenance` to the lines that need it, and changes no other byte. It is safe to rerun after a crash.
pub fn upgrade(file: &Path, may_be_private: bool) -> io::Result<()> {
    let old = fs::read(file).at(file)?;
    let mut inference = Inference { may_be_private, ..Inference::default() };
    let mut new = Vec::with_capacity(old.len());
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        let provenance = serde_json::from_slice::<Entry>(line).map(|entry| inference.next(&entry.kind));
        if let Ok(provenance) = provenance
            && !provenance.is_default()
            && lacks_provenance(line)
            && let Some(end) = memchr::memrchr(b'}', line)
        {
            let field = format!(r#","provenance":{}"#, json!(provenance));
            new.extend([&line[..end], field.as_bytes(), &line[end..]].concat());
        } else {
            new.extend(line);
        }
    }
    if new != old {
        // Keep the modification time, by which conversations are ordered.
        disk::replace_keeping_time(file, new)?;
    }
    Ok(())
}

fn lacks_provenance(line: &[u8]) -> bool {
    serde_json::from_slice::<Object>(line).is_ok_and(|fields| !fields.contains_key("provenance"))
}
