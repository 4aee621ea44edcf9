//! Reads git's settings with git itself, and knows which of them cannot run a program.

use std::path::Path;

use super::programs::Programs;

/// Settings in the order in which git read them. A key's section and name are in lower case.
#[derive(Default)]
pub struct GitConfig(pub Vec<(String, String)>);

/// The harmless settings, as a section and its names. No names means all. This lists what is allowed, since
/// git keeps gaining settings that run programs.
#[rustfmt::skip]
const HARMLESS: &[(&str, &[&str])] = &[
    ("advice", &[]), ("branch", &[]), ("color", &[]), ("extensions", &[]), ("index", &[]), ("log", &[]),
    ("rebase", &[]), ("rerere", &[]), ("status", &[]), ("pack", &[]),
    ("core", &["repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "autocrlf", "eol",
        "safecrlf", "symlinks", "quotepath", "sparsecheckout", "sparsecheckoutcone", "whitespace", "abbrev"]),
    ("user", &["name", "email"]),
    ("remote", &["url", "pushurl", "fetch", "push", "tagopt", "prune", "promisor", "partialclonefilter", "pushdefault"]),
    ("submodule", &["url", "active", "branch", "recurse"]),
    ("pull", &["rebase", "ff"]), ("push", &["default", "autosetupremote", "followtags"]), ("fetch", &["prune"]),
    ("merge", &["ff", "conflictstyle"]), ("diff", &["algorithm", "renames"]), ("init", &["defaultbranch"]),
    ("commit", &["gpgsign", "verbose"]), ("tag", &["gpgsign", "sort"]), ("gc", &["auto"]),
    ("lfs", &["repositoryformatversion"]),
];

pub fn is_harmless(key: &str, value: &str) -> bool {
    let (Some((section, _)), Some((_, name))) = (key.split_once('.'), key.rsplit_once('.')) else {
        return false;
    };
    // An address such as `ext::COMMAND` names a program.
    let names_helper = value.split_once("::").is_some_and(|(scheme, _)| !scheme.contains('['));
    let is_listed =
        |(known, names): &(&str, &[&str])| *known == section && (names.is_empty() || names.contains(&name));
    !names_helper && HARMLESS.iter().any(is_listed)
}

/// Git would wait for ever on a file that is a pipe.
fn git(programs: &Programs) -> std::process::Command {
    let mut command = programs.command("timeout");
    command.args(["10", "git"]);
    command
}

impl GitConfig {
    /// Returns the settings that hold in `dir`. Blocks on another process.
    pub fn in_folder(dir: &Path, programs: &Programs) -> Self {
        Self::read(git(programs).current_dir(dir).arg("config")).unwrap_or_default()
    }

    /// Returns the settings of one file, without those that it includes. Blocks on another process.
    pub fn of_file(file: &Path, programs: &Programs) -> Option<Self> {
        Self::read(git(programs).current_dir("/").args(["config", "--no-includes", "--file"]).arg(file))
    }

    fn read(git: &mut std::process::Command) -> Option<Self> {
        let output = git.args(["--list", "--null"]).output().ok().filter(|output| output.status.success())?;
        let text = String::from_utf8_lossy(&output.stdout);
        let settings =
            text.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Some(Self(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(found, _)| found == key).map(|(_, value)| value.as_str())
    }

    /// Returns the addresses from which the remotes fetch.
    pub fn remote_urls(&self) -> impl Iterator<Item = &str> {
        let is_url = |key: &str| key.starts_with("remote.") && key.rsplit('.').next() == Some("url");
        self.0.iter().filter(move |(key, _)| is_url(key)).map(|(_, url)| url.as_str())
    }
}
