//! The files in the person's home. Of the shell and the unit, only what we wrote is ever replaced.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, Files};
use crate::action::surfaces::OUR_SHELL_MARK;
use crate::base::config::Environment;
use crate::base::disk;
use crate::cli::output;

/// What a package has not installed already.
pub fn install(environment: &Environment) -> Result<()> {
    install_shell(environment)?;
    if !is_packaged() {
        shared(environment)?.iter().try_for_each(|(path, text)| write_if_changed(path, text))?;
    }
    Ok(())
}

pub fn uninstall(environment: &Environment) -> Result<()> {
    for dir in own_shells(environment)? {
        super::remove(&files::shell(&dir, ""))?;
    }
    super::remove(&shared(environment)?)
}

fn shared(environment: &Environment) -> Result<Files> {
    let share = share(environment)?;
    let program = program()?;
    Ok([files::shared(&share, &program)?, files::module(&share.join("souveraine/qml"), &program)].concat())
}

/// Installs the shell as `qs -c souveraine`, and gives its folder. If another config has that
/// name, ours goes into the data folder of the XDG standard instead.
pub fn install_shell(environment: &Environment) -> Result<PathBuf> {
    let [usual, spare] = shell_dirs(environment)?;
    let dir = match environment.shell_places().into_iter().find(|dir| dir.symlink_metadata().is_ok()) {
        Some(taken) if !taken.join(OUR_SHELL_MARK).exists() => {
            output::note(&format!("{} is not ours, and stays as it is.", taken.display()));
            spare
        }
        _ => usual,
    };
    write_shell(&dir).map(|()| dir)
}

/// After an upgrade, so that the shell and the service are of one release.
pub fn renew_shell(environment: &Environment) -> Result<()> {
    own_shells(environment)?.iter().try_for_each(|dir| write_shell(dir))
}

fn write_shell(dir: &Path) -> Result<()> {
    let files = files::shell(dir, &program()?);
    // What an earlier release wrote, and this one lacks, could hide a type of this one's.
    let listed = disk::read_text(&dir.join(OUR_SHELL_MARK))?.unwrap_or_default();
    let listed = listed
        .lines()
        .skip(1)
        .filter(|name| !name.starts_with('/') && !name.contains(".."))
        .map(|name| dir.join(name));
    for stale in listed.filter(|old| files.iter().all(|(path, _)| path != old)) {
        let _ = std::fs::remove_file(stale);
    }
    files.iter().try_for_each(|(path, text)| write_if_changed(path, text))
}

fn shell_dirs(environment: &Environment) -> Result<[PathBuf; 2]> {
    Ok([
        environment.xdg("XDG_CONFIG_HOME", ".config")?.join("quickshell/souveraine"),
        share(environment)?.join("souveraine/shell"),
    ])
}

fn own_shells(environment: &Environment) -> Result<Vec<PathBuf>> {
    Ok(shell_dirs(environment)?.into_iter().filter(|dir| dir.join(OUR_SHELL_MARK).exists()).collect())
}

pub(super) fn share(environment: &Environment) -> Result<PathBuf> {
    Ok(environment.xdg("XDG_DATA_HOME", ".local/share")?)
}

/// Quickshell reloads whenever a file is written.
pub(super) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if disk::read_text(path)?.as_deref() != Some(text) {
        disk::replace(path, text)?;
    }
    Ok(())
}

/// Whether this program's files are where systemd and the bus find them for every user.
pub(super) fn is_packaged() -> bool {
    let program = std::env::current_exe().unwrap_or_default();
    ["/usr", "/usr/local"].map(Path::new).iter().any(|prefix| {
        program == prefix.join("bin/souveraine") && prefix.join("lib/systemd/user").join(files::UNIT).exists()
    })
}

pub(super) fn program() -> Result<String> {
    std::env::current_exe()?.into_os_string().into_string().ok().context("this program's path is not UTF-8")
}
