//! The `install` and `uninstall` commands, which manage the program's support files under a prefix or in the
//! user's home. Neither touches the data folder.

mod files;
pub mod home;
pub mod systemd;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use files::Files;
use serde_json::json;

use super::output::{self, Output};
use crate::base::config::Environment;
use crate::base::disk::{self, At};

const SHELL: &str = "share/souveraine/shell";

#[derive(clap::Args)]
pub struct Options {
    /// The prefix of an installation for all users, such as /usr/local; the default is your home
    #[arg(long, value_name = "FOLDER")]
    prefix: Option<PathBuf>,
    /// A staging folder to put before every path
    #[arg(long, value_name = "FOLDER", requires = "prefix")]
    destdir: Option<PathBuf>,
    /// Where Qt looks for QML modules, if not in PREFIX/lib/qt6/qml
    #[arg(long, value_name = "FOLDER", requires = "prefix")]
    qml_dir: Option<PathBuf>,
}

pub fn install(environment: &Environment, options: &Options, output: Output) -> Result<()> {
    let Some(prefix) = &options.prefix else {
        home::install(environment)?;
        return output.show(&json!({}), |_| "The shell, completions and man pages are in your home. `souveraine init` enables the service.".into());
    };
    for (path, text) in options.files(prefix)? {
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        fs::write(&path, text)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)))
            .at(&path)?;
    }
    if let Some(link) = options.link(environment).filter(|link| link.symlink_metadata().is_err()) {
        let linked = link
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| std::os::unix::fs::symlink(prefix.join(SHELL), &link));
        if let Err(error) = linked.at(&link) {
            output::note(&format!("`qs -c souveraine` works only after `souveraine init`: {error}"));
        }
    }
    output.show(&json!({"prefix": prefix}), |_| format!("Installed in {}.", options.staged(prefix).display()))
}

pub fn uninstall(environment: &Environment, options: &Options, output: Output) -> Result<()> {
    if let Some(prefix) = &options.prefix {
        remove(&options.files(prefix)?)?;
        if let Some(link) =
            options.link(environment).filter(|link| link.read_link().is_ok_and(|to| to == prefix.join(SHELL)))
        {
            fs::remove_file(&link).at(&link)?;
        }
    } else {
        systemd::disable(environment)?;
        home::uninstall(environment)?;
    }
    output.show(&json!({}), |_| "Removed. Agents, their memory and the config stay where they are.".into())
}

impl Options {
    fn files(&self, prefix: &Path) -> Result<Files> {
        ensure!(prefix.is_absolute(), "the prefix must be an absolute path");
        let program = prefix.join("bin/souveraine");
        let share = prefix.join("share");
        let program = program.to_str().context("the prefix is not UTF-8")?;
        let service = vec![
            (prefix.join("lib/systemd/user").join(files::UNIT), files::unit(program)),
            (share.join(files::ACTIVATION), files::activation(program)),
        ];
        let module =
            files::module(&self.qml_dir.clone().unwrap_or_else(|| prefix.join("lib/qt6/qml")), program);
        let all =
            [service, module, files::shell(&prefix.join(SHELL), program), files::shared(&share, program)?];
        Ok(all.into_iter().flatten().map(|(path, text)| (self.staged(&path), text)).collect())
    }

    fn staged(&self, path: &Path) -> PathBuf {
        self.destdir
            .as_ref()
            .map_or_else(|| path.to_owned(), |stage| stage.join(path.strip_prefix("/").unwrap_or(path)))
    }

    /// Returns the path of the symlink that lets `qs -c souveraine` find the shell. A package must not
    /// contain it, since another program's shell may have that name.
    fn link(&self, environment: &Environment) -> Option<PathBuf> {
        environment.shell_places().into_iter().skip(1).last().filter(|_| self.destdir.is_none())
    }
}

/// Removes the files, and any of our folders that this leaves empty.
fn remove(files: &Files) -> Result<()> {
    for (path, _) in files.iter().rev() {
        disk::optional(fs::remove_file(path)).at(path)?;
        let is_ours = |dir: &&Path| dir.iter().any(|part| part.eq_ignore_ascii_case("souveraine"));
        let _ = path.ancestors().skip(1).take_while(is_ours).try_for_each(fs::remove_dir);
    }
    Ok(())
}
