//! Letta's routes for conversations. Their messages are in `messages` and `turns`.

use std::sync::Arc;

use axum::extract::Path;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::Page;
use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::{Body, Params, refuse_fields};
use crate::base::protocol::{ConversationId, Object};
use crate::mind::agent::Agent;
use crate::service::AppSession;

const UNSUPPORTED: [&str; 6] =
    ["description", "model", "model_settings", "hidden", "archived", "isolated_block_labels"];

#[derive(Deserialize, JsonSchema)]
pub struct Fields {
    summary: Option<String>,
    #[serde(flatten)]
    rest: Object,
}

impl Fields {
    fn summary(self) -> ApiResult<Option<String>> {
        refuse_fields(&self.rest, &UNSUPPORTED)?;
        match self.summary {
            Some(long) if long.len() > 1024 => Err(ApiError::invalid("a summary may hold at most 1 KiB")),
            summary => Ok(summary),
        }
    }
}

/// Resolves a conversation id. The id `default` means the token's default conversation with `agent`.
pub async fn find(
    session: &AppSession,
    id: ConversationId,
    agent: Option<&str>,
) -> ApiResult<(Arc<Agent>, ConversationId)> {
    if &*id != "default" {
        return Ok((session.service.agents.with_conversation(&id).await?, id));
    }
    let agent = session
        .service
        .agents
        .find(agent.ok_or_else(|| ApiError::invalid("the default conversation needs agent_id"))?)?;
    let id = session.default_conversation(&agent, false).await?;
    Ok((agent, id))
}

async fn describe(session: &AppSession, agent: &Agent, id: &ConversationId) -> ApiResult<Value> {
    let info = agent.records.describe(id).await?;
    let stored = agent.labels.read(|all| all.get(id)?.summary.clone()).await;
    let summary = stored.or(Some(info.title).filter(|title| !title.is_empty()));
    let summary = if session.may_read(agent, id).await { summary } else { None };
    Ok(
        json!({"id": id, "agent_id": agent.id, "summary": summary, "created_at": info.created, "updated_at": info.updated}),
    )
}

pub async fn list(Extension(session): Extension<AppSession>, params: Params) -> ApiResult {
    let agents = match params.get("agent_id") {
        Some(id) => vec![session.service.agents.find(id)?],
        None => session.service.agents.all(),
    };
    if params.get("archive_status").is_some_and(|status| status == "archived") {
        return Err(ApiError::unsupported("archived conversations"));
    }
    let mut all = Vec::new();
    let search = params.get("summary_search").map(str::to_lowercase);
    for agent in &agents {
        for id in session.conversations(agent).await? {
            let is_match = match &search {
                Some(part) => {
                    let described = describe(&session, agent, &id).await?;
                    described["summary"].as_str().is_some_and(|summary| summary.to_lowercase().contains(part))
                }
                None => true,
            };
            if is_match {
                all.push((id, agent));
            }
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let mut page = Vec::new();
    for (id, agent) in Page::new(&params, 50, "desc")?.select(all, |(id, _)| id)? {
        page.push(describe(&session, agent, &id).await?);
    }
    Ok(Json(page.into()))
}

pub async fn create(
    Extension(session): Extension<AppSession>,
    params: Params,
    Body(fields): Body<Fields>,
) -> ApiResult {
    let agent = session.service.agents.find(params.require("agent_id")?)?;
    let id = session.begin_conversation(&agent, fields.summary()?).await?;
    describe(&session, &agent, &id).await.map(Json)
}

pub async fn retrieve(
    Extension(session): Extension<AppSession>,
    Path(id): Path<ConversationId>,
    params: Params,
) -> ApiResult {
    let (agent, id) = find(&session, id, params.get("agent_id")).await?;
    session.check_knows(&agent, &id).await?;
    describe(&session, &agent, &id).await.map(Json)
}

pub async fn update(
    Extension(session): Extension<AppSession>,
    Path(id): Path<ConversationId>,
    Body(fields): Body<Fields>,
) -> ApiResult {
    let (agent, id) = find(&session, id, None).await?;
    let summary = fields.summary()?;
    session.summarize(&agent, &id, summary).await?;
    describe(&session, &agent, &id).await.map(Json)
}
