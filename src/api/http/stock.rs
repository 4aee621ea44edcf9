//! The HTTP API that SouveraineOS's stock shell expects: its ten calls and its event stream.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use axum::response::sse::Event;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{ApiError, ApiResult};
use super::input::{Body, InputMessage, Params, Pictures};
use super::route::with_fallbacks;
use super::stream::{self, Streams};
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{
    Attachment, ConversationId, ConversationInfo, Entry, Error, Kind, Stage, Step, TurnOutcome,
};
use crate::mind::agent::{Agent, Message};
use crate::service::{AppMessage, AppSession};

pub fn router() -> Router {
    let routes = Router::new()
        .route("/health", get("ok"))
        .route("/v1/agents", get(agents))
        .route("/v1/agents/{id}/itinerary", get(itinerary))
        .route("/v1/conversations", get(conversations).post(create))
        .route("/v1/conversations/{id}/messages", get(messages).post(send))
        .route("/v1/conversations/{id}/events", get(rejoin))
        .route("/v1/conversations/{id}/cancel", post(cancel))
        .route("/v1/conversations/{id}/interject", post(interject))
        .route("/v1/conversations/{id}/tokens", get(tokens));
    with_fallbacks(routes)
}

#[derive(Deserialize)]
struct CreateRequest {
    agent_id: String,
}

#[derive(Deserialize)]
struct SendRequest {
    messages: Vec<InputMessage>,
    /// Untrusted desktop context, such as window titles.
    ambient: Option<String>,
}

#[derive(Deserialize)]
struct InterjectRequest {
    text: String,
}

fn agent(session: &AppSession, id: &str) -> ApiResult<Arc<Agent>> {
    session.service.agents.find(id).map_err(|error| ApiError { code: "agent_not_found", ..error.into() })
}

async fn agent_of(session: &AppSession, conversation: &ConversationId) -> ApiResult<Arc<Agent>> {
    session
        .service
        .agents
        .with_conversation(conversation)
        .await
        .map_err(|error| ApiError { code: "conversation_not_found", ..error.into() })
}

fn no_turn(status: StatusCode) -> ApiError {
    ApiError::new(status, "no_active_turn", "no turn is running in that conversation")
}

/// Lists the agents with the default one first, since the shell picks the first.
async fn agents(Extension(session): Extension<AppSession>) -> Json<Value> {
    let mut all = session.service.agents.all();
    let default = session.service.agents.default_agent();
    all.sort_by_key(|agent| agent.id != default.id);
    let describe = |agent: &Arc<Agent>| {
        let profile = agent.profile();
        json!({"id": profile.id, "name": profile.name, "description": profile.description.unwrap_or_default()})
    };
    Json(all.iter().map(describe).collect())
}

/// Returns an empty itinerary, since our agents keep none.
async fn itinerary(Extension(session): Extension<AppSession>, Path(id): Path<String>) -> ApiResult {
    agent(&session, &id).map(|_| {
        Json(json!({"exists": false, "active": false, "title": "", "current": 0, "route": "", "stops": []}))
    })
}

fn describe(agent: &Agent, info: &ConversationInfo) -> Value {
    json!({"id": info.id, "agent_id": agent.id, "summary": info.title, "created_at": info.created, "updated_at": info.updated})
}

async fn conversations(Extension(session): Extension<AppSession>, params: Params) -> ApiResult {
    let agent = agent(&session, params.require("agent_id")?)?;
    let mut all = agent.records.list().await?;
    // A new conversation is empty and so not listed, but it is the one that the shell should continue.
    if all.iter().all(|info| !info.is_current)
        && let Some(current) = agent.records.current()
    {
        all.splice(..0, agent.records.describe(&current).await.ok());
    }
    Ok(Json(all.iter().map(|info| describe(&agent, info)).collect()))
}

async fn create(
    Extension(session): Extension<AppSession>,
    Body(create): Body<CreateRequest>,
) -> ApiResult<(StatusCode, Json<Value>)> {
    let agent = agent(&session, &create.agent_id)?;
    let info = agent.records.describe(&agent.new_conversation().await?).await?;
    Ok((StatusCode::CREATED, Json(describe(&agent, &info))))
}

