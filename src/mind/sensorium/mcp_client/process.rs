//! Starts an MCP server as a child process, and speaks to it on its standard input and output.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::watch;

use super::explain;
use crate::base::config::{Environment, McpServer};
use crate::base::process::ProcessGroup;

/// Dropping this kills the server's whole process group, since a wrapper such as `npx` starts the real server.
pub struct Process {
    _group: ProcessGroup,
    _child: Child,
    pub log: Log,
}

/// The last line of a server's stderr.
pub struct Log(watch::Receiver<Option<String>>);

/// How long the log of a server that has ended may take to arrive. A child of its own may hold it open.
const LOG_TIMEOUT: Duration = Duration::from_secs(1);

impl Log {
    /// Reads to the end, so that the server never blocks on its log.
    fn follow(mut stderr: ChildStderr) -> Self {
        let (last, receiver) = watch::channel(None);
        tokio::spawn(async move {
            let mut chunk = [0; 2048];
            while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
                let logged = String::from_utf8_lossy(&chunk[..count]);
                if let Some(line) = logged.lines().rfind(|line| !line.trim().is_empty()) {
                    last.send_replace(Some(line.to_owned()));
                }
            }
        });
        Self(receiver)
    }

    /// Returns the log from here on. An earlier line may be about another conversation's call.
    pub fn since_now(&self) -> Self {
        let mut line = self.0.clone();
        line.mark_unchanged();
        Self(line)
    }

    /// Waits for the log's end.
    pub async fn last_line(mut self) -> Option<String> {
        let mut last = None;
        let read = async {
            while self.0.changed().await.is_ok() {
                last.clone_from(&self.0.borrow_and_update());
            }
        };
        let _ = tokio::time::timeout(LOG_TIMEOUT, read).await;
        last
    }
}

pub async fn start(
    program: &str,
    config: &McpServer,
    environment: &Environment,
) -> Result<(RunningService<RoleClient, ()>, Process), String> {
    let home = environment.home().map_err(|error| error.to_string())?;
    let cwd = environment
        .expand(config.cwd.as_deref().unwrap_or(Path::new("")), &home)
        .map_err(|it| it.to_string())?;
    if !cwd.is_dir() {
        return Err(format!("its cwd, {}, is not a folder", cwd.display()));
    }
    let mut command = Command::new(environment.expand_text(program));
    command
        .args(config.args.iter().map(|argument| environment.expand_text(argument)))
        .env_clear()
        .envs(config.variables(environment).await?)
        .current_dir(cwd)
        .process_group(0);
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => {
            format!("cannot run {program}: it is not installed, or needs its whole path")
        }
        _ => format!("cannot run {program}: {error}"),
    })?;
    let group = ProcessGroup::of(&child);
    let pipes = child.stdout.take().zip(child.stdin.take());
    let log = Log::follow(child.stderr.take().ok_or("it has no pipes")?);
    match ().serve(pipes.ok_or("it has no pipes")?).await {
        Ok(client) => Ok((client, Process { _group: group, _child: child, log })),
        Err(error) => {
            drop(group);
            let logged = log.last_line().await;
            Err(format!(
                "{program} did not start as one: {}",
                logged.unwrap_or_else(|| explain::failed_start(&error))
            ))
        }
    }
}
