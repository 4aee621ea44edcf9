//! Loads the settings: defaults, overridden by `config.toml`, overridden by environment variables.
//! `docs/configuration.md` lists them.

mod calendar;
mod edit;
mod file;
mod headers;
mod mcp;
mod models;
mod policy;
mod project;
mod push;
mod remote;
mod schema;
mod secret;
mod small_file;
mod values;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use calendar::Calendar;
pub use edit::{set, set_table};
pub use file::{is_valid, read_toml};
pub use headers::{Headers, is_secret_header, scheme_length};
pub use mcp::McpServer;
pub use models::{Hearing, Local, OutputLimitField, Prices, Provider, Replay, Speech, Spending, ToolCalls};
pub use policy::{MethodPattern, Policy, Verdict};
pub use project::{PROJECT_FILE, Project};
pub use push::Push;
pub use remote::{NO_REMOTE, Remote};
pub use schema::{Atmosphere, Body, Config, Scheme, SearchProvider, Server, WebSearch};
pub use secret::{SecretRef, examine_keyring};
use values::{Address, StockShell};
pub use values::{BaseUrl, Color};

use crate::base::folder::Folder;
use crate::base::mask::Mask;
use crate::base::text;

pub const STOCK_SHELL_PORT: u16 = 8484;
const BODY_OFF: &str = "SOUVERAINE_BODY_OFF";

/// A setting that cannot be used. The text names the file, line and key, or the variable.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A process's environment variables. Empty ones count as unset.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    mask: Mask,
    /// Whether these are the variables of the service, which differ from those of the user's terminal.
    is_of_service: bool,
}

impl Environment {
    pub fn of_process() -> Self {
        let pairs = std::env::vars_os();
        pairs
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    #[must_use]
    pub fn of_service(self) -> Self {
        Self { is_of_service: true, ..self }
    }

    /// Returns a variable's value, or else says where it is not set.
    fn require(&self, name: &str) -> Result<&str, String> {
        self.get(name).ok_or_else(|| {
            if !self.is_of_service {
                return format!("{name} is not set in this command's environment");
            }
            format!(
                "{name} is not set in the service's environment, which lacks what a terminal exports. \
                 Set it in ~/.config/environment.d and log in again, or give the key itself to `souveraine init`"
            )
        })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Overrides a variable, so that a command-line flag takes precedence over it.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
    }

    /// Returns the mask, which hides the values of key-like variables and every secret resolved so far.
    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    pub fn home(&self) -> Result<PathBuf, Error> {
        let home = self.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        home.ok_or_else(|| Error("HOME is not set".into()))
    }

    /// Expands `~`. A relative path starts at `base`.
    pub fn expand(&self, path: &Path, base: &Path) -> Result<PathBuf, Error> {
        match path.strip_prefix("~") {
            Ok(rest) => Ok(self.home()?.join(rest)),
            Err(_) => Ok(base.join(path)),
        }
    }

    /// Expands `~` in an argument as a shell would, and also after the `=` of an option.
    pub fn expand_text(&self, text: &str) -> String {
        let option_end = text.find('=').filter(|_| text.starts_with('-')).map_or(0, |sign| sign + 1);
        let (option, value) = text.split_at(option_end);
        match value
            .strip_prefix('~')
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .zip(self.home().ok())
        {
            Some((rest, home)) => format!("{option}{}{rest}", home.to_string_lossy().trim_end_matches('/')),
            None => text.to_owned(),
        }
    }

    /// Returns the path in the variable `name`, made absolute.
    pub fn path(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let path = std::path::absolute(self.expand(value.as_ref(), "".as_ref())?);
        path.map(Some).map_err(|error| Error(format!("{name}: {error}")))
    }

    /// Returns the XDG base directory in `variable`, or else `default` under the home folder.
    pub fn xdg(&self, variable: &str, default: &str) -> Result<PathBuf, Error> {
        self.path(variable)?.map_or_else(|| Ok(self.home()?.join(default)), Ok)
    }

    /// Returns the folders that `qs -c souveraine` searches, in order: the user's, then the system's.
    pub fn shell_places(&self) -> Vec<PathBuf> {
        let system = std::env::split_paths(self.get("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg"));
        let all = [self.xdg("XDG_CONFIG_HOME", ".config").unwrap_or_default()].into_iter().chain(system);
        all.map(|dir| dir.join("quickshell/souveraine")).collect()
    }

    /// Whether `qs -c souveraine` would start the stock SouveraineOS shell, not ours or a copy of ours.
    pub fn has_stock_shell(&self) -> bool {
        let shell = self.shell_places().into_iter().find(|dir| dir.exists());
        shell.is_some_and(|dir| dir.join("shell.qml").exists() && !dir.join("Souveraine/Bridge.qml").exists())
    }

    /// Returns `PATH` plus the user's `bin` folders, which a login adds but a service does not get.
    pub fn search_path(&self) -> String {
        let home = self.home().unwrap_or_default();
        format!(
            "{}:{1}/.local/bin:{1}/.cargo/bin",
            self.get("PATH").unwrap_or("/usr/bin:/bin"),
            home.display()
        )
    }

    /// Returns the folders of `search_path` from which the service takes the programs that it runs outside the
    /// sandbox. A project's own folders are left out, since commands install into them. A change in any of the
    /// others needs consent, even in a workspace.
    pub fn program_dirs(&self) -> Vec<PathBuf> {
        let is_of_project = |dir: &Path| {
            dir.ends_with("node_modules/.bin")
                || self.get("VIRTUAL_ENV").is_some_and(|it| dir.starts_with(it))
        };
        std::env::split_paths(&self.search_path())
            .filter(|dir| dir.is_absolute() && !is_of_project(dir))
            .collect()
    }

    /// Returns `program_dirs` as a value for `PATH`.
    pub fn program_path(&self) -> String {
        self.program_dirs().iter().map(|dir| dir.to_string_lossy()).collect::<Vec<_>>().join(":")
    }

    /// Returns a command that looks for `program`, and for what that runs, in `program_dirs`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(program);
        command.env("PATH", self.program_path());
        command
    }

