//! Installs and removes the systemd user unit and the D-Bus activation file.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::files::{self, UNIT};
use super::home;
use crate::base::config::Environment;
use crate::base::disk;

const MARK: &str = "# Written by Souveraine, which replaces it. Delete this line to keep your changes.\n";

/// Returns the environment that systemd would give the service. It fails unless the user's systemd is running,
/// and the service would use the same folders as we do.
pub fn check(environment: &Environment) -> Result<Environment> {
    let variables = systemctl(&["show-environment"]).ok().context("systemd is not running for this user")?;
    // systemd prints a value with special characters as $'…'.
    let unquoted =
        |value: &str| value.strip_prefix("$'").map_or(value, |it| it.trim_end_matches('\'')).to_owned();
    let pairs = variables.lines().filter_map(|line| line.split_once('='));
    let systemd_environment: Environment =
        pairs.map(|(name, value)| (name.to_owned(), unquoted(value))).collect();
    let folders = |environment: &Environment| {
        (
            environment.home().ok(),
            environment.data_dir().ok(),
            environment.config_dir().ok(),
            environment.path("SOUVERAINE_SERVER_DATA").ok(),
        )
    };
    ensure!(
        folders(&systemd_environment) == folders(environment),
        "systemd would not use the folders that your environment variables set"
    );
    Ok(systemd_environment.of_service())
}

pub fn is_enabled() -> bool {
    systemctl(&["is-enabled", UNIT]).is_ok()
}

pub fn enable(environment: &Environment) -> Result<()> {
    for (path, text) in own_files(environment)? {
        if home::is_packaged() {
            // A copy in the home folder would shadow the package's file.
            disk::optional(disk::remove(&path))?;
        } else {
            home::write_if_changed(&path, &format!("{MARK}{text}"))?;
        }
    }
    systemctl(&["daemon-reload"])?;
    // dbus-broker notices a new activation folder only when told to.
    let _ = systemctl(&["reload", "dbus.service"]);
    systemctl(&["enable", "--now", UNIT]).map(drop)
}

pub fn disable(environment: &Environment) -> Result<()> {
    if check(environment).is_ok() && is_enabled() {
        systemctl(&["disable", "--now", UNIT])?;
    }
    own_files(environment)?.iter().try_for_each(|(path, _)| Ok(disk::optional(disk::remove(path)).map(drop)?))
}

/// Returns the unit and the activation file, except any that the user has written or taken over.
fn own_files(environment: &Environment) -> Result<Vec<(PathBuf, String)>> {
    let program = home::program()?;
    let units = environment.xdg("XDG_CONFIG_HOME", ".config")?.join("systemd/user");
    let all = [
        (units.join(UNIT), files::unit(&program)),
        (home::share(environment)?.join(files::ACTIVATION), files::activation(&program)),
    ];
    let is_ours = |path: &PathBuf| {
        disk::read_text(path).is_ok_and(|contents| contents.is_none_or(|text| text.starts_with(MARK)))
    };
    Ok(all.into_iter().filter(|(path, _)| is_ours(path)).collect())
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
