//! The `Index1` D-Bus interface: how far an agent's search has caught up.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error};
use crate::base::protocol::IndexStatus;
use crate::mind::agent::Agent;

pub struct Index1 {
    pub agent: Arc<Agent>,
}

#[interface(
    name = "org.souveraine.Index1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Index1 {
    /// unread (x), the notes and conversations whose words are not indexed yet. With search by meaning,
    /// also: model (s); passages (x), those that it may read; missing (x), those of them without a vector;
    /// withheld (x), the private ones that it may not read; and problem (s), if its last request failed.
    async fn status(&self) -> Result<Dict<IndexStatus>, Error> {
        Ok(Dict(self.agent.index_status().await?))
    }

    /// Indexes some more, even on battery, and returns the status. Call it with rescan once, which looks
    /// at every file, and then without until unread and missing are 0.
    async fn advance(&self, rescan: bool) -> Result<Dict<IndexStatus>, Error> {
        Ok(Dict(self.agent.index_more(rescan, true).await?))
    }
}
