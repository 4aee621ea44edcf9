//! Migrates one old agent: its profile, its seed and its conversations. Every function blocks on disk I/O.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::salvage::Salvage;
use super::{Models, OldAgent, Progress, memory};
use crate::base::disk;
use crate::base::protocol::{AgentSettings, Result};
use crate::base::text;
use crate::mind::agent::Profile;
use crate::mind::continuity::foreign::{items, plain};
use crate::mind::continuity::imported_conversation::ImportedConversation;
use crate::mind::continuity::staging::{StagedAgent, StagingArea};

pub fn build(
    staging: &Arc<StagingArea>,
    old: &OldAgent,
    models: &Models,
    progress: &Progress,
) -> Result<StagedAgent> {
    let mut salvage = Salvage { old, staging, notes: Vec::new() };
    let old_profile = old.find(&["agent.json"]).find_map(|file| salvage.json(&file)).unwrap_or_default();
    let profile = profile(staging, &mut salvage, &old_profile, models)?;
    progress(&format!("{}: memory", profile.name));
    let mut staged = StagedAgent::new(staging, profile, secret(&mut salvage))?;
    memory::migrate(&mut staged, &mut salvage, &old_profile)?;
    let mut conversations = Vec::new();
    for path in old.conversations()? {
        progress(&format!("{}: conversations", staged.profile.name));
        conversations.push(read_conversation(&mut salvage, &path));
    }
    conversations
        .sort_by_cached_key(|conversation| conversation.entries.iter().filter_map(|(time, _)| *time).max());
    for conversation in conversations.into_iter().filter(|conversation| !conversation.entries.is_empty()) {
        staged.report.messages += conversation.messages;
        staged.add_conversation(conversation.entries)?;
    }
    progress(&staged.profile.name);
    let unused = old
        .find(&["cadences", "api_token"])
        .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    let unused = text::list(unused);
    if !unused.is_empty() {
        staged.note(format!("These have no use here, and stay in the old folder: {unused}."));
    }
    staged.report.notes.append(&mut salvage.notes);
    Ok(staged)
}

fn profile(
    staging: &StagingArea,
    salvage: &mut Salvage<'_>,
    old_profile: &Value,
    models: &Models,
) -> Result<Profile> {
    let old = salvage.old;
    let llm = &old_profile["llm_config"];
    let mut profile = staging.profile(old_profile["name"].as_str().unwrap_or(&old.id))?;
    profile.id.clone_from(&old.id);
    profile.created_at = plain(&old_profile["created_at"]).parse().unwrap_or(profile.created_at);
    let number = |key: &str| llm[key].as_u64().and_then(|number| number.try_into().ok());
    let settings = AgentSettings {
        model: llm["model"]
            .as_str()
            .map(|model| models.name_for(model, old_profile["_souveraine"]["provider"].as_str())),
        context_window: number("context_window"),
        max_tool_rounds: number("max_tool_rounds"),
        description: old_profile["description"].as_str().map(str::to_owned),
        tags: Some(items(&old_profile["tags"]).map(plain).collect()),
        ..AgentSettings::default()
    };
    Ok(profile.clone().with(settings).unwrap_or_else(|error| {
        salvage.notes.push(format!("Its settings were not migrated: {error}."));
        profile
    }))
}

fn secret(salvage: &mut Salvage<'_>) -> Option<[u8; 32]> {
    let file = salvage.old.find(&["seed/private.key"]).next()?;
    let secret = fs::read(&file).ok().and_then(|bytes| bytes.try_into().ok());
    if secret.is_none() {
        salvage.set_aside(&file, "it is not a 32-byte seed, so the agent has a new one");
    }
    secret
}

/// Reads the JSON that describes a conversation: a folder's `conversation.json`, or the file itself. A lone
/// `.jsonl` file has none.
fn conversation_json(salvage: &mut Salvage<'_>, path: &Path) -> Option<Value> {
    if path.is_dir() {
        let file = path.join("conversation.json");
        return if file.exists() { salvage.json(&file) } else { None };
    }
    if disk::is_visible_with(path, "jsonl") { None } else { salvage.json(path) }
}

fn read_conversation(salvage: &mut Salvage<'_>, path: &Path) -> ImportedConversation {
    let mut conversation = ImportedConversation::default();
    let mut unreadable: Vec<String> = Vec::new();
    let file = if path.is_dir() { path.join("messages.jsonl") } else { path.to_owned() };
    let json = conversation_json(salvage, path);
    if disk::is_visible_with(&file, "jsonl") {
        let content = disk::optional(fs::read(&file))
            .inspect_err(|error| salvage.set_aside(&file, error))
            .unwrap_or_default();
        let source = text::normalize(&String::from_utf8_lossy(&content.unwrap_or_default()));
        for (number, line) in (1_usize..).zip(source.lines()) {
            if !line.trim().is_empty() && !conversation.add(&serde_json::from_str(line).unwrap_or_default()) {
                unreadable.push(format!("line {number}"));
            }
        }
    } else if let Some(whole) = &json {
        let messages = whole.get("messages").unwrap_or(whole);
        for (number, message) in (1_usize..).zip(items(messages)) {
            if !conversation.add(message) {
                unreadable.push(format!("message {number}"));
            }
        }
        if !messages.is_array() {
            unreadable.push("its messages".to_owned());
        }
    }
    if !unreadable.is_empty() {
        salvage.set_aside(
            &file,
            format!(
                "{} could not be read, and the rest was migrated",
                text::headline(&text::list(unreadable), 80)
            ),
        );
    } else if conversation.left_out > 0 {
        salvage.set_aside(
            &file,
            format!("{} parts are not text, and the rest was migrated", conversation.left_out),
        );
    }
    let began = json.and_then(|json| plain(&json["created_at"]).parse().ok());
    let began = began.or_else(|| file.metadata().ok()?.modified().ok()?.try_into().ok());
    if conversation.entries.iter().all(|(time, _)| time.is_none()) {
        conversation.entries.iter_mut().for_each(|(time, _)| *time = began);
    }
    conversation
}
