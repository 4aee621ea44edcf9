//! Letta's routes for memory blocks. Each block is a view of one file in `system/`.

use axum::extract::Path;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::Page;
use super::stable_id;
use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::{Body, Params};
use crate::base::protocol::{self, AgentId, Error};
use crate::mind::agent::Agent;
use crate::service::AppSession;
use crate::store::memfs::{Document, Edit, MemPath, Store};

/// The label of the block that Letta exposes as an agent's `system` field.
pub const SYSTEM: &str = "instructions";

#[derive(Default, Deserialize, JsonSchema)]
pub struct Fields {
    pub label: Option<String>,
    pub value: Option<String>,
    pub description: Option<String>,
    pub limit: Option<usize>,
    pub read_only: Option<bool>,
}

impl Fields {
    /// Builds the edit that writes this block, where `old` is its current state. Our frontmatter comes first,
    /// so that a value that looks like frontmatter stays text.
    pub fn edit(&self, label: &str, old: &Value) -> Edit {
        let description = self.description.as_deref().or(old["description"].as_str()).unwrap_or(label);
        let mut header =
            json!({"description": description, "limit": self.limit, "read_only": self.read_only});
        if let Some(keys) = header.as_object_mut() {
            keys.retain(|_, value| !value.is_null());
        }
        Edit::Write(format!(
            "---\n{header}\n---\n{}\n",
            self.value.as_deref().or(old["value"].as_str()).unwrap_or_default()
        ))
    }
}

pub fn path(label: &str) -> protocol::Result<MemPath> {
    MemPath::parse(&format!("system/{label}.md"))
}

/// Reads one file as a Letta block. This does blocking disk I/O.
pub fn read(store: &Store, agent: &AgentId, path: &MemPath) -> protocol::Result<Value> {
    let document = Document::parse(&store.read(path)?);
    Ok(json!({
        "id": stable_id("block", &format!("{agent}/{path}")),
        "label": path.as_str().strip_prefix("system/").and_then(|name| name.strip_suffix(".md")),
        // The file's final newline is not part of the value.
        "value": document.body.strip_suffix('\n').unwrap_or(&document.body),
        // Use the full description, since an update writes it back.
        "description": document.text("description").unwrap_or_else(|| document.description()),
        "limit": document.limit(),
        "read_only": document.read_only(),
    }))
}

pub async fn all(session: &AppSession, agent: &Agent) -> protocol::Result<Vec<Value>> {
    let id = agent.id.clone();
    session
        .read_memory(agent, "system", move |store| {
            store.paths("system")?.iter().map(|path| read(store, &id, path)).collect()
        })
        .await
}

pub async fn list(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    params: Params,
) -> ApiResult {
    Page::new(&params, 100, "asc")?.select_json(all(&session, &*session.service.agents.find(&agent)?).await?)
}

pub async fn retrieve(
    Extension(session): Extension<AppSession>,
    Path((agent, label)): Path<(String, String)>,
) -> ApiResult {
    let found = all(&session, &*session.service.agents.find(&agent)?)
        .await?
        .into_iter()
        .find(|block| block["label"] == label);
    Ok(Json(found.ok_or_else(|| {
        Error::NotFound(format!("there is no block {:?}", crate::base::text::headline(&label, 60)))
    })?))
}

/// Updates a block. The reply contains the block, so the caller needs read access too.
pub async fn update(
    session: Extension<AppSession>,
    Path(segments): Path<(String, String)>,
    Body(fields): Body<Fields>,
) -> ApiResult {
    let (agent_id, label) = &segments;
    let agent = session.service.agents.find(agent_id)?;
    if fields.label.as_ref().is_some_and(|new| new != label) {
        return Err(ApiError::unsupported("giving a block another label"));
    }
    let Json(old) = retrieve(session.clone(), Path(segments.clone())).await?;
    session.edit_file(&agent, path(label)?.as_str(), fields.edit(label, &old)).await?;
    retrieve(session, Path(segments)).await
}
