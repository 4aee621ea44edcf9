//! The surfaces that the service provides itself. Each is one file and one line of `BUILT_IN`.

mod address;
mod apps;
mod machine;
mod media;
mod open;
mod power;
mod quiet;
mod screen;
mod screenshot;
mod usb;
mod web;

use std::sync::{Arc, Mutex, Weak};

use serde_json::Value;
pub use web::shorten_page;

use super::provider::{self, Provider, ProviderError, Reply};
use crate::base::Base;
use crate::base::protocol::RefusalCode;
use crate::device::body::Body;
use crate::device::body::wire::sessiond::{Op, Sessiond};

pub const BUILT_IN: &[BuiltIn] = &[
    apps::SURFACE,
    machine::SURFACE,
    media::SURFACE,
    open::SURFACE,
    power::SURFACE,
    quiet::SURFACE,
    screen::SURFACE,
    usb::SURFACE,
    web::SURFACE,
];

pub struct BuiltIn {
    /// The manifest, as TOML.
    pub manifest: &'static str,
    /// Creates the provider. May block on disk I/O.
    pub provider: fn(Device) -> Box<dyn Provider>,
}

/// The resources available to a built-in provider.
#[derive(Clone)]
pub struct Device {
    pub body: Arc<Body>,
    pub base: Base,
    /// The surfaces that are registered now.
    pub(super) registered: Weak<Mutex<super::ByName>>,
}

impl Device {
    /// Sends a request to sessiond. Its refusals keep their code and reason.
    async fn ask_sessiond(&self, op: Op<'_>) -> Result<Value, ProviderError> {
        let settings = self.base.settings();
        let reply = async { Sessiond::connect(&settings.environment).await?.ask(op).await };
        let mut reply = reply.await.map_err(|error| ProviderError::of("sessiond", error))?;
        if reply["code"] == "unsupported_op" {
            reply["code"] = "unavailable".into();
        }
        provider::open_envelope(reply).map(Option::unwrap_or_default)
    }
}

/// Falls back to `next` if `first` was refused with one of `codes`. If both refuse, the first reason other
/// than "unavailable" is kept.
async fn or_else(
    first: Result<Value, ProviderError>,
    codes: &[RefusalCode],
    next: impl Future<Output = Result<(), ProviderError>>,
) -> Reply {
    let first = match first {
        Err(ProviderError::Refused(refusal)) if codes.contains(&refusal.code) => refusal,
        other => return other.map(|_| None),
    };
    match next.await {
        Err(ProviderError::Refused(second)) if second.code == RefusalCode::Unavailable => {
            Err(match first.code {
                RefusalCode::Unavailable => {
                    ProviderError::unavailable(format!("{}; {}", first.reason, second.reason))
                }
                _ => first.into(),
            })
        }
        other => other.map(|()| None),
    }
}

fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default()
}
