//! What the broker's parts share while one command runs.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::permits::{Need, Permits};
use super::upstream::Upstream;
use crate::action::authority::PathPolicy;
use crate::action::git_config::GitConfig;
use crate::action::programs::Programs;
use crate::base::config::Environment;
use crate::base::host;
use crate::base::ssh_agent::SshAgent;
use crate::base::sync::blocking;

pub struct Broker {
    pub(super) token: String,
    pub(super) permits: Permits,
    pub(super) upstream: Upstream,
    /// The name and the password for each repository that has asked for them.
    pub(super) logins: Mutex<HashMap<String, (String, String)>>,
    pub(super) path_policy: Arc<PathPolicy>,
    pub(super) environment: Environment,
    pub(super) programs: Programs,
}

impl Broker {
    pub fn new(
        token: String,
        permits: Permits,
        path_policy: Arc<PathPolicy>,
        environment: Environment,
        programs: Programs,
    ) -> Arc<Self> {
        let upstream = Upstream::new(&environment);
        Arc::new(Self {
            token,
            permits,
            upstream,
            logins: Mutex::default(),
            path_policy,
            environment,
            programs,
        })
    }

    pub(super) async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, String> {
        self.permits.ask(Need::Reach(host::name(host, port)?)).await?;
        self.upstream.connect(host, port).await.map_err(|error| format!("{host} cannot be reached: {error}"))
    }

    /// Returns a command that runs outside the sandbox, where it can use the user's ssh-agent.
    pub(super) async fn command(&self, program: &str) -> tokio::process::Command {
        let mut command = tokio::process::Command::from(self.programs.command(program));
        let agent = SshAgent::default().find(&self.environment).await;
        command
            .envs(agent.map(|socket| ("SSH_AUTH_SOCK", socket)))
            .current_dir(&self.path_policy.workspace)
            .kill_on_drop(true);
        command
    }

    pub(super) async fn git_config(&self, folder: &std::path::Path) -> GitConfig {
        let folder = folder.to_owned();
        let programs = self.programs.clone();
        blocking(move || GitConfig::in_folder(&folder, &programs)).await
    }
}

/// Runs `command` with `input`, and returns its output.
pub(super) async fn run_with_input(
    mut command: tokio::process::Command,
    input: &[u8],
) -> io::Result<std::process::Output> {
    let pipe = std::process::Stdio::piped;
    let mut child = command.stdin(pipe()).stdout(pipe()).stderr(pipe()).spawn()?;
    let stdin = child.stdin.take();
    let write = async {
        // A program that fails early does not read its input, and its output says why.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input).await;
        }
    };
    tokio::join!(write, child.wait_with_output()).1
}
