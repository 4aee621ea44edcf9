//! Starts programs in the user's graphical session, which may have started after the service.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::provider::ProviderError;
use crate::base::config::Environment;
use crate::base::text;
use crate::device::body::wire::compositor;

/// The variables that systemd sets for the service, which would mislead a child process.
const SERVICE_VARIABLES: [&str; 5] =
    ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "INVOCATION_ID", "JOURNAL_STREAM"];

pub async fn command(program: &Path, environment: &Environment) -> Command {
    let mut command = environment.command(program);
    command.stdin(Stdio::null()).envs(display(environment).await.map(|socket| ("WAYLAND_DISPLAY", socket)));
    for name in SERVICE_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// The process whose variables and restrictions a launched program inherits.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    /// The user's systemd, if it runs. The service's unit would pass on its restrictions, and `sudo` would fail in
    /// every terminal that it launches.
    Manager,
    /// This process, which the compositor has started.
    Caller,
}

/// Starts a program that outlives the service. Returns the name of its systemd scope, if systemd is running.
pub async fn launch(
    name: &str,
    words: &[String],
    folder: Option<PathBuf>,
    parent: Parent,
    environment: &Environment,
) -> Result<Option<String>, ProviderError> {
    let (program, arguments) =
        words.split_first().ok_or_else(|| ProviderError::unavailable("it names no program"))?;
    let program = environment
        .find_program(program)
        .ok_or_else(|| ProviderError::unavailable(format!("{program} is not installed")))?;
    let folder =
        folder.filter(|folder| folder.is_dir()).or(environment.home().ok()).unwrap_or_else(|| "/".into());
    let manager = environment.get("XDG_RUNTIME_DIR").map(|dir| Path::new(dir).join("systemd/private"));
    let runner =
        manager.filter(|socket| socket.exists()).and_then(|_| environment.find_program("systemd-run"));
    let Some(runner) = runner else {
        let mut command = command(&program, environment).await;
        return detach(command.args(arguments).current_dir(folder), &program).map(|()| None);
    };
    launch_in_scope(&runner, name, (&program, arguments), &folder, parent, environment).await.map(Some)
}

fn detach(command: &mut Command, program: &Path) -> Result<(), ProviderError> {
    command.env_remove("SOUVERAINE_API_KEY").stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    // tokio reaps a child whose handle is dropped.
    command
        .spawn()
        .map(drop)
        .map_err(|error| ProviderError::Failed(format!("{}: {error}", program.display())))
}

async fn launch_in_scope(
    runner: &Path,
    name: &str,
    (program, arguments): (&Path, &[String]),
    folder: &Path,
    parent: Parent,
    environment: &Environment,
) -> Result<String, ProviderError> {
    let failed = |error: std::io::Error| ProviderError::Failed(format!("systemd-run: {error}"));
    let help = Command::new(runner).arg("--help").output().await.map_err(failed)?;
    // Before systemd 254 this option does not exist, and only a service's arguments are expanded.
    let verbatim = String::from_utf8_lossy(&help.stdout)
        .contains("--expand-environment")
        .then_some("--expand-environment=no");
    let is_expanded = verbatim.is_none() && parent == Parent::Manager;
    let arguments =
        arguments.iter().map(|word| if is_expanded { word.replace('$', "$$") } else { word.clone() });
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    let scope = format!("app-souveraine-{name}-{}.scope", uuid::Uuid::new_v4().simple());
    let common = ["--user", "--quiet", "--collect", "--slice=app.slice"].into_iter().chain(verbatim);

    let mut command = command(runner, environment).await;
    if parent == Parent::Manager {
        // systemd starts a second `systemd-run`, which creates the scope.
        command.args(common.clone()).args(["--service-type=exec", "--same-dir"]);
        command.args(display(environment).await.map(|_| "--setenv=WAYLAND_DISPLAY")).arg("--").arg(runner);
    }
    command
        .args(common)
        .args(["--scope", "--unit", &scope, "--"])
        .arg(program)
        .args(arguments)
        .current_dir(folder);
    if parent == Parent::Caller {
        return detach(&mut command, runner).map(|()| scope);
    }
    match command.kill_on_drop(true).output().await.map_err(failed)? {
        output if output.status.success() => Ok(scope),
        output => Err(ProviderError::Failed(text::headline(&String::from_utf8_lossy(&output.stderr), 200))),
    }
}

/// Returns the socket's name as `WAYLAND_DISPLAY` spells it.
/// Quickshell tells instances apart by that exact text.
async fn display(environment: &Environment) -> Option<OsString> {
    let (socket, _) = compositor::find(environment).await.ok()?;
    let dir = environment.get("XDG_RUNTIME_DIR").unwrap_or_default();
    Some(socket.strip_prefix(dir).unwrap_or(&socket).into())
}
