//! An agent's life beyond one device: bringing it in, taking it out, syncing it, and forgetting.

mod agent_file;
mod archive;
mod arrive;
mod auto_push;
mod cradle;
mod delete;
pub mod foreign;
mod forget;
pub mod migrate;
mod remote;
mod sweep;
mod sync;
mod talk;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use agent_file::Selection;
pub use agent_file::Welcome;
pub use sync::MAY_REMAIN;

use crate::mind::agent::{Roster, World};
use crate::mind::consciousness::Consciousness;

pub struct Continuity {
    world: Arc<World>,
    roster: Arc<Roster>,
    consciousness: Arc<Consciousness>,
    /// Each of these tasks reads or rewrites whole histories, so one runs at a time.
    busy: tokio::sync::Mutex<()>,
    /// Why an agent's last sync did not go through.
    troubles: Mutex<BTreeMap<String, String>>,
}

impl Continuity {
    pub fn new(world: Arc<World>, roster: Arc<Roster>, consciousness: Arc<Consciousness>) -> Self {
        Self { world, roster, consciousness, busy: tokio::sync::Mutex::default(), troubles: Mutex::default() }
    }
}
