//! Souveraine keeps a personal agent alive on a Linux desktop or phone.
//!
//! Other programs use it through D-Bus or the command line. The library offers only the
//! program's entry point; `docs/architecture.md` explains what lies behind it.

// A turn nests its futures more deeply than the default allows.
#![recursion_limit = "256"]

mod agent;
mod atmosphere;
mod authority;
mod bifrost;
mod blobs;
mod body;
mod bus;
mod cli;
mod clock;
mod config;
mod consciousness;
mod continuity;
mod daemon;
mod disk;
mod folder;
#[cfg(test)]
mod fuzz;
mod http;
mod identity;
mod inbox;
mod kept;
mod mask;
mod mcp;
mod memfs;
mod nervous;
mod notices;
mod plexus;
mod protocol;
mod recall;
mod record;
mod sandbox;
mod schedule;
mod scrub;
mod sensorium;
mod service;
#[cfg(test)]
mod silence;
mod skills;
mod surfaces;
mod sync;
mod text;
mod todos;
mod undo;
mod user_file;

pub use cli::main;
