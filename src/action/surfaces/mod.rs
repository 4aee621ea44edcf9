//! Surfaces: typed methods that a shell, an app or the service offers, called through the gate.

mod apps;
mod builtin;
mod call;
mod command;
mod expect;
mod inverse;
mod manifest;
mod parameter;
pub mod provider;
mod session;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use apps::Apps;
use builtin::BUILT_IN;
pub use builtin::Device;
use call::Call;
pub use command::OUR_SHELL_MARK;
pub use manifest::Manifest;
use parameter::Bounds;
use provider::{Provider, ProviderError};
use serde_json::Value;

use crate::action::authority::{Gate, Request};
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{ActionOutcome, Caller, Error, Refusal, RefusalCode, Result};
use crate::base::sync::{Locked, blocking};
use crate::base::text;

/// Names that no surface may take, because the policy and the trail use them, as they do the tools' names.
const RESERVED: [&str; 3] = ["private_memory", "rule", "secrets"];
const MAX_SEQUELS: usize = 5;

struct Surface {
    manifest: Manifest,
    provider: Box<dyn Provider>,
    /// The client that registered the surface.
    /// Only that client can replace it, and it is removed with the client.
    owner: Option<String>,
    /// The remote device that provides the surface. Its key here is then `NAME@DEVICE`.
    remote_device: Option<String>,
    is_built_in: bool,
}

impl Surface {
    /// Creates a surface that is built in or defined by a file.
    fn own(manifest: Manifest, provider: Box<dyn Provider>) -> Self {
        Self { manifest, provider, owner: None, remote_device: None, is_built_in: false }
    }

    fn key(&self) -> String {
        self.manifest.surface.clone()
            + &self
                .remote_device
                .as_ref()
                .map(|remote_device| format!("@{remote_device}"))
                .unwrap_or_default()
    }
}

/// Strips the `@DEVICE` part from a method name, since the policy and the trail do not use it.
fn without_device(method: &str) -> String {
    match method.split_once('.') {
        Some((surface, name)) => format!("{}.{name}", surface.split('@').next().unwrap_or_default()),
        None => method.to_owned(),
    }
}

type ByName = BTreeMap<String, Arc<Surface>>;

pub struct Surfaces {
    /// The built-in and registered surfaces. Those defined by files are read on each use.
    live: Mutex<ByName>,
    tools: Vec<&'static str>,
    gate: Arc<Gate>,
    event_bus: EventBus,
}

pub struct Listing {
    pub manifests: Vec<Manifest>,
    /// The error for each manifest file that was rejected.
    pub faults: Vec<String>,
}

fn is_reserved(name: &str, tools: &[&str]) -> bool {
    RESERVED.iter().chain(tools).any(|reserved| reserved.eq_ignore_ascii_case(name))
}

impl Surfaces {
    /// Creates the registry with the built-in surfaces. Blocks on disk I/O.
    pub fn new(gate: Arc<Gate>, device: &Device, tools: Vec<&'static str>, event_bus: EventBus) -> Self {
        // A test checks that each of these manifests is valid.
        let own = BUILT_IN.iter().filter_map(|built_in| {
            let surface =
                Surface::own(toml::from_str(built_in.manifest).ok()?, (built_in.provider)(device.clone()));
            Some((surface.key(), Arc::new(Surface { is_built_in: true, ..surface })))
        });
        Self { live: Mutex::new(own.collect()), tools, gate, event_bus }
    }

    pub fn register(
        &self,
        owner: &str,
        remote_device: Option<String>,
        manifest: &str,
        provider: Box<dyn Provider>,
    ) -> Result<()> {
        let mut manifest = Manifest::parse(manifest)?;
        if remote_device.is_some() {
            manifest.leave_checks_to_provider();
        }
        let name = manifest.surface.clone();
        let surface =
            Surface { manifest, provider, owner: Some(owner.to_owned()), remote_device, is_built_in: false };
        let mut live = self.live.locked();
        // Ignore case, as the policy does. A remote device may replace its surface, since its old connection
        // may be dead without our knowing.
        let taken = live
            .iter()
            .find(|(taken, _)| taken.eq_ignore_ascii_case(&surface.key()) && surface.remote_device.is_none());
        if is_reserved(&name, &self.tools)
            || taken.is_some_and(|(_, taken)| taken.owner.as_deref() != Some(owner))
        {
            return Err(Error::Conflict(format!("another program provides the surface {name}")));
        }
        live.insert(surface.key(), Arc::new(surface));
        self.event_bus.publish(&Event::Surfaces);
        Ok(())
    }

