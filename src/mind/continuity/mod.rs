//! Imports, exports, migrates and syncs agents, and implements `memory forget` and deleting a conversation.

mod agent_file;
mod archive;
mod auto_push;
mod chat_export;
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
mod workspace;

use crate::base::ssh_agent::SshAgent;
use remote::Remote;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use agent_file::ImportOptions;
pub use agent_file::Selection;
pub use sync::MAY_REMAIN;

use crate::action::Trail;
use crate::action::notices::Notices;
use crate::base::Base;
use crate::base::protocol::AgentId;
use crate::device::body::Body;
use crate::mind::agent::AgentRegistry;
use crate::mind::consciousness::Consciousness;
use crate::store::recall::Recall;

pub struct Continuity {
    pub ssh_agent: SshAgent,
    base: Base,
    body: Arc<Body>,
    notices: Arc<Notices>,
    trail: Trail,
    recall: Arc<Recall>,
    registry: Arc<AgentRegistry>,
    consciousness: Arc<Consciousness>,
    /// Held by each operation. They read or rewrite whole histories, so only one runs at a time.
    busy: tokio::sync::Mutex<()>,
    /// Why each agent's last sync did not complete, by agent id.
    sync_errors: Mutex<BTreeMap<AgentId, String>>,
}

impl Continuity {
    async fn remote_at(&self, url: String) -> Remote {
        // Connecting may start an agent, which a folder or an HTTP remote has no use for.
        let may_use_ssh = !url.starts_with('/') && !url.starts_with("http");
        let settings = self.base.settings();
        let ssh_agent = if may_use_ssh { self.ssh_agent.find(&settings.environment).await } else { None };
        Remote { url, ssh_agent }
    }

    pub fn new(
        base: Base,
        body: Arc<Body>,
        notices: Arc<Notices>,
        trail: Trail,
        recall: Arc<Recall>,
        registry: Arc<AgentRegistry>,
        consciousness: Arc<Consciousness>,
    ) -> Self {
        Self {
            base,
            body,
            notices,
            trail,
            recall,
            registry,
            consciousness,
            ssh_agent: SshAgent::default(),
            busy: tokio::sync::Mutex::default(),
            sync_errors: Mutex::default(),
        }
    }
}
