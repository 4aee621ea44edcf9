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
    let described = old.find(&["agent.json"]).find_map(|file| salvage.json(&file)).unwrap_or_default();
    let profile = profile(staging, &mut salvage, &described, models)?;
    progress(&format!("{}: memory", profile.name));
    let mut staged = StagedAgent::new(staging, profile, secret(&mut salvage))?;
    memory::bring(&mut staged, &mut salvage, &described)?;
    let mut talks = Vec::new();
    for path in old.conversations()? {
        progress(&format!("{}: conversations", staged.profile.name));
        talks.push(conversation(&mut salvage, &path));
    }
    talks.sort_by_cached_key(|talk| talk.entries.iter().filter_map(|(time, _)| *time).max());
    for talk in talks.into_iter().filter(|talk| !talk.entries.is_empty()) {
        staged.account.messages += talk.messages;
        staged.add_conversation(talk.entries)?;
    }
    progress(&staged.profile.name);
    let left = old
        .find(&["cadences", "api_token"])
        .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    if let Some(left) = Some(text::list(left)).filter(|left| !left.is_empty()) {
        staged.note(format!("These have no use here, and stay in the old folder: {left}."));
    }
    staged.account.notes.append(&mut salvage.notes);
    Ok(staged)
}

fn profile(
    staging: &StagingArea,
    salvage: &mut Salvage<'_>,
    described: &Value,
    models: &Models,
) -> Result<Profile> {
    let old = salvage.old;
    let llm = &described["llm_config"];
    let mut profile = staging.profile(described["name"].as_str().unwrap_or(&old.id))?;
    profile.id.clone_from(&old.id);
    profile.created_at = plain(&described["created_at"]).parse().unwrap_or(profile.created_at);
    let number = |key: &str| llm[key].as_u64().and_then(|number| number.try_into().ok());
    let settings = AgentSettings {
        model: llm["model"]
            .as_str()
            .map(|model| models.name_for(model, described["_souveraine"]["provider"].as_str())),
        context_window: number("context_window"),
        max_tool_rounds: number("max_tool_rounds"),
        description: described["description"].as_str().map(str::to_owned),
        tags: Some(items(&described["tags"]).map(plain).collect()),
        ..AgentSettings::default()
    };
    Ok(profile.clone().with(settings).unwrap_or_else(|error| {
        salvage.notes.push(format!("Its settings did not come over: {error}."));
        profile
    }))
}

fn secret(salvage: &mut Salvage<'_>) -> Option<[u8; 32]> {
    let file = salvage.old.find(&["seed/private.key"]).next()?;
    let secret = fs::read(&file).ok().and_then(|bytes| bytes.try_into().ok());
    if secret.is_none() {
        salvage.set_aside(&file, "it is no seed of 32 bytes, so the agent has a new one");
    }
    secret
}

fn conversation(salvage: &mut Salvage<'_>, path: &Path) -> ImportedConversation {
    let mut talk = ImportedConversation::default();
    let mut unread = Vec::new();
    let (file, about) = if path.is_dir() {
        let about = Some(path.join("conversation.json")).filter(|file| file.exists());
        (path.join("messages.jsonl"), about.and_then(|file| salvage.json(&file)))
    } else {
        (
            path.to_owned(),
            Some(path)
                .filter(|file| !disk::is_visible_with(file, "jsonl"))
                .and_then(|file| salvage.json(file)),
        )
    };
    if disk::is_visible_with(&file, "jsonl") {
        let content = disk::optional(fs::read(&file))
            .inspect_err(|error| salvage.set_aside(&file, error))
            .unwrap_or_default();
        let source = text::normalize(&String::from_utf8_lossy(&content.unwrap_or_default()));
        let lines = (1..).zip(source.lines()).filter(|(_, line)| !line.trim().is_empty());
        unread.extend(
            lines
                .filter(|(_, line)| !talk.add(&serde_json::from_str(line).unwrap_or_default()))
                .map(|(number, _)| format!("line {number}")),
        );
    } else if let Some(whole) = &about {
        let messages = whole.get("messages").unwrap_or(whole);
        unread.extend(
            (1..)
                .zip(items(messages))
                .filter(|(_, message)| !talk.add(message))
                .map(|(number, _)| format!("message {number}")),
        );
        unread.extend((!messages.is_array()).then(|| "its messages".to_owned()));
    }
    if !unread.is_empty() {
        salvage.set_aside(
            &file,
            format!("{} could not be read, and the rest came over", text::headline(&text::list(unread), 80)),
        );
    } else if talk.left_out > 0 {
        salvage.set_aside(&file, format!("{} parts are not text, and the rest came over", talk.left_out));
    }
    let began = about.and_then(|about| plain(&about["created_at"]).parse().ok());
    let began = began.or_else(|| file.metadata().ok()?.modified().ok()?.try_into().ok());
    if talk.entries.iter().all(|(time, _)| time.is_none()) {
        talk.entries.iter_mut().for_each(|(time, _)| *time = began);
    }
    talk
}
