//! Letta's routes for running and cancelling turns, with complete or streamed replies.

use std::sync::Arc;

use axum::extract::Path;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::conversations;
use super::messages::{MessageEncoder, is_wanted, run_id};
use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::{Body, InputMessage, Params, Pictures, refuse_fields, text_of};
use crate::api::http::stream::{self, Streams, data};
use crate::base::clock::Clock;
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{ConversationId, Error, Kind, Object, TurnId, TurnOutcome, Usage, new_id};
use crate::mind::agent::Agent;
use crate::service::{AppMessage, AppSession};

const UNSUPPORTED: [&str; 6] =
    ["client_tools", "client_skills", "override_model", "override_system", "background", "callback_url"];

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Ask")]
pub struct MessageRequest {
    /// Text, or a list of parts, in place of messages.
    input: Option<Value>,
    messages: Option<Vec<InputMessage>>,
    streaming: Option<bool>,
    stream_tokens: Option<bool>,
    max_steps: Option<u32>,
    include_return_message_types: Option<Vec<String>>,
    /// For the conversation `default`.
    agent_id: Option<String>,
    #[serde(flatten)]
    rest: Object,
}

#[derive(Deserialize, JsonSchema)]
pub struct Cancel {
    run_ids: Option<Vec<String>>,
}

/// The state of one Letta run: its token usage so far, and how its events are encoded.
struct Run {
    encoder: MessageEncoder,
    clock: Clock,
    streams_tokens: bool,
    message_types: Vec<String>,
    usage: Usage,
    steps: u32,
}

impl MessageRequest {
    fn to_app_message(&self) -> ApiResult<AppMessage> {
        refuse_fields(&self.rest, &UNSUPPORTED)?;
        let mut pictures = Pictures::default();
        let mut texts =
            Vec::from_iter(self.input.as_ref().map(|input| pictures.take_from(input)).transpose()?);
        let mut instructions = Vec::new();
        for InputMessage { role, content } in self.messages.iter().flatten() {
            match role.as_str() {
                "user" => texts.push(pictures.take_from(content)?),
                "system" => instructions.push(text_of(content)?),
                _ => return Err(ApiError::unsupported("messages other than the user's and the system's")),
            }
        }
        if texts.concat().trim().is_empty() && pictures.is_empty() {
            return Err(ApiError::invalid("give input, or messages with one of the user's"));
        }
        Ok(AppMessage {
            text: texts.join("\n\n"),
            attachments: pictures.into_attachments(Pictures::SOURCE),
            instructions: (!instructions.is_empty()).then(|| instructions.join("\n\n")),
            // Letta counts the final answer as a step, but it is not a tool round.
            max_rounds: self.max_steps.map(|steps| steps.saturating_sub(1)),
            ..AppMessage::default()
        })
    }

    async fn run(
        self,
        session: &AppSession,
        streams: &Streams,
        agent: &Arc<Agent>,
        conversation: &ConversationId,
        streams_by_default: bool,
    ) -> ApiResult<Response> {
        let permit = streams.open()?;
        let is_streamed = self.streaming.unwrap_or(streams_by_default);
        let message = AppMessage { permit: Some(permit.clone()), ..self.to_app_message()? };
        let mut subscription = session.start_turn(agent, conversation, message).await?;
        let mut run = Run {
            encoder: MessageEncoder::new(&subscription.turn),
            clock: session.service.base.clock.clone(),
            streams_tokens: is_streamed && self.stream_tokens == Some(true),
            message_types: self.include_return_message_types.unwrap_or_default(),
            usage: Usage::default(),
            steps: 0,
        };
        if is_streamed {
            let ping = run.encoder.message("ping", &new_id("ping"), run.clock.now().timestamp(), json!({}));
            return Ok(stream::respond(subscription, permit, vec![data(&ping)], move |event| {
                run.stream(event)
            }));
        }
        let mut messages = Vec::new();
        let mut end = TurnOutcome::Completed;
        while let Some(event) = subscription.next().await {
            match event {
                TurnEvent::Finished { outcome: TurnOutcome::Failed, detail } => {
                    return Err(ApiError::turn_failed(detail));
                }
                TurnEvent::Finished { outcome, detail } => {
                    end = outcome;
                    messages.extend(run.closing_note(outcome, &detail));
                }
                event => messages.extend(run.on_event(event)),
            }
        }
        Ok(Json(json!({"messages": messages, "stop_reason": stop_reason(end), "usage": run.usage()}))
            .into_response())
    }
}