    /// Resolves a surface or method name, preferring the surface of the user's remote device `remote_device`.
    pub fn seen_from(&self, remote_device: Option<&str>, name: &str) -> String {
        let (surface, method) = name.split_at(name.find('.').unwrap_or(name.len()));
        let own = remote_device
            .map(|remote_device| format!("{surface}@{remote_device}"))
            .filter(|key| self.live.locked().contains_key(key));
        own.unwrap_or_else(|| surface.to_owned()) + method
    }

    /// Removes the registered surfaces for which `is_gone(owner, name)` holds.
    pub fn withdraw(&self, is_gone: impl Fn(&str, &str) -> bool) {
        let is_gone = |_: &String, surface: &mut Arc<Surface>| {
            surface.owner.as_ref().is_some_and(|it| is_gone(it, &surface.manifest.surface))
        };
        if self.live.locked().extract_if(.., is_gone).count() > 0 {
            self.event_bus.publish(&Event::Surfaces);
        }
    }

    pub async fn list(&self, remote_device: Option<&str>) -> Listing {
        let (all, faults) = self.all().await;
        let is_meant = |surface: &&Arc<Surface>| {
            self.seen_from(remote_device, &surface.manifest.surface) == surface.key()
        };
        Listing {
            manifests: all.values().filter(is_meant).map(|surface| surface.manifest.clone()).collect(),
            faults,
        }
    }

    pub async fn state(&self, name: &str) -> Result<Value> {
        let surface = self.find(name).await.map_err(|refusal| Error::NotFound(refusal.reason))?;
        if surface.manifest.private_state {
            return Err(Error::NotPermitted(format!(
                "the state of {name} is private; call one of its methods"
            )));
        }
        call::state(&surface).await.map_err(ProviderError::reason).map_err(Error::Failed)
    }

    pub async fn gives_outside_text(&self, name: &str) -> bool {
        self.find(name).await.map_or(true, |surface| surface.manifest.outside_text)
    }

    /// Calls `method`, written `surface.method`, through the gate.
    pub async fn call(&self, caller: &Caller, method: &str, arguments: &Value) -> ActionOutcome {
        let surface = self.surface_of(method).await;
        let is_private = surface.as_ref().is_ok_and(|surface| surface.manifest.private_state);
        let mut arguments = arguments.clone();
        let mut earlier = None;
        for _ in 0..=MAX_SEQUELS {
            let call =
                async { self.validate(surface.clone()?, method, &arguments, Bounds::Kept).await }.await;
            let call = call.map(|call| Call { sent_on_from: earlier.take(), ..call });
            let for_the_trail = if is_private { &Value::from("[private]") } else { &arguments };
            let outcome =
                self.gate.pass(Request::new(caller, &without_device(method), for_the_trail), call).await;
            match outcome.result.as_ref().and_then(|result| surface.as_ref().ok()?.provider.sequel(result)) {
                Some(next) => earlier = Some(std::mem::replace(&mut arguments, next)),
                None => return outcome,
            }
        }
        ActionOutcome::failed(format!("it was sent on more than {MAX_SEQUELS} times"))
    }

    /// Validates a call without making it, and returns whether it could be undone.
    pub async fn can_undo(&self, method: &str, arguments: &Value) -> std::result::Result<bool, Refusal> {
        let surface = self.surface_of(method).await?;
        Ok(self.validate(surface, method, arguments, Bounds::Kept).await?.method.undo.is_some())
    }

