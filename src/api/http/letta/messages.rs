//! Converts a conversation's record into Letta's messages.

use axum::extract::Path;
use axum::{Extension, Json};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::page::{Page, json_id};
use super::{conversations, stable_id};
use crate::api::http::error::ApiResult;
use crate::api::http::input::Params;
use crate::base::protocol::{ConversationId, Entry, Error, Kind, TurnId};
use crate::mind::agent::Agent;
use crate::service::AppSession;
use crate::store::record::LastTurns;

/// How many entries are read first, which is enough for a page of the usual size. Most clients want the last page.
const FIRST_READ: usize = 512;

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
    Ok(encode_all(turns_if_permitted(session, agent, conversation, usize::MAX).await?.entries))
}

async fn turns_if_permitted(
    session: &AppSession,
    agent: &Agent,
    conversation: &ConversationId,
    count: usize,
) -> ApiResult<LastTurns> {
    match session.last_turns(agent, conversation, count).await {
        // `NotFound` can mean that the owner deleted the conversation's file.
        Err(Error::NotPermitted(_) | Error::NotFound(_)) => {
            Ok(LastTurns { entries: Vec::new(), is_whole: true })
        }
        turns => Ok(turns?),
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
    let source = match params.get("conversation_id") {
        Some(id) => Source::One(conversations::find(&session, id.into(), Some(&agent.id)).await?.1),
        None => Source::All(agent.records.by_last_change(session.conversations(&agent).await?).await?),
    };
    let cursors = (!page.is_ascending || params.get("after").is_some()).then_some(["after", "before"]);
    let messages = source.read(&session, &agent, &params, &page, cursors).await?;
    Ok(Json(page.between_cursors(messages, json_id, !page.is_ascending)?.into()))
}

pub async fn of_conversation(
    Extension(session): Extension<AppSession>,
    Path(id): Path<ConversationId>,
    params: Params,
) -> ApiResult {
    let (agent, id) = conversations::find(&session, id, params.get("agent_id")).await?;
    let page = Page::new(&params, 100, "desc")?;
    let cursors = if page.is_ascending {
        params.get("after").or(params.get("before")).map(|_| ["after", "before"])
    } else {
        Some(["before", "after"])
    };
    page.select_json(Source::One(id).read(&session, &agent, &params, &page, cursors).await?)
}

/// The conversations whose messages are listed.
enum Source {
    One(ConversationId),
    /// Each has the time of its last change, the latest first.
    All(Vec<(ConversationId, Timestamp)>),
}

impl Source {
    /// Returns the wanted messages from the page onwards, oldest first. It reads ever more from the end until it
    /// has the page. `cursors` are for `Page::is_within`, and `None` if the page is the first.
    async fn read(
        &self,
        session: &AppSession,
        agent: &Agent,
        params: &Params,
        page: &Page<'_>,
        cursors: Option<[&str; 2]>,
    ) -> ApiResult<Vec<Value>> {
        let mut count = if cursors.is_some() { FIRST_READ } else { usize::MAX };
        loop {
            let (mut messages, is_whole) = match self {
                Self::One(id) => {
                    let LastTurns { entries, is_whole } = session.last_turns(agent, id, count).await?;
                    (encode_all(entries), is_whole)
                }
                Self::All(conversations) => newest_of_all(session, agent, conversations, count).await?,
            };
            messages.retain(|message| is_wanted(message, &params.all("include_return_message_types")));
            if is_whole || cursors.is_some_and(|cursors| page.is_within(&messages, cursors)) {
                return Ok(messages);
            }
            count = count.saturating_mul(4);
        }
    }
}

/// Returns the messages of about the newest `count` entries of all conversations, and whether there are no others.
async fn newest_of_all(
    session: &AppSession,
    agent: &Agent,
    conversations: &[(ConversationId, Timestamp)],
    count: usize,
) -> ApiResult<(Vec<Value>, bool)> {
    let (mut read, mut entries_read) = (Vec::new(), 0);
    // What has not been read is from this time or before.
    let mut unread_until = None;
    for (id, changed) in conversations {
        if entries_read >= count {
            // A file's time comes from a coarser clock than its entries' do.
            unread_until = unread_until.max(changed.checked_add(SignedDuration::from_secs(2)).ok());
            break;
        }
        let LastTurns { entries, is_whole } = turns_if_permitted(session, agent, id, count).await?;
        let first = entries.first().map_or(Timestamp::MAX, |first| first.time);
        unread_until = unread_until.max((!is_whole).then_some(first));
        entries_read += entries.len();
        read.push((id, entries));
    }
    read.sort_by_key(|(id, _)| *id);
    let mut messages: Vec<_> = read.into_iter().flat_map(|(_, entries)| encode_all(entries)).collect();
    let last_unread = unread_until.map(|time| format!("{time:.6}"));
    messages.retain(|message| message["date"].as_str() > last_unread.as_deref());
    messages.sort_by(|a, b| a["date"].as_str().cmp(&b["date"].as_str()));
    Ok((messages, unread_until.is_none()))
}
