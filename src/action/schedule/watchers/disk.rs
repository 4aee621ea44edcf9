//! Watches how full a disk is. The kernel has no event for that, so it is polled.

use std::time::Duration;

use super::{Fact, Failure, Watcher};
use crate::base::clock::Timer;
use crate::base::sync::blocking;
use crate::device::body::wire::disks;

const POLL_INTERVAL: Duration = Duration::from_mins(5);
/// How far the level must fall before the next rise counts.
const RECOVERY: u64 = 2;

pub async fn watch(watcher: &Watcher, path: &str, percent: u8) -> Failure {
    let describe = |error: std::io::Error| format!("the disk of {path} cannot be read: {error}");
    let mut timer = Timer::every(POLL_INTERVAL).map_err(describe)?;
    let mut is_full = false;
    loop {
        let folder = watcher.sources.expand(path)?;
        let level = blocking(move || disks::usage(&folder)).await.map_err(describe)?.percent;
        is_full = level + if is_full { RECOVERY } else { 0 } >= percent.into();
        watcher
            .report(is_full.then(|| Fact::new("full", None, format!("The disk of {path} is {level}% full"))));
        timer.tick().await.map_err(describe)?;
    }
}