async fn send(
    Extension(session): Extension<AppSession>,
    Extension(streams): Extension<Streams>,
    Path(id): Path<ConversationId>,
    Body(send): Body<SendRequest>,
) -> ApiResult<Response> {
    let agent = agent_of(&session, &id).await?;
    let permit = streams.open()?;
    let mut pictures = Pictures::default();
    let said = send.messages.iter().filter(|message| message.role == "user");
    let text =
        said.map(|message| pictures.take_from(&message.content)).collect::<ApiResult<Vec<_>>>()?.join("\n\n");
    let mut attachments = pictures.into_attachments(Pictures::SOURCE);
    if text.trim().is_empty() && attachments.is_empty() {
        return Err(Error::InvalidArgument("the message is empty".into()).into());
    }
    attachments.extend(send.ambient.map(|text| Attachment::of_text("the shell's view of the desktop", text)));
    let message = AppMessage { text, attachments, permit: Some(permit.clone()), ..AppMessage::default() };
    let subscription =
        session.start_turn(&agent, &agent.open(&id).await?, message).await.map_err(|error| match error {
            Error::Conflict(_) => ApiError { code: "turn_already_active", ..error.into() },
            error => error.into(),
        })?;
    Ok(stream::respond(subscription, permit, Vec::new(), encoder()))
}

async fn rejoin(
    Extension(session): Extension<AppSession>,
    Extension(streams): Extension<Streams>,
    Path(id): Path<ConversationId>,
) -> ApiResult<Response> {
    let subscription = session
        .rejoin(&agent_of(&session, &id).await?, &id)
        .await?
        .ok_or_else(|| no_turn(StatusCode::CONFLICT))?;
    Ok(stream::respond(subscription, streams.open()?, Vec::new(), encoder()))
}

async fn cancel(
    Extension(session): Extension<AppSession>,
    Path(id): Path<ConversationId>,
) -> ApiResult<StatusCode> {
    let stopped = session.stop(&*agent_of(&session, &id).await?, |conversation, _| *conversation == id).await;
    if stopped.is_empty() { Err(no_turn(StatusCode::NOT_FOUND)) } else { Ok(StatusCode::ACCEPTED) }
}

