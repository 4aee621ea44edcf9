//! A client for SouveraineOS's sessiond, which sends one JSON object per line over a Unix socket.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::SourceError;
use crate::base::config::Environment;

/// The socket's path, relative to the runtime folder.
pub const SOCKET: &str = "souveraine/sessiond.sock";
const MAX_LINE_LENGTH: usize = 256 * 1024;

/// The only operations that we may send. The shell's are omitted, since `shell_ready` would take its lease
/// and lock the session when we exit. So are the reporters', which would change sessiond's evidence.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Op<'a> {
    Subscribe,
    DeviceState,
    Bearer,
    ForensicLog { count: u32 },
    Usb,
    Lock,
    Screen { on: bool },
    Power { verb: &'a str },
    SetUsbMode { mode: &'a str },
}

pub struct Sessiond {
    stream: BufReader<UnixStream>,
    /// The partial line, kept here so that a read can be cancelled without losing data.
    line: Vec<u8>,
}

impl Sessiond {
    pub async fn connect(environment: &Environment) -> Result<Self, SourceError> {
        let dir = environment
            .get("XDG_RUNTIME_DIR")
            .ok_or_else(|| SourceError::absent("XDG_RUNTIME_DIR is not set"))?;
        Ok(Self {
            stream: BufReader::new(UnixStream::connect(Path::new(dir).join(SOCKET)).await?),
            line: Vec::new(),
        })
    }

    /// Sends an operation and returns the reply, which may be a refusal.
    pub async fn ask(&mut self, op: Op<'_>) -> Result<Value, SourceError> {
        let line = serde_json::to_string(&op).map_err(std::io::Error::from)? + "\n";
        self.stream.write_all(line.as_bytes()).await?;
        self.next().await
    }

    /// Reads the next line. Invalid JSON becomes `Null`, so that one bad line does not end the connection.
    pub async fn next(&mut self) -> Result<Value, SourceError> {
        let room = MAX_LINE_LENGTH - self.line.len();
        (&mut self.stream).take(room as u64).read_until(b'\n', &mut self.line).await?;
        match std::mem::take(&mut self.line) {
            line if line.ends_with(b"\n") => Ok(serde_json::from_slice(&line).unwrap_or_default()),
            line if line.len() == MAX_LINE_LENGTH => {
                Err(SourceError::absent("it sent a line of over 256 KiB"))
            }
            _ => Err(SourceError::absent("not running")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_line_holds_256_kib_with_its_end() {
        let read = async |length: usize| {
            let (ours, mut theirs) = UnixStream::pair().unwrap();
            let mut sessiond = Sessiond { stream: BufReader::new(ours), line: Vec::new() };
            let line = " ".repeat(length - 2) + "1\n";
            tokio::select! {
                read = sessiond.next() => read,
                _ = theirs.write_all(line.as_bytes()) => sessiond.next().await,
            }
        };
        assert_eq!(read(256 * 1024).await.unwrap(), 1);
        assert_eq!(read(256 * 1024 + 1).await.unwrap_err().detail, "it sent a line of over 256 KiB");
    }
}
