//! Runs a command in a bubblewrap sandbox. `docs/commands.md` describes what the sandbox blocks.
//!
//! The command writes to an overlay, and `commit` applies its changes once it has ended. Its only way out is the
//! `broker`, which asks the gate before it reaches a host or a git repository for the command. The code in
//! `inside` runs in the sandbox, as the same program under other names.

mod broker;
mod cache;
mod commit;
mod inside;
mod isolation;
mod mounts;
mod process;
mod request;
mod rights;
mod rule;
mod run;
mod secrets;
mod sockets;
mod variables;
mod wire;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

pub use cache::prune as prune_caches;
pub use inside::main as main_inside;
pub use isolation::{Isolation, examine};
pub use process::{End, OutputBuffer};
pub use request::CommandRequest;
pub use rights::METHODS;
pub use run::{Command, Ran};
use tokio::sync::OnceCell;
pub use variables::{Variables, of_terminal};

/// What the service has learned about running commands here.
#[derive(Default)]
pub struct Sandbox {
    /// The folders on which an overlay is known to work.
    tested_folders: Mutex<BTreeSet<PathBuf>>,
    login_path: OnceCell<Option<String>>,
}
