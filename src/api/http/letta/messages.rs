//! Converts a conversation's record into Letta's messages.

use axum::extract::Path;
use axum::{Extension, Json};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::page::{Page, json_id};
use super::{conversations, stable_id};
use crate::api::http::error::ApiResult;
use crate::api::http::input::Params;
use crate::base::protocol::{ConversationId, Entry, Error, Kind, TurnId};
use crate::mind::agent::Agent;
use crate::service::AppSession;

/// Encodes one turn as Letta messages. Text streams before its entry exists, so its message id is derived
/// from its position in the turn.
pub struct MessageEncoder {
    turn: TurnId,
    assistant_count: usize,
    reasoning_count: usize,
}

impl MessageEncoder {
    pub fn new(turn: &TurnId) -> Self {
        Self { turn: turn.to_owned(), assistant_count: 0, reasoning_count: 0 }
    }

    pub fn run_id(&self) -> String {
        run_id(&self.turn)
    }

    pub fn assistant(&self, text: &str, date: Timestamp) -> Value {
        let id = stable_id("message", &format!("{}/speech/{}", self.turn, self.assistant_count));
        self.message("assistant_message", &id, date, json!({"content": text}))
    }

    pub fn reasoning(&self, text: &str, date: Timestamp) -> Value {
        let id = stable_id("message", &format!("{}/reasoning/{}", self.turn, self.reasoning_count));
        self.message("reasoning_message", &id, date, json!({"reasoning": text}))
    }

    pub fn entry(&mut self, Entry { id, time, kind, .. }: Entry) -> Option<Value> {
        let (message_type, fields) = match kind {
            Kind::Assistant { text, .. } => {
                let message = self.assistant(&text, time);
                self.assistant_count += 1;
                return Some(message);
            }
            Kind::Reasoning(reasoning) => {
                let message = self.reasoning(&reasoning.text, time);
                self.reasoning_count += 1;
                return Some(message);
            }
            Kind::User { text, .. } => ("user_message", json!({"content": text})),
            Kind::Prompt { text } => ("system_message", json!({"content": text})),
            Kind::Thought { source, text, .. } => {
                ("system_message", json!({"name": source, "content": text}))
            }
            Kind::ToolCall(tool_call) => {
                let call = json!({"name": tool_call.name, "arguments": tool_call.arguments, "tool_call_id": tool_call.call_id});
                ("tool_call_message", json!({"tool_call": call, "tool_calls": [call]}))
            }
            Kind::ToolResult(tool_result) => {
                let status = if tool_result.is_error { "error" } else { "success" };
                let mut result = json!({"tool_call_id": tool_result.call_id, "status": status, "tool_return": tool_result.output});
                result["tool_returns"] = json!([result]);
                ("tool_return_message", result)
            }
            _ => return None,
        };
        Some(self.message(message_type, &id, time, fields))
    }

    pub fn message(&self, message_type: &str, id: &str, date: Timestamp, mut fields: Value) -> Value {
        fields["id"] = id.into();
        fields["date"] = format!("{date:.6}").into();
        fields["message_type"] = message_type.into();
        fields["run_id"] = self.run_id().into();
        fields
    }
}

pub fn run_id(turn: &TurnId) -> String {
    turn.replace("turn-", "run-")
}

/// Returns a conversation's messages, or none if the app may not read them.
pub async fn if_permitted(
    session: &AppSession,
    agent: &Agent,
    conversation: &ConversationId,
) -> ApiResult<Vec<Value>> {
    match session.entries(agent, conversation).await {
        // `NotFound` can mean that the owner deleted the conversation's file.
        Err(Error::NotPermitted(_) | Error::NotFound(_)) => Ok(Vec::new()),
        entries => Ok(encode_all(entries?)),
    }
}

fn encode_all(entries: Vec<Entry>) -> Vec<Value> {
    let mut encoder = MessageEncoder::new(&TurnId::default());
    let encode = |entry: Entry| {
        if encoder.turn != entry.turn {
            encoder = MessageEncoder::new(&entry.turn);
        }
        encoder.entry(entry)
    };
    entries.into_iter().filter_map(encode).collect()
}

pub fn is_wanted(message: &Value, types: &[impl AsRef<str>]) -> bool {
    types.is_empty() || types.iter().any(|wanted| message["message_type"] == wanted.as_ref())
}

/// Lists an agent's messages. A page is always oldest first; `order` only picks which end of the list it
/// comes from.
pub async fn of_agent(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    params: Params,
) -> ApiResult {
    let agent = session.service.agents.find(&agent)?;
    let page = Page::new(&params, 100, "desc")?;
    let mut all = Vec::new();
    if let Some(id) = params.get("conversation_id") {
        let (_, id) = conversations::find(&session, id.into(), Some(&agent.id)).await?;
        all = encode_all(session.entries(&agent, &id).await?);
    } else {
        for id in session.conversations(&agent).await? {
            all.extend(if_permitted(&session, &agent, &id).await?);
        }
        all.sort_by(|a, b| a["date"].as_str().cmp(&b["date"].as_str()));
    }
    all.retain(|message| is_wanted(message, &params.all("include_return_message_types")));
    Ok(Json(page.between_cursors(all, json_id, !page.is_ascending)?.into()))
}

pub async fn of_conversation(
    Extension(session): Extension<AppSession>,
    Path(id): Path<ConversationId>,
    params: Params,
) -> ApiResult {
    let (agent, id) = conversations::find(&session, id, params.get("agent_id")).await?;
    let mut all = encode_all(session.entries(&agent, &id).await?);
    all.retain(|message| is_wanted(message, &params.all("include_return_message_types")));
    Page::new(&params, 100, "desc")?.select_json(all)
}
