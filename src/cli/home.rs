//! Puts the shell, the unit and the activation file into the person's home.
//! Only what we wrote is ever replaced.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, File, include_dir};

use crate::config::Environment;
use crate::disk;
use crate::surfaces::OUR_SHELL_MARK;

static SHELL: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/qml-bridge");

const UNIT: &str = "souveraine.service";
const PACKAGED_PROGRAM: &str = "/usr/bin/souveraine";
const MARK: &str = "# Written by Souveraine, which replaces it. Delete this line to keep your changes.\n";

/// Installs the shell as `qs -c souveraine`, and gives its folder. If another config has that
/// name, ours goes into the data folder of the XDG standard instead.
pub fn install_shell(environment: &Environment) -> Result<PathBuf> {
    let mut dir = environment.xdg("XDG_CONFIG_HOME", ".config")?.join("quickshell/souveraine");
    if dir.symlink_metadata().is_ok() && !dir.join(OUR_SHELL_MARK).exists() {
        super::output::note(&format!("{} is not ours, and stays as it is.", dir.display()));
        dir = environment.xdg("XDG_DATA_HOME", ".local/share")?.join("souveraine/shell");
    }
    let (files, program) = (files_of(&SHELL), serde_json::to_string(&program()?)?);
    let names: Vec<_> = files.iter().filter_map(|file| file.path().to_str()).collect();
    // What an earlier release wrote, and this one lacks, could hide a type of this one's.
    let listed = disk::read_text(&dir.join(OUR_SHELL_MARK))?.unwrap_or_default();
    for stale in listed
        .lines()
        .skip(1)
        .filter(|name| !names.contains(name) && !name.starts_with('/') && !name.contains(".."))
    {
        let _ = std::fs::remove_file(dir.join(stale));
    }
    let mark = format!(
        "Souveraine replaces these files. Delete this one to keep your changes.\n{}\n",
        names.join("\n")
    );
    write_if_changed(&dir.join(OUR_SHELL_MARK), &mark)?;
    for file in files {
        // A compositor's PATH often lacks the folder that we are in.
        let text = file
            .contents_utf8()
            .unwrap_or_default()
            .replace("program: \"souveraine\"", &format!("program: {program}"));
        write_if_changed(&dir.join(file.path()), &text)?;
    }
    Ok(dir)
}

fn files_of<'a>(tree: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    tree.files().chain(tree.dirs().flat_map(files_of)).collect()
}

/// Quickshell reloads whenever a file is written.
fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if disk::read_text(path)?.as_deref() != Some(text) {
        disk::replace(path, text)?;
    }
    Ok(())
}

/// Fails unless the user's systemd runs, and would start the service on the folders that we use.
pub fn check_systemd(environment: &Environment) -> Result<()> {
    let theirs = systemctl(&["show-environment"]).ok().context("systemd does not run for this user")?;
    let theirs: Environment = theirs.lines().filter_map(|line| line.split_once('=')).collect();
    let folders = |of: &Environment| {
        (of.home().ok(), of.data_dir().ok(), of.config_dir().ok(), of.path("SOUVERAINE_SERVER_DATA").ok())
    };
    ensure!(
        folders(&theirs) == folders(environment),
        "systemd would not use the folders that your variables name"
    );
    Ok(())
}

pub fn is_service_enabled() -> bool {
    systemctl(&["is-enabled", UNIT]).is_ok()
}

pub fn enable_service(environment: &Environment) -> Result<()> {
    let quoted = format!("\"{}\"", program()?.replace('\\', "\\\\").replace('"', "\\\""));
    let unit = include_str!("../../systemd/souveraine.service")
        .replace(PACKAGED_PROGRAM, &quoted.replace('%', "%%"));
    let activation =
        include_str!("../../dbus/org.souveraine.Service1.service").replace(PACKAGED_PROGRAM, &quoted);
    for (path, text) in [
        (environment.xdg("XDG_CONFIG_HOME", ".config")?.join("systemd/user").join(UNIT), unit),
        (
            environment
                .xdg("XDG_DATA_HOME", ".local/share")?
                .join("dbus-1/services/org.souveraine.Service1.service"),
            activation,
        ),
    ] {
        if disk::read_text(&path)?.is_none_or(|present| present.starts_with(MARK)) {
            write_if_changed(&path, &format!("{MARK}{text}"))?;
        }
    }
    systemctl(&["daemon-reload"])?;
    // dbus-broker notices a new activation folder only when told to.
    let _ = systemctl(&["reload", "dbus.service"]);
    systemctl(&["enable", "--now", UNIT]).map(drop)
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    let output = Command::new("systemctl").arg("--user").args(arguments).stdin(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "systemctl --user {}: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn program() -> Result<String> {
    std::env::current_exe()?.into_os_string().into_string().ok().context("this program's path is not UTF-8")
}
