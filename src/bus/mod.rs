//! The D-Bus door. Each interface is one file that translates and forwards; `dbus/*.xml` is made
//! from their doc comments.

mod agent1;
mod announce;
mod atmosphere1;
mod body1;
mod clients;
mod consent1;
mod dict;
mod error;
mod inbox1;
mod memory1;
mod portal;
mod schedule1;
mod service1;
mod surface1;
mod surfaces1;
mod todo1;
mod trail1;

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

pub use agent1::{Agent1Proxy, HistoryOptions, SendOptions};
pub use atmosphere1::Atmosphere1Proxy;
pub use body1::Body1Proxy;
pub use consent1::Consent1Proxy;
pub use dict::{Dict, from_json, to_json};
pub use error::Error;
use futures_util::FutureExt;
pub use inbox1::Inbox1Proxy;
pub use memory1::Memory1Proxy;
pub use schedule1::{RemindOptions, RuleOptions, Schedule1Proxy};
pub use service1::Service1Proxy;
pub use surface1::{Request, Surface1};
pub use surfaces1::{CallOptions, Surfaces1Proxy};
pub use todo1::{Todo1Proxy, TodoOptions};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
pub use trail1::{Trail1Proxy, TrailOptions, UndoOptions};
use zbus::connection::Builder;
use zbus::{Connection, Guid, ObjectPath, OwnedObjectPath};

use crate::service::Service;

pub const NAME: &str = "org.souveraine.Service1";
pub const ROOT: &str = "/org/souveraine";

/// Longer than anything that a method waits for: a provider, a keyring, a model's server.
pub const CALL_TIMEOUT: Duration = Duration::from_mins(1);

/// The service's objects on one connection, kept up to date while this lives.
pub struct Door {
    pub connection: Connection,
    announcer: AbortOnDropHandle<()>,
    listeners: JoinSet<()>,
    service: Arc<Service>,
}

impl Door {
    /// Serves on the session bus, and takes the name once every object is there.
    pub async fn on_session_bus(service: Arc<Service>) -> zbus::Result<Self> {
        let door = Self::open(Builder::session(), service).await?;
        door.connection.request_name_with_flags(NAME, zbus::fdo::RequestNameFlags::DO_NOT_QUEUE).await?;
        Ok(door)
    }

    /// Serves one client in this process, and gives the client's end.
    pub async fn in_process(service: Arc<Service>) -> zbus::Result<(Self, Connection)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        theirs.set_nonblocking(true)?;
        tokio::try_join!(
            Self::open(Builder::unix_stream(ours).server(Guid::generate()).p2p(), service),
            Builder::unix_stream(theirs).p2p().method_timeout(CALL_TIMEOUT).build(),
        )
    }

    async fn open(builder: Builder<'_>, service: Arc<Service>) -> zbus::Result<Self> {
        let events = service.nerves().listen();
        let connection = builder
            .method_timeout(CALL_TIMEOUT)
            .serve_at(ROOT, zbus::fdo::ObjectManager)
            .serve_at(ROOT, service1::Service1(service.clone()))
            .serve_at(ROOT, body1::Body1(service.clone()))
            .serve_at(ROOT, atmosphere1::Atmosphere1(service.clone()))
            .serve_at(ROOT, consent1::Consent1(service.clone()))
            .serve_at(ROOT, surfaces1::Surfaces1(service.clone()))
            .serve_at(ROOT, trail1::Trail1(service.clone()))
            .build()
            .await?;
        let mut announcer = announce::Announcer::new(connection.clone(), service.clone());
        announcer.export_agents().await?;
        let mut listeners = JoinSet::new();
        if connection.is_bus() {
            listeners.spawn(clients::forget_leavers(&connection, service.clone()).await?);
            listeners.spawn(portal::follow(connection.clone(), service.clone()).map(drop));
            let (bus, notices) = (connection.clone(), service.reach().notices.clone());
            listeners.spawn(async move { drop(notices.deliver(&bus).await) });
        }
        Ok(Self {
            connection,
            announcer: AbortOnDropHandle::new(tokio::spawn(announcer.run(events))),
            listeners,
            service,
        })
    }

    /// After the service has shut down, lets its last signals out.
    pub async fn close(mut self) {
        let drained = async {
            self.listeners.shutdown().await;
            self.service.reach().notices.retire(&self.connection).await;
            let _ = self.announcer.await;
            self.connection.flush().await
        };
        let _ = tokio::time::timeout(Duration::from_secs(2), drained).await;
    }
}

pub fn agent_path(id: &str) -> OwnedObjectPath {
    let name = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    ObjectPath::from_string_unchecked(format!("{ROOT}/agents/{name}")).into()
}
