//! Installs files in the user's home. An existing shell or unit is replaced only if we wrote it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, Files};
use crate::action::surfaces::OUR_SHELL_MARK;
use crate::base::config::Environment;
use crate::base::disk;
use crate::cli::output;

/// Installs the shell, and also the shared files unless a package has installed them.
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

/// Installs the shell for `qs -c souveraine`, and returns its folder. If another Quickshell config has that
/// name, ours goes into the XDG data folder instead.
pub fn install_shell(environment: &Environment) -> Result<PathBuf> {
    let [preferred, fallback] = shell_dirs(environment)?;
    let dir = match environment.shell_places().into_iter().find(|dir| dir.symlink_metadata().is_ok()) {
        Some(existing) if !existing.join(OUR_SHELL_MARK).exists() => {
            output::note(&format!(
                "{} was not installed by Souveraine, and is left unchanged.",
                existing.display()
            ));
            fallback
        }
        _ => preferred,
    };
    write_shell(&dir).map(|()| dir)
}

/// Rewrites our installed shells, so that after an upgrade they match the service's release.
pub fn renew_shell(environment: &Environment) -> Result<()> {
    own_shells(environment)?.iter().try_for_each(|dir| write_shell(dir))
}

fn write_shell(dir: &Path) -> Result<()> {
    let files = files::shell(dir, &program()?);
    // Remove files left by an earlier release, since they could shadow a QML type of this one.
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

/// Skips unchanged files, since Quickshell reloads whenever a file is written.
pub(super) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if disk::read_text(path)?.as_deref() != Some(text) {
        disk::replace(path, text)?;
    }
    Ok(())
}

/// Whether this program is installed system-wide, where systemd and the bus find its files for every user.
pub(super) fn is_packaged() -> bool {
    let program = std::env::current_exe().unwrap_or_default();
    ["/usr", "/usr/local"].map(Path::new).iter().any(|prefix| {
        program == prefix.join("bin/souveraine") && prefix.join("lib/systemd/user").join(files::UNIT).exists()
    })
}

pub(super) fn program() -> Result<String> {
    std::env::current_exe()?.into_os_string().into_string().ok().context("this program's path is not UTF-8")
}
