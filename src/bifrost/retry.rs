//! Decides when to retry a failed request.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::Error;

/// If a server asks for a longer wait than this, the request fails instead, so that the user is told.
const MAX_WAIT: Duration = Duration::from_mins(5);

pub struct Retries(ExponentialBackoff);

impl Retries {
    pub fn new(times: u32) -> Self {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(500))
            .with_max_delay(Duration::from_secs(30))
            .with_max_times(times as usize)
            .with_jitter();
        Self(backoff.build())
    }

    /// Returns how long to wait before the next attempt, or `None` if there should be none.
    pub fn after(&mut self, error: &Error) -> Option<Duration> {
        match error {
            Error::Transient { retry_after, .. } => {
                let wait = self.0.next()?.max(retry_after.unwrap_or_default());
                (wait <= MAX_WAIT).then_some(wait)
            }
            Error::NotSetUp(_) | Error::Refused(_) | Error::Overflow { .. } | Error::Rejected(_) => None,
        }
    }
}
