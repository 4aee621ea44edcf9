//! Starts an MCP server as a child process, and speaks to it on its standard input and output.

use std::path::Path;
use std::process::Stdio;

use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};

use super::explain;
use crate::base::config::{Environment, McpServer};
use crate::base::process::ProcessGroup;
use crate::base::text;

/// Dropping this kills the server's whole process group, since a wrapper such as `npx` starts the real server.
pub struct Process {
    _group: ProcessGroup,
    _child: Child,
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
    let last_log_line = tokio::spawn(last_line(child.stderr.take().ok_or("it has no pipes")?));
    match ().serve(pipes.ok_or("it has no pipes")?).await {
        Ok(client) => Ok((client, Process { _group: group, _child: child })),
        Err(error) => {
            drop(group);
            let logged = last_log_line.await.ok().flatten();
            Err(format!(
                "{program} did not start as one: {}",
                logged.unwrap_or_else(|| explain::failed_start(&error))
            ))
        }
    }
}

/// Returns the last line of a server's stderr. Reads to the end, so that the server never blocks on its log.
async fn last_line(mut log: ChildStderr) -> Option<String> {
    let mut chunk = [0; 2048];
    let mut last = None;
    while let Ok(count @ 1..) = log.read(&mut chunk).await {
        let logged = String::from_utf8_lossy(&chunk[..count]);
        last = logged
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| text::headline(line, 300))
            .or(last);
    }
    last
}
