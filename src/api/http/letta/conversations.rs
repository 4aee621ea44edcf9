//! Conversations, without their messages.

use std::sync::Arc;

use axum::extract::Path;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::Page;
use crate::api::http::fault::{Answer, Fault};
use crate::api::http::input::{Body, Params, refuse_fields};
use crate::base::protocol::Object;
use crate::mind::agent::Agent;
use crate::service::Guest;

const UNSUPPORTED: [&str; 6] =
    ["description", "model", "model_settings", "hidden", "archived", "isolated_block_labels"];

#[derive(Deserialize, JsonSchema)]
pub struct Fields {
    summary: Option<String>,
    #[serde(flatten)]
    rest: Object,
}

impl Fields {
    fn summary(self) -> Answer<Option<String>> {
        refuse_fields(&self.rest, &UNSUPPORTED)?;
        match self.summary {
            Some(long) if long.len() > 1024 => Err(Fault::invalid("a summary may hold at most 1 KiB")),
            summary => Ok(summary),
        }
    }
}

/// `default` is the token's usual conversation with `agent`.
pub async fn find(guest: &Guest, id: String, agent: Option<&str>) -> Answer<(Arc<Agent>, String)> {
    if id != "default" {
        return Ok((guest.service.agents.with_conversation(&id).await?, id));
    }
    let agent = guest
        .service
        .agents
        .find(agent.ok_or_else(|| Fault::invalid("the default conversation needs agent_id"))?)?;
    let id = guest.usual_conversation(&agent, false).await?;
    Ok((agent, id))
}

async fn describe(guest: &Guest, agent: &Agent, id: &str) -> Answer<Value> {
    let info = agent.describe_conversation(id).await?;
    let given = agent.labels.read(|all| all.get(id)?.summary.clone()).await;
    let summary = given.or(Some(info.title).filter(|title| !title.is_empty()));
    let summary = if guest.may_read(agent, id).await { summary } else { None };
    Ok(
        json!({"id": id, "agent_id": agent.id, "summary": summary, "created_at": info.created, "updated_at": info.updated}),
    )
}

pub async fn list(Extension(guest): Extension<Guest>, params: Params) -> Answer {
    let agents = params.get("agent_id").map_or_else(
        || Ok(guest.service.agents.all()),
        |id| guest.service.agents.find(id).map(|it| vec![it]),
    )?;
    if params.get("archive_status").is_some_and(|status| status == "archived") {
        return Err(Fault::unsupported("archived conversations"));
    }
    let (mut all, wanted) = (Vec::new(), params.get("summary_search").map(str::to_lowercase));
    for agent in &agents {
        for id in guest.conversations(agent).await? {
            let fits = match &wanted {
                Some(part) => {
                    let described = describe(&guest, agent, &id).await?;
                    described["summary"].as_str().is_some_and(|it| it.to_lowercase().contains(part))
                }
                None => true,
            };
            all.extend(fits.then_some((id, agent)));
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let mut page = Vec::new();
    for (id, agent) in Page::new(&params, 50, "desc")?.of(all, |(id, _)| id)? {
        page.push(describe(&guest, agent, &id).await?);
    }
    Ok(Json(page.into()))
}

pub async fn create(
    Extension(guest): Extension<Guest>,
    params: Params,
    Body(fields): Body<Fields>,
) -> Answer {
    let agent = guest.service.agents.find(params.need("agent_id")?)?;
    describe(&guest, &agent, &guest.begin_conversation(&agent, fields.summary()?).await?).await.map(Json)
}

pub async fn retrieve(Extension(guest): Extension<Guest>, Path(id): Path<String>, params: Params) -> Answer {
    let (agent, id) = find(&guest, id, params.get("agent_id")).await?;
    guest.check_knows(&agent, &id).await?;
    describe(&guest, &agent, &id).await.map(Json)
}

pub async fn update(
    Extension(guest): Extension<Guest>,
    Path(id): Path<String>,
    Body(fields): Body<Fields>,
) -> Answer {
    let ((agent, id), summary) = (find(&guest, id, None).await?, fields.summary()?);
    guest.summarize(&agent, &id, summary).await?;
    describe(&guest, &agent, &id).await.map(Json)
}
