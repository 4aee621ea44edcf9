//! The home folder of Hermes Agent, or one of its profiles.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::copier::{self, Copier};
use super::jobs;
use crate::base::protocol::Result;
use crate::base::text;
use crate::mind::continuity::foreign::items;
use crate::mind::continuity::staging::{StagedAgent, StagingArea};

const MEMORIES: [(&str, &str); 2] = [("USER.md", "system/human.md"), ("MEMORY.md", "reference/memory.md")];

pub fn is_home(dir: &Path) -> bool {
    let has = |name| copier::find(dir, name).is_some();
    let has_memories = MEMORIES.iter().any(|(name, _)| copier::find(&dir.join("memories"), name).is_some());
    has_memories || (has("SOUL.md") && has("config.yaml") && !has("AGENTS.md"))
}

pub fn read(staging: &Arc<StagingArea>, home: &Path) -> Result<StagedAgent> {
    let profile = home.file_name().filter(|_| home.parent().is_some_and(|dir| dir.ends_with("profiles")));
    let name = profile.map_or_else(|| "Hermes".into(), |name| text::capitalized(&name.to_string_lossy()));
    let mut copier = Copier::new(staging, &name)?;
    copier.copy_named(home, "SOUL.md", "system/persona.md")?;
    for (name, to) in MEMORIES {
        if let Some(file) = copier::find(&home.join("memories"), name) {
            copier.copy(&file, to.as_ref(), |bytes| as_paragraphs(&bytes).into_bytes())?;
        }
    }
    let config_file = home.join("config.yaml");
    let config = copier::read_text(&config_file).and_then(|it| serde_saphyr::from_str::<Value>(&it).ok());
    if config.is_none() && config_file.exists() {
        copier.note_unreadable_config(&config_file);
    }
    let config = config.unwrap_or_default();
    copier.copy_skills(&home.join("skills"), |name| {
        items(&config["skills"]["disabled"]).any(|it| it == name)
    })?;
    let found = jobs::in_file(&mut copier, &home.join("cron/jobs.json"));
    let zone = config["timezone"].as_str();
    jobs::add(&mut copier, &found, zone, staging.base.clock.now().time_zone())?;
    if home.join("profiles").is_dir() {
        copier
            .staged
            .note("Each folder in profiles/ is an agent of its own, which `agent import` takes too.");
    }
    copier.finish("Hermes", &[home])
}

/// Hermes separates entries with a line that holds only "§".
fn as_paragraphs(entries: &[u8]) -> String {
    let entries = text::normalize(&text::decode_lossy(entries));
    entries.lines().flat_map(|line| [if line.trim() == "§" { "" } else { line }, "\n"]).collect()
}
