//! Finds the actions that an undo refers to, and validates the inverses of file and memory changes.
//! Surfaces and the atmosphere validate their own.

mod file;
mod find;
mod memory;

pub use file::Restore;
pub use find::{Found, UndoTarget, find};
pub use memory::validate_revert;
