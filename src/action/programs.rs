//! Starts the programs that work for a sandboxed command outside its sandbox, such as `bwrap`, `git` and `ssh`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::base::config::Environment;
use crate::base::disk;

/// The options of every sandbox. Its command is process 1, so that bubblewrap exits only once all of its processes and mounts are gone.
pub const ISOLATED: [&str; 6] =
    ["--unshare-all", "--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

#[derive(Clone)]
pub struct Programs {
    search_path: OsString,
}

impl Programs {
    /// No program is taken from a folder in `writable`, such as a project's `.venv/bin`, since a command could
    /// have put it there. Blocks on disk I/O.
    pub fn new(environment: &Environment, writable: &[PathBuf]) -> Self {
        let mut dirs = environment.program_dirs();
        dirs.retain(|dir| {
            let real = disk::resolve(dir);
            !writable.iter().any(|root| real.starts_with(root))
        });
        Self { search_path: std::env::join_paths(dirs).unwrap_or_default() }
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &self.search_path).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        command
    }

    /// Like `command`, with no variable but `PATH`.
    pub fn bare_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", &self.search_path).stdin(Stdio::null());
        command
    }
}

/// Returns the path of this program. After an upgrade, that is the path of its successor.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or_else(|| path.clone(), PathBuf::from))
}
