//! The `Service1` D-Bus interface: the list of agents, status, MCP sessions, the event log and reloading.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::object_server::SignalEmitter;
use zbus::{ObjectServer, OwnedObjectPath, interface};

use super::{Dict, Error, RemoteDevice, agent_object, agent_path, without_nul};
use crate::base::protocol::{AgentInfo, AgentSettings, Dependency, Object};
use crate::service::{Service, Status};

pub struct Service1 {
    pub service: Arc<Service>,
    pub remote_device: RemoteDevice,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpOptions {
    pub agent: String,
    pub scopes: String,
    pub token: Option<String>,
}

#[interface(
    name = "org.souveraine.Service1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Service1 {
    /// Every agent, the oldest first, with the keys of Agent1.Describe.
    fn list_agents(&self) -> Vec<Dict<AgentInfo>> {
        self.service.agents.all().iter().map(|agent| Dict(self.service.agents.describe(agent))).collect()
    }

    /// The object of the agent with this id or name. "" is the default agent.
    fn find_agent(&self, agent: &str) -> Result<OwnedObjectPath, Error> {
        Ok(agent_path(&self.service.agents.find(agent)?.id))
    }

    /// Makes an agent with a seed and a memory of its own. The settings are those of
    /// Agent1.Configure.
    async fn create_agent(
        &self,
        name: &str,
        settings: Dict<AgentSettings>,
        #[zbus(object_server)] server: &ObjectServer,
    ) -> Result<OwnedObjectPath, Error> {
        let agent = self.service.agents.create(name, settings.0).await?;
        agent_object::export(server, &self.service, &agent, &self.remote_device).await?;
        Ok(agent_path(&agent.id))
    }

    /// Makes the agent with this id or name the default.
    async fn set_default_agent(&self, agent: &str) -> Result<(), Error> {
        Ok(self.service.agents.make_default(agent).await?)
    }

    /// Stops an agent's turns and moves its files to the trash folder, whose path it returns.
    /// The only agent cannot be deleted.
    async fn delete_agent(&self, agent: &str) -> Result<String, Error> {
        Ok(self.service.agents.delete(agent).await?)
    }

    /// Brings a deleted agent back from the trash folder, by its id or its name. Returns its id.
    async fn restore_agent(&self, agent: &str) -> Result<String, Error> {
        Ok(self.service.agents.restore(agent).await?.into())
    }

    /// How things stand for an agent ("" is the default one): version (s), pid (x), data_dir (s),
    /// agent (a{sv}), warnings (as); passes (aa{sv}), each with a name (s), enabled and running (b), a
    /// backlog (x), and perhaps last_success and waiting (s); today's tokens by kind (a{sv}), and
    /// daily_tokens (x), the cap on background work; and neighbours (aa{sv}), each with a name, a detail and a
    /// health of "live", "silent", "absent" or "refused", and perhaps a fix. It asks the model's
    /// server, so it can take seconds.
    async fn status(&self, agent: &str) -> Result<Dict<Status>, Error> {
        Ok(Dict(self.service.status(agent).await?))
    }

    /// Tries every neighbour: has an agent's model answer, runs the sandbox, opens the keyring and
    /// reads each source. Each has the keys that it has in Status.
    async fn examine(&self, agent: &str) -> Result<Vec<Dict<Dependency>>, Error> {
        Ok(self.service.examine(agent).await?.into_iter().map(Dict).collect())
    }

    /// Serves MCP on a stream socket, until its other end closes. Options: agent (s); token (s), to be
    /// that token's app; scopes (s), a list with commas that the session is kept within.
    async fn serve_mcp(&self, socket: zbus::OwnedFd, options: Dict<McpOptions>) -> Result<(), Error> {
        let McpOptions { agent, scopes, token } = options.0;
        let session = match token {
            None => self.service.owner_session("MCP"),
            Some(token) => self
                .service
                .authenticate(&token)
                .await
                .ok_or_else(|| Error::NotPermitted("that token is not valid".into()))?,
        };
        let socket = std::os::unix::net::UnixStream::from(std::os::fd::OwnedFd::from(socket));
        let socket = socket.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(socket));
        let socket =
            socket.map_err(|error| Error::InvalidArgument(format!("that is not a socket: {error}")))?;
        tokio::spawn(crate::api::mcp::Session::new(session, &agent, &scopes)?.run(socket));
        Ok(())
    }

    /// The last lines of the event log, at most 10000, the oldest first. Each has a time and a type (s).
    async fn list_events(&self, limit: u32) -> Result<Vec<Dict<Object>>, Error> {
        Ok(self.service.events(limit.min(10_000) as usize).await?.into_iter().map(Dict).collect())
    }

    /// A line has been added to the event log.
    #[zbus(signal)]
    pub async fn logged(emitter: &SignalEmitter<'_>, event: Dict<Object>) -> zbus::Result<()>;

    /// Reads the config again, as SIGHUP does. If it is bad, this fails and the old one stays.
    async fn reload(&self) -> Result<(), Error> {
        self.service.reload().await.map_err(|error| Error::InvalidArgument(without_nul(error.to_string())))
    }

    /// The config has been read again.
    #[zbus(signal)]
    pub async fn reloaded(emitter: &SignalEmitter<'_>) -> zbus::Result<()>;

    /// The agent that clients talk to unless the person picks another.
    #[zbus(property)]
    fn default_agent(&self) -> OwnedObjectPath {
        agent_path(&self.service.agents.default_agent().id)
    }

    /// The data folder that this service holds.
    #[zbus(property(emits_changed_signal = "const"))]
    fn data_dir(&self) -> String {
        self.service.base.folder.root().display().to_string()
    }

    /// The release of the service.
    #[zbus(property(emits_changed_signal = "const"))]
    #[expect(clippy::unused_self)]
    fn version(&self) -> String {
        env!("CARGO_PKG_VERSION").into()
    }
}
