//! The `Reflexes1` D-Bus interface: lists, adds and removes reflexes. `Agent1.Reflex` runs them.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error, RemoteDevice};
use crate::action::Call;
use crate::base::protocol::{Object, ReflexInfo};
use crate::service::Service;

pub struct Reflexes1 {
    pub service: Arc<Service>,
    pub remote_device: RemoteDevice,
}

#[interface(
    name = "org.souveraine.Reflexes1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Reflexes1 {
    /// Every reflex, the person's own first: phrase, method and arguments (s; JSON), and is_own (b).
    async fn list(&self) -> Vec<Dict<ReflexInfo>> {
        self.service.reflexes.list(self.remote_device.as_deref()).await.into_iter().map(Dict).collect()
    }

    /// Makes these exact words a reflex that calls a surface's method, or atmosphere.set.
    async fn add(
        &self,
        phrase: &str,
        method: &str,
        arguments: Dict<Object>,
    ) -> Result<Dict<ReflexInfo>, Error> {
        let call = Call { method: method.to_owned(), arguments: arguments.0.into() };
        Ok(Dict(Box::pin(self.service.reflexes.add(phrase, call)).await?))
    }

    /// Adds the reflex that the agent offered last.
    async fn accept_offer(&self) -> Result<Dict<ReflexInfo>, Error> {
        Ok(Dict(self.service.reflexes.accept_offer().await?))
    }

    /// Removes one of the person's own reflexes.
    async fn remove(&self, phrase: &str) -> Result<(), Error> {
        Ok(self.service.reflexes.remove(phrase).await?)
    }
}
