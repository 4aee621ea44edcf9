//! Imports and exports Letta's agent file format, `.af`. Its blocks map to the files of `system/`. Data that
//! Letta has no field for is stored under the key `souveraine`, which other readers ignore.

mod read;
mod write;

pub use read::read;
pub use write::{Selection, messages_of};

/// The size limit of an agent file, which is parsed in one piece.
const MAX_BYTES: usize = 256 << 20;
/// The memory file that corresponds to a Letta agent's `system` field.
const INSTRUCTIONS: &str = "system/instructions.md";

/// The options for importing an agent file.
#[derive(Default)]
pub struct ImportOptions {
    /// A name that replaces the one in the file.
    pub name: Option<String>,
    pub model: Option<String>,
    pub without_messages: bool,
    /// The app token that imports the agents. Their conversations then belong to that app.
    pub app: Option<String>,
}
