//! Runs the far end of a fetch or a push: through `ssh`, or for a repository on this machine.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::context::Broker;
use super::permits::Need;
use super::remote::Remote;
use crate::action::authority::Place;
use crate::base::sync::blocking;

const MAX_ERROR_BYTES: u64 = 2048;

pub async fn start(broker: &Broker, address: &str, is_push: bool) -> Result<Child, String> {
    let owned = address.to_owned();
    let remote = blocking(move || Remote::parse(&owned)).await;
    let remote = remote.ok_or_else(|| format!("{address:?} is not an address that the sandbox can reach"))?;
    let service = if is_push { "receive-pack" } else { "upload-pack" };
    let mut command = match &remote {
        Remote::Local(path) => local(broker, path, service).await?,
        Remote::Ssh { destination, port, path } => {
            let mut ssh = ssh(broker).await;
            ssh.args(port.map(|port| format!("-p{port}")))
                .args([destination, &format!("git-{service} '{path}'")]);
            ssh
        }
        Remote::Http(_) => return Err("that address is for git's HTTP helper".into()),
    };
    let name = remote.to_string();
    broker.permits.ask(if is_push { Need::Push(name) } else { Need::Reach(name) }).await?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().map_err(|error| format!("git or ssh cannot be run: {error}"))
}

async fn local(broker: &Broker, path: &Path, service: &str) -> Result<Command, String> {
    if !matches!(broker.path_policy.place(path), Place::Elsewhere | Place::Hidden) {
        return Err(format!("{} is closed to commands", path.display()));
    }
    let mut git = broker.command("git").await;
    git.arg(service).arg(path);
    Ok(git)
}

/// Returns `ssh` as the user's git would run it. It must not ask anything, since it has no terminal.
async fn ssh(broker: &Broker) -> Command {
    let config = broker.git_config(&broker.path_policy.workspace).await;
    let program =
        broker.environment.get("GIT_SSH_COMMAND").or(config.get("core.sshcommand")).unwrap_or("ssh");
    let mut shell = broker.command("sh").await;
    shell.args(["-c", &format!("{program} \"$@\""), "ssh", "-oBatchMode=yes"]);
    shell
}

/// Joins the server to the helper inside the sandbox, until the server has no more to say.
pub async fn relay(broker: &Broker, mut server: Child, inside: BufReader<TcpStream>) -> io::Result<()> {
    let pipes = server.stdin.take().zip(server.stdout.take()).zip(server.stderr.take());
    let ((mut stdin, mut stdout), mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut from_inside, mut to_inside) = tokio::io::split(inside);
    let upload = async move { tokio::io::copy(&mut from_inside, &mut stdin).await };
    let download = async {
        tokio::io::copy(&mut stdout, &mut to_inside).await?;
        let mut error = String::new();
        if !server.wait().await?.success() {
            (&mut stderr).take(MAX_ERROR_BYTES).read_to_string(&mut error).await?;
            broker.permits.remark(format!("The remote's side said: {}", error.trim()));
        }
        to_inside.shutdown().await
    };
    tokio::join!(upload, download).1
}
