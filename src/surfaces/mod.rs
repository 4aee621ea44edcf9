//! Surfaces: typed methods that a shell or an app offers, called through the gate.

mod apps;
mod builtin;
mod call;
mod expect;
mod manifest;
mod parameter;
pub mod provider;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use apps::Apps;
pub use builtin::Device;
use call::Call;
pub use manifest::Manifest;
use provider::{Fault, Provider};
use serde_json::Value;

use crate::authority::{Gate, Request};
use crate::config::Environment;
use crate::nervous::{Event, Nerves};
use crate::protocol::{ActionOutcome, Caller, Error, Refusal, RefusalCode, Result};
use crate::sync::{Locked, blocking};
use crate::text;

/// The policy and the trail know these names as the service's own.
const RESERVED: &[&str] = &[
    "atmosphere",
    "memory",
    "skill",
    "body",
    "read",
    "write",
    "edit",
    "glob",
    "grep",
    "list_dir",
    "bash",
    "subagent",
    "agent",
    "surface",
    "secrets",
];

struct Surface {
    manifest: Manifest,
    provider: Box<dyn Provider>,
    /// The bus client that registered it. Only that can replace it, and it goes when that does.
    owner: Option<String>,
}

pub struct Surfaces {
    registered: Mutex<BTreeMap<String, Arc<Surface>>>,
    gate: Arc<Gate>,
    environment: Environment,
    nerves: Nerves,
}

impl Surfaces {
    pub fn new(gate: Arc<Gate>, device: &Device, nerves: Nerves) -> Self {
        // A test holds that each of these manifests is sound.
        let own = builtin::all(device).into_iter().filter_map(|(manifest, provider)| {
            let manifest: Manifest = toml::from_str(manifest).ok()?;
            Some((manifest.surface.clone(), Arc::new(Surface { manifest, provider, owner: None })))
        });
        Self {
            registered: Mutex::new(own.collect()),
            environment: gate.settings().environment.clone(),
            gate,
            nerves,
        }
    }

    pub fn register(&self, owner: &str, manifest: &str, provider: Box<dyn Provider>) -> Result<()> {
        let manifest = Manifest::parse(manifest)?;
        let name = manifest.surface.clone();
        let mut registered = self.registered.locked();
        if RESERVED.contains(&name.as_str())
            || registered.get(&name).is_some_and(|taken| taken.owner.as_deref() != Some(owner))
        {
            return Err(Error::Conflict(format!("another program provides the surface {name}")));
        }
        registered.insert(name, Arc::new(Surface { manifest, provider, owner: Some(owner.to_owned()) }));
        self.nerves.publish(&Event::Surfaces);
        Ok(())
    }

    /// Removes the surfaces for which `is_gone(owner, name)` holds.
    pub fn withdraw(&self, is_gone: impl Fn(&str, &str) -> bool) {
        let mut registered = self.registered.locked();
        if registered
            .extract_if(.., |name, surface| surface.owner.as_ref().is_some_and(|owner| is_gone(owner, name)))
            .count()
            > 0
        {
            self.nerves.publish(&Event::Surfaces);
        }
    }

    pub fn manifests(&self) -> Vec<Manifest> {
        self.registered.locked().values().map(|surface| surface.manifest.clone()).collect()
    }

    pub async fn state(&self, name: &str) -> Result<Value> {
        let surface = self.find(name).map_err(|refusal| Error::NotFound(refusal.reason))?;
        call::state(&surface).await.map_err(Fault::reason).map_err(Error::Failed)
    }

    /// `method` is `surface.method`.
    pub async fn call(&self, caller: &Caller, method: &str, arguments: &Value) -> ActionOutcome {
        let call = self.validate(method, arguments).await;
        self.gate.pass(Request { caller, method, arguments }, call).await
    }

    async fn validate(&self, full_name: &str, arguments: &Value) -> std::result::Result<Call, Refusal> {
        let (surface, name) = full_name.split_once('.').unwrap_or((full_name, ""));
        let surface = self.find(surface)?;
        let Some(method) = surface.manifest.methods.get(name).cloned() else {
            let usage = surface.manifest.usage().join("; ");
            return Err(RefusalCode::UnknownMethod.because(format!(
                "there is no method {full_name}. Call again with one of these full names: {usage}"
            )));
        };
        let apps = if method.parameters.iter().any(|parameter| parameter.kind == parameter::Type::App) {
            let environment = self.environment.clone();
            blocking(move || Apps::installed(&environment)).await
        } else {
            Apps::default()
        };
        let arguments = parameter::validate(&method.parameters, arguments, &apps).map_err(|fault| {
            RefusalCode::InvalidArgument.because(format!("{fault}. {full_name} takes {}", method.usage()))
        })?;
        let mut arguments = arguments.into();
        let scope = surface.provider.admit(name, &mut arguments).await?;
        Ok(Call { surface, name: name.to_owned(), method, arguments, scope })
    }

    fn find(&self, name: &str) -> std::result::Result<Arc<Surface>, Refusal> {
        let registered = self.registered.locked();
        registered.get(name).cloned().ok_or_else(|| {
            let methods = registered.values().flat_map(|surface| {
                surface.manifest.methods.keys().map(|method| format!("{}.{method}", surface.manifest.surface))
            });
            let offered = match text::headline(&text::list(methods), 400) {
                none if none.is_empty() => "none is offered now; is the shell running?".to_owned(),
                methods => format!("these methods exist: {methods}"),
            };
            RefusalCode::UnknownMethod.because(format!("there is no surface {name:?}: {offered}"))
        })
    }
}

#[cfg(test)]
mod tests;
