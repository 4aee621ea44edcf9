//! Clients for the device's daemons. Sources read through them, and surfaces act through them.

pub mod bus;
pub mod compositor;
pub mod disks;
pub mod logind;
pub mod power_profiles;
pub mod processes;
pub mod sessiond;
pub mod sysfs;

use std::io;
use std::time::Duration;

use crate::base::protocol::Health;

/// A daemon that takes longer than this to answer counts as `Health::Silent`.
pub const TIMEOUT: Duration = Duration::from_secs(2);

/// The reason why a daemon cannot be read.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub struct SourceError {
    pub health: Health,
    pub detail: String,
}

impl SourceError {
    pub fn absent(detail: impl Into<String>) -> Self {
        Self { health: Health::Absent, detail: detail.into() }
    }

    pub fn silent() -> Self {
        Self { health: Health::Silent, detail: "it does not answer".into() }
    }
}

impl From<io::Error> for SourceError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Self::absent("not running"),
            io::ErrorKind::PermissionDenied => Self { health: Health::Refused, detail: error.to_string() },
            io::ErrorKind::TimedOut => Self::silent(),
            _ => Self::absent(error.to_string()),
        }
    }
}

/// Awaits `answer`, and fails with `SourceError::silent` after `TIMEOUT`.
pub async fn in_time<T>(answer: impl Future<Output = Result<T, SourceError>>) -> Result<T, SourceError> {
    tokio::time::timeout(TIMEOUT, answer).await.unwrap_or_else(|_| Err(SourceError::silent()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_daemon_is_silent_after_2_seconds() {
        let began = tokio::time::Instant::now();
        let loss = in_time::<()>(std::future::pending()).await.unwrap_err();
        assert_eq!((loss.health, began.elapsed().as_secs()), (Health::Silent, 2));
    }
}
