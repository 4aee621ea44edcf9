//! The `Inbox1` D-Bus interface: lists and dismisses an agent's thoughts.

use zbus::interface;
use zbus::object_server::SignalEmitter;

use super::{Dict, Error};
use crate::base::protocol::Thought;
use crate::store::inbox;
use crate::store::memfs::MemFs;

pub struct Inbox1 {
    pub memory: MemFs,
}

#[interface(
    name = "org.souveraine.Inbox1",
    proxy(default_service = "org.souveraine.Service1", visibility = "pub")
)]
impl Inbox1 {
    /// The thoughts that wait, and the last 200 that have surfaced, the newest first: id, time, source
    /// and text (s), urgency (s: low or high) and waiting (b). A change shows as Memory1.Committed.
    async fn list(&self) -> Result<Vec<Dict<Thought>>, Error> {
        Ok(self.memory.with(|store| inbox::all(store)).await?.into_iter().map(Dict).collect())
    }

    /// Drops a thought that waits, by its id or the end of it.
    async fn dismiss(&self, id: String) -> Result<(), Error> {
        Ok(self.memory.with(move |store| inbox::dismiss(store, &id).map(drop)).await?)
    }

    /// A thought has become an entry of a conversation. It has the keys of List.
    #[zbus(signal)]
    pub async fn surfaced(
        emitter: &SignalEmitter<'_>,
        conversation: &str,
        thought: Dict<Thought>,
    ) -> zbus::Result<()>;
}
