//! Generates the files that are installed with the program. All of them come from the binary, so that a
//! package, `make install` and `init` cannot differ.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap_complete::Shell;
use include_dir::{Dir, include_dir};

use crate::action::surfaces::OUR_SHELL_MARK;
use crate::cli::command_line;

static QML: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/qml-bridge");
static DBUS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/dbus");
const NAME: &str = "souveraine";
const MODULE: &str = "Souveraine";
/// The program's path as it appears in the template files of the source tree.
const PACKAGED_PROGRAM: &str = "/usr/bin/souveraine";
pub const UNIT: &str = "souveraine.service";
pub const ACTIVATION: &str = "dbus-1/services/org.souveraine.Service1.service";

/// The path and contents of each file to install.
pub type Files = Vec<(PathBuf, String)>;

pub fn unit(program: &str) -> String {
    include_str!("../../../systemd/souveraine.service")
        .replace(PACKAGED_PROGRAM, &quoted(program).replace('%', "%%"))
}

pub fn activation(program: &str) -> String {
    include_str!("../../../dbus/org.souveraine.Service1.service").replace(PACKAGED_PROGRAM, &quoted(program))
}

/// Returns the shell's files. The first is the marker file, which lists the others.
pub fn shell(dir: &Path, program: &str) -> Files {
    let names: Vec<_> = qml(&QML, program).into_iter().map(|(path, _)| path.display().to_string()).collect();
    let mark = format!(
        "Souveraine replaces these files. Delete this one to keep your changes.\n{}\n",
        names.join("\n")
    );
    under_dir(dir, [(OUR_SHELL_MARK.into(), mark)].into_iter().chain(qml(&QML, program)))
}

/// Returns the QML module's files. `dir` must be on Qt's import path.
pub fn module(dir: &Path, program: &str) -> Files {
    under_dir(dir, qml(&QML, program).into_iter().filter(|(path, _)| path.starts_with(MODULE)))
}

/// Returns the D-Bus XML, the completions, the man pages and the AppArmor profile.
pub fn shared(share: &Path, program: &str) -> Result<Files> {
    let interfaces = DBUS.files().filter(|file| crate::base::disk::is_visible_with(file.path(), "xml"));
    let mut files: Files = interfaces
        .map(|file| {
            (
                Path::new("dbus-1/interfaces").join(file.path()),
                file.contents_utf8().unwrap_or_default().into(),
            )
        })
        .collect();
    for (shell, path) in [
        (Shell::Bash, "bash-completion/completions/souveraine"),
        (Shell::Zsh, "zsh/site-functions/_souveraine"),
        (Shell::Fish, "fish/vendor_completions.d/souveraine.fish"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command_line(), NAME, &mut script);
        files.push((path.into(), String::from_utf8(script)?));
    }
    let mut command = command_line().disable_help_subcommand(true);
    command.build();
    man_pages(&command, &mut files)?;
    let profile = include_str!("../../../packaging/apparmor").replace(PACKAGED_PROGRAM, &quoted(program));
    files.push(("souveraine/apparmor/souveraine".into(), profile));
    Ok(under_dir(share, files))
}

fn man_pages(command: &clap::Command, files: &mut Files) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let mut text = Vec::new();
    page.render(&mut text)?;
    files.push((Path::new("man/man1").join(page.get_filename()), String::from_utf8(text)?));
    command.get_subcommands().try_for_each(|command| man_pages(command, files))
}

fn qml(tree: &Dir<'_>, program: &str) -> Files {
    // Use the program's full path, since a compositor's PATH often lacks its folder.
    let program_line = format!("program: {}", serde_json::json!(program));
    let files = tree.files().map(|file| {
        (
            file.path().to_owned(),
            file.contents_utf8().unwrap_or_default().replace("program: \"souveraine\"", &program_line),
        )
    });
    files.chain(tree.dirs().flat_map(|dir| qml(dir, program))).collect()
}

fn under_dir(dir: &Path, files: impl IntoIterator<Item = (PathBuf, String)>) -> Files {
    files.into_iter().map(|(path, text)| (dir.join(path), text)).collect()
}

fn quoted(program: &str) -> String {
    format!("\"{}\"", program.replace('\\', "\\\\").replace('"', "\\\""))
}
