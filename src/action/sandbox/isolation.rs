//! Finds out how much of the sandbox works here.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use super::{Sandbox, mounts, sockets};
use crate::action::changes::ChangeSet;
use crate::action::programs::{ISOLATED, Programs};
use crate::base::config::Settings;
use crate::base::folder::Folder;
use crate::base::protocol::{Dependency, Health};
use crate::base::sync::{Locked, blocking};
use crate::base::text;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    /// The command's changes go to an overlay, and can be undone.
    Overlay,
    /// The command is in the sandbox, but changes the real files.
    Direct,
    None,
}

impl Sandbox {
    /// Returns the isolation that a command gets when it may write to `folders`.
    pub async fn isolation(&self, folders: &[PathBuf], settings: &Settings) -> Isolation {
        if folders.iter().all(|folder| self.tested_folders.locked().contains(folder)) {
            return Isolation::Overlay;
        }
        let environment = settings.environment.clone();
        let writable = folders.to_vec();
        let programs = blocking(move || Programs::new(&environment, &writable)).await;
        if probe_overlay(folders, &settings.folder, &programs).await.is_ok() {
            self.tested_folders.locked().extend(folders.iter().cloned());
            Isolation::Overlay
        } else if probe(Vec::new(), &programs).await.is_ok() {
            Isolation::Direct
        } else {
            Isolation::None
        }
    }
}

/// Tests the sandbox, and then the undo of commands, for `doctor`.
pub async fn examine(settings: &Settings) -> Vec<Dependency> {
    let programs = Programs::new(&settings.environment, &[]);
    if let Err(error) = probe(Vec::new(), &programs).await {
        return vec![without_bubblewrap(&error)];
    }
    let detail = if sockets::can_tell_apart() {
        "bubblewrap works"
    } else {
        "bubblewrap works; commands get no Unix sockets, since this kernel lacks Landlock 9 and forbids ptrace"
    };
    let undo = async {
        let folder = blocking(tempfile::tempdir).await?;
        probe_overlay(&[folder.path().to_owned()], &settings.folder, &programs).await
    };
    let undo = match undo.await {
        Ok(()) => Dependency::new("undo", Health::Live, "a command's changes can be undone"),
        Err(error) => Dependency::new("undo", Health::Absent, format!("commands get no overlay: {error}"))
            .fixed_by(
                "That needs bubblewrap 0.11, Linux 5.11, and a data folder on a local file system. \
             Until then, each command needs your consent, and cannot be undone.",
            ),
    };
    vec![Dependency::new("sandbox", Health::Live, detail), undo]
}

fn without_bubblewrap(error: &io::Error) -> Dependency {
    if error.kind() == io::ErrorKind::Other {
        return Dependency::new("sandbox", Health::Refused, error.to_string()).fixed_by(
            "Allow bubblewrap user namespaces; on Ubuntu, with the profile in share/souveraine/apparmor. \
             Until then, each command needs your consent.",
        );
    }
    Dependency::new("sandbox", Health::Absent, format!("bubblewrap does not run: {error}"))
        .fixed_by("Install bubblewrap. Until then, each command needs your consent.")
}

async fn probe_overlay(folders: &[PathBuf], data: &Folder, programs: &Programs) -> io::Result<()> {
    let folders = folders.to_vec();
    let data = data.clone();
    let prepare = move || {
        // The sandbox knows only the user's own ids, so its overlay cannot copy a file that has others.
        let own_ids = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        if folders.iter().any(|folder| folder.metadata().is_ok_and(|it| (it.uid(), it.gid()) != own_ids)) {
            return Err(io::Error::other("the folder belongs to another user or group"));
        }
        let set = ChangeSet::create(&data)?;
        set.add_layers(&folders).map(|layers| (layers, set))
    };
    let (layers, set) = blocking(prepare).await?;
    let result = probe(layers.iter().flat_map(mounts::overlay).collect(), programs).await;
    blocking(move || drop(set)).await;
    result
}

async fn probe(mounts: Vec<OsString>, programs: &Programs) -> io::Result<()> {
    let mut command = tokio::process::Command::from(programs.bare_command("bwrap"));
    command.args(ISOLATED).args(mounts::ROOT).args(mounts).args(["--", "true"]).kill_on_drop(true);
    let output = tokio::time::timeout(PROBE_TIMEOUT, command.output()).await??;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(text::headline(&String::from_utf8_lossy(&output.stderr), 200)))
}
