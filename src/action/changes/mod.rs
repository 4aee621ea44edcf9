//! What a command has changed in the user's folders, and how to apply and undo that.
//!
//! A command writes to an overlay, so the real folder stays as it is while the command runs. `scan` then turns
//! the overlay's upper layer into a `Plan`, and a `ChangeSet` applies the plan and keeps each file that it
//! displaces. An undo applies the reverse plan.

mod apply;
mod change_set;
mod git_index;
mod git_state;
mod guard;
mod moves;
mod plan;
mod reverse;
mod scan;
mod slots;
#[cfg(test)]
mod tests;
mod transfer;
mod version;

pub use change_set::{ChangeSet, Layer, MAX_BYTES_PER_COMMAND, Receipt, STORE, recover, set_aside};
pub use git_index::GitIndexes;
pub use git_state::git_dir;
pub use guard::Guard;
pub use plan::Plan;
pub use reverse::reverse;
pub use scan::{Scan, scan};
pub use transfer::remove_tree;
