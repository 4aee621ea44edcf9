//! The `Service1` D-Bus interface: the list of agents, status, usage, MCP sessions, the event log and reloading.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::object_server::SignalEmitter;
use zbus::{ObjectServer, OwnedObjectPath, interface};

use super::{Dict, Error, RemoteDevice, agent_object, agent_path, without_nul};
use crate::base::config::BaseUrl;
use crate::base::protocol::{
    AgentInfo, AgentSettings, Dependency, Object, SentRequest, UsageReport, from_wire_name,
};
use crate::bifrost::Trial;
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

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialOptions {
    pub base_url: Option<BaseUrl>,
    pub api_key: Option<String>,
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
    async fn restore_agent(
        &self,
        agent: &str,
        #[zbus(object_server)] server: &ObjectServer,
    ) -> Result<String, Error> {
        let id = self.service.agents.restore(agent).await?;
        agent_object::export(server, &self.service, &self.service.agents.find(&id)?, &self.remote_device)
            .await?;
        Ok(id.into())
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

    /// Tries every neighbour: has an agent's model do a tool round, runs the sandbox, opens the keyring and
    /// reads each source. Each has the keys that it has in Status.
    async fn examine(&self, agent: &str) -> Result<Vec<Dict<Dependency>>, Error> {
        Ok(self.service.examine(agent).await?.into_iter().map(Dict).collect())
    }

    /// Has a model do a whole tool round, and returns whether it called a tool. It fails if the model does, and
    /// can take minutes. Options, for a server that [bifrost] does not name yet: base_url and api_key (s), as in
    /// the config. A remote device may not give them.
    async fn try_model(&self, model: &str, options: Dict<TrialOptions>) -> Result<bool, Error> {
        let TrialOptions { base_url, api_key } = options.0;
        if base_url.is_some() && self.remote_device.is_some() {
            return Err(Error::NotPermitted("only a client on this machine may name a server".into()));
        }
        let mut provider = base_url.map(|url| self.service.base.settings().config.bifrost.moved_to(url));
        if let Some((provider, key)) = provider.as_mut().zip(api_key) {
            provider.api_key = key.try_into().map_err(Error::InvalidArgument)?;
        }
        Ok(self.service.try_model(model, provider.as_ref()).await? == Trial::CallsTools)
    }

    /// What all agents have used in the last days, counting today: requests, estimated_requests, input_tokens,
    /// cached_tokens and output_tokens (x); known_cost (d), and cost (d) unless a part of it is unknown; since (s);
    /// perhaps daily_limit (d); and rows (aa{sv}), each with the same figures for a day, a model and a purpose (s).
    async fn usage(&self, days: u32) -> Result<Dict<UsageReport>, Error> {
        Ok(Dict(self.service.usage(days).await?))
    }

    /// The last request to a model with this purpose, or with "" the last of all: time, purpose, url and
    /// body (s), and headers (a{sv}) with their keys hidden.
    async fn last_request(&self, purpose: &str) -> Result<Dict<SentRequest>, Error> {
        let purpose = (!purpose.is_empty()).then(|| from_wire_name(purpose)).transpose();
        let purpose =
            purpose.map_err(|_| Error::InvalidArgument("that is no purpose of a request".into()))?;
        Ok(Dict(self.service.last_request(purpose).await?))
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

    /// Reads the config again, as SIGHUP does. If it has an error, this fails with that, and the rest takes effect.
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

    /// Whether the config file has changed since the service last read it.
    #[zbus(property(emits_changed_signal = "false"))]
    async fn needs_reload(&self) -> bool {
        let settings = self.service.base.settings();
        crate::base::sync::blocking(move || settings.is_stale()).await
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
