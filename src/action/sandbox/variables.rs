//! The environment variables of a command. It gets only those on a list, and so no key and no bus address.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use super::Sandbox;
use crate::action::authority::{holds_no_login, read_settings};
use crate::base::config::Environment;

/// The variables of the terminal in which the user began a turn.
pub type Variables = BTreeMap<String, String>;

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(5);
/// A login shell may print a greeting, so its answer comes after this mark.
const MARK: &str = "souveraine-path:";

const OF_ACCOUNT: [&str; 3] = ["HOME", "USER", "LOGNAME"];
#[rustfmt::skip]
const OF_TOOLS: &[&str] = &[
    "PATH", "LANG", "LC_ALL", "TZ",
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOPATH", "JAVA_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
];
pub const OF_REGISTRIES: [&str; 7] = [
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "npm_config_registry",
    "NPM_CONFIG_REGISTRY",
    "GOPROXY",
];
pub const OF_PROXY: [&str; 8] = [
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
];
/// The broker uses these, and the command does not get them.
const OF_BROKER: [&str; 2] = ["SSH_AUTH_SOCK", "GIT_SSH_COMMAND"];

fn from_terminal() -> impl Iterator<Item = &'static str> {
    OF_TOOLS.iter().copied().chain(OF_REGISTRIES).chain(OF_PROXY).chain(OF_BROKER)
}

/// Returns the variables of this process that a command's sandbox has a use for.
pub fn of_terminal() -> Variables {
    from_terminal().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))).collect()
}

/// Returns what a command inherits from `environment`.
pub fn inherited(environment: &Environment, has_network: bool) -> Variables {
    let get = |name: &str| Some((name.to_owned(), environment.get(name)?.to_owned()));
    let mut variables: Variables = OF_ACCOUNT.iter().chain(OF_TOOLS).filter_map(|name| get(name)).collect();
    variables.extend(
        OF_REGISTRIES.into_iter().filter_map(get).map(|(name, address)| (name, without_logins(&address))),
    );
    variables.extend(OF_PROXY.into_iter().filter(|_| has_network).filter_map(get));
    variables.extend([("PATH".into(), environment.search_path()), ("TERM".into(), "dumb".into())]);
    variables
}

/// Returns the registries that the user's hidden settings name, each with the variable that points a tool at
/// them. Without this, a tool would look for a private package in the public registry. Blocks on disk I/O.
pub fn registries_without_logins(home: &Path) -> Vec<(&'static str, String)> {
    let files = [
        ("NPM_CONFIG_USERCONFIG", ".npmrc"),
        ("PIP_CONFIG_FILE", ".pip/pip.conf"),
        ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ];
    let is_needed = |line: &&str| {
        let key = line.split(['=', ' ']).next().unwrap_or_default();
        line.starts_with('[') || key.ends_with("registry") || key.ends_with("index-url")
    };
    let read = |(variable, name)| {
        let file = Some(home.join(name)).filter(|file| file.is_file() && !holds_no_login(file))?;
        let lines: Vec<_> = read_settings(&file)?.lines().filter(is_needed).map(without_logins).collect();
        Some((variable, lines.join("\n")))
    };
    files.into_iter().filter_map(read).collect()
}

fn without_logins(text: &str) -> String {
    let strip = |word: &str| match word.split_once("://").zip(word.rsplit_once('@')) {
        Some(((start, _), (_, end))) if start.len() + end.len() < word.len() => format!("{start}://{end}"),
        _ => word.to_owned(),
    };
    text.split(' ').map(strip).collect::<Vec<_>>().join(" ")
}

impl Sandbox {
    /// Returns the service's environment with the terminal's variables. Without a terminal, `PATH` is that of
    /// the user's login shell, since systemd gives a service a short one.
    pub async fn environment(&self, of_service: &Environment, of_terminal: &Variables) -> Environment {
        let mut environment = of_service.clone();
        for (name, value) in from_terminal().filter_map(|name| Some((name, of_terminal.get(name)?))) {
            environment.set(name, value);
        }
        if !of_terminal.contains_key("PATH")
            && let Some(path) = self.login_path.get_or_init(|| login_path(of_service)).await
        {
            environment.set("PATH", path);
        }
        environment
    }
}

async fn login_path(environment: &Environment) -> Option<String> {
    // The shell is interactive, since tools such as nvm set `PATH` only in `.bashrc`. It gets a session of its
    // own, so that it cannot take over a terminal.
    let mut shell = environment.command("setsid");
    shell.args([environment.get("SHELL")?, "-l", "-i", "-c", &format!("printf {MARK}; printenv PATH")]);
    shell.current_dir(environment.home().ok()?).stdin(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(LOGIN_SHELL_TIMEOUT, shell.output()).await.ok()?.ok()?;
    let output = String::from_utf8(output.stdout).ok()?;
    Some(output.rsplit_once(MARK)?.1.lines().next()?.to_owned()).filter(|path| !path.is_empty())
}
