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
    let read = |(variable, name)| {
        let file = Some(home.join(name)).filter(|file| file.is_file() && !holds_no_login(file))?;
        Some((variable, registry_lines(&read_settings(&file)?)))
    };
    files.into_iter().filter_map(read).collect()
}

fn registry_lines(settings: &str) -> String {
    let mut is_kept = false;
    let is_needed = |line: &&str| {
        let key = line.trim_start().split(['=', ' ']).next().unwrap_or_default().trim_end_matches(':');
        // pip's lists go on in indented lines.
        let goes_on = is_kept && line.starts_with([' ', '\t']) && key.contains("://");
        is_kept = goes_on || key.ends_with("registry") || key.ends_with("index-url");
        is_kept || line.starts_with('[')
    };
    settings.lines().filter(is_needed).map(without_logins).collect::<Vec<_>>().join("\n")
}

fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    parts.next().into_iter().chain(parts.map(without_login)).collect::<Vec<_>>().join("://")
}

/// `rest` is what follows an address's scheme. A password may hold a slash, and an npm scope begins with `/@`.
fn without_login(rest: &str) -> &str {
    let address = rest.split(char::is_whitespace).next().unwrap_or_default();
    let authority = address.split('/').next().unwrap_or_default();
    let has_slash_in_password = !authority.contains('@')
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let ends_login = |at: &usize| has_slash_in_password || !address[..*at].ends_with('/');
    address.rmatch_indices('@').map(|(at, _)| at).find(ends_login).map_or(rest, |at| &rest[at + 1..])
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_login_and_nothing_else() {
        for (given, expected) in [
            ("https://a.org,https://u:p@corp,direct", "https://a.org,https://corp,direct"),
            ("registry=https://host:8080/npm/@acme", "registry=https://host:8080/npm/@acme"),
            ("https://u:p@host/npm/@acme", "https://host/npm/@acme"),
            ("https://u:a/b@c@host/ https://token@other", "https://host/ https://other"),
            ("https://u:ab/@host/", "https://host/"),
        ] {
            assert_eq!(without_logins(given), expected);
        }
    }

    #[test]
    fn each_way_to_write_an_index_is_kept() {
        let settings =
            "[global]\nindex-url: https://u:p@a\nextra-index-url =\n  https://u:p@b\nproxy =\n  https://c";
        assert_eq!(
            registry_lines(settings),
            "[global]\nindex-url: https://a\nextra-index-url =\n  https://b"
        );
    }
}
