//! The agent: its turns (`agent`), its tools (`sensorium`), its background passes (`consciousness`),
//! and moving, syncing and forgetting it (`continuity`).
//!
//! It may use `action`, `store`, `bifrost`, `device` and `base`.

pub mod agent;
pub mod consciousness;
pub mod continuity;
pub mod sensorium;
