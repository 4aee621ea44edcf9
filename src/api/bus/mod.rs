//! The D-Bus API. Each interface is one file that translates calls and forwards them to the service.
//! `dbus/*.xml` is generated from the interfaces' doc comments.

mod agent1;
mod agent_object;
mod announce;
mod atmosphere1;
mod body1;
mod calendar1;
mod clients;
mod consent1;
mod continuity1;
mod dict;
mod error;
mod inbox1;
mod index1;
mod jobs1;
mod memory1;
mod portal;
mod reflexes1;
mod schedule1;
mod service1;
mod surface1;
mod surfaces1;
mod todo1;
mod tokens1;
mod trail1;

use std::sync::Arc;
use std::time::Duration;

pub use agent1::{Agent1Proxy, HistoryOptions, SendOptions};
pub use atmosphere1::Atmosphere1Proxy;
pub use body1::Body1Proxy;
pub use calendar1::Calendar1Proxy;
pub use consent1::Consent1Proxy;
pub use continuity1::Continuity1Proxy;
pub use dict::{Dict, from_json, to_json};
pub use error::Error;
use futures_util::FutureExt;
pub use inbox1::Inbox1Proxy;
pub use index1::Index1Proxy;
pub use jobs1::Jobs1Proxy;
pub use memory1::Memory1Proxy;
pub use reflexes1::Reflexes1Proxy;
pub use schedule1::{HeartbeatOptions, RemindOptions, RuleOptions, Schedule1Proxy};
pub use service1::{McpOptions, Service1Proxy, TrialOptions};
pub use surface1::{Request, Surface1};
pub use surfaces1::{CallOptions, Surfaces1Proxy};
pub use todo1::{Todo1Proxy, TodoOptions};
pub use tokens1::Tokens1Proxy;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
pub use trail1::{Trail1Proxy, TrailOptions, UndoOptions};
use zbus::connection::{AuthMechanism, Builder};
use zbus::{Connection, Guid, ObjectPath, OwnedObjectPath};

use crate::base::protocol::AgentId;
use crate::service::Service;

pub const NAME: &str = "org.souveraine.Service1";
pub const ROOT: &str = "/org/souveraine";

/// The timeout of a method call. It is longer than any wait for a provider, a keyring or a model server.
pub const CALL_TIMEOUT: Duration = Duration::from_mins(1);

/// The remote device that a connection comes from, identified by its token's name. `None` means this device.
type RemoteDevice = Option<String>;

/// The service's objects on one D-Bus connection. They are kept up to date until this is dropped.
pub struct BusConnection {
    pub connection: Connection,
    announcer: AbortOnDropHandle<()>,
    listeners: JoinSet<()>,
    service: Arc<Service>,
}

impl BusConnection {
    /// Serves on the session bus, and requests the bus name once every object is exported.
    pub async fn on_session_bus(service: Arc<Service>) -> zbus::Result<Self> {
        let bus_connection = Self::open(Builder::session(), service, None).await?;
        bus_connection
            .connection
            .request_name_with_flags(NAME, zbus::fdo::RequestNameFlags::DO_NOT_QUEUE)
            .await?;
        Ok(bus_connection)
    }

    /// Serves one client in this process, and also returns the client's end of the connection.
    pub async fn in_process(service: Arc<Service>, timeout: Duration) -> zbus::Result<(Self, Connection)> {
        let (ours, theirs) = tokio::net::UnixStream::pair()?;
        tokio::try_join!(Self::peer_to_peer(ours, service, None), client(theirs, timeout))
    }

    /// Serves a remote device, identified by its token's name, until it disconnects or `end` completes.
    pub async fn serve_remote(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        service: Arc<Service>,
        remote_device: String,
        end: impl Future<Output = ()>,
    ) -> zbus::Result<()> {
        let mut end = std::pin::pin!(end);
        let bus_connection = tokio::select! {
            biased;
            () = &mut end => return Ok(()),
            opened = Self::peer_to_peer(relay(stream)?, service.clone(), Some(remote_device)) => opened?,
        };
        tokio::select! {
            () = bus_connection.connection.closed() => {}
            () = end => {}
        }
        service.forget_clients(|client| client == bus_connection.connection.server_guid().as_str());
        bus_connection.connection.close().await
    }

