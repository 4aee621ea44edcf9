//! The HTTP listeners: the API on `server.bind`, and the stock shell's API on `server.stock_shell`.
//! `docs/http.md` describes both.

mod error;
mod guard;
mod input;
mod letta;
mod native;
mod openai;
mod peer;
mod route;
mod stock;
mod stream;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
pub use native::{DBUS, MCP};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::base::protocol::{Dependency, Health};
use crate::base::sync::{Locked, blocking};
use crate::service::Service;

/// The connection limit per listener. Two full listeners stay under the usual limit of 1024 open files.
const MAX_CONNECTIONS: usize = 300;
/// The timeout for reading a request's headers, and for the idle time between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);
const TOO_MANY_CONNECTIONS: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\r\ntoo many connections\n";

/// The local and peer addresses of a request's connection.
#[derive(Clone, Copy)]
struct SocketAddrs {
    local: SocketAddr,
    peer: SocketAddr,
}

pub struct Listeners {
    service: Arc<Service>,
    api: Option<Listener>,
    stock: Option<Listener>,
}

struct Listener {
    /// The address from the config, whose port may be 0.
    configured: SocketAddr,
    status: Dependency,
    connections: TaskTracker,
    /// When cancelled, each connection finishes its current response and accepts no further request.
    closing: CancellationToken,
    accept_task: Option<AbortOnDropHandle<()>>,
}

impl Listeners {
    /// Starts the listeners. A failure to bind is not fatal, and `status` reports it.
    pub async fn open(service: Arc<Service>) -> Self {
        let mut listeners = Self { service, api: None, stock: None };
        listeners.apply_config().await;
        listeners
    }

    /// Applies each config reload to the listeners. It runs forever.
    pub async fn follow_config(&mut self) {
        let mut settings = self.service.watch_settings();
        while settings.changed().await.is_ok() {
            self.apply_config().await;
        }
    }

    pub async fn close(self) {
        // Dropping a listener stops it.
        let all: Vec<_> =
            self.api.into_iter().chain(self.stock).map(|listener| listener.connections.clone()).collect();
        let drained = futures_util::future::join_all(all.iter().map(TaskTracker::wait));
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, drained).await;
    }

    async fn apply_config(&mut self) {
        let service = &self.service;
        let settings = self.service.base.settings();
        let server = settings.config.server.clone();
        let stock_address = blocking(move || settings.stock_shell_address()).await;
        let (api, stock) = if server.enabled { (Some(server.bind.0), stock_address) } else { (None, None) };

        let api_router = || Ok(guard::api(route::api(routes()), service.clone()));
        Listener::reconcile(&mut self.api, "http", api, api_router).await;

        let stock_router = || match stock {
            Some(address) if address.ip().is_loopback() => Ok(guard::stock(stock::router(), service.clone())),
            _ => Err("it takes no token, so it listens on loopback only".into()),
        };
        Listener::reconcile(&mut self.stock, "stock shell", stock, stock_router).await;

        *service.listeners.locked() =
            [&self.api, &self.stock].into_iter().flatten().map(|listener| listener.status.clone()).collect();
    }
}

impl Listener {
    /// Makes `slot` listen on `configured`, or on nothing. A listener that failed to bind is tried again.
    async fn reconcile(
        slot: &mut Option<Self>,
        name: &str,
        configured: Option<SocketAddr>,
        router: impl Fn() -> Result<Router, String>,
    ) {
        if let Some(mut old) =
            slot.take_if(|old| Some(old.configured) != configured || old.accept_task.is_none())
            && let Some(task) = old.accept_task.take()
        {
            // The port is free only once the accept task has ended.
            task.abort();
            let _ = task.await;
        }
        if slot.is_some() {
            return;
        }
        let Some(configured) = configured else { return };
        let connections = TaskTracker::new();
        let closing = CancellationToken::new();
        let bound = async {
            let router = router()?;
            let socket = TcpListener::bind(configured).await.map_err(|error| error.to_string())?;
            let address = socket.local_addr().map_err(|error| error.to_string())?;
            let task = tokio::spawn(accept(socket, router, connections.clone(), closing.clone()));
            Ok::<_, String>((address, AbortOnDropHandle::new(task)))
        };
        let (status, accept_task) = match bound.await {
            Ok((address, task)) => {
                (Dependency::new(name, Health::Live, format!("http://{address}")), Some(task))
            }
            Err(reason) => {
                tracing::warn!("{name}: cannot listen on {configured}: {reason}");
                let detail = format!("cannot listen on {configured}: {reason}");
                let fix = "Choose another address under [server], or free this one, and reload the service.";
                (Dependency::new(name, Health::Absent, detail).fixed_by(fix), None)
            }
        };
        *slot = Some(Self { configured, status, connections, closing, accept_task });
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closing.cancel();
        self.connections.close();
    }
}

async fn accept(socket: TcpListener, router: Router, connections: TaskTracker, closing: CancellationToken) {
    loop {
        match socket.accept().await {
            Ok((stream, _)) if connections.len() >= MAX_CONNECTIONS => {
                let _ = rustix::io::write(&stream, TOO_MANY_CONNECTIONS);
            }
            Ok((stream, _)) => drop(connections.spawn(serve(stream, router.clone(), closing.clone()))),
            // The likely cause is running out of file descriptors, which an immediate retry would not fix.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve(stream: TcpStream, router: Router, closing: CancellationToken) {
    let (Ok(local), Ok(peer)) = (stream.local_addr(), stream.peer_addr()) else { return };
    if stream.set_nodelay(true).is_err() {
        return;
    }
    let handle = hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(SocketAddrs { local, peer });
        // A disconnect drops the handler's future, which could leave a change half made, so such handlers run
        // in their own task. Only an OpenAI chat client disconnects to mean "stop".
        let may_be_dropped = request.method().is_safe() || request.uri().path().starts_with(openai::CHAT);
        let answer = tower_service::Service::call(&mut router.clone(), request);
        async move {
            let Ok(response) = if may_be_dropped { answer.await } else { tokio::spawn(answer).await? };
            Ok::<_, JoinError>(response)
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    let mut connection =
        std::pin::pin!(builder.serve_connection(TokioIo::new(stream), handle).with_upgrades());
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

fn routes() -> Arc<[route::Route]> {
    [letta::routes(), openai::routes(), native::routes()].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_head_has_30_seconds() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let _silent = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (stream, _) = listener.accept().await.unwrap();
        let began = tokio::time::Instant::now();
        let serving = serve(stream, Router::new(), CancellationToken::new());
        tokio::time::timeout(Duration::from_hours(1), serving).await.unwrap();
        assert_eq!(began.elapsed().as_secs(), 30);
    }
}
