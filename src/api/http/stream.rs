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
    pub open: Weak<()>,
    pub most: usize,
}

impl Streams {
    /// Takes a permit, or fails at the limit. A turn and its stream share one permit, and so count once.
    pub fn open(&self) -> ApiResult<Permit> {
        let why = || format!("over the limit of {} turns and streams at once", self.most);
        let permit = self.open.upgrade().filter(|_| self.open.strong_count() <= self.most + 1);
        permit
            .map(|count| Arc::new(count) as Permit)
            .ok_or_else(|| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too_many_streams", why()))
    }
}

pub fn data(json: &serde_json::Value) -> Event {
    Event::default().data(json.to_string())
}

pub fn done() -> Event {
    Event::default().data("[DONE]")
}

/// Streams `first` and then the turn's events, which `tell` encodes for the client's API dialect.
pub fn respond(
    following: TurnSubscription,
    permit: Permit,
    first: Vec<Event>,
    mut tell: impl FnMut(TurnEvent) -> Vec<Event> + Send + 'static,
) -> Response {
    let turn = stream::unfold((following, permit), async |mut held| Some((held.0.next().await?, held)));
    let events = stream::iter(first).chain(turn.flat_map(move |event| stream::iter(tell(event))));
    Sse::new(events.map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::new().interval(KEEP_ALIVE))
        .into_response()
}
