//! The one gate that every action passes, whoever asks and through whichever door.

mod policy;
mod trail;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;
use trail::{Stage, Trail};

use crate::body::Body;
use crate::clock::Clock;
use crate::config::{Settings, Verdict};
use crate::protocol::{ActionOutcome, Caller, Effect, Refusal, RefusalCode};

/// What is asked for, as the caller put it.
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub method: &'a str,
    pub arguments: &'a Value,
}

/// A request that its provider has found valid.
pub trait Action {
    fn effect(&self) -> Effect;

    fn runs_when_locked(&self) -> bool;

    /// Carries it out, and then looks whether the effect is there.
    fn attempt(self) -> impl Future<Output = ActionOutcome> + Send;
}

pub struct Gate {
    settings: watch::Receiver<Arc<Settings>>,
    body: Arc<Body>,
    trail: Trail,
}

impl Gate {
    pub fn new(
        settings: watch::Receiver<Arc<Settings>>,
        body: Arc<Body>,
        trail: PathBuf,
        clock: Clock,
    ) -> Self {
        Self { settings, body, trail: Trail::new(trail, clock) }
    }

    /// Decides, attempts, and writes each stage to the trail. `action` is the validated request.
    pub async fn pass(&self, request: Request<'_>, action: Result<impl Action, Refusal>) -> ActionOutcome {
        let decision = action.and_then(|action| self.decide(&request, &action).map(|()| action));
        let entry = self.trail.entry(request.caller);
        let asked = Stage::request(&request);
        let action = match decision {
            Ok(action) => action,
            Err(refusal) => {
                entry.note([asked, Stage::refused(&refusal)]).await;
                return refusal.into();
            }
        };
        // What cannot be written down is not done.
        if let Err(error) = entry.write([asked, Stage::allowed(), Stage::Attempt]).await {
            return ActionOutcome::failed(format!(
                "not attempted, because the trail cannot be written: {error}"
            ));
        }
        let outcome = action.attempt().await;
        entry.note([Stage::result(&outcome)]).await;
        outcome
    }

    fn decide(&self, request: &Request<'_>, action: &impl Action) -> Result<(), Refusal> {
        let method = request.method;
        let verdict =
            policy::verdict(&self.settings.borrow().config.policy, request.caller, method, action.effect());
        if verdict == Verdict::Deny {
            return Err(RefusalCode::NotPermitted.because(format!("the owner's policy denies {method}")));
        }
        if !action.runs_when_locked() && self.body.is_locked() {
            return Err(RefusalCode::RefusedByState.because("the session is locked"));
        }
        if verdict == Verdict::Ask {
            return Err(RefusalCode::Declined.because(format!(
                "{method} needs the owner's consent, which they give with \"{method}\" = \"allow\" under [policy]"
            )));
        }
        Ok(())
    }
}
