//! Reads a Letta agent file, and stages its agents for import.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{INSTRUCTIONS, ImportOptions, MAX_BYTES};
use crate::base::protocol::{AgentSettings, Error, Result};
use crate::base::text;
use crate::mind::continuity::foreign::{fold_keys, items, plain};
use crate::mind::continuity::imported_conversation::ImportedConversation;
use crate::mind::continuity::staging::{StagedAgent, StagingArea};
use crate::store::memfs::{Document, MemPath};

/// The limit on agents in one file, since each needs three git repositories.
const MAX_AGENTS: usize = 64;

type Files = BTreeMap<MemPath, String>;

/// Stages every agent in the file, or none if any fails. Blocks on disk I/O.
pub fn read(
    staging: &Arc<StagingArea>,
    file: impl Read,
    options: &ImportOptions,
) -> Result<Vec<StagedAgent>> {
    let mut file = parse(file)?;
    fold_keys(&mut file);
    match file["agents"].as_array().map(Vec::as_slice) {
        Some(agents) if (1..=MAX_AGENTS).contains(&agents.len()) && agents.iter().all(Value::is_object) => {
            agents.iter().map(|agent| build(staging, &file, agent, options)).collect()
        }
        // In the older format, the whole file is one agent and there is no `agents` list.
        None if file["core_memory"].is_array() => Ok(vec![build(staging, &file, &file, options)?]),
        _ => Err(invalid(format!("it needs a list `agents` of 1 to {MAX_AGENTS} agents"))),
    }
}

fn parse(file: impl Read) -> Result<Value> {
    let bytes =
        crate::base::disk::read_at_most(file, MAX_BYTES)?.ok_or_else(|| invalid("it is over 256 MiB"))?;
    let source = text::decode(&bytes).map_err(invalid)?;
    let not_json = |error: serde_json::Error| {
        let line = source.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        invalid(format!("it is not JSON: {error}{}", text::syntax_hint(line)))
    };
    match serde_json::from_str(&source).map_err(not_json)? {
        Value::String(encoded_twice) => serde_json::from_str(&encoded_twice).map_err(invalid),
        file => Ok(file),
    }
}

fn build(
    staging: &Arc<StagingArea>,
    file: &Value,
    agent: &Value,
    options: &ImportOptions,
) -> Result<StagedAgent> {
    let extension = &agent["souveraine"];
    let settings = AgentSettings {
        description: agent["description"].as_str().map(str::to_owned),
        tags: Some(items(&agent["tags"]).map(|tag| plain(tag.get("tag").unwrap_or(tag))).collect()),
        metadata: agent["metadata"].as_object().cloned(),
        ..serde_json::from_value(extension["settings"].clone()).unwrap_or_default()
    };
    let settings = AgentSettings { model: options.model.clone().or(settings.model), name: None, ..settings };
    let profile =
        staging.profile(&options.name.clone().unwrap_or_else(|| plain(&agent["name"])))?.with(settings)?;
    let mut staged = StagedAgent::new(staging, profile, None)?;
    if extension.is_null()
        && options.model.is_none()
        && let Some(model) = agent["llm_config"]["model"].as_str()
    {
        staged.note(format!(
            "It ran on {}, and now has your primary model. `agent set --model` changes that.",
            text::headline(model, 80)
        ));
    }
    let mut files = Files::new();
    for (path, content) in extension["files"].as_object().into_iter().flatten() {
        files.insert(MemPath::parse(path).map_err(invalid)?, plain(content));
    }
    add_blocks(&mut files, file, agent)?;
    add_tools(&mut staged, &mut files, file, agent)?;
    add_instructions(&mut staged, &mut files, &plain(&agent["system"]))?;
    for (path, content) in files {
        staged.put(path.as_str().as_ref(), content.as_bytes())?;
    }
    staged.commit("Import an agent file")?;
    if !options.without_messages {
        add_messages(&mut staged, agent)?;
    }
    let others = ["files", "sources", "mcp_servers", "groups", "skills"]
        .into_iter()
        .filter(|key| items(&file[key]).next().is_some());
    let others = text::list(others);
    if !others.is_empty() {
        staged.note(format!("These parts of the file were not imported: {others}."));
    }
    Ok(staged)
}

/// Returns an agent's blocks or tools, according to `kind`: both the inline ones and those it references by
/// id.
fn items_of_agent<'a>(file: &'a Value, agent: &'a Value, kind: &str) -> Result<Vec<&'a Value>> {
    let find = |id: &Value| {
        let found = items(&file[format!("{kind}s")]).find(|item| item["id"] == *id);
        found.ok_or_else(|| {
            invalid(format!(
                "it refers to the {kind} {}, which it does not contain",
                text::headline(&plain(id), 60)
            ))
        })
    };
    let named =
        items(&agent[format!("{kind}_ids")]).map(find).filter(|found| kind == "block" || found.is_ok());
    let inline_keys =
        if kind == "block" { ["memory_blocks", "core_memory"] } else { ["tools", "client_tools"] };
    named.chain(inline_keys.iter().flat_map(|key| items(&agent[key])).map(Ok)).collect()
}

