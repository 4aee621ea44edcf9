//! An agent's life beyond one device: bringing it in, taking it out, syncing it, and forgetting.

mod agent_file;
mod archive;
mod auto_push;
mod delete;
pub mod foreign;
mod forget;
mod import;
mod imported_conversation;
pub mod migrate;
mod remote;
mod staging;
mod sweep;
mod sync;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use agent_file::ImportOptions;
pub use agent_file::Selection;
pub use sync::MAY_REMAIN;

use crate::mind::agent::{AgentRegistry, SharedWorld};
use crate::mind::consciousness::Consciousness;

pub struct Continuity {
    world: SharedWorld,
    registry: Arc<AgentRegistry>,
    consciousness: Arc<Consciousness>,
    /// Each of these tasks reads or rewrites whole histories, so one runs at a time.
    busy: tokio::sync::Mutex<()>,
    /// Why an agent's last sync did not go through.
    troubles: Mutex<BTreeMap<String, String>>,
}

impl Continuity {
    pub fn new(world: SharedWorld, registry: Arc<AgentRegistry>, consciousness: Arc<Consciousness>) -> Self {
        Self {
            world,
            registry,
            consciousness,
            busy: tokio::sync::Mutex::default(),
            troubles: Mutex::default(),
        }
    }
}
