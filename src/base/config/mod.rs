//! Loads the settings: defaults, overridden by `config.toml`, overridden by environment variables.
//! `docs/configuration.md` lists them.

mod calendar;
mod edit;
mod environment;
mod fault;
mod file;
mod headers;
mod known;
mod mcp;
mod models;
mod policy;
mod project;
mod push;
mod remote;
mod schema;
mod secret;
mod small_file;
mod syntax;
mod values;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub use calendar::Calendar;
pub use edit::{set, set_table};
pub use environment::{Environment, is_secret_name};
use fault::Fault;
use file::{Parsed, Values};
pub use file::{is_valid, read_toml};
pub use headers::{Headers, is_secret_header, scheme_length};
pub use mcp::McpServer;
pub use models::{Hearing, Local, OutputLimitField, Prices, Provider, Replay, Speech, Spending, ToolCalls};
pub use policy::{MethodPattern, Policy, Verdict};
pub use project::{PROJECT_FILE, Project};
pub use push::Push;
pub use remote::{NO_REMOTE, Remote};
pub use schema::{Atmosphere, Body, Config, Scheme, SearchProvider, Server};
pub use secret::{SecretRef, examine_keyring};
use values::{Address, StockShell};
pub use values::{BaseUrl, Color};

use crate::base::folder::Folder;
use crate::base::text;

pub const STOCK_SHELL_PORT: u16 = 8484;
const DEFAULT_REMOTE: &str = "SOUVERAINE_DEFAULT_REMOTE";
const BODY_OFF: &str = "SOUVERAINE_BODY_OFF";

/// A setting that cannot be used. The text names the file, line and key, or the variable.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The effective config, with all paths made absolute, and the file and environment that it came from.
#[derive(Debug, Clone)]
pub struct Settings {
    pub config: Config,
    pub environment: Environment,
    pub file: PathBuf,
    pub folder: Folder,
    /// The errors in the file, and lesser problems such as unknown keys.
    pub warnings: Vec<String>,
    faults: Vec<Fault>,
    values: Values,
    /// The hash of the file as it was read, or `None` if there was none.
    digest: Option<String>,
}

fn digest_of(file: &Path) -> Option<String> {
    let bytes = file.is_file().then(|| std::fs::read(file))?.ok()?;
    Some(crate::base::disk::sha256_hex(&bytes))
}

impl Settings {
    /// An error in the file fails only what needs its key, except that the data folder must be known.
    pub fn load(environment: Environment) -> Result<Self, Error> {
        let file = environment.config_file()?;
        let digest = digest_of(&file);
        Self::resolve(file::read(&file)?, digest, environment)
    }

    /// Whether the file has changed since it was read. Blocks on disk I/O.
    pub fn is_stale(&self) -> bool {
        digest_of(&self.file) != self.digest
    }

    /// Like `load`, but a table with a new error keeps its present values where that is safe.
    pub fn load_again(&self) -> Result<Self, Error> {
        let digest = digest_of(&self.file);
        let mut parsed = file::read(&self.file)?;
        parsed.keep_old_tables(&self.values, &self.faults);
        Self::resolve(parsed, digest, self.environment.clone())
    }

    fn resolve(parsed: Parsed, digest: Option<String>, environment: Environment) -> Result<Self, Error> {
        let Parsed { mut config, values, faults, warnings, names_data_dir } = parsed;
        fault::restrict(&mut config, &faults);
        make_paths_absolute(&mut config, &environment)?;
        apply_variables(&mut config, &environment)?;
        // In another folder, the service would begin again with a new agent.
        let hides_data_dir =
            |it: &&Fault| it.affects(&["server", "data_dir"]) && (names_data_dir || it.key.len() > 1);
        if let Some(fault) = faults.iter().find(hides_data_dir).filter(|_| config.server.data_dir.is_none()) {
            return Err(Error(fault.message.clone()));
        }
        let folder = Folder::new(environment.data_dir()?, config.server.data_dir.clone());
        let warnings = faults.iter().map(Fault::to_string).chain(warnings).collect();
        let file = environment.config_file()?;
        let settings = Self { config, environment, file, folder, warnings, faults, values, digest };
        for secret in settings.secrets() {
            secret.mask_if_cheap(&settings.environment);
        }
        Ok(settings)
    }

    /// Returns the file's first error, if it has any.
    pub fn first_error(&self) -> Option<Error> {
        self.faults.first().map(|fault| Error(fault.to_string()))
    }

    /// Checks the names in `body.off`, since a typo would silently leave a source on. After an error, all of the
    /// `known` sources are off but the `essential` ones. Only the body has these names.
    pub fn check_sources(mut self, known: &[&str], essential: &[&str]) -> Result<Self, Error> {
        let is_known = |name: &&String| known.iter().any(|it| name.trim().eq_ignore_ascii_case(it));
        let unknown = self.config.body.off.iter().find(|name| !is_known(name));
        let expected = |name| format!("expected one of {}, not {name:?}", text::list(known));
        if self.environment.get(BODY_OFF).is_some() {
            return match unknown {
                Some(name) => Err(Error(format!("{BODY_OFF}: {}", expected(name)))),
                None => Ok(self),
            };
        }
        if let Some(name) = unknown {
            let place = file::location_of(&self.file, &format!("{name:?}"));
            let fault = Fault::new(&["body", "off"], Error(format!("{place}: body.off: {}", expected(name))));
            self.warnings.push(fault.to_string());
            self.faults.push(fault);
        }
        if self.require(&["body", "off"]).is_err() {
            let others = known.iter().filter(|name| !essential.contains(name));
            self.config.body.off.extend(others.map(|name| (*name).to_owned()));
        }
        Ok(self)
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
    if let Some(remote) = environment.get(DEFAULT_REMOTE) {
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
