//! The consent requests that wait for the owner's answer.

use std::sync::Mutex;

use tokio::sync::oneshot;

use super::Scope;
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{ConsentRequest, Error, Result, TurnId, is_named};
use crate::base::sync::Locked;

pub struct Consents {
    waiting: Mutex<Vec<PendingRequest>>,
    event_bus: EventBus,
}

struct PendingRequest {
    request: ConsentRequest,
    grant: Option<(&'static str, Scope)>,
    reply: oneshot::Sender<bool>,
    is_shown: bool,
}

/// A guard that removes a request from the list when its caller stops waiting, for whatever reason.
struct WithdrawOnDrop<'a>(&'a Consents, String);

impl Consents {
    pub fn new(event_bus: EventBus) -> Self {
        Self { waiting: Mutex::default(), event_bus }
    }

    pub fn pending(&self) -> Vec<ConsentRequest> {
        self.waiting.locked().iter().map(|waiting| waiting.request.clone()).collect()
    }

    pub fn unshown(&self) -> Vec<ConsentRequest> {
        self.waiting.locked().iter().filter(|it| !it.is_shown).map(|it| it.request.clone()).collect()
    }

    pub fn mark_shown(&self, id: &str) {
        if let Some(waiting) = self.waiting.locked().iter_mut().find(|it| it.request.id == id && !it.is_shown)
        {
            waiting.is_shown = true;
            self.event_bus.publish(&Event::Consent);
        }
    }

    /// Waits for the owner's answer. Returns `None` if the request was withdrawn.
    pub async fn ask(&self, request: ConsentRequest, grant: Option<(&'static str, Scope)>) -> Option<bool> {
        let (reply, answer) = oneshot::channel();
        let _withdrawal = WithdrawOnDrop(self, request.id.clone());
        self.waiting.locked().push(PendingRequest { request, grant, reply, is_shown: false });
        self.event_bus.publish(&Event::Consent);
        answer.await.ok()
    }

    /// Returns the one request that the full or short id `wanted` names, and what "always" would grant.
    pub fn find(&self, wanted: &str) -> Result<(ConsentRequest, Option<(&'static str, Scope)>)> {
        let waiting = self.waiting.locked();
        let found: Vec<_> = waiting.iter().filter(|it| is_named(&it.request.id, wanted)).collect();
        match found[..] {
            [only] => Ok((only.request.clone(), only.grant.clone())),
            _ => Err(Error::NotFound(format!(
                "no request {wanted:?} is waiting; it may have been answered or have timed out"
            ))),
        }
    }

    pub fn answer(&self, id: &str, is_allowed: bool) {
        for waiting in self.waiting.locked().extract_if(.., |waiting| waiting.request.id == id) {
            let _ = waiting.reply.send(is_allowed);
            self.event_bus.publish(&Event::Consent);
        }
    }

    pub fn withdraw(&self, turn: &TurnId) -> bool {
        let had_any =
            self.waiting.locked().extract_if(.., |waiting| waiting.request.turn == *turn).count() > 0;
        if had_any {
            self.event_bus.publish(&Event::Consent);
        }
        had_any
    }
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        self.0.answer(&self.1, false);
    }
}
