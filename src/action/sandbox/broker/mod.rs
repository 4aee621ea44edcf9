//! The broker: a command's only way out of its sandbox. It serves the sockets that listen inside, and reaches a
//! host or a repository only once the gate has allowed that. The user's keys stay on this side.

mod context;
mod git_http;
mod git_pack;
mod permits;
pub mod places;
mod proxy;
mod remote;
mod sign;
mod upstream;

use std::io;
use std::sync::Arc;

pub use context::Broker;
pub use permits::{Need, Permits, Question};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::wire::{Answer, Request, Signature};

const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_BYTES: u64 = 2 << 20;

/// What a listening socket is for.
#[derive(Clone, Copy)]
enum Service {
    Proxy {
        serves_hosts: bool,
    },
    Requests,
    /// It stands in for the same port of this machine.
    Port(u16),
}

impl Broker {
    /// Serves the listeners, in the order that `wire::Setup` gives, until the result is dropped. A command with
    /// the whole network gets no proxy for hosts, since other users' programs could reach that too.
    pub fn serve(
        self: &Arc<Self>,
        listeners: Vec<TcpListener>,
        serves_hosts: bool,
    ) -> io::Result<JoinSet<()>> {
        let mut tasks = JoinSet::new();
        for (index, listener) in listeners.into_iter().enumerate() {
            let port = Service::Port(listener.local_addr()?.port());
            let service =
                [Service::Proxy { serves_hosts }, Service::Requests].get(index).copied().unwrap_or(port);
            tasks.spawn(self.clone().accept(listener, service));
        }
        Ok(tasks)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, service: Service) {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            while connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let broker = self.clone();
            connections.spawn(async move {
                stream.set_nodelay(true)?;
                match service {
                    Service::Proxy { serves_hosts } => proxy::serve(&broker, stream, serves_hosts).await,
                    Service::Requests => broker.answer(BufReader::new(stream)).await,
                    Service::Port(port) => broker.pass_through(stream, port).await,
                }
            });
        }
    }

    async fn pass_through(&self, mut inside: TcpStream, port: u16) -> io::Result<()> {
        let mut outside = self.connect("localhost", port).await.map_err(io::Error::other)?;
        tokio::io::copy_bidirectional(&mut inside, &mut outside).await.map(drop)
    }

    async fn answer(&self, mut inside: BufReader<TcpStream>) -> io::Result<()> {
        let mut line = String::new();
        (&mut inside).take(MAX_REQUEST_BYTES).read_line(&mut line).await?;
        let (token, request): (String, Request) = serde_json::from_str(&line)?;
        if token != self.token {
            return Ok(());
        }
        match request {
            Request::Sign { folder, is_ssh, object } => {
                reply(&mut inside, sign::sign(self, &folder, is_ssh, &object).await).await
            }
            Request::Connect { host, port } => {
                let mut outside = accept_if_ok(&mut inside, self.connect(&host, port).await).await?;
                tokio::io::copy_bidirectional(&mut inside, &mut outside).await.map(drop)
            }
            Request::Git { url, is_push } => {
                let server = accept_if_ok(&mut inside, git_pack::start(self, &url, is_push).await).await?;
                git_pack::relay(self, server, inside).await
            }
        }
    }
}

async fn reply(inside: &mut BufReader<TcpStream>, answer: Answer) -> io::Result<()> {
    inside.write_all((serde_json::to_string(&answer)? + "\n").as_bytes()).await
}

async fn accept_if_ok<T>(inside: &mut BufReader<TcpStream>, result: Result<T, String>) -> io::Result<T> {
    reply(inside, result.as_ref().map(|_| Signature::default()).map_err(Clone::clone)).await?;
    result.map_err(io::Error::other)
}