/// Adds text to the running turn. If that has just ended, this starts another, so the text is not lost.
async fn interject(
    Extension(session): Extension<AppSession>,
    Extension(streams): Extension<Streams>,
    Path(id): Path<ConversationId>,
    Body(InterjectRequest { text }): Body<InterjectRequest>,
) -> ApiResult<StatusCode> {
    let agent = agent_of(&session, &id).await?;
    if text.trim().is_empty() {
        return Err(ApiError::new(StatusCode::BAD_REQUEST, "invalid_argument", "the text is empty"));
    }
    // A running turn already counts towards the limit, so joining it is never refused.
    let permit =
        if agent.turns.ids().contains_key(&id) { streams.open().ok() } else { Some(streams.open()?) };
    agent.send(&id, Message { text, permit, ..Message::default() }).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Lists a conversation's messages. A turn's replies are merged into one message, because the shell pairs a
/// tool call with its result only within a message.
async fn messages(Extension(session): Extension<AppSession>, Path(id): Path<ConversationId>) -> ApiResult {
    let mut all: Vec<(&str, Entry, Vec<Value>)> = Vec::new();
    for entry in session.entries(&*agent_of(&session, &id).await?, &id).await? {
        let (role, block) = match &entry.kind {
            Kind::User { text, .. } => ("user", json!({"type": "text", "text": text})),
            Kind::Thought { source, text, .. } => {
                ("system", json!({"type": "text", "text": format!("[surfacing: {source}] {text}")}))
            }
            Kind::Assistant { text, .. } => ("assistant", json!({"type": "text", "text": text})),
            Kind::Reasoning(reasoning) => {
                ("assistant", json!({"type": "reasoning", "reasoning": reasoning.text}))
            }
            Kind::ToolCall(call) => (
                "assistant",
                json!({"type": "tool_use", "id": call.call_id, "name": call.name, "input": call.arguments}),
            ),
            Kind::ToolResult(result) => (
                "assistant",
                json!({"type": "tool_result", "tool_use_id": result.call_id, "tool_name": result.name, "output": result.output, "is_error": result.is_error}),
            ),
            _ => continue,
        };
        match all.last_mut() {
            Some(("assistant", first, blocks)) if role == "assistant" && first.turn == entry.turn => {
                blocks.push(block);
            }
            _ => all.push((role, entry, vec![block])),
        }
    }
    Ok(Json(
        all.into_iter()
            .map(|(role, first, blocks)| json!({"role": role, "blocks": blocks, "timestamp": first.time}))
            .collect(),
    ))
}

/// Reports the token count of the last request, split between the roles by their share of its bytes.
async fn tokens(Extension(session): Extension<AppSession>, Path(id): Path<ConversationId>) -> ApiResult {
    let entries = session.entries(&*agent_of(&session, &id).await?, &id).await?;
    let mut step = Step::default();
    let mut user_bytes = 0;
    let mut assistant_bytes = 0;
    for entry in &entries {
        match &entry.kind {
            Kind::User { text, .. } => user_bytes += text.len(),
            Kind::Assistant { text, .. } => assistant_bytes += text.len(),
            Kind::Step(latest) => step.clone_from(latest),
            _ => {}
        }
    }
    let total = step.tokens as usize;
    let request_bytes = step.request_bytes.max(user_bytes + assistant_bytes).max(1);
    let user = total * user_bytes / request_bytes;
    let assistant = total * assistant_bytes / request_bytes;
    Ok(Json(json!({
        "system_tokens": total - user - assistant, "user_tokens": user, "assistant_tokens": assistant,
        "total_tokens": total, "context_limit": step.window.unwrap_or(0), "percentage": pressure(&step),
    })))
}

fn pressure(step: &Step) -> f64 {
    step.window.map_or(0.0, |window| (f64::from(step.tokens) / f64::from(window.max(1))).min(1.0))
}

fn event(message_type: &str, mut fields: Value) -> Event {
    fields["message_type"] = message_type.into();
    let name = if message_type == "assistant_message" {
        "message"
    } else {
        message_type.trim_end_matches("_message")
    };
    Event::default().event(name).data(fields.to_string())
}

/// Returns an encoder from turn events to the shell's events. The stream ends with the reply, because the
/// shell accepts no new message while it is open, and a pass may not run for hours.
fn encoder() -> impl FnMut(TurnEvent) -> Vec<Event> {
    let mut round = 0;
    let mut attempt = 0;
    move |turn_event| match turn_event {
        TurnEvent::Text(text) => vec![event("assistant_message", json!({"content": text}))],
        TurnEvent::Reasoning(text) => vec![event("reasoning_message", json!({"content": text}))],
        TurnEvent::Progress(progress) if progress.stage == Stage::Strain => {
            attempt += 1;
            vec![event("inference_strain", json!({"attempt": attempt, "status": 0, "model": ""}))]
        }
        TurnEvent::Progress(_) => Vec::new(),
        TurnEvent::Recorded { entry, .. } => {
            round += u32::from(matches!(entry.kind, Kind::Step(_)));
            recorded(entry.kind, round).into_iter().collect()
        }
        TurnEvent::Finished { outcome, detail } => {
            let ending = if outcome == TurnOutcome::Failed {
                event("error", json!({"message": detail}))
            } else {
                event("primary_complete", json!({}))
            };
            let has_note = outcome != TurnOutcome::Failed && !detail.is_empty();
            let note = recorded(Kind::Notice { text: detail }, round).filter(|_| has_note);
            note.into_iter().chain([ending, event("done", json!({}))]).collect()
        }
    }
}

fn recorded(kind: Kind, round: u32) -> Option<Event> {
    Some(match kind {
        Kind::Step(step) => event(
            "context_pressure",
            json!({"pressure": pressure(&step), "tokens_used": step.tokens, "context_limit": step.window?}),
        ),
        Kind::ToolCall(call) => event(
            "tool_call_message",
            json!({"tool_call": {"id": call.call_id, "function": {"name": call.name, "arguments": call.arguments}}, "round": round}),
        ),
        Kind::ToolResult(result) => {
            let status = if result.is_error { "error" } else { "success" };
            event(
                "tool_return_message",
                json!({"tool_return": {"status": status, "output": result.output, "id": result.call_id, "name": result.name}}),
            )
        }
        Kind::Thought { source, urgency, text, .. } => {
            event("souveraine_surfacing", json!({"source": source, "content": text, "priority": urgency}))
        }
        Kind::Notice { text } => event("interstitial", json!({"text": text, "register": "cenno"})),
        _ => return None,
    })
}