impl Run {
    fn on_event(&mut self, event: TurnEvent) -> Option<Value> {
        let message = match event {
            TurnEvent::Text(text) if self.streams_tokens => {
                self.encoder.assistant(&text, self.clock.now().timestamp())
            }
            TurnEvent::Reasoning(text) if self.streams_tokens => {
                self.encoder.reasoning(&text, self.clock.now().timestamp())
            }
            TurnEvent::Recorded { entry, .. } => {
                if let Kind::Step(step) = &entry.kind {
                    self.usage = self.usage + step.cost();
                    self.steps += 1;
                }
                let was_streamed =
                    self.streams_tokens && matches!(entry.kind, Kind::Assistant { .. } | Kind::Reasoning(_));
                let client_has_it = was_streamed || matches!(entry.kind, Kind::User { .. });
                // The encoder counts entries to derive ids, so it must also see those that are not sent.
                let encoded = self.encoder.entry(*entry)?;
                if client_has_it {
                    return None;
                }
                encoded
            }
            _ => return None,
        };
        is_wanted(&message, &self.message_types).then_some(message)
    }

    /// Converts a turn event to server-sent events. Letta's client drops every named event except `error`.
    fn stream(&mut self, event: TurnEvent) -> Vec<Event> {
        let TurnEvent::Finished { outcome, detail } = event else {
            return self.on_event(event).iter().map(data).collect();
        };
        let last = if outcome == TurnOutcome::Failed {
            let error = json!({"message_type": "error_message", "error_type": "turn_failed", "message": detail, "run_id": self.encoder.run_id()});
            Event::default().event("error").data(error.to_string())
        } else {
            data(&self.usage())
        };
        let note = self.closing_note(outcome, &detail).map(|note| data(&note));
        note.into_iter().chain([data(&stop_reason(outcome)), last, stream::done()]).collect()
    }

    /// Returns what the service adds to a completed reply, such as a correction. Clients show only the
    /// assistant's messages, so it is sent as one.
    fn closing_note(&mut self, outcome: TurnOutcome, detail: &str) -> Option<Value> {
        let has_note = outcome == TurnOutcome::Completed && !detail.is_empty();
        let note =
            has_note.then(|| self.encoder.assistant(&format!("[{detail}]"), self.clock.now().timestamp()));
        note.filter(|note| is_wanted(note, &self.message_types))
    }

    fn usage(&self) -> Value {
        let mut usage = self.usage.with_total();
        usage["message_type"] = "usage_statistics".into();
        usage["step_count"] = self.steps.into();
        usage
    }
}

fn stop_reason(outcome: TurnOutcome) -> Value {
    let reason = match outcome {
        TurnOutcome::Completed | TurnOutcome::RaisedHand => "end_turn",
        TurnOutcome::Stopped => "cancelled",
        TurnOutcome::RoundLimit => "max_steps",
        TurnOutcome::Failed => "error",
    };
    json!({"message_type": "stop_reason", "stop_reason": reason})
}

pub async fn send(
    Extension(session): Extension<AppSession>,
    Extension(streams): Extension<Streams>,
    Path(agent): Path<String>,
    Body(request): Body<MessageRequest>,
) -> ApiResult<Response> {
    let agent = session.service.agents.find(&agent)?;
    request.run(&session, &streams, &agent, &session.default_conversation(&agent, false).await?, false).await
}

pub async fn stream(
    session: Extension<AppSession>,
    streams: Extension<Streams>,
    agent: Path<String>,
    Body(request): Body<MessageRequest>,
) -> ApiResult<Response> {
    send(session, streams, agent, Body(MessageRequest { streaming: Some(true), ..request })).await
}

pub async fn send_in(
    Extension(session): Extension<AppSession>,
    Extension(streams): Extension<Streams>,
    Path(id): Path<ConversationId>,
    Body(request): Body<MessageRequest>,
) -> ApiResult<Response> {
    let (agent, id) = conversations::find(&session, id, request.agent_id.as_deref()).await?;
    request.run(&session, &streams, &agent, &id, true).await
}

pub async fn cancel(
    Extension(session): Extension<AppSession>,
    Path(agent): Path<String>,
    Body(Cancel { run_ids }): Body<Cancel>,
) -> ApiResult {
    let is_selected = |_: &ConversationId, turn: &TurnId| {
        run_ids.as_ref().is_none_or(|ids| ids.is_empty() || ids.contains(&run_id(turn)))
    };
    cancelled(&session.stop(&*session.service.agents.find(&agent)?, is_selected).await)
}

pub async fn cancel_in(
    Extension(session): Extension<AppSession>,
    Path(id): Path<ConversationId>,
    params: Params,
) -> ApiResult {
    let (agent, id) = conversations::find(&session, id, params.get("agent_id")).await?;
    cancelled(&session.stop(&agent, |conversation, _| *conversation == id).await)
}

fn cancelled(turns: &[TurnId]) -> ApiResult {
    if turns.is_empty() {
        return Err(Error::Conflict("this token has no running turn to cancel".into()).into());
    }
    Ok(Json(turns.iter().map(|turn| (run_id(turn), "cancelled")).collect()))
}
