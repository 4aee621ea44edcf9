//! Helpers for testing timeouts on tokio's paused clock, such as servers that never answer.

use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::base::config::Settings;

pub struct Silent {
    pub address: SocketAddr,
    _held: (TcpListener, Option<TcpStream>),
}

impl Silent {
    /// Returns a server that accepts a connection and then sends nothing.
    pub fn after_connecting() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { address: listener.local_addr().unwrap(), _held: (listener, None) }
    }

    /// Returns a server whose accept queue is full, so that the kernel drops further connection attempts.
    pub fn at_connecting() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(0).unwrap().into_std().unwrap();
        let address = listener.local_addr().unwrap();
        Self { address, _held: (listener, Some(TcpStream::connect(address).unwrap())) }
    }
}

/// Returns the output of `work`, and how many seconds it took.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, u64) {
    let began = tokio::time::Instant::now();
    (work.await, began.elapsed().as_secs())
}

/// Loads settings from this config text, and returns them with their temporary home folder.
pub fn settings(config: &str) -> (tempfile::TempDir, Settings) {
    let home = tempfile::tempdir().unwrap();
    crate::base::disk::replace(&home.path().join(".souveraine/config.toml"), config).unwrap();
    let settings = Settings::load([("HOME", home.path().to_str().unwrap())].into_iter().collect()).unwrap();
    (home, settings)
}