    /// Makes the call that undoes `action`, if the state still matches `left`.
    pub async fn undo(
        &self,
        caller: &Caller,
        action: &str,
        method: &str,
        arguments: &Value,
        left: Value,
    ) -> ActionOutcome {
        let call = async {
            let call =
                self.validate(self.surface_of(method).await?, method, arguments, Bounds::Lifted).await?;
            let left = serde_json::from_value(left)
                .map_err(|_| RefusalCode::InvalidArgument.because("the trail's line is damaged"))?;
            Ok::<_, Refusal>(Call { left: Some(left), ..call })
        };
        let call = call.await;
        self.gate.pass(Request::new(caller, &without_device(method), arguments).undoing(action), call).await
    }

    async fn validate(
        &self,
        surface: Arc<Surface>,
        full_name: &str,
        arguments: &Value,
        bounds: Bounds,
    ) -> std::result::Result<Call, Refusal> {
        let name = full_name.split_once('.').unwrap_or_default().1;
        let Some(method) = surface.manifest.methods.get(name).cloned() else {
            let asked = text::headline(full_name, 80);
            let usage = surface.manifest.usage().join("; ");
            return Err(RefusalCode::UnknownMethod.because(format!(
                "there is no method {asked}. Call again with one of these full names: {usage}"
            )));
        };
        let apps = if method.parameters.iter().any(|parameter| parameter.kind == parameter::Type::App) {
            Apps::read(&self.gate.settings().environment).await
        } else {
            Apps::default()
        };
        let mut arguments = parameter::validate(&method.parameters, arguments, &apps, bounds)
            .map(Value::from)
            .map_err(|fault| {
                // The error may quote a private argument, and the trail would store it.
                let fault = if surface.manifest.private_state { "the arguments do not fit" } else { &fault };
                RefusalCode::InvalidArgument.because(format!("{fault}. {full_name} takes {}", method.usage()))
            })?;
        let admission = surface.provider.admit(name, &mut arguments).await;
        let call = Call {
            surface,
            name: name.to_owned(),
            method,
            arguments,
            scope: None,
            left: None,
            sent_on_from: None,
        };
        let scope = admission.map_err(|refusal| refusal.code.because(call.redact_reason(refusal.reason)))?;
        Ok(Call { scope, ..call })
    }

    async fn surface_of(&self, method: &str) -> std::result::Result<Arc<Surface>, Refusal> {
        self.find(method.split('.').next().unwrap_or_default()).await
    }

    async fn find(&self, name: &str) -> std::result::Result<Arc<Surface>, Refusal> {
        if let Some(surface) = self.live.locked().get(name) {
            return Ok(surface.clone());
        }
        let (mut all, faults) = self.all().await;
        all.remove(name).ok_or_else(|| {
            let fault = faults.iter().find(|fault| fault.contains(&format!("/{name}.toml")));
            // A model may leave the surface out of a method's name.
            let with_method = all.iter().filter(|(_, surface)| surface.manifest.methods.contains_key(name));
            let hint = match text::list(with_method.map(|(surface, _)| format!("{surface}.{name}"))) {
                none if none.is_empty() => {
                    format!("these exist now: {}", text::list(all.keys().filter(|name| !name.contains('@'))))
                }
                methods => format!("call {methods}"),
            };
            let asked = text::headline(name, 80);
            RefusalCode::UnknownMethod
                .because(format!("there is no surface {asked:?}: {}", fault.unwrap_or(&hint)))
        })
    }

    /// Returns all surfaces, and the files' errors. A registered surface overrides a file of the same name.
    async fn all(&self) -> (ByName, Vec<String>) {
        let settings = self.gate.settings();
        let live = self.live.locked().clone();
        let tools = self.tools.clone();
        blocking(move || {
            let is_built_in =
                |name: &str| live.get(&name.to_lowercase()).is_some_and(|it| it.owner.is_none());
            let (files, faults) =
                command::load(&settings, |name| is_reserved(name, &tools) || is_built_in(name));
            let files =
                files.into_iter().map(|surface| (surface.manifest.surface.clone(), Arc::new(surface)));
            (files.chain(live).collect(), faults)
        })
        .await
    }
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
