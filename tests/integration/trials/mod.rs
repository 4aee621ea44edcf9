//! Tries to make the service lose what it has acknowledged. `make trials` runs the long version.

mod faults;
mod fsync;
mod kills;
mod large;
mod operations;
mod soak;
mod unreadable;

/// Reads a number from the environment, where `make trials` sets it. `short` is the default.
fn setting(name: &str, short: u32) -> u32 {
    std::env::var(name).map_or(short, |number| number.parse().unwrap())
}
