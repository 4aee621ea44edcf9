//! Letta's agent file, `.af`. Blocks are the files of `system/`. What Letta has no field for stands
//! under the key `souveraine`, which other readers pass over.

mod read;
mod write;

pub use read::read;
pub use write::{Selection, messages_of};

/// It is parsed whole.
const MOST_BYTES: usize = 256 << 20;
/// What Letta knows as an agent's `system`.
const INSTRUCTIONS: &str = "system/instructions.md";
