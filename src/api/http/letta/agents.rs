//! Letta's routes for agents, their models and their tools.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::Path;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::Page;
use super::{blocks, messages, stable_id};
use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::{Body, Params, refuse_fields};
use crate::base::config::Config;
use crate::base::protocol::{Access, AgentSettings, Bandwidth, Error, Object, new_id, short_id};
use crate::bifrost::LOCAL;
use crate::mind::agent::{Agent, LlmConfig, Profile};
use crate::mind::sensorium::{self, ToolSet};
use crate::service::AppSession;
use crate::store::memfs::{Author, Edit, MemPath};

/// The provider name for the models of the main server, since a Letta handle is `PROVIDER/NAME`.
const GATEWAY: &str = "bifrost";
const UNSUPPORTED: [&str; 12] = [
    "model_settings",
    "tools",
    "tool_ids",
    "tool_rules",
    "block_ids",
    "source_ids",
    "folder_ids",
    "llm_config",
    "initial_message_sequence",
    "response_format",
    "secrets",
    "from_template",
];

#[derive(Deserialize, JsonSchema)]
pub struct Fields {
    name: Option<String>,
    /// A handle from /v1/models/. Without one, the agent has the primary model.
    model: Option<String>,
    /// It becomes system/instructions.md.
    system: Option<String>,
    description: Option<String>,
    tags: Option<Vec<String>>,
    metadata: Option<Object>,
    context_window_limit: Option<u32>,
    /// Only when the agent is created.
    memory_blocks: Option<Vec<blocks::Fields>>,
    include_base_tools: Option<bool>,
    #[serde(flatten)]
    rest: Object,
}

impl Fields {
    async fn settings(&self, session: &AppSession) -> ApiResult<AgentSettings> {
        refuse_fields(&self.rest, &UNSUPPORTED)?;
        Ok(AgentSettings {
            name: self.name.clone(),
            model: model_named(session, self.model.as_deref()).await?,
            context_window: self.context_window_limit,
            max_tool_rounds: self
                .include_base_tools
                .map(|wanted| if wanted { LlmConfig::default().max_tool_rounds } else { 0 }),
            description: self.description.clone(),
            tags: self.tags.clone(),
            metadata: self.metadata.clone(),
            bandwidth: None,
            passes: None,
        })
    }

    fn system_block(&self) -> Option<blocks::Fields> {
        Some(blocks::Fields {
            label: Some(blocks::SYSTEM.into()),
            value: Some(self.system.clone()?),
            ..blocks::Fields::default()
        })
    }
}

/// Returns our name for the model that has this Letta handle.
pub async fn model_named(session: &AppSession, wanted: Option<&str>) -> ApiResult<Option<String>> {
    let Some(wanted) = wanted else { return Ok(None) };
    let config = session.service.base.settings().config.clone();
    let names = model_names(session).await;
    let found = names.into_iter().find(|name| name == wanted || handle(name, &config) == wanted);
    Ok(Some(found.ok_or_else(|| Error::NotFound(format!("/v1/models/ has no handle {wanted:?}")))?))
}

fn handle(name: &str, config: &Config) -> String {
    match name.split_once(':') {
        Some((provider, id)) if provider == LOCAL || config.providers.contains_key(provider) => {
            format!("{provider}/{id}")
        }
        _ => format!("{GATEWAY}/{name}"),
    }
}

/// Returns all model names. The primary model is included even if its server does not list it.
async fn model_names(session: &AppSession) -> BTreeSet<String> {
    let primary = session.service.base.settings().config.bifrost.primary_model.clone();
    session.service.models().await.into_iter().chain(primary).collect()
}

