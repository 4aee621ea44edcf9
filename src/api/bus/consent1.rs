//! The `Consent1` D-Bus interface: pending consent requests, their answers, and grants.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error, RemoteDevice};
use crate::base::protocol::{ConsentRequest, GrantInfo, from_wire_name};
use crate::service::Service;

pub struct Consent1 {
    pub service: Arc<Service>,
    pub remote_device: RemoteDevice,
}

#[interface(
    name = "org.souveraine.Consent1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Consent1 {
    /// Answers a request, by its id or the end of it: "once", "always" or "no".
    async fn answer(&self, id: &str, answer: &str) -> Result<(), Error> {
        Ok(self.service.gate.answer(id, from_wire_name(answer)?, self.remote_device.is_none()).await?)
    }

    /// Says that the caller has put this request before the owner. One that no client has shown
    /// within 2 seconds becomes a notification.
    fn shown(&self, id: &str) {
        self.service.gate.mark_shown(id);
    }

    /// What "always" has allowed: id, time, caller and scope (s).
    fn list_grants(&self) -> Vec<Dict<GrantInfo>> {
        self.service.gate.grants.list().into_iter().map(Dict).collect()
    }

    /// Takes a grant back, by its id or the end of it.
    async fn revoke(&self, id: &str) -> Result<(), Error> {
        Ok(self.service.gate.grants.revoke(id).await?)
    }

    /// The requests that wait, the oldest first: id, time, agent, turn and method (s); asker (s),
    /// who asks; action (s), exactly what will happen; and always (s), what that answer would cover,
    /// unless it cannot be given. With lasting (b), every yes counts as "always". Show all of it as
    /// plain text.
    #[zbus(property)]
    fn pending(&self) -> Vec<Dict<ConsentRequest>> {
        self.service.gate.pending().into_iter().map(Dict).collect()
    }
}
