//! Exports an agent as a Letta agent file.

use serde_json::{Value, json};

use super::INSTRUCTIONS;
use crate::base::protocol::{ConversationId, Entry, Kind, Object, Result};
use crate::mind::agent::{Agent, Profile};
use crate::mind::continuity::Continuity;
use crate::store::memfs::{Document, MemPath, PRIVATE, Store};
use crate::store::record;

/// The limit exported for a block that has none, since Letta requires one on every block.
const NO_LIMIT: usize = 100_000;

/// Which conversations go into the file.
pub enum Selection {
    All,
    Only(Vec<ConversationId>),
}

impl Continuity {
    /// Returns the agent file, and notes on what it leaves out. The file is meant to be shared, so it
    /// contains nothing from `private/`.
    pub async fn agent_file(&self, agent: &Agent, selection: Selection) -> Result<(Value, Vec<String>)> {
        let (files, private_files) = agent.memory.with(|store| files(store)).await?;
        let mut ids = match selection {
            Selection::All => agent.records.ids().await?,
            Selection::Only(ids) => ids,
        };
        // Put the current conversation last, since an import makes the last one current.
        ids.sort_by_key(|id| agent.records.current().as_ref() == Some(id));
        let mut messages = Vec::new();
        let mut private_conversations = 0;
        for id in &ids {
            match agent.turns_for_others(id, usize::MAX).await?.entries {
                entries if record::provenance(&entries).is_private() => private_conversations += 1,
                entries => messages.extend(messages_of(&entries, id)),
            }
        }
        for (number, message) in messages.iter_mut().enumerate() {
            message["id"] = format!("message-{number}").into();
        }
        let blocks = files.iter().filter_map(|(path, text)| {
            Some((path.as_str().strip_prefix("system/")?, text)).filter(|_| path.as_str() != INSTRUCTIONS)
        });
        let blocks: Vec<_> =
            blocks.enumerate().map(|(number, (name, text))| block(number, name, text)).collect();
        let primary = self.base.settings().config.bifrost.primary_model.clone();
        let described = describe(&agent.profile(), primary, &files, &blocks, &messages);
        let file = json!({
            "agents": [described], "blocks": blocks, "groups": [], "files": [], "sources": [], "tools": [], "mcp_servers": [],
            "metadata": {}, "created_at": self.base.clock.now().timestamp(),
        });
        let mut notes = vec![
            "An agent file holds no seed, history or schedule. An archive (.tar.gz) holds everything."
                .to_owned(),
        ];
        if private_files + private_conversations > 0 {
            notes.push(format!("Left out as private: {private_files} files, and {private_conversations} conversations that used them."));
        }
        Ok((file, notes))
    }
}

/// Returns all memory files except the private ones, and the number of private ones.
fn files(store: &Store) -> Result<(Vec<(MemPath, String)>, usize)> {
    let (private, rest): (Vec<_>, Vec<_>) =
        store.paths("")?.into_iter().partition(|path| path.is_in(PRIVATE));
    let mut shared = Vec::new();
    for path in rest {
        let text = store.read(&path)?;
        shared.push((path, text));
    }
    Ok((shared, private.len()))
}

fn block(number: usize, name: &str, text: &str) -> Value {
    let document = Document::parse(text);
    json!({
        "id": format!("block-{number}"),
        "label": name.strip_suffix(".md"),
        "value": document.body.trim_end_matches('\n'),
        "description": document.description(),
        "limit": document.limit().unwrap_or(NO_LIMIT).max(document.length()),
        "read_only": document.read_only(),
    })
}

fn describe(
    profile: &Profile,
    primary: Option<String>,
    files: &[(MemPath, String)],
    blocks: &[Value],
    messages: &[Value],
) -> Value {
    let llm = &profile.llm_config;
    let last = messages.last().map(|message| &message["conversation_id"]);
    let instructions = files
        .iter()
        .find(|(path, _)| path.as_str() == INSTRUCTIONS)
        .map(|(_, text)| Document::parse(text).body);
    let in_context = messages.iter().filter(|message| Some(&message["conversation_id"]) == last);
    json!({
        "id": "agent-0", "name": profile.name, "agent_type": "letta_v1_agent",
        "description": profile.description, "tags": profile.tags, "metadata": profile.metadata,
        "system": instructions.unwrap_or_default().trim_end_matches('\n'),
        "llm_config": {
            "model": llm.model.clone().or(primary).unwrap_or_default(),
            "model_endpoint_type": "openai",
            "context_window": llm.context_window.unwrap_or(32_000),
        },
        "memory_blocks": [], "tools": [], "tool_ids": [],
        "block_ids": blocks.iter().map(|block| &block["id"]).collect::<Vec<_>>(),
        "in_context_message_ids": in_context.map(|message| &message["id"]).collect::<Vec<_>>(),
        "messages": messages,
        "souveraine": {
            "settings": {"model": llm.model, "context_window": llm.context_window, "max_tool_rounds": llm.max_tool_rounds, "bandwidth": llm.bandwidth},
            "files": files.iter().map(|(path, text)| (path.to_string(), json!(text))).collect::<Object>(),
        },
    })
}

/// Converts entries to Letta messages. A reply's text, reasoning and tool calls share one message.
pub fn messages_of(entries: &[Entry], conversation: &ConversationId) -> Vec<Value> {
    let mut messages = Vec::<Value>::new();
    let mut is_in_reply = false;
    for entry in entries {
        let text_part = |text: &str| json!({"type": "text", "text": text});
        let (role, list_key, part, extra_fields) = match &entry.kind {
            Kind::User { text, name } => ("user", "content", text_part(text), json!({"name": name})),
            Kind::Prompt { text } => ("system", "content", text_part(text), json!({})),
            Kind::Outside { text, .. } | Kind::Thought { text, .. } => {
                ("system", "content", text_part(text), json!({"souveraine": entry.kind}))
            }
            Kind::Assistant { text, name, .. } => {
                ("assistant", "content", text_part(text), json!({"name": name}))
            }
            Kind::Reasoning(it) => (
                "assistant",
                "content",
                json!({"type": "reasoning", "reasoning": it.text, "is_native": true}),
                json!({}),
            ),
            Kind::ToolCall(call) => {
                let function = json!({"name": call.name, "arguments": call.arguments});
                (
                    "assistant",
                    "tool_calls",
                    json!({"id": call.call_id, "type": "function", "function": function}),
                    json!({}),
                )
            }
            Kind::ToolResult(it) => {
                let returned = json!({"tool_call_id": it.call_id, "status": if it.is_error { "error" } else { "success" }, "func_response": it.output});
                (
                    "tool",
                    "content",
                    text_part(&it.output),
                    json!({"tool_call_id": it.call_id, "name": it.name, "tool_returns": [returned]}),
                )
            }
            _ => {
                is_in_reply = false;
                continue;
            }
        };
        let continues_reply = is_in_reply && role == "assistant";
        is_in_reply = role == "assistant";
        if !continues_reply {
            messages.push(json!({"role": role, "content": [], "created_at": entry.time, "agent_id": "agent-0", "conversation_id": conversation}));
        }
        let Some(Value::Object(message)) = messages.last_mut() else { continue };
        message.extend(extra_fields.as_object().cloned().unwrap_or_default());
        if let Some(parts) = message.entry(list_key).or_insert(json!([])).as_array_mut() {
            parts.push(part);
        }
    }
    messages
}
