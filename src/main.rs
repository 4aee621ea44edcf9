//! Souveraine keeps a personal agent alive on a Linux desktop or phone.
//!
//! Other programs use it through D-Bus or the command line. `docs/architecture.md` explains the modules.

// A turn nests its futures more deeply than the default allows.
#![recursion_limit = "256"]

mod action;
mod api;
mod base;
mod bifrost;
mod cli;
mod daemon;
mod device;
mod mind;
mod service;
mod store;
#[cfg(test)]
mod testing;

fn main() -> std::process::ExitCode {
    cli::main()
}
