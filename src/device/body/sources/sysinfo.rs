//! Reads load, memory, disk and temperature. Nothing signals their changes, so they are read on demand.

use std::path::Path;

use jiff::SignedDuration;
use sysinfo::{Components, System};

use super::{FollowResult, Source};
use crate::base::sync::blocking;
use crate::device::body::link::Link;
use crate::device::body::wire::{SourceError, disks, in_time};
use crate::device::plexus::{Evidence, key};

pub const SOURCE: Source = Source {
    name: "sysinfo",
    fix: "Mount /proc where the service can read it.",
    socket: None,
    follow: |link| Box::pin(follow(link)),
};

const HALF_LIFE: SignedDuration = SignedDuration::from_mins(2);

async fn follow(link: &mut Link) -> FollowResult {
    loop {
        let folder = link.settings().folder.root().to_owned();
        link.report("read on demand", in_time(blocking(move || read(&folder))).await?);
        link.refresh_requested().await;
    }
}

fn read(folder: &Path) -> Result<Vec<Evidence>, SourceError> {
    let memory = memory().ok_or_else(|| SourceError::absent("/proc cannot be read"))?;
    let readings = [
        (key::MEMORY, Some(memory)),
        (key::LOAD, load()),
        (key::DISK, disk(folder)),
        (key::TEMPERATURE, temperature()),
    ];
    let sample = |(key, value): (_, Option<f64>)| Some(Evidence::new(key, value?, 0.95).fading(HALF_LIFE));
    Ok(readings.into_iter().filter_map(sample).collect())
}

fn memory() -> Option<f64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    percent_used(system.available_memory(), system.total_memory())
}

fn load() -> Option<f64> {
    let cores = std::thread::available_parallelism().ok()?.get() as f64;
    Some((System::load_average().ok()?.one / cores * 100.0).round() / 100.0)
}

/// Returns the usage of the data folder's disk only, since listing all disks would hang on a dead network
/// mount.
fn disk(folder: &Path) -> Option<f64> {
    disks::usage(folder).ok().map(|usage| usage.percent as f64)
}

/// Returns the highest plausible temperature. An unconnected sensor reads values such as -273 or 255.
fn temperature() -> Option<f64> {
    let components = Components::new_with_refreshed_list().ok()?;
    let degrees = components.iter().filter_map(sysinfo::Component::temperature);
    degrees
        .filter(|degrees| (1.0..125.0).contains(degrees))
        .map(|degrees| f64::from(degrees.round()))
        .reduce(f64::max)
}

fn percent_used(free: u64, total: u64) -> Option<f64> {
    (total > 0).then(|| (100.0 * total.saturating_sub(free) as f64 / total as f64).round())
}
