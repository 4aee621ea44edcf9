//! One valid call to a provider: the attempt, and the look at what came of it.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::Surface;
use super::expect::Expect;
use super::manifest::{Method, WhenLocked};
use crate::authority::{Action, Terms};
use crate::protocol::{ActionOutcome, Effect, Object, RefusalCode};

const TIMEOUT: Duration = Duration::from_secs(5);
/// An effect may trail its reply, so the state is read again after each of these pauses.
const LOOKS_MS: [u64; 5] = [0, 20, 50, 130, 300];

pub struct Call {
    pub(super) surface: Arc<Surface>,
    pub(super) name: String,
    pub(super) method: Method,
    pub(super) arguments: Object,
}

#[derive(Deserialize)]
struct Reply {
    ok: bool,
    result: Option<Value>,
    reason: Option<String>,
}

impl Action for Call {
    fn terms(&self) -> Terms {
        let summary = format!(
            "Call {}.{} with {}",
            self.surface.manifest.surface,
            self.name,
            Value::from(self.arguments.clone())
        );
        Terms {
            runs_when_locked: self.method.when_locked == WhenLocked::Allow,
            ..Terms::new(self.method.effect, summary)
        }
    }

    async fn attempt(self) -> ActionOutcome {
        let arguments = Value::from(self.arguments.clone()).to_string();
        let reply: Reply = match answer(self.surface.provider.invoke(&self.name, &arguments)).await {
            Ok(reply) => reply,
            Err(why) => return ActionOutcome::failed(why),
        };
        if !reply.ok {
            let reason = reply.reason.unwrap_or_else(|| "the provider gave no reason".into());
            return RefusalCode::RefusedByState.because(reason).into();
        }
        let doubt = match &self.method.expect {
            _ if self.method.effect == Effect::Read => None,
            Some(expect) => self.observe(expect).await.err(),
            None => Some("the provider agreed, but declares no way to see the effect".into()),
        };
        match doubt {
            None => ActionOutcome::done(reply.result),
            Some(doubt) => ActionOutcome::unconfirmed(doubt, reply.result),
        }
    }
}

impl Call {
    async fn observe(&self, expect: &Expect) -> Result<(), String> {
        for pause in LOOKS_MS {
            if pause > 0 {
                sleep(Duration::from_millis(pause)).await;
            }
            if expect.is_met(&state(&self.surface).await?, &self.arguments) {
                return Ok(());
            }
        }
        Err("the provider agreed, but its state does not show the effect".into())
    }
}

pub(super) async fn state(surface: &Surface) -> Result<Value, String> {
    answer(surface.provider.state()).await
}

async fn answer<T: for<'a> Deserialize<'a>>(
    json: impl Future<Output = Result<String, String>>,
) -> Result<T, String> {
    let json =
        timeout(TIMEOUT, json).await.map_err(|_| format!("the provider did not answer in {TIMEOUT:?}"))??;
    serde_json::from_str(&json).map_err(|error| format!("the provider's answer is malformed: {error}"))
}
