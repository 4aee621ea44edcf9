//! The agent: its turns (`agent`), its tools (`sensorium`), its background passes (`consciousness`), and its
//! import, export, sync and `memory forget` (`continuity`).
//!
//! This layer may use `action`, `store`, `bifrost`, `device` and `base`.

pub mod agent;
pub mod consciousness;
pub mod continuity;
pub mod sensorium;
