//! Names hosts as grants do, and finds those that a project usually needs, so that one question covers them all.

use std::collections::BTreeSet;
use std::path::Path;

use super::remote::Remote;
use crate::action::authority::{PathPolicy, REGISTRY_SETTINGS};
use crate::action::git_config::GitConfig;
use crate::action::programs::Programs;
use crate::action::sandbox::variables::OF_REGISTRIES;
use crate::action::user_file;
use crate::base::config::Environment;
use crate::base::host::{LOCALHOST, name_in};

const MAX_PLACES: usize = 24;
const MAX_SETTINGS_BYTES: usize = 1 << 20;
/// The files by which a kind of project is known, and the hosts of its public registry.
const REGISTRIES: [(&[&str], &[&str]); 4] = [
    (&["Cargo.toml"], &["index.crates.io", "static.crates.io"]),
    (&["package.json"], &["registry.npmjs.org"]),
    (&["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"], &["pypi.org", "files.pythonhosted.org"]),
    (&["go.mod"], &["proxy.golang.org", "sum.golang.org"]),
];
/// The files in which a project can name another registry.
const PROJECT_SETTINGS: [&str; 7] = [
    ".npmrc",
    ".yarnrc.yml",
    ".cargo/config.toml",
    "pip.conf",
    "requirements.txt",
    "pyproject.toml",
    "uv.toml",
];

/// Returns the port, if `place` is on this machine.
pub fn local_port(place: &str) -> Option<u16> {
    place.strip_prefix(LOCALHOST)?.strip_prefix(':')?.parse().ok()
}

/// Returns the hosts of the project's registries. Blocks on disk I/O.
pub fn registries(policy: &PathPolicy, environment: &Environment) -> BTreeSet<String> {
    let is_used = |manifests: &[&str]| manifests.iter().any(|name| policy.workspace.join(name).exists());
    let public = REGISTRIES.iter().filter(|(manifests, _)| is_used(manifests)).flat_map(|(_, hosts)| *hosts);
    let in_home = REGISTRY_SETTINGS.iter().chain(&[".cargo/config.toml"]).map(|name| policy.home.join(name));
    let files = PROJECT_SETTINGS.iter().map(|name| policy.workspace.join(name)).chain(in_home);
    let mut lines: Vec<_> = files.flat_map(|file| registry_lines(&file)).collect();
    lines.extend(OF_REGISTRIES.iter().filter_map(|name| Some(environment.get(name)?.to_owned())));
    let words = lines.iter().flat_map(|line| line.split([' ', '"', '\'', '=', ',', '+']));
    let configured =
        words.filter(|word| word.starts_with("http")).filter(|word| word.contains("://")).filter_map(name_in);
    public.map(|host| (*host).to_owned()).chain(configured).take(MAX_PLACES).collect()
}

fn registry_lines(file: &Path) -> Vec<String> {
    let bytes = user_file::open(file)
        .and_then(|file| user_file::read_all(file, MAX_SETTINGS_BYTES))
        .unwrap_or_default();
    let names_registry = |line: &&str| {
        let key = line.split("http").next().unwrap_or_default().to_lowercase();
        !key.trim_start().starts_with(['#', ';'])
            && ["registry", "index", "-i ", "find-links"].iter().any(|it| key.contains(it))
    };
    String::from_utf8_lossy(&bytes).lines().filter(names_registry).map(str::to_owned).collect()
}

/// Returns the project's git remotes on other machines, and their hosts. Blocks on another process.
pub fn remotes(workspace: &Path, programs: &Programs) -> BTreeSet<String> {
    let places = |address: &str| match Remote::parse(address) {
        Some(Remote::Local(_)) => Vec::new(),
        Some(remote @ Remote::Ssh { .. }) => vec![remote.to_string()],
        Some(remote) => name_in(address).into_iter().chain([remote.to_string()]).collect(),
        None => name_in(address).filter(|_| address.starts_with("git://")).into_iter().collect(),
    };
    GitConfig::in_folder(workspace, programs).remote_urls().flat_map(places).take(MAX_PLACES).collect()
}