/// Builds Letta's `llm_config`. A context window of 0 means that only the model's server knows it.
fn llm_config(name: &str, window: Option<u32>, config: &Config) -> Value {
    let window = window.unwrap_or_else(|| match name.split_once(':') {
        Some((LOCAL, _)) => config.local.context_window,
        prefixed => prefixed
            .and_then(|(name, _)| config.providers.get(name))
            .unwrap_or(&config.bifrost)
            .context_window
            .map_or(0, Into::into),
    });
    json!({
        "name": name, "model": name, "handle": handle(name, config), "context_window": window, "max_context_window": window,
        "model_endpoint_type": "openai", "provider_type": "openai",
    })
}

pub async fn models(Extension(session): Extension<AppSession>) -> Json<Value> {
    let settings = session.service.base.settings();
    Json(model_names(&session).await.iter().map(|name| llm_config(name, None, &settings.config)).collect())
}

fn tool_list(session: &AppSession, agent: &Agent) -> Vec<Value> {
    if agent.profile().llm_config.max_tool_rounds == 0 {
        return Vec::new();
    }
    let tool_set = ToolSet::new(None, &session.service.base.settings().config);
    let mut tools = Vec::new();
    for spec in sensorium::specs(tool_set, Bandwidth::High, &BTreeSet::new()) {
        let id = stable_id("tool", &spec.name);
        let schema =
            json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters});
        tools.push(
            json!({"id": id, "name": spec.name, "description": spec.description, "json_schema": schema}),
        );
    }
    tools
}

pub async fn tools(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    params: Params,
) -> ApiResult {
    Page::new(&params, 100, "asc")?.select_json(tool_list(&session, &*session.service.agents.find(&agent)?))
}

/// Builds Letta's agent state. Its blocks and `system` are empty unless the session may read memory.
async fn state(session: &AppSession, agent: &Agent) -> ApiResult<Value> {
    let Profile { id, name, created_at, llm_config: agent_config, description, tags, metadata, .. } =
        agent.profile();
    let settings = session.service.base.settings();
    let model =
        agent_config.model.or_else(|| settings.config.bifrost.primary_model.clone()).unwrap_or_default();
    let llm_config = llm_config(&model, agent_config.context_window, &settings.config);
    let blocks =
        if session.has(Access::MemoryRead) { blocks::all(session, agent).await? } else { Vec::new() };
    let system = blocks
        .iter()
        .find(|block| block["label"] == blocks::SYSTEM)
        .map_or(json!(""), |block| block["value"].clone());
    Ok(json!({
        "id": id, "name": name, "system": system, "agent_type": "letta_v1_agent", "model": llm_config["handle"], "llm_config": llm_config,
        "memory": {"blocks": blocks}, "blocks": blocks, "tools": tool_list(session, agent), "sources": [],
        "tags": tags, "description": description, "metadata": metadata, "created_at": created_at,
    }))
}

/// Like `state`, plus the message ids of the token's default conversation, which the agent list omits.
async fn state_with_message_ids(session: &AppSession, agent: &Agent) -> ApiResult {
    let mut state = state(session, agent).await?;
    let mut ids = Vec::new();
    if let Some(conversation) = session.find_default_conversation(agent).await {
        let history = messages::if_permitted(session, agent, &conversation).await?;
        ids.extend(history.into_iter().map(|mut message| message["id"].take()));
    }
    state["message_ids"] = ids.into();
    Ok(Json(state))
}

pub async fn list(Extension(session): Extension<AppSession>, params: Params) -> ApiResult {
    let tags = params.all("tags");
    let needs_all = params.parse("match_all_tags")?.unwrap_or(false);
    let matches_query = |agent: &Arc<Agent>| {
        let Profile { name, tags: agent_tags, .. } = agent.profile();
        let found = tags.iter().filter(|tag| agent_tags.iter().any(|agent_tag| agent_tag == *tag)).count();
        (found == tags.len() || (found > 0 && !needs_all))
            && params.get("name").is_none_or(|wanted| wanted == name)
            && params.get("query_text").is_none_or(|part| name.to_lowercase().contains(&part.to_lowercase()))
    };
    let agents = &session.service.agents;
    let cursors = ["before", "after"].map(|key| params.get(key));
    let mut ids = agents.ids_with_deleted();
    ids.retain(|id| cursors.contains(&Some(id)) || agents.find(id).is_ok_and(|agent| matches_query(&agent)));
    let mut states = Vec::new();
    for id in Page::new(&params, 50, "desc")?.select(ids, |id| id)? {
        states.push(state(&session, &*agents.find(&id)?).await?);
    }
    Ok(Json(states.into()))
}

