//! What the service knows about the device. `body` gathers evidence from daemons and the kernel,
//! and `plexus` fuses that into beliefs.
//!
//! It may use only `base`.

pub mod body;
pub mod plexus;
