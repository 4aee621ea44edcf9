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

pub fn source_names() -> Vec<&'static str> {
    SOURCES.iter().map(|source| source.name).collect()
}
