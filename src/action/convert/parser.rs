//! Runs a parser over a file from outside. It sees the system's programs and libraries and that one file: no home
//! folder, no network and no bus.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncRead;
use tokio::process::Command;

use crate::action::programs::{ISOLATED, own_program};
use crate::base::config::Environment;
use crate::base::{disk, text};

/// Where a system program finds the file. Ours reads it from standard input.
pub const INPUT: &str = "/input";
const OWN_PROGRAM: &str = "/souveraine";
const SYSTEM: [&str; 11] = [
    "/usr",
    "/bin",
    "/lib",
    "/lib64",
    "/nix/store",
    "/gnu/store",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/ld-musl-aarch64.path",
    "/var/cache/fontconfig",
];
const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_OUTPUT_BYTES: usize = 128 << 20;
/// Limits the address space to 2 GiB, and runs its arguments. bwrap closes the descriptor that it copies a file
/// from, so it gets a second one.
const WITH_LIMITS: &str = r#"ulimit -c 0; ulimit -v 2097152; exec "$@" 3<&0"#;

/// Runs one of the system's programs, and returns its output. `package` is what provides it.
pub async fn run(
    program: &str,
    package: &str,
    arguments: &[&str],
    input: &[u8],
    environment: &Environment,
) -> Result<Vec<u8>, String> {
    let found = environment
        .find_program(program)
        .ok_or_else(|| format!("this needs {program}; install {package}"))?;
    let program = disk::resolve(&found);
    let mut command = sandbox(environment);
    command.args(["--file", "3", INPUT, "--ro-bind"]).args([&program, Path::new("/program")]);
    command.args(["--", "/program"]).args(arguments);
    output(command, input).await.map_err(|failure| match failure {
        Failure::NoSandbox(why) => {
            format!("such a file is only opened in the sandbox, which cannot start ({why})")
        }
        Failure::Other(why) => why,
    })
}

/// Runs this program's `convert` command. Its parsers are in safe Rust, so where no sandbox can start, a process
/// of their own is enough.
pub async fn run_own(format: &str, input: &[u8], environment: &Environment) -> Result<Vec<u8>, String> {
    let program = own_program().map_err(|error| error.to_string())?;
    let mut command = sandbox(environment);
    command.arg("--ro-bind").arg(&program).args([OWN_PROGRAM, "--", OWN_PROGRAM, "convert", format]);
    let mut result = output(command, input).await;
    if let Err(Failure::NoSandbox(_)) = result {
        let mut command = limited(environment);
        command.arg(program).args(["convert", format]);
        result = output(command, input).await;
    }
    result.map_err(|(Failure::NoSandbox(why) | Failure::Other(why))| why)
}

enum Failure {
    NoSandbox(String),
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

fn limited(environment: &Environment) -> Command {
    let mut command = Command::new("/bin/sh");
    command.env_clear().env("PATH", environment.program_path()).args(["-c", WITH_LIMITS, "sh"]);
    command
}

fn sandbox(environment: &Environment) -> Command {
    let mut command = limited(environment);
    command.arg(environment.find_program("bwrap").unwrap_or_else(|| "bwrap".into()));
    command.args(ISOLATED).args(["--dev", "/dev", "--chdir", "/"]);
    command.args(SYSTEM.iter().flat_map(|dir| ["--ro-bind-try", dir, dir]));
    command
}

async fn output(mut command: Command, input: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut file = File::from(
        rustix::fs::memfd_create("input", rustix::fs::MemfdFlags::CLOEXEC).map_err(io::Error::from)?,
    );
    file.write_all(input)?;
    file.rewind()?;
    let mut child =
        command.stdin(file).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let finished = async {
        let (output, errors) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        io::Result::Ok((child.wait().await?, output, errors))
    };
    let Ok(finished) = tokio::time::timeout(TIMEOUT, finished).await else {
        return Err(Failure::Other("it could not be read within a minute".into()));
    };
    let (status, output, errors) = finished?;
    if status.success() {
        return Ok(output);
    }
    let errors = String::from_utf8_lossy(&errors);
    let last_line = errors.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("its parser gave up");
    let why = text::headline(last_line.trim_start_matches("error: "), 200);
    // The shell answers 127 if it cannot find a program.
    Err(if errors.starts_with("bwrap:") || status.code() == Some(127) {
        Failure::NoSandbox(why)
    } else {
        Failure::Other(why)
    })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let bytes = disk::read_pipe_at_most(pipe, MAX_OUTPUT_BYTES).await?;
    bytes.ok_or_else(|| io::Error::other("it unpacks to more than 128 MiB"))
}
