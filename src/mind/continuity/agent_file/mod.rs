//! Letta's agent file, `.af`. Blocks are the files of `system/`. What Letta has no field for stands
//! under the key `souveraine`, which other readers pass over.

mod read;
mod write;

pub use read::read;
pub use write::{Selection, messages_of};

/// It is parsed whole.
const MAX_BYTES: usize = 256 << 20;
/// What Letta knows as an agent's `system`.
const INSTRUCTIONS: &str = "system/instructions.md";

/// How the agents of an agent file are taken in.
#[derive(Default)]
pub struct ImportOptions {
    /// In place of the file's.
    pub name: Option<String>,
    pub model: Option<String>,
    pub without_messages: bool,
    /// The token that brings them. The conversations are then its own.
    pub app: Option<String>,
}
