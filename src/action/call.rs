//! A call of a surface's method or of the atmosphere, and its validation by whichever of the two it names.

use std::sync::Arc;

use serde_json::{Value, json};

use super::atmosphere::{self, Atmosphere};
use super::operation::Action;
use super::surfaces::Surfaces;
use crate::base::protocol::{Caller, Refusal, RefusalCode};

/// A call of a surface's method, or a change of the atmosphere.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Call {
    pub method: String,
    pub arguments: Value,
}

impl Call {
    pub fn atmosphere(name: &str) -> Self {
        Self { method: atmosphere::SET.into(), arguments: json!({"name": name}) }
    }

    /// Returns the refusal for an `until` on a call that cannot be undone.
    pub(super) fn refuse_until(&self) -> Refusal {
        RefusalCode::InvalidArgument
            .because(format!("{} cannot be undone, so it takes no until", self.method))
    }

    fn theme(&self) -> Option<&str> {
        (self.method == atmosphere::SET).then(|| self.arguments["name"].as_str().unwrap_or_default())
    }
}

/// Everything that a `Call` can name.
#[derive(Clone)]
pub struct CallTargets {
    pub surfaces: Arc<Surfaces>,
    pub atmosphere: Arc<Atmosphere>,
}

impl CallTargets {
    /// `redirected_from` holds the arguments of the call that redirected to this one.
    pub(super) async fn validate(
        &self,
        caller: &Caller,
        call: &Call,
        redirected_from: Option<Value>,
    ) -> Action<'_> {
        match call.theme() {
            Some(name) => self.atmosphere.validate_set(caller, name),
            None => self.surfaces.validate_call(&call.method, &call.arguments, redirected_from).await,
        }
    }

    /// Validates a call without making it, and returns whether it could be undone.
    pub(super) async fn can_undo(&self, call: &Call) -> Result<bool, Refusal> {
        match call.theme() {
            Some(name) => self.atmosphere.resolve(name).map(|_| true),
            None => self.surfaces.can_undo(&call.method, &call.arguments).await,
        }
    }
}
