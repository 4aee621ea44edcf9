//! Surfaces: typed methods that a shell, an app or the service offers, called through the gate.

pub mod apps;
mod builtin;
mod command;
mod expect;
mod inverse;
mod invocation;
mod manifest;
pub(super) mod phrase;
pub mod provider;
mod session;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use apps::Apps;
pub use builtin::shorten_page;
use builtin::{BUILT_IN, Device};
pub use command::OUR_SHELL_MARK;
use invocation::Invocation;
pub use manifest::Manifest;
use provider::{Provider, ProviderError};
use serde_json::Value;
pub use session::Parent;

use crate::action::operation::Action;
use crate::base::nervous::Event;
use crate::base::parameter::{self, Bounds, Parameter, Type};
use crate::base::protocol::{Error, Object, Refusal, RefusalCode, Result};
use crate::base::sync::{Locked, blocking};
use crate::base::{Base, text};
use crate::device::body::Body;

/// Names that no surface may take, because the policy and the trail use them, as they do the tools' names.
const RESERVED: [&str; 3] = ["private_memory", "rule", "secrets"];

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
    fn without_owner(manifest: Manifest, provider: Box<dyn Provider>) -> Self {
        Self { manifest, provider, owner: None, remote_device: None, is_built_in: false }
    }

    fn key(&self) -> String {
        match &self.remote_device {
            Some(device) => format!("{}@{device}", self.manifest.surface),
            None => self.manifest.surface.clone(),
        }
    }
}

/// Strips the `@DEVICE` part from a method name, since the policy and the trail do not use it.
fn without_device(method: &str) -> String {
    match method.split_once('.') {
        Some((surface, name)) => format!("{}.{name}", surface.split('@').next().unwrap_or_default()),
        None => method.to_owned(),
    }
}

fn surface_name(method: &str) -> &str {
    method.split('.').next().unwrap_or_default()
}

/// Suggests what to call instead of the unknown surface `name`.
fn hint_for_unknown(name: &str, all: &ByName) -> String {
    // A model may leave the surface out of a method's name.
    let with_method = all.iter().filter(|(_, surface)| surface.manifest.methods.contains_key(name));
    let methods = text::list(with_method.map(|(surface, _)| format!("{surface}.{name}")));
    if methods.is_empty() {
        format!("these exist now: {}", text::list(all.keys().filter(|key| !key.contains('@'))))
    } else {
        format!("call {methods}")
    }
}

type ByName = BTreeMap<String, Arc<Surface>>;

pub struct Surfaces {
    /// The built-in and registered surfaces. Those defined by files are read on each use.
    registered: Arc<Mutex<ByName>>,
    tools: Vec<&'static str>,
    base: Base,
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
    pub fn new(body: Arc<Body>, base: Base, tools: Vec<&'static str>) -> Self {
        let registered = Arc::<Mutex<ByName>>::default();
        let device = Device { body, base, registered: Arc::downgrade(&registered) };
        // A test checks that each of these manifests is valid.
        let surfaces = BUILT_IN.iter().filter_map(|built_in| {
            let surface = Surface::without_owner(
                toml::from_str(built_in.manifest).ok()?,
                (built_in.provider)(device.clone()),
            );
            Some((surface.key(), Arc::new(Surface { is_built_in: true, ..surface })))
        });
        *registered.locked() = surfaces.collect();
        Self { registered, tools, base: device.base }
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
        let mut registered = self.registered.locked();
        // Ignore case, as the policy does. A remote device may replace its surface, since its old connection
        // may be dead without our knowing.
        let key = surface.key();
        let existing = registered.iter().find(|(other, _)| other.eq_ignore_ascii_case(&key));
        let has_other_owner = existing.is_some_and(|(_, other)| other.owner.as_deref() != Some(owner));
        if is_reserved(&name, &self.tools) || (has_other_owner && surface.remote_device.is_none()) {
            return Err(Error::Conflict(format!("another program provides the surface {name}")));
        }
        registered.insert(key, Arc::new(surface));
        self.base.event_bus.publish(&Event::Surfaces);
        Ok(())
    }

