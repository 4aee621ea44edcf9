//! The sources of evidence. Each has one file here, and one entry in `SOURCES`.

mod iio;
mod lockers;
mod logind;
mod network;
mod peer;
mod sessiond;
pub mod shell;
mod sysinfo;
mod udev;
mod upower;
mod wayland;

use super::link::{FollowResult, Source};
use crate::base::config::{self, Settings};

pub static SOURCES: &[Source] = &[
    sessiond::SOURCE,
    logind::SOURCE,
    upower::SOURCE,
    udev::SOURCE,
    iio::SOURCE,
    wayland::SOURCE,
    lockers::SOURCE,
    network::SOURCE,
    sysinfo::SOURCE,
    shell::SOURCE,
];

/// Checks `body.off`. An error there leaves on the sources that tell of the lock, since the gate relies on them.
pub fn check_sources(settings: Settings) -> Result<Settings, config::Error> {
    let of_lock = [logind::SOURCE.name, lockers::SOURCE.name, sessiond::SOURCE.name, shell::SOURCE.name];
    settings.check_sources(&source_names(), &of_lock)
}

pub fn source_names() -> Vec<&'static str> {
    SOURCES.iter().map(|source| source.name).collect()
}
