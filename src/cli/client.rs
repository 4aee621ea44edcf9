//! Connects a command to a remote service, to the running local service, or else to one in this process.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};
use zbus::Connection;
use zbus::fdo::DBusProxy;
use zbus::proxy::{Builder, CacheProperties, Defaults};

use super::output::{self, Output};
use crate::api::bus::{self, Agent1Proxy, BusConnection, Schedule1Proxy, Service1Proxy};
use crate::base::clock::Clock;
use crate::base::config::{Environment, Settings};
use crate::base::folder::{Folder, Holder};
use crate::device::body::wire::bus::owner;
use crate::service::Service;

/// How long to wait for a service that holds the data folder to appear on our session bus.
const SERVICE_START_TIMEOUT: Duration = Duration::from_secs(5);
const WAIT_NOTE_DELAY: Duration = Duration::from_secs(1);

pub struct Client {
    pub output: Output,
    pub folder: Folder,
    /// The agent's name or id. `""` means the default agent.
    pub agent: String,
    pub environment: Environment,
    /// The problems in this machine's config file.
    pub config_warnings: Vec<String>,
    /// The label of the remote that is connected to, if any.
    pub remote: Option<String>,
    connection: Connection,
    embedded_service: Option<EmbeddedService>,
}

type EmbeddedService = (Arc<Service>, BusConnection);

impl Client {
    /// `call_timeout` is the timeout of each call.
    pub async fn connect(
        settings: Settings,
        agent: String,
        output: Output,
        call_timeout: Duration,
    ) -> Result<Self> {
        // A call may also have to wait for consent.
        let timeout = call_timeout + settings.config.consent.timeout.0;
        let remote = settings.remote()?;
        let (agent, (connection, embedded_service)) = match &remote {
            Some(remote) => (
                super::remote::agent_at(remote, agent),
                (crate::api::remote::connect(remote, &settings, timeout).await?, None),
            ),
            None => (agent, connect_here(&settings, timeout).await?),
        };
        let remote = remote.map(|remote| settings.label_of(&remote));
        let Settings { folder, environment, warnings: config_warnings, .. } = settings;
        Ok(Self { output, folder, agent, environment, config_warnings, remote, connection, embedded_service })
    }

    pub fn is_in_process(&self) -> bool {
        self.embedded_service.is_some()
    }

    pub fn is_remote(&self) -> bool {
        !self.is_in_process() && !self.connection.is_bus()
    }

    /// Returns a proxy for one of the root object's interfaces.
    pub async fn root<P: From<zbus::Proxy<'static>> + Defaults>(&self) -> Result<P> {
        Ok(proxy(&self.connection).build().await?)
    }

    pub async fn service(&self) -> Result<Service1Proxy<'static>> {
        self.root().await
    }

    /// Returns a proxy for the named agent, or with `None` for the one that `--agent` chose.
    pub async fn agent(&self, name: Option<&str>) -> Result<Agent1Proxy<'static>> {
        let path = self.service().await?.find_agent(name.unwrap_or(&self.agent)).await?;
        Ok(proxy(&self.connection).path(path).build().await?)
    }

    /// Returns a proxy for an interface of the agent that `--agent` chose.
    pub async fn of_agent<P: From<zbus::Proxy<'static>> + Defaults>(&self) -> Result<P> {
        let path = self.service().await?.find_agent(&self.agent).await?;
        Ok(proxy(&self.connection).path(path).build().await?)
    }

    /// Returns a future that completes when the service disconnects. Call this before a method call, so that
    /// the call's failure reveals a service that had already left.
    pub async fn service_gone(&self) -> Result<impl Future<Output = ()>> {
        let owners = if self.connection.is_bus() {
            let bus = DBusProxy::new(&self.connection).await?;
            Some(bus.receive_name_owner_changed_with_args(&[(0, bus::NAME)]).await?)
        } else {
            None
        };
        Ok(async move {
            if let Some(mut owners) = owners {
                owners.next().await;
            } else {
                self.connection.closed().await;
            }
        })
    }

    /// Returns warnings of the damage that the in-process service has found. A running one sends notifications.
    pub async fn damage_found_since(&self, time: std::time::SystemTime) -> Vec<String> {
        let Some((service, _)) = &self.embedded_service else { return Vec::new() };
        service.damage_warnings(time).await
    }

    pub async fn close(self) {
        if let Some((service, _connection)) = self.embedded_service {
            service.shut_down().await;
        }
    }
}

/// Connects to the running local service, or else starts one in this process.
async fn connect_here(
    settings: &Settings,
    timeout: Duration,
) -> Result<(Connection, Option<EmbeddedService>)> {
    let (folder, began) = (&settings.folder, Instant::now());
    let mut has_shown_note = false;
    folder.check()?;
    // Poll, because the folder's holder may release it or appear on the bus, and no one event covers both.
    loop {
        if let Some(connection) = running_service(folder, timeout).await {
            return Ok((connection, None));
        }
        folder.prepare()?;
        if let Some(lock) = folder.try_lock(Holder::Command)? {
            let service = Service::start(settings.clone(), lock, Clock::System).await?;
            let (bus_connection, connection) = BusConnection::in_process(service.clone(), timeout).await?;
            return Ok((connection, Some((service, bus_connection))));
        }
        match folder.holder() {
            Some((Holder::Service, pid)) if began.elapsed() > SERVICE_START_TIMEOUT => bail!(
                "the service (process {pid}) holds {}, but is not on this session bus. \
                 Run this in the session that started it, or stop it.",
                folder.root().display()
            ),
            Some((Holder::Command, pid)) if began.elapsed() > WAIT_NOTE_DELAY && !has_shown_note => {
                has_shown_note = true;
                output::note(&super::holder::waiting_note(pid));
            }
            _ => {}
        }
        sleep(Duration::from_millis(50)).await;
    }
}

fn proxy<P: Defaults>(connection: &Connection) -> Builder<'static, P> {
    Builder::new(connection).cache_properties(CacheProperties::No)
}

/// Returns the session bus if a service that holds `folder` is on it. It never starts the service.
async fn running_service(folder: &Folder, timeout: Duration) -> Option<Connection> {
    let connection = zbus::connection::Builder::session().method_timeout(timeout).build().await.ok()?;
    owner(&connection, bus::NAME).await?;
    let service: Service1Proxy<'_> = proxy(&connection).build().await.ok()?;
    folder.is(Path::new(&service.data_dir().await.ok()?)).then_some(connection)
}

/// Returns a proxy for the running service, if there is one. `timeout` applies to each call.
pub async fn service_if_running(folder: &Folder, timeout: Duration) -> Option<Service1Proxy<'static>> {
    proxy(&running_service(folder, timeout).await?).build().await.ok()
}

/// Returns the schedules of the default agent of this machine's running service, if there is one.
pub async fn schedules_if_running(folder: &Folder) -> Option<Schedule1Proxy<'static>> {
    let service = service_if_running(folder, bus::CALL_TIMEOUT).await?;
    proxy(service.inner().connection()).path(service.find_agent("").await.ok()?).build().await.ok()
}

/// Asks the running service, if there is one, to reload the config.
pub async fn reload_service(folder: &Folder) -> Result<()> {
    if let Some(service) = service_if_running(folder, bus::CALL_TIMEOUT).await {
        match service.reload().await {
            // The error may be in a key that the command has nothing to do with.
            Err(error @ bus::Error::InvalidArgument(_)) => output::warn(&error.message()),
            other => other?,
        }
    }
    Ok(())
}
