//! The code that runs inside the sandbox. The service trusts nothing that it
//! says. The name by which the program was started selects its job.

mod connects;
mod git;
mod init;
mod renames;
mod seccomp_notify;
mod supervisor;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::wire::INIT;

/// Returns `None` if the program was started under its own name.
pub fn main() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let program = arguments.next()?;
    let name = Path::new(&program).file_name()?.to_str()?;
    let arguments: Vec<OsString> = arguments.collect();
    let result = match name {
        INIT => init::run(&arguments),
        _ if git::HELPERS.contains(&name) => git::run(name, &arguments).map(|()| 0),
        _ => return None,
    };
    Some(result.map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "souveraine: {error}");
            ExitCode::FAILURE
        },
        ExitCode::from,
    ))
}
