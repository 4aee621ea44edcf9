//! Carries out one validated call to a provider, and checks its effect.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::Surface;
use super::expect::Expect;
use super::inverse::{Left, ObservedCall};
use super::manifest::{Method, TIMEOUT, WhenLocked};
use super::provider::ProviderError;
use crate::action::authority::{ActionSpec, Always, Scope, Sink};
use crate::action::inverse::{Inverse, overtaken};
use crate::action::operation::{Attempt, Operation};
use crate::base::backoff::Backoff;
use crate::base::parameter::Type;
use crate::base::protocol::{Access, ActionOutcome, Effect};
use crate::base::text;

/// An effect may lag behind its reply, so the state is reread with growing pauses.
const POLLING: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(250));

pub struct Invocation {
    pub(super) surface: Arc<Surface>,
    pub(super) name: String,
    pub(super) method: Method,
    pub(super) arguments: Value,
    /// The scope that "always" would grant, if it is narrower than the method.
    pub(super) scope: Option<Scope>,
    /// For an undo, the state that the original action left, which must still hold.
    pub(super) left: Option<Left>,
    /// The arguments of the call that redirected to this one.
    pub(super) redirected_from: Option<Value>,
}

impl Invocation {
    pub(super) fn into_operation(self) -> Operation<'static> {
        Operation::new(self.spec(), async move {
            self.carry_out().await.unwrap_or_else(|fault| ActionOutcome::from(fault).into())
        })
    }

    fn spec(&self) -> ActionSpec {
        let about = match text::headline(&self.method.summary, 120) {
            none if none.is_empty() => none,
            about => format!(" ({about})"),
        };
        let origin =
            self.redirected_from.as_ref().map(|earlier| format!("\nIt was sent on here from {earlier}"));
        let surface = &self.surface.manifest.surface;
        let origin = origin.unwrap_or_default();
        let summary = format!("Call {surface}.{}{about} with {}{origin}", self.name, self.arguments);
        ActionSpec {
            runs_when_locked: self.method.when_locked == WhenLocked::Allow,
            amounts_to: Some("surface.call".into()),
            sink: self.may_pass_text_on().then_some(Sink::Network),
            always: self.scope.clone().map_or(Always::ThisMethod, Always::Within),
            ..ActionSpec::new(self.method.effect, summary).needing(Access::Surfaces)
        }
    }

    /// Whether the call could disclose a text argument. A built-in method's effect says so; for another
    /// program, assume that it could.
    fn may_pass_text_on(&self) -> bool {
        let takes_text = self.method.parameters.iter().any(|parameter| parameter.kind == Type::String);
        takes_text && (self.method.effect == Effect::Disruptive || !self.surface.is_built_in)
    }

    async fn carry_out(&self) -> Result<Attempt, ProviderError> {
        let before = match &self.left {
            Some(left) => match state(&self.surface).await? {
                state if left.still_holds(&state) => Some(state).filter(|_| self.method.undo.is_some()),
                _ => {
                    return Err(
                        overtaken("it is not as the call left it, or the call never took effect").into()
                    );
                }
            },
            // An unreadable state does not block the call, but the call then cannot be undone.
            None if self.method.undo.is_some() => state(&self.surface).await.ok(),
            None => None,
        };
        let reply = self.surface.provider.invoke(&self.name, &self.arguments);
        let reply = in_time(self.method.timeout(), reply.map_err(|fault| self.redact_error(fault))).await;
        let result = match (reply, &before) {
            (Err(ProviderError::Failed(why)), Some(before)) => return Ok(self.failed(why, before).await),
            (reply, _) => reply?,
        };
        let (after, doubt) = match &self.method.expect {
            _ if self.method.effect == Effect::Read || self.method.only_reads => (Value::Null, None),
            Some(expect) => self.observe(expect).await,
            None => {
                let after = if before.is_some() { state(&self.surface).await.ok() } else { None };
                (
                    after.unwrap_or_default(),
                    Some("it was accepted, but there is no way to see the effect".into()),
                )
            }
        };
        let inverse =
            before.and_then(|before| self.inverse(&before, &after, result.as_ref().unwrap_or(&Value::Null)));
        let outcome = match doubt {
            None => ActionOutcome::done(result),
            Some(doubt) => ActionOutcome::unconfirmed(doubt, result),
        };
        Ok(Attempt { outcome, inverse })
    }

    fn redact_error(&self, fault: ProviderError) -> ProviderError {
        match fault {
            ProviderError::Refused(refusal) => {
                refusal.code.because(self.redact_reason(refusal.reason)).into()
            }
            ProviderError::Failed(reason) => ProviderError::Failed(self.redact_reason(reason)),
        }
    }

    /// Withholds a provider's reason if it could quote a private argument, since the trail stores reasons.
    pub(super) fn redact_reason(&self, reason: String) -> String {
        if self.surface.manifest.private_state && !self.method.parameters.is_empty() {
            return "the reason is left out, since it may quote a private argument".into();
        }
        reason
    }

    /// Builds the result of a failed call, with an inverse if it changed the state before failing.
    async fn failed(&self, why: String, before: &Value) -> Attempt {
        let after = state(&self.surface).await.ok().filter(|after| after != before);
        let inverse = after.and_then(|after| self.inverse(before, &after, &Value::Null));
        Attempt { outcome: ActionOutcome::failed(why), inverse }
    }

    /// Polls the state until it meets `expect` or time runs out.
    /// Returns the last state, and any reason for doubt.
    async fn observe(&self, expect: &Expect) -> (Value, Option<String>) {
        let deadline = Instant::now() + expect.within();
        let mut waits = 0;
        loop {
            let (state, doubt) = match state(&self.surface).await {
                Ok(state) if expect.is_met(&state, &self.arguments) => return (state, None),
                Ok(state) => (state, "it was accepted, but the state does not show the effect".into()),
                Err(fault) => (
                    Value::Null,
                    format!(
                        "it was accepted, but the state cannot be read: {}",
                        self.redact_error(fault).reason()
                    ),
                ),
            };
            if Instant::now() >= deadline {
                return (state, Some(doubt));
            }
            sleep_until(deadline.min(Instant::now() + POLLING.delay(waits))).await;
            waits += 1;
        }
    }

    fn inverse(&self, before: &Value, after: &Value, result: &Value) -> Option<Inverse> {
        let undo = self.method.undo.as_ref()?;
        let expect = self.method.expect.as_ref();
        let (arguments, left) =
            undo.resolve(&ObservedCall { arguments: &self.arguments, expect, before, after, result })?;
        let method = format!("{}.{}", self.surface.key(), undo.method);
        Some(Inverse::Surface {
            method,
            arguments,
            place: self.surface.key() + &left.place(),
            left: serde_json::to_value(left).ok()?,
        })
    }
}

pub(super) async fn state(surface: &Surface) -> Result<Value, ProviderError> {
    in_time(TIMEOUT, surface.provider.state()).await
}

async fn in_time<T>(
    limit: Duration,
    answer: impl Future<Output = Result<T, ProviderError>>,
) -> Result<T, ProviderError> {
    timeout(limit, answer)
        .await
        .map_err(|_| ProviderError::Failed(format!("the provider did not answer in {limit:?}")))?
}