    /// Finds an executable by its name in `program_dirs`, or by its absolute path.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let can_run = |file: &PathBuf| {
            file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        self.program_dirs().iter().map(|dir| dir.join(name)).find(can_run)
    }

    /// Returns the locale of messages, such as `de_AT.UTF-8`, unless it is the untranslated one.
    fn locale(&self) -> Option<&str> {
        let locale = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(|name| self.get(name));
        locale.filter(|locale| !matches!(locale.split('.').next(), Some("C" | "POSIX")))
    }

    /// Returns the code of the user's language, such as `de`.
    pub fn language(&self) -> &str {
        self.locale().and_then(|locale| locale.split(['_', '.', '@']).next()).unwrap_or("en")
    }

    /// Returns the locales to look a translation up by, best first: `sr_RS@latin`, `sr@latin`, `sr_RS`, `sr`.
    pub fn locales(&self) -> Vec<String> {
        let wanted = self.get("LANGUAGE").or(self.locale()).unwrap_or_default();
        let variants = |locale: &str| {
            let (name, modifier) = locale.split_at(locale.find('@').unwrap_or(locale.len()));
            let name = name.split('.').next().unwrap_or_default();
            let language = name.split('_').next().unwrap_or_default();
            [format!("{name}{modifier}"), format!("{language}{modifier}"), name.into(), language.into()]
        };
        wanted.split(':').filter(|locale| !locale.is_empty()).flat_map(variants).collect()
    }

    pub fn data_dir(&self) -> Result<PathBuf, Error> {
        self.path("SOUVERAINE_DATA_DIR")?.map_or_else(|| Ok(self.home()?.join(".souveraine")), Ok)
    }

    pub fn config_dir(&self) -> Result<PathBuf, Error> {
        self.path("SOUVERAINE_CONFIG_DIR")?.map_or_else(|| self.data_dir(), Ok)
    }

    pub fn config_file(&self) -> Result<PathBuf, Error> {
        Ok(self.config_dir()?.join("config.toml"))
    }

    fn parse<T: TryFrom<String, Error = String>>(&self, name: &str) -> Result<Option<T>, Error> {
        let parsed = self.get(name).map(|value| T::try_from(value.to_owned()));
        parsed.transpose().map_err(|why| Error(format!("{name}: {why}")))
    }
}

pub fn is_secret_name(variable: &str) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "_PAT"].iter().any(|end| variable.ends_with(end))
}

impl<T: Into<String>> FromIterator<(T, T)> for Environment {
    fn from_iter<I: IntoIterator<Item = (T, T)>>(pairs: I) -> Self {
        let variables: BTreeMap<String, String> =
            pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let mask = Mask::default();
        for (_, value) in variables.iter().filter(|(name, _)| is_secret_name(name)) {
            mask.learn(value);
        }
        Self { variables, mask, is_of_service: false }
    }
}

/// The effective config, with all paths made absolute, and the file and environment that it came from.
#[derive(Debug, Clone)]
pub struct Settings {
    pub config: Config,
    pub environment: Environment,
    pub file: PathBuf,
    pub folder: Folder,
    /// Non-fatal problems, such as unknown keys.
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn load(environment: Environment) -> Result<Self, Error> {
        let file = environment.config_file()?;
        let (mut config, warnings) = file::read(&file)?;
        make_paths_absolute(&mut config, &environment)?;
        apply_variables(&mut config, &environment)?;
        let folder = Folder::new(environment.data_dir()?, config.server.data_dir.clone());
        let settings = Self { config, environment, file, folder, warnings };
        for secret in settings.secrets() {
            secret.mask_if_cheap(&settings.environment);
        }
        Ok(settings)
    }

