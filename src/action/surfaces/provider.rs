//! The program behind a surface, whether it is on the bus, a command, or part of the service.

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::action::authority::{ActionSpec, Scope};
use crate::base::protocol::{ActionOutcome, Health, Object, Refusal, RefusalCode};
use crate::base::text;
use crate::device::body::wire::SourceError;

const MAX_REASON_LENGTH: usize = 400;

/// A method's result, if it has one.
pub type Reply = Result<Option<Value>, ProviderError>;

/// The result of `check_arguments`: the scope that "always" would grant, if it is narrower than the whole method.
pub type Admission = Result<Option<Scope>, Refusal>;

#[derive(Debug)]
pub enum ProviderError {
    Refused(Refusal),
    Failed(String),
}

pub trait Provider: Send + Sync {
    /// Calls a method. `arguments` have passed the manifest's checks and `check_arguments`.
    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply>;

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async { Ok(json!({})) })
    }

    /// Checks what a manifest cannot express, before anyone is asked for consent. It may put the
    /// arguments in the form in which they are to be shown, and narrow what "always" covers.
    fn check_arguments<'a>(
        &'a self,
        _method: &'a str,
        _arguments: &'a mut Value,
    ) -> BoxFuture<'a, Admission> {
        Box::pin(async { Ok(None) })
    }

    /// Tightens what the gate is told of a call, beyond what a manifest can express.
    fn restrict(&self, _method: &str, spec: ActionSpec) -> ActionSpec {
        spec
    }

    /// Returns the arguments for a follow-up call of the same method, as for a redirect.
    /// It passes the gate again.
    fn redirect(&self, _result: &Value) -> Option<Value> {
        None
    }
}

/// The `{"ok": …}` reply format of providers outside the service.
#[derive(Deserialize)]
struct Envelope {
    ok: bool,
    result: Option<Value>,
    reason: Option<String>,
    code: Option<Value>,
    #[serde(flatten)]
    rest: Object,
}

pub fn parse(json: &str) -> Result<Value, ProviderError> {
    serde_json::from_str(json).map_err(malformed)
}

/// Unwraps a reply envelope. Some providers put the result's fields beside `ok` instead of under `result`.
pub fn open_envelope(reply: Value) -> Reply {
    let Envelope { ok, result, reason, code, mut rest } = serde_json::from_value(reply).map_err(malformed)?;
    if ok {
        rest.extend(reason.map(|reason| ("reason".to_owned(), reason.into())));
        return Ok(result.or_else(|| (!rest.is_empty()).then(|| rest.into())));
    }
    let code = match code.and_then(|code| serde_json::from_value(code).ok()) {
        Some(
            code @ (RefusalCode::InvalidArgument | RefusalCode::NotPermitted | RefusalCode::Unavailable),
        ) => code,
        // A provider may not claim the codes that belong to the owner or the manifest, such as `Declined`.
        _ => RefusalCode::RefusedByState,
    };
    let reason =
        text::headline(reason.as_deref().unwrap_or("the provider gave no reason"), MAX_REASON_LENGTH);
    Err(code.because(reason).into())
}

#[expect(clippy::needless_pass_by_value)]
fn malformed(error: serde_json::Error) -> ProviderError {
    ProviderError::Failed(format!("the provider's answer is malformed: {error}"))
}

impl ProviderError {
    pub fn unavailable(reason: impl Into<String>) -> Self {
        RefusalCode::Unavailable.because(reason).into()
    }

    /// Converts a failure to reach `daemon` into a provider error.
    pub(super) fn of(daemon: &str, SourceError { health, detail }: SourceError) -> Self {
        let reason = format!("{daemon}: {detail}");
        match health {
            Health::Silent => Self::Failed(reason),
            Health::Refused => RefusalCode::NotPermitted.because(reason).into(),
            Health::Absent | Health::Live => Self::unavailable(reason),
        }
    }

    pub fn reason(self) -> String {
        match self {
            Self::Refused(Refusal { reason, .. }) | Self::Failed(reason) => reason,
        }
    }
}

impl From<Refusal> for ProviderError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<ProviderError> for ActionOutcome {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Refused(refusal) => refusal.into(),
            ProviderError::Failed(reason) => Self::failed(reason),
        }
    }
}
