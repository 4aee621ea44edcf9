//! What an agent needs from the rest of the service to run a turn.

use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;

use super::budget::Budget;
use super::{Agent, Profile};
use crate::action::authority::Gate;
use crate::action::notices::Notices;
use crate::action::reflex::Reflexes;
use crate::base::protocol::{AgentSettings, Result};
use crate::bifrost::Bifrost;
use crate::mind::sensorium::ToolServices;

/// Lets an agent find the other agents and change its settings, without being able to create or delete any.
pub trait AgentLookup: Send + Sync {
    fn all(&self) -> Vec<Arc<Agent>>;

    fn find(&self, name_or_id: &str) -> Result<Arc<Agent>>;

    /// Returns the profile that `configure` would save, without saving it.
    fn profile_with(&self, agent: &Agent, settings: AgentSettings) -> Result<Profile>;

    fn configure<'a>(&'a self, agent: &'a Agent, settings: AgentSettings) -> BoxFuture<'a, Result<()>>;
}

/// The services that turns use. All agents share one instance, and keep it private.
pub struct TurnServices {
    pub bifrost: Arc<Bifrost>,
    pub budget: Arc<Budget>,
    pub gate: Arc<Gate>,
    pub notices: Arc<Notices>,
    pub reflexes: Arc<Reflexes>,
    /// The part that a turn gives to its tools.
    pub tools: Arc<ToolServices>,
    /// The agent registry, which is set once the agents are loaded.
    pub agents: OnceLock<Weak<dyn AgentLookup>>,
}

impl TurnServices {
    pub(super) fn agents(&self) -> Option<Arc<dyn AgentLookup>> {
        self.agents.get()?.upgrade()
    }
}
