//! Decides when to retry a failed request.

use std::ops::Range;
use std::time::Duration;

use super::Error;
use crate::base::backoff::Backoff;

/// If a server asks for a longer wait than this, the request fails instead, so that the user is told.
const MAX_WAIT: Duration = Duration::from_mins(5);

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30)).with_jitter();

/// Yields the number of each retry that is left.
pub struct Retries(Range<u32>);

impl Retries {
    pub fn new(times: u32) -> Self {
        Self(0..times)
    }

    /// Returns how long to wait before the next attempt, or `None` if there should be none.
    pub fn after(&mut self, error: &Error) -> Option<Duration> {
        match error {
            Error::Transient { retry_after, .. } => {
                let wait = BACKOFF.delay(self.0.next()?).max(retry_after.unwrap_or_default());
                (wait <= MAX_WAIT).then_some(wait)
            }
            Error::NotSetUp(_) | Error::Refused(_) | Error::Overflow { .. } | Error::Rejected(_) => None,
        }
    }
}
