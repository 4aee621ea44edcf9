//! What the agent is told. The system prompt changes only when memory does, so that servers can
//! cache it; whatever changes by the minute travels with the newest message.

use std::fmt::Write;

use crate::memfs::{Document, Store};
use crate::protocol::{Kind, Result};

use super::World;

pub const FIRST_MEMORIES: [(&str, &str); 3] = [
    ("system/persona.md", include_str!("prompts/persona.md")),
    ("system/human.md", include_str!("prompts/human.md")),
    ("system/subconscious.md", include_str!("prompts/subconscious.md")),
];

const MAP_BYTES: usize = 2048;

/// Who the agent is: the fixed text, and all of `system/`, with the persona first.
pub fn identity(name: &str, store: &Store) -> Result<String> {
    let mut prompt = include_str!("prompts/system.md").replace("{name}", name);
    let mut paths = store.paths("system")?;
    paths.sort_by_key(|path| path.as_str() != "system/persona.md");
    for path in paths {
        let body = match store.read(&path) {
            Ok(text) => Document::parse(&text).body,
            Err(error) => format!("[This file cannot be read: {error}]"),
        };
        let _ = write!(prompt, "\n# {path}\n{}\n", body.trim());
    }
    Ok(prompt)
}

/// The rest of memory, by description.
pub fn map(store: &Store) -> Result<String> {
    let paths: Vec<_> = store.paths("")?.into_iter().filter(|path| !path.is_in("system")).collect();
    let mut map = String::new();
    for (shown, path) in paths.iter().enumerate() {
        if map.len() > MAP_BYTES {
            let _ = writeln!(map, "and {} more files, which `ls` shows", paths.len() - shown);
            break;
        }
        let description = store.describe(path).map(|file| file.description).unwrap_or_default();
        let _ = writeln!(map, "{path}: {description}");
    }
    Ok(if map.is_empty() { map } else { format!("\n# Other memory files\n{map}") })
}

/// The time and the body's state.
pub fn now(world: &World) -> Kind {
    let time = world.clock.now().strftime("%A %Y-%m-%d %H:%M %Z").to_string();
    let body = world.reach.body.summary().map(|body| format!("; {body}"));
    Kind::context("now", time + &body.unwrap_or_default())
}
