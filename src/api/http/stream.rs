//! Streams a turn as server-sent events, and limits how many streams a token may have open.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::error::{ApiError, ApiResult};
use crate::base::nervous::TurnEvent;
use crate::mind::agent::Permit;
use crate::service::TurnSubscription;

const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// Counts one token's open turns and upgraded connections, as the strong count of an `Arc`.
#[derive(Clone)]
pub struct Streams {
    pub count: Weak<()>,
    pub limit: usize,
}

impl Streams {
    /// Takes a permit, or fails at the limit. A turn and its stream share one permit, and so count once.
    pub fn open(&self) -> ApiResult<Permit> {
        // The count includes the guard's own reference, and the one that `upgrade` has just made.
        match self.count.upgrade() {
            Some(count) if Arc::strong_count(&count) <= self.limit + 1 => Ok(Arc::new(count) as Permit),
            _ => {
                let message = format!("over the limit of {} turns and streams at once", self.limit);
                Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too_many_streams", message))
            }
        }
    }
}

pub fn data(json: &serde_json::Value) -> Event {
    Event::default().data(json.to_string())
}

pub fn done() -> Event {
    Event::default().data("[DONE]")
}

pub fn respond_at_once(events: Vec<Event>) -> Response {
    Sse::new(stream::iter(events).map(Ok::<_, Infallible>)).into_response()
}

/// Streams `first` and then the turn's events, which `encode` encodes for the client's API dialect.
pub fn respond(
    subscription: TurnSubscription,
    permit: Permit,
    first: Vec<Event>,
    mut encode: impl FnMut(TurnEvent) -> Vec<Event> + Send + 'static,
) -> Response {
    // The permit is part of the stream's state, so that it is released when the stream ends.
    let turn = stream::unfold((subscription, permit), async |mut state| Some((state.0.next().await?, state)));
    let events = stream::iter(first).chain(turn.flat_map(move |event| stream::iter(encode(event))));
    Sse::new(events.map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::new().interval(KEEP_ALIVE))
        .into_response()
}
