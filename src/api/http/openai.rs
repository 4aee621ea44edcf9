//! The OpenAI-compatible API, in which each agent appears as a model.

use axum::http::Method;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{ApiError, ApiResult};
use super::input::{Body, InputMessage, refuse_fields, text_of};
use super::route::{Needs, Route};
use super::stream::{self, Streams, data};
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Access, ImportedMessage, Kind, Object, TurnOutcome, Usage};
use crate::service::{AppSession, TurnSubscription};

pub const CHAT: &str = "/v1/chat/completions";
const UNSUPPORTED: [&str; 7] =
    ["tools", "functions", "logprobs", "audio", "prediction", "stop", "web_search_options"];

pub fn routes() -> Vec<Route> {
    let chat = Needs::Scope(Access::Chat);
    vec![
        Route::new(Method::GET, "/v1/models", Needs::AnyToken, models, "OpenAI: each agent, as a model"),
        Route::new(Method::POST, CHAT, chat, complete, "OpenAI: talk with an agent").takes::<ChatRequest>(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Ask")]
struct ChatRequest {
    /// An agent's name or id.
    model: String,
    messages: Vec<InputMessage>,
    stream: Option<bool>,
    #[serde(flatten)]
    rest: Object,
}

/// Collects a turn's text and outcome as an OpenAI chat completion.
struct Completion {
    common_fields: Value,
    text: String,
    /// Whether a step has just ended, so that the next text is a new model reply and starts a paragraph.
    is_after_step: bool,
    is_truncated: bool,
    usage: Usage,
}

async fn models(Extension(session): Extension<AppSession>) -> Json<Value> {
    let mut models = Vec::new();
    for agent in session.service.agents.all() {
        let profile = agent.profile();
        let created = profile.created_at.as_second();
        models.push(
            json!({"id": profile.name, "object": "model", "created": created, "owned_by": "souveraine"}),
        );
    }
    Json(json!({"object": "list", "data": models}))
}

async fn complete(
    Extension(session): Extension<AppSession>,
    Extension(streams): Extension<Streams>,
    Body(request): Body<ChatRequest>,
) -> ApiResult<Response> {
    let agent = session.service.agents.find(&request.model)?;
    let permit = streams.open()?;
    let (instructions, history, text) = request.split()?;
    let mut subscription = session.send_with_history(&agent, history, text, instructions).await?;
    // A chat client stops a reply by disconnecting.
    subscription.stops_when_dropped = true;
    let id = subscription.turn.replace("turn", "chatcmpl");
    let common_fields = json!({"id": id, "created": session.service.base.clock.now().timestamp().as_second(), "model": request.model});
    let mut completion = Completion {
        common_fields,
        text: String::new(),
        is_after_step: false,
        is_truncated: false,
        usage: Usage::default(),
    };
    if request.stream != Some(true) {
        return Ok(Json(completion.collect_reply(subscription).await?).into_response());
    }
    let wants_usage =
        request.rest.get("stream_options").is_some_and(|options| options["include_usage"] == true);
    let first = data(&completion.chunk(&json!({"role": "assistant", "content": ""}), None));
    Ok(stream::respond(subscription, permit, vec![first], move |event| match event {
        TurnEvent::Finished { outcome, detail } => completion.final_events(outcome, detail, wants_usage),
        event => completion
            .on_event(event)
            .map(|delta| data(&completion.chunk(&delta, None)))
            .into_iter()
            .collect(),
    }))
}

impl ChatRequest {
    /// Splits the messages into the app's instructions, the resent history, and the user's new text.
    fn split(&self) -> ApiResult<(String, Vec<ImportedMessage>, String)> {
        refuse_fields(&self.rest, &UNSUPPORTED)?;
        let field = |name| self.rest.get(name).filter(|value| !value.is_null());
        if field("n").is_some_and(|n| n != 1) {
            return Err(ApiError::unsupported("more than one choice"));
        }
        if field("response_format").is_some_and(|format| format["type"] != "text") {
            return Err(ApiError::unsupported("response_format"));
        }
        let mut instructions = Vec::new();
        let mut history = Vec::new();
        for InputMessage { role, content } in &self.messages {
            match role.as_str() {
                "system" | "developer" => instructions.push(text_of(content)?),
                "user" | "assistant" => history.push(ImportedMessage {
                    role: role.clone(),
                    content: text_of(content)?,
                    name: None,
                    time: None,
                }),
                other => {
                    return Err(ApiError::unsupported(&format!(
                        "the role {:?}",
                        crate::base::text::headline(other, 40)
                    )));
                }
            }
        }
        // The user messages at the end are the new ones.
        let first_new = history.iter().rposition(|message| message.role != "user").map_or(0, |last| last + 1);
        let new = history.split_off(first_new);
        let text = new.into_iter().map(|message| message.content).collect::<Vec<_>>().join("\n\n");
        if text.trim().is_empty() {
            return Err(ApiError::invalid("the last message must be the user's, and not empty"));
        }
        Ok((instructions.join("\n\n"), history, text))
    }
}

impl Completion {
    async fn collect_reply(&mut self, mut subscription: TurnSubscription) -> ApiResult<Value> {
        let mut reason = "stop";
        while let Some(event) = subscription.next().await {
            match event {
                TurnEvent::Finished { outcome, detail } => reason = self.finish_reason(outcome, detail)?,
                event => drop(self.on_event(event)),
            }
        }
        let choice = json!({"index": 0, "message": {"role": "assistant", "content": self.text}, "finish_reason": reason});
        Ok(self.response("chat.completion", json!([choice]), true))
    }

    /// Records a turn event, and returns a delta if the event has anything to show.
    fn on_event(&mut self, event: TurnEvent) -> Option<Value> {
        match event {
            TurnEvent::Text(text) => {
                let gap = if std::mem::take(&mut self.is_after_step) && !self.text.is_empty() {
                    "\n\n"
                } else {
                    ""
                };
                self.text.extend([gap, &text]);
                return Some(json!({"content": format!("{gap}{text}")}));
            }
            TurnEvent::Reasoning(text) => return Some(json!({"reasoning_content": text})),
            TurnEvent::Recorded { entry, .. } => match entry.kind {
                Kind::Step(step) => {
                    self.is_after_step = true;
                    self.usage = self.usage + step.cost();
                }
                Kind::Assistant { partial, .. } => self.is_truncated = partial,
                _ => {}
            },
            TurnEvent::Progress(_) | TurnEvent::Finished { .. } => {}
        }
        None
    }

    /// Returns the events that end a stream: the last chunk or an error, then `[DONE]`.
    fn final_events(&self, outcome: TurnOutcome, detail: String, wants_usage: bool) -> Vec<Event> {
        let reason = match self.finish_reason(outcome, detail) {
            Ok(reason) => reason,
            Err(error) => return vec![data(&error.body()), stream::done()],
        };
        let mut events = vec![data(&self.chunk(&json!({}), Some(reason)))];
        if wants_usage {
            events.push(data(&self.response("chat.completion.chunk", json!([]), true)));
        }
        events.push(stream::done());
        events
    }

    fn finish_reason(&self, outcome: TurnOutcome, detail: String) -> ApiResult<&'static str> {
        match outcome {
            TurnOutcome::Failed => Err(ApiError::turn_failed(detail)),
            TurnOutcome::Stopped => Err(ApiError::turn_failed("The turn was stopped.".into())),
            _ => Ok(if self.is_truncated { "length" } else { "stop" }),
        }
    }

    fn chunk(&self, delta: &Value, finish_reason: Option<&str>) -> Value {
        self.response(
            "chat.completion.chunk",
            json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]),
            false,
        )
    }

    fn response(&self, object: &str, choices: Value, has_usage: bool) -> Value {
        let mut reply = self.common_fields.clone();
        reply["object"] = object.into();
        reply["choices"] = choices;
        if has_usage {
            reply["usage"] = self.usage.with_total();
        }
        reply
    }
}