    /// Resolves a surface or method name, preferring the surface of the user's remote device `remote_device`.
    pub fn seen_from(&self, remote_device: Option<&str>, name: &str) -> String {
        let (surface, method) = name.split_at(name.find('.').unwrap_or(name.len()));
        if let Some(device) = remote_device {
            let key = format!("{surface}@{device}");
            if self.registered.locked().contains_key(&key) {
                return key + method;
            }
        }
        name.to_owned()
    }

    /// Removes the registered surfaces for which `is_gone(owner, name)` holds.
    pub fn withdraw(&self, is_gone: impl Fn(&str, &str) -> bool) {
        let is_gone = |_: &String, surface: &mut Arc<Surface>| {
            surface.owner.as_ref().is_some_and(|it| is_gone(it, &surface.manifest.surface))
        };
        if self.registered.locked().extract_if(.., is_gone).count() > 0 {
            self.base.event_bus.publish(&Event::Surfaces);
        }
    }

    pub async fn list(&self, remote_device: Option<&str>) -> Listing {
        let (all, faults) = self.all().await;
        let is_visible = |surface: &&Arc<Surface>| {
            self.seen_from(remote_device, &surface.manifest.surface) == surface.key()
        };
        Listing {
            manifests: all.values().filter(is_visible).map(|surface| surface.manifest.clone()).collect(),
            faults: faults.into_iter().map(|fault| fault.message).collect(),
        }
    }

    pub async fn state(&self, name: &str) -> Result<Value> {
        let surface = self.find(name).await.map_err(|refusal| Error::NotFound(refusal.reason))?;
        if surface.manifest.private_state {
            return Err(Error::NotPermitted(format!(
                "the state of {name} is private; call one of its methods"
            )));
        }
        invocation::state(&surface).await.map_err(ProviderError::reason).map_err(Error::Failed)
    }

    pub async fn gives_outside_text(&self, name: &str) -> bool {
        self.find(name).await.map_or(true, |surface| surface.manifest.outside_text)
    }

