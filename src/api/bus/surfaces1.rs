//! The `Surfaces1` D-Bus interface: registers surfaces and calls their methods.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::message::Header;
use zbus::{Connection, OwnedObjectPath, interface};

use super::surface1::Remote;
use super::{Dict, Error, RemoteDevice, clients, without_nul};
use crate::action::Call;
use crate::base::protocol::{ActionOutcome, Caller, CallerRole};
use crate::service::Service;

pub struct Surfaces1 {
    pub service: Arc<Service>,
    pub remote_device: RemoteDevice,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CallOptions {
    #[serde(rename = "as")]
    pub role: Option<CallerRole>,
    pub until: Option<String>,
}

impl CallOptions {
    pub(super) async fn execute(self, call: &Call, service: &Service) -> Dict<Outcome> {
        Dict(service.call(&Caller::acting_as(self.role), call, self.until.as_deref()).await.into())
    }
}

/// An `ActionOutcome` whose result is sent as JSON text, since the provider decides its shape.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome(ActionOutcome);

impl From<ActionOutcome> for Outcome {
    fn from(outcome: ActionOutcome) -> Self {
        Self(ActionOutcome { result: outcome.result.map(|result| result.to_string().into()), ..outcome })
    }
}

impl From<Outcome> for ActionOutcome {
    fn from(Outcome(outcome): Outcome) -> Self {
        Self { result: outcome.result.and_then(|json| serde_json::from_str(json.as_str()?).ok()), ..outcome }
    }
}

#[interface(
    name = "org.souveraine.Surfaces1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Surfaces1 {
    /// Offers a surface. The provider is the caller's own object that implements Surface1, and the
    /// manifest is JSON. The surface goes when the caller leaves the bus, and until then no other
    /// program can take its name. Register again after the service restarts. One from another device
    /// is seen only from there, and by the turns begun there, and for them hides ours of that name.
    async fn register(
        &self,
        provider: OwnedObjectPath,
        manifest: &str,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &Connection,
    ) -> Result<(), Error> {
        let owner = clients::name(&header, connection);
        let provider = Remote::new(connection, header.sender(), provider).await?;
        self.service.surfaces.register(owner, self.remote_device.clone(), manifest, Box::new(provider))?;
        clients::forget_if_gone(&header, connection, &self.service).await;
        Ok(())
    }

    /// Withdraws a surface that the caller registered.
    #[expect(clippy::needless_pass_by_value)]
    fn unregister(
        &self,
        surface: &str,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &Connection,
    ) {
        self.service
            .surfaces
            .withdraw(|owner, name| name == surface && owner == clients::name(&header, connection));
    }

    /// Calls "surface.method" through the gate, with a JSON object of arguments ("" is none).
    /// With the option as (s), the call has only the rights of "agent", "background" or
    /// "app:SCOPE,SCOPE", and may wait for consent. With the option until (s), a time or a change as for
    /// a reminder, the call is undone then. The outcome has a status (s) of "done",
    /// "unconfirmed", "refused" or "failed", and perhaps a code (s), a reason (s) and a result (s, JSON).
    #[zbus(out_args("outcome"))]
    async fn call(&self, method: &str, arguments: &str, options: Dict<CallOptions>) -> Dict<Outcome> {
        let json = if arguments.trim().is_empty() { "{}" } else { arguments };
        // Invalid JSON is passed on as a string, so that the gate refuses the call and records it.
        let arguments = serde_json::from_str(json).unwrap_or_else(|_| json.into());
        options.0.execute(&Call { method: self.locate(method), arguments }, &self.service).await
    }

    /// A surface's state, as JSON.
    async fn state(&self, surface: &str) -> Result<String, Error> {
        Ok(self.service.surfaces.state(&self.locate(surface)).await?.to_string())
    }

    /// What is wrong with each file in surfaces/ that was refused.
    async fn list_faults(&self) -> Vec<String> {
        let listing = self.service.surfaces.list(self.remote_device.as_deref()).await;
        listing.faults.iter().map(without_nul).collect()
    }

    /// The manifest of each surface that exists now, as JSON, by its name. A change to a file in
    /// surfaces/ counts at once, but is signalled only at a reload.
    #[zbus(property)]
    async fn manifests(&self) -> HashMap<String, String> {
        let manifests = self.service.surfaces.list(self.remote_device.as_deref()).await.manifests.into_iter();
        manifests
            .filter_map(|manifest| Some((manifest.surface.clone(), serde_json::to_string(&manifest).ok()?)))
            .collect()
    }
}

impl Surfaces1 {
    fn locate(&self, name: &str) -> String {
        self.service.surfaces.seen_from(self.remote_device.as_deref(), name)
    }
}
