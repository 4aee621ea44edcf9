//! For tests of time limits, on tokio's paused clock: servers that never answer.

use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::base::config::Settings;

pub struct Silent {
    pub address: SocketAddr,
    _held: (TcpListener, Option<TcpStream>),
}

impl Silent {
    /// A connection to it is made, and then nothing comes.
    pub fn after_connecting() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { address: listener.local_addr().unwrap(), _held: (listener, None) }
    }

    /// Its queue is full, so the kernel drops each further try.
    pub fn at_connecting() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(0).unwrap().into_std().unwrap();
        let address = listener.local_addr().unwrap();
        Self { address, _held: (listener, Some(TcpStream::connect(address).unwrap())) }
    }
}

/// What `work` gives, and after how many seconds.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, u64) {
    let began = tokio::time::Instant::now();
    (work.await, began.elapsed().as_secs())
}

/// With the home that holds them.
pub fn settings(config: &str) -> (tempfile::TempDir, Settings) {
    let home = tempfile::tempdir().unwrap();
    crate::base::disk::replace(&home.path().join(".souveraine/config.toml"), config).unwrap();
    let settings = Settings::load([("HOME", home.path().to_str().unwrap())].into_iter().collect()).unwrap();
    (home, settings)
}