    async fn peer_to_peer(
        stream: tokio::net::UnixStream,
        service: Arc<Service>,
        remote_device: RemoteDevice,
    ) -> zbus::Result<Self> {
        Self::open(
            Builder::unix_stream(stream.into_std()?)
                .auth_mechanism(AuthMechanism::Anonymous)
                .server(Guid::generate())
                .p2p(),
            service,
            remote_device,
        )
        .await
    }

    async fn open(
        builder: Builder<'_>,
        service: Arc<Service>,
        remote_device: RemoteDevice,
    ) -> zbus::Result<Self> {
        let events = service.base.event_bus.listen();
        let connection = builder
            .method_timeout(CALL_TIMEOUT)
            .serve_at(ROOT, zbus::fdo::ObjectManager)
            .serve_at(
                ROOT,
                service1::Service1 { service: service.clone(), remote_device: remote_device.clone() },
            )
            .serve_at(
                ROOT,
                reflexes1::Reflexes1 { service: service.clone(), remote_device: remote_device.clone() },
            )
            .serve_at(ROOT, tokens1::Tokens1 { service: service.clone() })
            .serve_at(ROOT, body1::Body1 { service: service.clone(), remote_device: remote_device.clone() })
            .serve_at(ROOT, atmosphere1::Atmosphere1 { service: service.clone() })
            .serve_at(
                ROOT,
                consent1::Consent1 { service: service.clone(), remote_device: remote_device.clone() },
            )
            .serve_at(
                ROOT,
                continuity1::Continuity1 { service: service.clone(), remote_device: remote_device.clone() },
            )
            .serve_at(
                ROOT,
                surfaces1::Surfaces1 { service: service.clone(), remote_device: remote_device.clone() },
            )
            .serve_at(ROOT, calendar1::Calendar1 { service: service.clone() })
            .serve_at(ROOT, trail1::Trail1 { service: service.clone() })
            .build()
            .await?;
        let mut announcer = announce::Announcer::new(connection.clone(), service.clone(), remote_device);
        announcer.export_agents().await?;
        let mut listeners = JoinSet::new();
        if connection.is_bus() {
            listeners.spawn(clients::forget_on_disconnect(&connection, service.clone()).await?);
            listeners.spawn(portal::follow(connection.clone(), service.clone()).map(drop));
            let bus = connection.clone();
            let notices = service.notices.clone();
            listeners.spawn(async move { drop(notices.deliver(&bus).await) });
        }
        Ok(Self {
            connection,
            announcer: AbortOnDropHandle::new(tokio::spawn(announcer.run(events))),
            listeners,
            service,
        })
    }

    /// Flushes the last signals. Call it after the service has shut down.
    pub async fn close(mut self) {
        let drained = async {
            self.listeners.shutdown().await;
            self.service.notices.withdraw_all(&self.connection).await;
            let _ = self.announcer.await;
            self.connection.flush().await
        };
        let _ = tokio::time::timeout(Duration::from_secs(2), drained).await;
    }
}

/// Opens the client's end of a peer-to-peer connection. Authentication is anonymous: a Unix user id means
/// nothing on another machine, and the client is either in this process or has shown a token.
pub async fn client(stream: tokio::net::UnixStream, timeout: Duration) -> zbus::Result<Connection> {
    Builder::unix_stream(stream.into_std()?)
        .auth_mechanism(AuthMechanism::Anonymous)
        .p2p()
        .method_timeout(timeout)
        .build()
        .await
}

/// Returns a Unix socket that relays bytes to and from `stream`, since zbus needs a real socket.
pub fn relay(
    mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> std::io::Result<tokio::net::UnixStream> {
    let (ours, mut theirs) = tokio::net::UnixStream::pair()?;
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut stream, &mut theirs).await });
    Ok(ours)
}

pub fn agent_path(id: &AgentId) -> OwnedObjectPath {
    let name = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    ObjectPath::from_string_unchecked(format!("{ROOT}/agents/{name}")).into()
}

/// Replaces NUL characters, because the bus disconnects whoever sends one. `Dict` does this itself; any other
/// string that may quote a file or a server must pass through here.
fn without_nul(text: impl AsRef<str>) -> String {
    text.as_ref().replace('\0', "\u{fffd}")
}