    /// Rejects unknown names in `body.off`, since a typo would silently leave a source on. The caller passes
    /// the `known` names, which only the body has.
    pub fn check_sources(self, known: &[&str]) -> Result<Self, Error> {
        let is_known = |name: &&String| known.iter().any(|it| name.trim().eq_ignore_ascii_case(it));
        let Some(name) = self.config.body.off.iter().find(|name| !is_known(name)) else { return Ok(self) };
        let place = match self.environment.get(BODY_OFF) {
            Some(_) => BODY_OFF.to_owned(),
            None => format!("{}: body.off", self.file.display()),
        };
        Err(Error(format!("{place}: expected one of {}, not {name:?}", text::list(known))))
    }

    /// Returns the files that hold secrets: those that the config refers to, `keys` and `remotes.toml`.
    pub fn key_files(&self) -> Vec<PathBuf> {
        let named = self.secrets().filter_map(|secret| secret.file(&self.environment));
        named.chain([self.file.with_file_name("keys"), self.remotes_file()]).collect()
    }

    fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let providers = self.config.providers.values().chain([&self.config.bifrost]);
        providers
            .flat_map(|it| [&it.api_key, &it.virtual_key].into_iter().chain(it.headers.secrets()))
            .chain([&self.config.client.api_key, &self.config.web_search.api_key])
            .chain([&self.config.push.url, &self.config.push.token])
            .chain(self.config.mcp.values().flat_map(McpServer::secrets))
            .chain(self.config.calendars.values().flat_map(|it| [&it.url, &it.password]))
    }

    /// Returns the address on which to listen for the stock shell, if any. Blocks on disk I/O.
    pub fn stock_shell_address(&self) -> Option<SocketAddr> {
        match self.config.server.stock_shell {
            StockShell::At(address) => Some(address.0),
            StockShell::Auto if self.environment.has_stock_shell() => {
                Some(Address::loopback(STOCK_SHELL_PORT).0)
            }
            StockShell::Auto | StockShell::Off => None,
        }
    }

    pub fn log_dir(&self) -> PathBuf {
        let chosen = self.config.logging.path.clone();
        chosen.unwrap_or_else(|| self.folder.root().join("logs"))
    }
}

/// Resolves the config's relative paths against the config folder, not the working directory.
fn make_paths_absolute(config: &mut Config, environment: &Environment) -> Result<(), Error> {
    let base = environment.config_dir()?;
    let paths = [
        &mut config.server.data_dir,
        &mut config.logging.path,
        &mut config.local.server,
        &mut config.local.chat_template,
    ];
    let calendars = config.calendars.values_mut().map(|calendar| &mut calendar.path);
    for path in paths.into_iter().chain(calendars).flatten().chain(&mut config.recall.folders) {
        *path = environment.expand(path, &base)?;
    }
    Ok(())
}

fn apply_variables(config: &mut Config, environment: &Environment) -> Result<(), Error> {
    if let Some(level) = environment.parse("SOUVERAINE_LOG_LEVEL")? {
        config.logging.level = level;
    }
    if let Some(bind) = environment.parse("SOUVERAINE_SERVER_BIND")? {
        config.server.bind = bind;
    }
    if let Some(place) = environment.parse("SOUVERAINE_STOCK_SHELL")? {
        config.server.stock_shell = place;
    }
    if let Some(dir) = environment.path("SOUVERAINE_SERVER_DATA")? {
        config.server.data_dir = Some(dir);
    }
    if let Some(remote) = environment.get("SOUVERAINE_DEFAULT_REMOTE") {
        remote.clone_into(&mut config.client.default_remote);
    }
    config.client.remote_url = environment.parse("SOUVERAINE_REMOTE_URL")?;
    config.client.api_key = environment.parse("SOUVERAINE_API_KEY")?.unwrap_or_default();
    if let Some(names) = environment.get(BODY_OFF) {
        config.body.off = names.split(',').map(str::to_owned).collect();
    }
    if let Some(urls) = environment.get("SOUVERAINE_PROBE") {
        let urls = urls.split(',').map(str::trim).filter(|url| !["", "none"].contains(url));
        let urls = urls.map(|url| BaseUrl::try_from(url.to_owned())).collect::<Result<_, _>>();
        config.init.probe = urls.map_err(|why| Error(format!("SOUVERAINE_PROBE: {why}")))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests;
