//! The `shell` command, which installs the Quickshell config and runs it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::install::home;
use super::output::Output;
use crate::base::config::Environment;

#[derive(clap::Args)]
pub struct Options {
    /// Only install it, so that `qs -c souveraine` works
    #[arg(long)]
    install: bool,
    /// Show only the conversation and consent requests, for use with another desktop shell
    #[arg(long)]
    panel: bool,
}

pub fn run(environment: &Environment, options: &Options, agent: &str, output: Output) -> Result<()> {
    let dir = home::install_shell(environment)?;
    if options.install {
        return output
            .show(&serde_json::json!({"path": dir}), |_| format!("The shell is in {}.", dir.display()));
    }
    environment
        .get("WAYLAND_DISPLAY")
        .context("the shell needs a Wayland session, and WAYLAND_DISPLAY is not set")?;
    // A shell that already runs shows its conversation. Without a bar, nothing else would bring it back.
    let mut open = quickshell(environment, &dir);
    open.args(["ipc", "call", "panel", "open"]);
    if open.output().is_ok_and(|output| output.status.success()) {
        return Ok(());
    }
    let mut quickshell = quickshell(environment, &dir);
    quickshell.arg("--no-duplicate").env("SOUVERAINE_AGENT", agent);
    for name in ["SOUVERAINE_DEFAULT_REMOTE", "SOUVERAINE_REMOTE_URL", "SOUVERAINE_API_KEY"] {
        quickshell.env(name, environment.get(name).unwrap_or_default());
    }
    if options.panel {
        quickshell.env("SOUVERAINE_SHELL", "panel");
    }
    bail!("cannot run `qs` ({}). Install Quickshell 0.3 or later: https://quickshell.org", quickshell.exec())
}

fn quickshell(environment: &Environment, dir: &Path) -> Command {
    let mut command = environment.command("qs").into_std();
    command.arg("--path").arg(dir);
    command
}
