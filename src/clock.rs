//! The wall clock, as a value that tests can replace.

use std::sync::Arc;

use jiff::ZonedDateTime;

#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> ZonedDateTime + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Self(Arc::new(ZonedDateTime::now))
    }

    #[cfg(test)]
    pub fn stopped() -> Self {
        let time: ZonedDateTime = "2026-03-06T09:30:00+00:00[UTC]".parse().unwrap();
        Self(Arc::new(move || time.clone()))
    }

    pub fn now(&self) -> ZonedDateTime {
        (self.0)()
    }
}
