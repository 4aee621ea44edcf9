//! Imports, exports, migrates and syncs agents, and implements `memory forget` and deleting a conversation.

mod agent_file;
mod archive;
mod auto_sync;
mod chat_export;
mod delete;
mod encrypted;
pub mod foreign;
mod forget;
mod import;
mod imported_conversation;
mod leftovers;
pub mod migrate;
mod plain;
mod remote;
mod staging;
mod sweep;
mod sync;
mod workspace;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use agent_file::ImportOptions;
pub use agent_file::Selection;
use futures_util::future::join_all;
use remote::Remote;
pub use sync::MAY_REMAIN;
use tokio::sync::{MutexGuard, watch};

use crate::action::Trail;
use crate::action::notices::Notices;
use crate::action::schedule::Schedules;
use crate::action::surfaces::Surfaces;
use crate::base::Base;
use crate::base::protocol::AgentId;
use crate::base::ssh_agent::SshAgent;
use crate::device::body::Body;
use crate::mind::agent::{Agent, AgentRegistry, QuiesceGuard, TurnServices};
use crate::mind::consciousness::Consciousness;
use crate::store::recall::Recall;

pub struct Continuity {
    pub ssh_agent: SshAgent,
    base: Base,
    body: Arc<Body>,
    notices: Arc<Notices>,
    schedules: Arc<Schedules>,
    surfaces: Arc<Surfaces>,
    trail: Trail,
    recall: Arc<Recall>,
    registry: Arc<AgentRegistry>,
    consciousness: Arc<Consciousness>,
    /// Held by each operation. They read or rewrite whole histories, so only one runs at a time.
    busy: tokio::sync::Mutex<()>,
    /// How many calls of `take_over` wait for `busy`.
    urgent: watch::Sender<usize>,
    /// Why each agent's last sync did not complete, by agent id.
    sync_errors: Mutex<BTreeMap<AgentId, String>>,
}

impl Continuity {
    async fn remote_at(&self, url: String) -> Remote {
        // Connecting may start an agent, which a folder or an HTTP remote has no use for.
        let may_use_ssh = !url.starts_with('/') && !url.starts_with("http");
        let settings = self.base.settings();
        let ssh_agent = if may_use_ssh { self.ssh_agent.find(&settings.environment).await } else { None };
        Remote { url, ssh_agent, environment: settings.environment.clone(), urgent: self.urgent.subscribe() }
    }

    /// Takes `busy`, and stops a sync that holds it while waiting for its remote.
    async fn take_over(&self) -> MutexGuard<'_, ()> {
        struct Waiting<'a>(&'a watch::Sender<usize>);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.urgent.send_modify(|count| *count += 1);
        let _waiting = Waiting(&self.urgent);
        self.busy.lock().await
    }

    pub fn new(
        base: Base,
        services: &TurnServices,
        trail: Trail,
        recall: Arc<Recall>,
        registry: Arc<AgentRegistry>,
        consciousness: Arc<Consciousness>,
    ) -> Self {
        Self {
            base,
            body: services.tools.body.clone(),
            notices: services.notices.clone(),
            schedules: services.tools.schedules.clone(),
            surfaces: services.tools.surfaces.clone(),
            trail,
            recall,
            registry,
            consciousness,
            ssh_agent: SshAgent::default(),
            busy: tokio::sync::Mutex::default(),
            urgent: watch::Sender::new(0),
            sync_errors: Mutex::default(),
        }
    }
}

async fn quiesce(agents: &[Arc<Agent>]) -> Vec<QuiesceGuard<'_>> {
    join_all(agents.iter().map(|agent| agent.quiesce())).await
}
