use std::collections::HashMap;
use std::sync::Arc;

use zbus::interface;

use super::Dict;
use crate::protocol::Belief;
use crate::service::Service;

pub struct Body1(pub Arc<Service>);

#[interface(
    name = "org.souveraine.Body1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Body1 {
    /// What the service believes about the device, by key: confidence (d, 0 to 1), trend (s),
    /// sources and conflicts (as), and value (v) and age_seconds (x) unless it is unknown.
    /// Growing older is not a change, and is not signalled.
    #[zbus(property)]
    async fn beliefs(&self) -> HashMap<String, Dict<Belief>> {
        let body = &self.0.reach().body;
        body.awake().await;
        body.beliefs().into_iter().map(|(key, belief)| (key, Dict(belief))).collect()
    }
}
