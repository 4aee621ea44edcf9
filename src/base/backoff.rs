//! Exponential back-off, for everything that retries or polls.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// By this many failures, every delay has reached its limit.
const MAX_COUNTED: u32 = 32;

#[derive(Clone, Copy)]
pub struct Backoff(ExponentialBuilder);

impl Backoff {
    /// The delay doubles from `first` up to `max`.
    pub const fn new(first: Duration, max: Duration) -> Self {
        Self(ExponentialBuilder::new().with_min_delay(first).with_max_delay(max).without_max_times())
    }

    pub const fn with_factor(self, factor: f32) -> Self {
        Self(self.0.with_factor(factor))
    }

    pub const fn with_jitter(self) -> Self {
        Self(self.0.with_jitter())
    }

    /// Returns how long to wait, given how many times we have waited since the last success.
    pub fn delay(self, earlier_waits: u32) -> Duration {
        self.0.build().nth(earlier_waits.min(MAX_COUNTED) as usize).unwrap_or_default()
    }
}

#[cfg(test)]
#[test]
fn the_delay_doubles_up_to_its_limit() {
    let backoff = Backoff::new(Duration::from_mins(1), Duration::from_hours(6));
    let minutes = [0, 1, 8, 9, u32::MAX].map(|waits| backoff.delay(waits).as_secs() / 60);
    assert_eq!(minutes, [1, 2, 256, 360, 360]);
}
