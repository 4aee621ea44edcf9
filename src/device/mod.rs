//! What the service knows about the device. `body` gathers evidence from daemons and the kernel, and `plexus`
//! fuses that into beliefs.
//!
//! This layer may depend only on `base`.

pub mod body;
pub mod plexus;