fn add_blocks(files: &mut Files, file: &Value, agent: &Value) -> Result<()> {
    let mut taken = vec![MemPath::parse(INSTRUCTIONS)?];
    for block in items_of_agent(file, agent, "block")? {
        let label = plain(&block["label"]).trim().to_owned();
        let value = plain(&block["value"]);
        let path = free_path("system", &label, |path| taken.contains(path) || path.is_in("system/dynamic"))?;
        let description =
            block["description"].as_str().filter(|text| !text.trim().is_empty()).unwrap_or(&label);
        let mut header = json!({"description": description});
        if let Some(limit) = plain(&block["limit"]).trim().parse::<f64>().ok().filter(|limit| *limit >= 1.0) {
            header["limit"] = (limit as u64).into();
        }
        if ["true", "yes", "1"].contains(&plain(&block["read_only"]).trim().to_lowercase().as_str()) {
            header["read_only"] = true.into();
        }
        insert_file(files, taken.push_mut(path), &header, &value)?;
    }
    Ok(())
}

/// Saves the system prompt. Letta's stock prompt is kept only for reference, since it describes tools and a
/// kind of memory that do not exist here.
fn add_instructions(staged: &mut StagedAgent, files: &mut Files, prompt: &str) -> Result<()> {
    let is_stock_prompt = prompt.trim_start().starts_with("<base_instructions>")
        && !files.contains_key(&MemPath::parse(INSTRUCTIONS)?);
    let path = if is_stock_prompt { "reference/letta-prompt.md" } else { INSTRUCTIONS };
    if is_stock_prompt {
        staged
            .note(format!("Its system prompt was Letta's stock one, so it is kept as {path} and not sent."));
    }
    if prompt.trim().is_empty() {
        return Ok(());
    }
    insert_file(
        files,
        &MemPath::parse(path)?,
        &json!({"description": "The system prompt that came with the agent"}),
        prompt,
    )
}

/// Saves each tool's source code for reference. Souveraine cannot run it.
fn add_tools(staged: &mut StagedAgent, files: &mut Files, file: &Value, agent: &Value) -> Result<()> {
    let tools = items_of_agent(file, agent, "tool")?;
    for tool in tools.iter().filter(|tool| tool["source_code"].is_string()) {
        let name = plain(&tool["name"]);
        let path = free_path("reference/imported-tools", &name, |path| files.contains_key(path))?;
        let code: String =
            plain(&tool["source_code"]).lines().flat_map(|line| ["    ", line, "\n"]).collect();
        let header = json!({"description": format!("The code of the tool {name}, which does not run here")});
        insert_file(files, &path, &header, &format!("{}\n\n{code}", plain(&tool["description"])))?;
    }
    let names =
        text::list(tools.iter().map(|tool| text::headline(&plain(tool.get("name").unwrap_or(tool)), 40)));
    if !names.is_empty() {
        staged.note(format!("Its tools do not run here: {names}. Any code is in reference/imported-tools/."));
    }
    Ok(())
}

fn add_messages(staged: &mut StagedAgent, agent: &Value) -> Result<()> {
    let mut conversations: Vec<(&Value, ImportedConversation)> = Vec::new();
    for (number, message) in (1..).zip(items(&agent["messages"])) {
        let conversation_id = &message["conversation_id"];
        let index =
            conversations.iter().rposition(|(id, _)| *id == conversation_id).unwrap_or(conversations.len());
        if index == conversations.len() {
            conversations.push((conversation_id, ImportedConversation::default()));
        }
        if !conversations[index].1.add(message) {
            return Err(invalid(format!("message {number} has no role")));
        }
    }
    let left_out: usize = conversations.iter().map(|(_, conversation)| conversation.left_out).sum();
    if left_out > 0 {
        staged.note(format!("{left_out} parts of messages are not text, and were not imported."));
    }
    let undated: usize = conversations.iter().map(|(_, conversation)| conversation.undated).sum();
    if undated > 0 {
        staged.note(format!("{undated} messages lost their time, which is not like 2026-03-06T09:30:00Z."));
    }
    let unknown_roles: usize = conversations.iter().map(|(_, conversation)| conversation.unknown_roles).sum();
    if unknown_roles > 0 {
        staged.note(format!(
            "{unknown_roles} messages have an unknown role, so their words are kept as outside text."
        ));
    }
    for (_, conversation) in
        conversations.into_iter().filter(|(_, conversation)| !conversation.entries.is_empty())
    {
        staged.report.messages += conversation.messages;
        staged.add_conversation(conversation.entries)?;
    }
    Ok(())
}

/// Stores a block as a file. A file from our own export is kept unchanged, unless its block was edited since.
fn insert_file(files: &mut Files, path: &MemPath, header: &Value, value: &str) -> Result<()> {
    let body = text::normalize(value);
    if files.get(path).is_none_or(|existing| Document::parse(existing).body.trim() != body.trim()) {
        let header = serde_saphyr::to_string(header).map_err(invalid)?;
        let end = if body.is_empty() || body.ends_with('\n') { "" } else { "\n" };
        files.insert(path.clone(), format!("---\n{}\n---\n{body}{end}", header.trim_end()));
    }
    Ok(())
}

/// Returns a valid, unused path for a label, which may contain any character and may occur twice.
fn free_path(folder: &str, label: &str, is_taken: impl Fn(&MemPath) -> bool) -> Result<MemPath> {
    let sanitized: String =
        label.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    let names = [label.to_owned()].into_iter().chain((2..1000).map(|number| format!("{sanitized}-{number}")));
    let mut paths = names.filter_map(|name| MemPath::parse(&format!("{folder}/{name}.md")).ok());
    paths
        .find(|path| !is_taken(path))
        .ok_or_else(|| invalid(format!("too many blocks or tools are named {sanitized}")))
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::InvalidArgument(format!("nothing was imported: that is not an agent file or an archive: {why}"))
}
