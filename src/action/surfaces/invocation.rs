//! Carries out one validated call to a provider, and checks its effect.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::Surface;
use super::expect::Expect;
use super::inverse::{ExpectedState, ObservedCall};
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
    pub(super) left: Option<ExpectedState>,
    /// The arguments of the call that redirected to this one.
    pub(super) redirected_from: Option<Value>,
}

impl Invocation {
    pub(super) fn into_operation(self) -> Operation<'static> {
        Operation::new(self.spec(), async move {
            self.carry_out().await.unwrap_or_else(|error| ActionOutcome::from(error).into())
        })
    }

    fn spec(&self) -> ActionSpec {
        let headline = text::headline(&self.method.summary, 120);
        let about = if headline.is_empty() { String::new() } else { format!(" ({headline})") };
        let origin =
            self.redirected_from.as_ref().map(|earlier| format!("\nIt was sent on here from {earlier}"));
        let surface = &self.surface.manifest.surface;
        let origin = origin.unwrap_or_default();
        let summary = format!("Call {surface}.{}{about} with {}{origin}", self.name, self.arguments);
        let spec = ActionSpec {
            runs_when_locked: self.method.when_locked == WhenLocked::Allow,
            amounts_to: Some("surface.call".into()),
            sink: self.may_disclose_text().then_some(Sink::Network),
            always: self.scope.clone().map_or(Always::ThisMethod, Always::Within),
            ..ActionSpec::new(self.method.effect, summary).needing(Access::Surfaces)
        };
        self.surface.provider.restrict(&self.name, spec)
    }

    /// Whether the call could disclose a text argument. A built-in method's effect says so; for another
    /// program, assume that it could.
    fn may_disclose_text(&self) -> bool {
        let takes_text = self.method.parameters.iter().any(|parameter| parameter.kind == Type::String);
        takes_text && (self.method.effect == Effect::Disruptive || !self.surface.is_built_in)
    }

    async fn carry_out(&self) -> Result<Attempt, ProviderError> {
        let before = self.state_before().await?;
        let reply = self.surface.provider.invoke(&self.name, &self.arguments);
        let reply = in_time(self.method.timeout(), reply.map_err(|error| self.redact_error(error))).await;
        let result = match (reply, &before) {
            (Err(ProviderError::Failed(why)), Some(before)) => return Ok(self.failed(why, before).await),
            (reply, _) => reply?,
        };
        let (after, unconfirmed_reason) = self.check_effect(before.is_some()).await;
        let inverse =
            before.and_then(|before| self.inverse(&before, &after, result.as_ref().unwrap_or(&Value::Null)));
        let outcome = match unconfirmed_reason {
            None => ActionOutcome::done(result),
            Some(reason) => ActionOutcome::unconfirmed(reason, result),
        };
        Ok(Attempt { outcome, inverse })
    }

    /// Returns the state before the call, if the call's inverse needs it. For an undo, it also checks that
    /// the state is still as the original call left it.
    async fn state_before(&self) -> Result<Option<Value>, ProviderError> {
        let has_undo = self.method.undo.is_some();
        if let Some(expected) = &self.left {
            let current = state(&self.surface).await?;
            if !expected.still_holds(&current) {
                return Err(overtaken("it is not as the call left it, or the call never took effect").into());
            }
            return Ok(has_undo.then_some(current));
        }
        // An unreadable state does not block the call, but the call then cannot be undone.
        Ok(if has_undo { state(&self.surface).await.ok() } else { None })
    }

    /// Returns the state after the call, or `Null` if it was not read, and why the effect is unconfirmed, if
    /// it is.
    async fn check_effect(&self, needs_state: bool) -> (Value, Option<String>) {
        if self.method.effect == Effect::Read || self.method.only_reads {
            return (Value::Null, None);
        }
        if let Some(expect) = &self.method.expect {
            return self.observe(expect).await;
        }
        let after = if needs_state { state(&self.surface).await.unwrap_or_default() } else { Value::Null };
        (after, Some("it was accepted, but there is no way to see the effect".into()))
    }

    fn redact_error(&self, error: ProviderError) -> ProviderError {
        match error {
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
    /// Returns the last state, and why the effect is unconfirmed, if it is.
    async fn observe(&self, expect: &Expect) -> (Value, Option<String>) {
        let deadline = Instant::now() + expect.within();
        let mut waits = 0;
        loop {
            let (state, unconfirmed_reason) = match state(&self.surface).await {
                Ok(state) if expect.is_met(&state, &self.arguments) => return (state, None),
                Ok(state) => (state, "it was accepted, but the state does not show the effect".into()),
                Err(error) => (
                    Value::Null,
                    format!(
                        "it was accepted, but the state cannot be read: {}",
                        self.redact_error(error).reason()
                    ),
                ),
            };
            if Instant::now() >= deadline {
                return (state, Some(unconfirmed_reason));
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
