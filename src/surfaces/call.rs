//! One valid call to a provider: the attempt, and the look at what came of it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::Surface;
use super::expect::Expect;
use super::manifest::{Method, TIMEOUT, WhenLocked};
use super::provider::Fault;
use crate::authority::{Action, Always, Scope, Terms};
use crate::protocol::{ActionOutcome, Effect};

/// An effect may trail its reply, so the state is read again after pauses that grow.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub struct Call {
    pub(super) surface: Arc<Surface>,
    pub(super) name: String,
    pub(super) method: Method,
    pub(super) arguments: Value,
    /// What "always" covers, if less than the method.
    pub(super) scope: Option<Scope>,
}

impl Action for Call {
    fn terms(&self) -> Terms {
        let summary = format!("Call {}.{} with {}", self.surface.manifest.surface, self.name, self.arguments);
        Terms {
            runs_when_locked: self.method.when_locked == WhenLocked::Allow,
            always: self.scope.clone().map_or(Always::ThisMethod, Always::Within),
            ..Terms::new(self.method.effect, summary)
        }
    }

    async fn attempt(self) -> ActionOutcome {
        let reply = self.surface.provider.invoke(&self.name, &self.arguments);
        let result = match in_time(self.method.timeout(), reply).await {
            Ok(result) => result,
            Err(fault) => return fault.into(),
        };
        let doubt = match &self.method.expect {
            _ if self.method.effect == Effect::Read => None,
            Some(expect) => self.observe(expect).await.err(),
            None => Some("the provider agreed, but declares no way to see the effect".into()),
        };
        match doubt {
            None => ActionOutcome::done(result),
            Some(doubt) => ActionOutcome::unconfirmed(doubt, result),
        }
    }
}

impl Call {
    async fn observe(&self, expect: &Expect) -> Result<(), String> {
        let (deadline, mut pause) = (Instant::now() + expect.within(), FIRST_PAUSE);
        loop {
            if expect.is_met(&state(&self.surface).await.map_err(Fault::reason)?, &self.arguments) {
                return Ok(());
            }
            if Instant::now() >= deadline {
                return Err("the provider agreed, but its state does not show the effect".into());
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

pub(super) async fn state(surface: &Surface) -> Result<Value, Fault> {
    in_time(TIMEOUT, surface.provider.state()).await
}

async fn in_time<T>(limit: Duration, answer: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    timeout(limit, answer)
        .await
        .map_err(|_| Fault::Failed(format!("the provider did not answer in {limit:?}")))?
}