    /// Validates a call of `method`, which is written `surface.method`.
    pub(super) async fn validate_call(
        &self,
        method: &str,
        arguments: &Value,
        redirected_from: Option<Value>,
    ) -> Action<'static> {
        let surface = self.surface_of(method).await;
        // A surface that is missing just now may be a private one.
        let is_private = surface.as_ref().map_or(true, |surface| surface.manifest.private_state);
        let invocation = match surface {
            Ok(surface) => self.validate(surface, method, arguments, Bounds::Checked).await,
            Err(refusal) => Err(refusal),
        };
        Action {
            method: without_device(method),
            arguments: if is_private { "[private]".into() } else { arguments.clone() },
            operation: invocation.map(|it| Invocation { redirected_from, ..it }.into_operation()),
        }
    }

    /// Returns the arguments of the next call, if `result` redirects the call of `method`.
    pub(super) fn redirect(&self, method: &str, result: &Value) -> Option<Value> {
        self.registered.locked().get(surface_name(method))?.provider.redirect(result)
    }

    /// Validates a call without making it, and returns whether it could be undone.
    pub(super) async fn can_undo(
        &self,
        method: &str,
        arguments: &Value,
    ) -> std::result::Result<bool, Refusal> {
        let surface = self.surface_of(method).await?;
        Ok(self.validate(surface, method, arguments, Bounds::Checked).await?.method.undo.is_some())
    }

    /// Validates the undo of a call. The arguments are the fields of `Inverse::Surface`.
    pub(super) async fn validate_undo(&self, method: &str, arguments: Value, left: Value) -> Action<'static> {
        let operation = async {
            let surface = self.surface_of(method).await?;
            let invocation = self.validate(surface, method, &arguments, Bounds::Ignored).await?;
            let left = serde_json::from_value(left)
                .map_err(|_| RefusalCode::InvalidArgument.because("the trail's line is damaged"))?;
            Ok(Invocation { left: Some(left), ..invocation }.into_operation())
        };
        let operation = operation.await;
        Action { method: without_device(method), arguments, operation }
    }

    async fn validate(
        &self,
        surface: Arc<Surface>,
        full_name: &str,
        arguments: &Value,
        bounds: Bounds,
    ) -> std::result::Result<Invocation, Refusal> {
        let name = full_name.split_once('.').unwrap_or_default().1;
        let Some(method) = surface.manifest.methods.get(name).cloned() else {
            let asked = text::headline(full_name, 80);
            let usage = surface.manifest.usage().join("; ");
            return Err(RefusalCode::UnknownMethod.because(format!(
                "there is no method {asked}. Call again with one of these full names: {usage}"
            )));
        };
        let mut arguments =
            self.validate_arguments(&method.parameters, arguments, bounds).await.map_err(|fault| {
                // The error may quote a private argument, and the trail would store it.
                let fault = if surface.manifest.private_state { "the arguments do not fit" } else { &fault };
                RefusalCode::InvalidArgument.because(format!("{fault}. {full_name} takes {}", method.usage()))
            })?;
        let admission = surface.provider.check_arguments(name, &mut arguments).await;
        let invocation = Invocation {
            surface,
            name: name.to_owned(),
            method,
            arguments,
            scope: None,
            left: None,
            redirected_from: None,
        };
        let scope =
            admission.map_err(|refusal| refusal.code.because(invocation.redact_reason(refusal.reason)))?;
        Ok(Invocation { scope, ..invocation })
    }

    /// Validates the arguments, and replaces each app's name with its desktop id.
    async fn validate_arguments(
        &self,
        parameters: &[Parameter],
        given: &Value,
        bounds: Bounds,
    ) -> std::result::Result<Value, String> {
        let mut valid = parameter::validate(parameters, given, bounds)?;
        let mut arguments = Object::new();
        let apps = if parameters.iter().any(|parameter| parameter.kind == Type::App) {
            Apps::read(&self.base.settings().environment).await
        } else {
            Apps::default()
        };
        // The manifest's order makes equal calls look equal, which an undo's `place` relies on.
        for Parameter { name, kind, .. } in parameters {
            let value = match valid.remove(name).unwrap_or_default() {
                Value::String(app) if *kind == Type::App => {
                    apps.resolve(&app).map_err(|fault| format!("{name}: {fault}"))?.into()
                }
                value => value,
            };
            arguments.insert(name.clone(), value);
        }
        Ok(arguments.into())
    }

    async fn surface_of(&self, method: &str) -> std::result::Result<Arc<Surface>, Refusal> {
        self.find(surface_name(method)).await
    }

    async fn find(&self, name: &str) -> std::result::Result<Arc<Surface>, Refusal> {
        if let Some(surface) = self.registered.locked().get(name) {
            return Ok(surface.clone());
        }
        let (mut all, faults) = self.all().await;
        if let Some(surface) = all.remove(name) {
            return Ok(surface);
        }
        let hint = match faults.into_iter().find(|fault| fault.surface.as_deref() == Some(name)) {
            Some(fault) => fault.message,
            None => hint_for_unknown(name, &all),
        };
        let asked = text::headline(name, 80);
        Err(RefusalCode::UnknownMethod.because(format!("there is no surface {asked:?}: {hint}")))
    }

    /// Returns all surfaces, and the files' errors. A registered surface overrides a file of the same name.
    async fn all(&self) -> (ByName, Vec<command::Fault>) {
        let settings = self.base.settings();
        let registered = self.registered.locked().clone();
        let tools = self.tools.clone();
        blocking(move || {
            let is_built_in =
                |name: &str| registered.get(&name.to_lowercase()).is_some_and(|it| it.owner.is_none());
            let (files, faults) =
                command::load(&settings, |name| is_reserved(name, &tools) || is_built_in(name));
            let files =
                files.into_iter().map(|surface| (surface.manifest.surface.clone(), Arc::new(surface)));
            (files.chain(registered).collect(), faults)
        })
        .await
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/manifests.rs"]
mod fuzz;
#[cfg(test)]
mod tests;
