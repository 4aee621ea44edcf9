//! The sources of evidence. Each is one file and one line of `SOURCES`.

mod iio;
mod logind;
mod network;
mod peer;
mod sessiond;
pub mod shell;
mod sysinfo;
mod udev;
mod upower;
mod wayland;

use std::convert::Infallible;

use futures_util::future::BoxFuture;

use super::link::Link;
use super::wire::Loss;

pub static SOURCES: &[Source] = &[
    sessiond::SOURCE,
    logind::SOURCE,
    upower::SOURCE,
    udev::SOURCE,
    iio::SOURCE,
    wayland::SOURCE,
    network::SOURCE,
    sysinfo::SOURCE,
    shell::SOURCE,
];

pub struct Source {
    pub name: &'static str,
    /// What to do when it is absent.
    pub fix: &'static str,
    /// The start of its socket's path in the runtime folder, if it has one there.
    pub socket: Option<&'static str>,
    /// Reports at once, at each change, and whenever it is `asked`, until the tie breaks.
    pub follow: fn(&mut Link) -> BoxFuture<'_, Following>,
}

type Following = Result<Infallible, Loss>;

pub fn source_names() -> Vec<&'static str> {
    SOURCES.iter().map(|source| source.name).collect()
}
