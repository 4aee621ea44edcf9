//! The wall clock, as a value that tests can replace, and the kernel's timers.

use std::io;
use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

#[derive(Clone)]
pub enum Clock {
    System,
    /// A test clock, which moves only when the test sets it.
    #[cfg(test)]
    Manual(tokio::sync::watch::Sender<ZonedDateTime>),
}

impl Clock {
    #[cfg(test)]
    pub fn stopped() -> Self {
        Self::Manual(tokio::sync::watch::Sender::new("2026-03-06T09:30:00+00:00[UTC]".parse().unwrap()))
    }

    pub fn now(&self) -> ZonedDateTime {
        match self {
            Self::System => ZonedDateTime::now(),
            #[cfg(test)]
            Self::Manual(time) => time.borrow().clone(),
        }
    }

    /// Like `sleep_until`, but returns at once if the clock has been set back to before `began`, the moment
    /// at which `time` was computed.
    pub async fn sleep_from(&self, began: Timestamp, time: Option<Timestamp>) {
        if self.now().timestamp() >= began {
            self.sleep_until(time, false).await;
        }
    }

    /// Sleeps until wall-clock `time` (forever if `None`), or until the clock is set, as `time` may then be
    /// wrong. tokio's timers are avoided: they stop during suspend, and wake several times on the way.
    pub async fn sleep_until(&self, time: Option<Timestamp>, wakes_device: bool) {
        let Some(time) = time else { return std::future::pending().await };
        #[cfg(test)]
        if let Self::Manual(now) = self {
            let mut latest = now.borrow().timestamp();
            let is_over = |now: &ZonedDateTime| {
                now.timestamp() >= time || now.timestamp() < std::mem::replace(&mut latest, now.timestamp())
            };
            return drop(now.subscribe().wait_for(is_over).await);
        }
        let clock = if wakes_device { TimerfdClockId::RealtimeAlarm } else { TimerfdClockId::Realtime };
        let slept = async { Timer::at(clock, time)?.tick().await }.await;
        if slept.is_err_and(|error| Errno::from_io_error(&error) != Some(Errno::CANCELED)) {
            tokio::time::sleep(time.duration_since(self.now().timestamp()).try_into().unwrap_or_default())
                .await;
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DayOrTime {
    Day(Date),
    Time(Timestamp),
}

/// Parses an RFC 3339 timestamp, or else a date with an optional time of day in `zone`.
pub fn parse(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let text = text.trim();
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Some(timestamp);
    }
    let local = text.parse::<DateTime>().ok()?;
    Some(local.to_zoned_datetime(zone.clone()).ok()?.timestamp())
}

/// Formats `time` like `Sat 2026-12-26 08:00`, in the time zone of `now`.
pub fn format_time(time: Timestamp, now: &ZonedDateTime) -> String {
    time.to_zoned_datetime(now.time_zone().clone()).strftime("%a %Y-%m-%d %H:%M").to_string()
}

/// Whether this process may set timers that wake the device, which requires `CAP_WAKE_ALARM`.
pub fn may_wake_device() -> bool {
    timerfd_create(TimerfdClockId::RealtimeAlarm, TimerfdFlags::CLOEXEC).is_ok()
}

/// An async wrapper around a kernel timerfd.
pub struct Timer(pipe::Receiver);

impl Timer {
    pub fn every(period: Duration) -> io::Result<Self> {
        let period = period.try_into().map_err(io::Error::other)?;
        Self::new(
            TimerfdClockId::Monotonic,
            TimerfdTimerFlags::empty(),
            &Itimerspec { it_interval: period, it_value: period },
        )
    }

    fn at(clock: TimerfdClockId, time: Timestamp) -> io::Result<Self> {
        // Zero would turn the timer off.
        let it_value =
            Timespec { tv_sec: time.as_second().max(1), tv_nsec: time.subsec_nanosecond().max(0).into() };
        Self::new(
            clock,
            TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET,
            &Itimerspec { it_interval: Timespec::default(), it_value },
        )
    }

    fn new(clock: TimerfdClockId, flags: TimerfdTimerFlags, setting: &Itimerspec) -> io::Result<Self> {
        let timer = timerfd_create(clock, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
        timerfd_settime(&timer, flags, setting)?;
        pipe::Receiver::from_owned_fd_unchecked(timer).map(Self)
    }

    pub async fn tick(&mut self) -> io::Result<()> {
        self.0.read_u64().await.map(drop)
    }
}

#[cfg(test)]
#[test]
fn a_sleep_that_began_in_the_future_is_over() {
    use futures_util::FutureExt;
    let clock = Clock::stopped();
    let is_over = |began| clock.sleep_from(began, Some(Timestamp::MAX)).now_or_never().is_some();
    assert_eq!([clock.now().timestamp(), Timestamp::MAX].map(is_over), [false, true]);
}
