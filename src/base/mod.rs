//! Types and helpers that every layer shares.
//!
//! It uses no other layer.

pub mod backoff;
pub mod clock;
pub mod config;
pub mod damage;
pub mod disk;
pub mod folder;
pub mod host;
pub mod http;
pub mod identity;
pub mod lookup;
pub mod mask;
pub mod nervous;
pub mod parameter;
pub mod persisted;
pub mod process;
pub mod protocol;
pub mod rrule;
pub mod scrub;
mod shared;
pub mod ssh_agent;
pub mod sync;
pub mod text;

pub use shared::Base;
