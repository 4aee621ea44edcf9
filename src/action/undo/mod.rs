//! Finds the actions that an undo refers to, and validates the inverses of commands and of file and memory changes.
//! Surfaces and the atmosphere validate their own.

mod command;
mod file;
mod find;
mod memory;

pub use command::validate_reversal;
pub use file::Restore;
pub use find::{Found, UndoTarget, find};
pub use memory::validate_revert;
