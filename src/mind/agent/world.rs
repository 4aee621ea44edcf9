//! The services and state that all agents share.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use super::Agent;
use super::spending::Spending;
use crate::base::clock::Clock;
use crate::base::config::Settings;
use crate::base::folder::Folder;
use crate::base::nervous::EventBus;
use crate::base::persisted::Persisted;
use crate::base::protocol::Result;
use crate::bifrost::Bifrost;
use crate::mind::sensorium::Services;
use crate::store::recall::Recall;

/// Lets an agent find the other agents, without being able to create or delete any.
pub trait AgentLookup: Send + Sync {
    fn all(&self) -> Vec<Arc<Agent>>;

    fn find(&self, name_or_id: &str) -> Result<Arc<Agent>>;
}

pub struct World {
    pub folder: Folder,
    pub bifrost: Bifrost,
    pub services: Services,
    pub clock: Clock,
    pub event_bus: EventBus,
    pub recall: Recall,
    pub spending: Persisted<Spending>,
    /// The agent registry, which is set once the agents are loaded.
    pub agents: OnceLock<Weak<dyn AgentLookup>>,
}

/// A shared `World`, in place of `Arc<World>`.
///
/// Behind a trait object, the compiler proves `Send` and `Sync` once. Otherwise it walks every field again
/// for each future that holds one, which doubles the time of `cargo check`.
#[derive(Clone)]
pub struct SharedWorld(Arc<dyn Borrow<World> + Send + Sync>);

impl From<World> for SharedWorld {
    fn from(world: World) -> Self {
        Self(Arc::new(world))
    }
}

impl Deref for SharedWorld {
    type Target = World;

    fn deref(&self) -> &World {
        (*self.0).borrow()
    }
}

impl World {
    pub(super) fn agents(&self) -> Option<Arc<dyn AgentLookup>> {
        self.agents.get()?.upgrade()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.services.gate.settings()
    }

    /// Whether background work has used up today's token budget.
    pub async fn is_over_cap(&self) -> bool {
        let spent = self.spending.read(|spending| spending.in_background(self.clock.now().date())).await;
        spent >= self.settings().config.consciousness.daily_tokens
    }
}