pub async fn retrieve(Extension(session): Extension<AppSession>, Path(agent): Path<String>) -> ApiResult {
    state_with_message_ids(&session, &*session.service.agents.find(&agent)?).await
}

pub async fn create(Extension(session): Extension<AppSession>, Body(mut fields): Body<Fields>) -> ApiResult {
    let settings = fields.settings(&session).await?;
    let system = fields.system_block();
    let files = fields
        .memory_blocks
        .take()
        .into_iter()
        .flatten()
        .chain(system)
        .map(initial_file)
        .collect::<ApiResult<Vec<_>>>()?;
    if files.iter().map(|(path, _)| path.as_str()).collect::<BTreeSet<_>>().len() < files.len() {
        return Err(ApiError::invalid("two memory blocks have the same label"));
    }
    let name = fields.name.unwrap_or_else(|| format!("Agent {}", short_id(&new_id("agent"))));
    let agent = session.service.agents.create(&name, settings).await?;
    // An agent's creator chooses its first files and their limits, so they are written as the owner.
    let written = agent.memory.with(move |store| {
        files.iter().try_for_each(|(path, edit)| store.edit(path, edit, &Author::Owner).map(drop))
    });
    if let Err(error) = written.await {
        session.service.agents.delete(&agent.id).await?;
        return Err(error.into());
    }
    state_with_message_ids(&session, &agent).await
}

/// Converts a block into a new agent's file. The limit defaults to Letta's, since a long block would exceed
/// the limits of our starter files.
fn initial_file(mut block: blocks::Fields) -> ApiResult<(MemPath, Edit)> {
    let label = block.label.take().ok_or_else(|| ApiError::invalid("a memory block needs a label"))?;
    block.limit.get_or_insert(100_000);
    Ok((blocks::path(&label)?, block.edit(&label, &Value::Null)))
}

pub async fn update(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    Body(fields): Body<Fields>,
) -> ApiResult {
    let agent = session.service.agents.find(&agent)?;
    let settings = fields.settings(&session).await?;
    if fields.memory_blocks.is_some() {
        return Err(ApiError::unsupported("memory_blocks in an update; update each block separately"));
    }
    // The settings and the system text can each be refused. Check first, so that both change or neither does.
    session.check_settings(&agent, &settings)?;
    if let Some(system) = fields.system_block() {
        let (id, path) = (agent.id.clone(), blocks::path(blocks::SYSTEM)?);
        let file = path.clone();
        let old =
            agent.memory.with(move |store| Ok(blocks::read(store, &id, &file).unwrap_or_default())).await?;
        session.edit_file(&agent, path.as_str(), system.edit(blocks::SYSTEM, &old)).await?;
    }
    session.service.agents.configure(&agent, settings).await?;
    state_with_message_ids(&session, &agent).await
}

pub async fn delete(Extension(session): Extension<AppSession>, Path(agent): Path<String>) -> ApiResult {
    let agent = session.service.agents.find(&agent)?;
    session.delete_agent(&agent).await?;
    Ok(Json(json!({"message": format!("{} was moved to the trash folder", agent.id)})))
}

/// Starts a new default conversation. The record is never rewritten, so the old one keeps its messages.
pub async fn reset(Extension(session): Extension<AppSession>, Path(agent): Path<String>) -> ApiResult {
    let agent = session.service.agents.find(&agent)?;
    session.default_conversation(&agent, true).await?;
    state_with_message_ids(&session, &agent).await
}
