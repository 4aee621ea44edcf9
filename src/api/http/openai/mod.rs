//! The OpenAI-compatible API, in which each agent appears as a model.

mod completion;
mod front_end;
mod request;

use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use completion::Completion;
use request::ChatRequest;
use serde_json::{Value, json};

use super::error::{ApiError, ApiResult};
use super::input::Body;
use super::route::{Needs, Route};
use super::stream::{self, Streams};
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Access, Error, TurnOutcome, new_id};
use crate::mind::agent::Agent;
use crate::service::{AppSession, Resent};

pub const CHAT: &str = "/v1/chat/completions";

pub fn routes() -> Vec<Route> {
    let chat = Needs::Scope(Access::Chat);
    vec![
        Route::new(Method::GET, "/v1/models", Needs::AnyToken, models, "OpenAI: each agent, as a model"),
        Route::new(Method::POST, CHAT, chat, complete, "OpenAI: talk with an agent").takes::<ChatRequest>(),
    ]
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
    headers: HeaderMap,
    Body(request): Body<ChatRequest>,
) -> ApiResult<Response> {
    let agent = session.service.agents.find(&request.model)?;
    let permit = streams.open()?;
    request.refuse_fields()?;
    let resent = request.parse()?;
    let now = session.service.base.clock.now().timestamp();
    if front_end::is_own_request(&headers, &request, &resent) {
        let completion = Completion::new(&new_id("chatcmpl"), now, &request, Vec::new());
        return answer_front_end(&agent, &request, &resent, completion).await;
    }
    request.refuse_format()?;
    let tool_names = resent.tools.iter().map(|tool| tool.name.clone()).collect();
    let mut subscription = session.send_with_history(&agent, resent).await?;
    // A chat client stops a reply by disconnecting.
    subscription.stops_when_dropped = true;
    let mut completion =
        Completion::new(&subscription.turn.replace("turn", "chatcmpl"), now, &request, tool_names);
    if request.is_streamed() {
        let first = vec![completion.first_event()];
        return Ok(stream::respond(subscription, permit, first, move |event| completion.stream(event)));
    }
    loop {
        match subscription.next().await {
            Some(TurnEvent::Finished { outcome, detail }) => {
                return Ok(Json(completion.whole(outcome, detail)?).into_response());
            }
            Some(event) => drop(completion.absorb(event)),
            None => return Err(ApiError::turn_failed("The turn ended without a result.".into())),
        }
    }
}

async fn answer_front_end(
    agent: &Agent,
    request: &ChatRequest,
    resent: &Resent,
    mut completion: Completion,
) -> ApiResult<Response> {
    let answer = agent.answer_front_end(&resent.instructions, &front_end::text(resent)).await;
    let (text, usage) = answer.map_err(|error| match error {
        Error::Failed(why) => ApiError::turn_failed(why),
        other => other.into(),
    })?;
    completion.usage = usage;
    let mut events = vec![completion.first_event()];
    events.extend(completion.stream(TurnEvent::Text(text)));
    if !request.is_streamed() {
        return Ok(Json(completion.whole(TurnOutcome::Completed, String::new())?).into_response());
    }
    events.extend(
        completion.stream(TurnEvent::Finished { outcome: TurnOutcome::Completed, detail: String::new() }),
    );
    Ok(stream::respond_at_once(events))
}
