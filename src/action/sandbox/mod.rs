//! Runs a command in a bubblewrap sandbox. `docs/security.md` describes what the sandbox blocks.

mod guarded;
mod mounts;
mod secrets;
mod sockets;

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use guarded::Guarded;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio::time::timeout;

use crate::action::authority::PathPolicy;
use crate::base::config::Environment;
use crate::base::disk;
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::{ProcessGroup, blocking};
use crate::base::text::{self, HeadAndTail};

const MAX_OUTPUT: usize = 4 << 20;
/// The variables that a command inherits. All others are dropped, including keys and the D-Bus address.
const VARIABLES: [&str; 11] = [
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOPATH",
    "JAVA_HOME",
    "SSL_CERT_FILE",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SandboxMode {
    Tight,
    /// A sandbox with the network and a writable home, but still without the service's files or D-Bus.
    Wide,
    None,
}

pub struct CommandOutput {
    pub output: String,
    /// The exit status, or `None` if the command timed out.
    pub status: Option<ExitStatus>,
    /// The new names of the hidden files that the command created.
    pub held: Vec<String>,
    /// See `Mounts::hides_home`.
    pub hides_home: bool,
}

impl SandboxMode {
    /// Picks the mode. It probes bubblewrap each time, since that can be installed or blocked at any time.
    pub async fn choose(wants_wide: bool) -> Self {
        match examine().await.health {
            Health::Live if wants_wide => Self::Wide,
            Health::Live => Self::Tight,
            _ => Self::None,
        }
    }
}

pub async fn examine() -> Dependency {
    let probe = async {
        let mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"].map(Into::into);
        let mut command = bubblewrap(mounts.into(), false)?;
        timeout(Duration::from_secs(10), command.arg("true").kill_on_drop(true).output()).await?
    };
    match probe.await {
        Ok(output) if output.status.success() => Dependency::new("sandbox", Health::Live, "bubblewrap works"),
        Ok(output) => Dependency::new(
            "sandbox",
            Health::Refused,
            text::headline(&String::from_utf8_lossy(&output.stderr), 200),
        )
        .fixed_by(
            "Allow bubblewrap user namespaces; on Ubuntu, with the profile in share/souveraine/apparmor. \
             Until then, each command needs your consent.",
        ),
        Err(error) => Dependency::new("sandbox", Health::Absent, format!("bubblewrap does not run: {error}"))
            .fixed_by("Install bubblewrap. Until then, each command needs your consent."),
    }
}

pub async fn run(
    script: &str,
    mode: SandboxMode,
    limit: Duration,
    path_policy: Arc<PathPolicy>,
    opened: Vec<PathBuf>,
    environment: &Environment,
) -> io::Result<CommandOutput> {
    let workspace = path_policy.workspace.clone();
    let prepare = move || {
        disk::create_dirs(&path_policy.workspace)?;
        let guarded =
            (mode == SandboxMode::Tight).then(|| Guarded::scan(&path_policy.workspace)).transpose()?;
        io::Result::Ok((mounts::plan(&path_policy, guarded.as_ref(), &opened)?, guarded))
    };
    let (mounts, guarded) = blocking(prepare).await?;
    let mut command = match mode {
        SandboxMode::None => Command::new("env"),
        _ => bubblewrap(mounts.arguments, mode == SandboxMode::Wide)?,
    };
    // bubblewrap reads its seccomp filter from standard input, so the script gets `/dev/null` instead.
    command.args(["bash", "-c", "exec bash -c \"$0\" </dev/null", script]).current_dir(workspace);
    let (output, status) = execute(command, limit, environment).await?;
    let held =
        blocking(move || guarded.map(|mut guarded| guarded.quarantine_new_files()).unwrap_or_default()).await;
    Ok(CommandOutput { output, status, held, hides_home: mounts.hides_home && mode != SandboxMode::None })
}

fn bubblewrap(mounts: Vec<std::ffi::OsString>, has_network: bool) -> io::Result<Command> {
    let (filter, mut writer) = io::pipe()?;
    writer.write_all(&sockets::filter()?)?;
    let mut command = Command::new("bwrap");
    command.args([
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--cap-drop",
        "ALL",
        "--seccomp",
        "0",
    ]);
    command.args(has_network.then_some("--share-net")).args(mounts).arg("--").stdin(filter);
    Ok(command)
}

async fn execute(
    mut command: Command,
    limit: Duration,
    environment: &Environment,
) -> io::Result<(String, Option<ExitStatus>)> {
    let inherited = VARIABLES.iter().filter_map(|name| Some((name, environment.get(name)?)));
    command.env_clear().envs(inherited).env("PATH", environment.search_path()).env("TERM", "dumb");

    let (reader, writer) = io::pipe()?;
    let mut child = command
        .stdout(Stdio::from(writer.try_clone()?))
        .stderr(writer)
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    drop(command);
    let group = ProcessGroup::of(&child);
    let mut reader = Receiver::from_owned_fd(OwnedFd::from(reader))?;
    let mut output = HeadAndTail::new(MAX_OUTPUT);
    let status = {
        let mut reading = std::pin::pin!(async {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(count @ 1..) = reader.read(&mut buffer).await {
                output.push(&buffer[..count]);
            }
        });
        let mut waiting = std::pin::pin!(timeout(limit, child.wait()));
        tokio::select! {
            () = &mut reading => waiting.await,
            status = &mut waiting => {
                drop(group);
                // Without a sandbox, a process that left the group can hold the pipe open.
                let _ = timeout(Duration::from_secs(1), reading).await;
                status
            }
        }
    };
    Ok((output.finish(), status.ok().transpose()?))
}
