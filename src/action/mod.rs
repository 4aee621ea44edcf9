//! Everything that changes the world outside the service. Each action passes the gate in `authority`,
//! which asks for consent where needed and writes the trail that `undo` reads.
//!
//! It may use `store`, `bifrost`, `device` and `base`.

pub mod atmosphere;
pub mod authority;
pub mod notices;
pub mod sandbox;
pub mod schedule;
pub mod surfaces;
pub mod undo;
pub mod user_file;
