//! The process's environment variables, and the paths and programs that follow from them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Error;
use crate::base::mask::Mask;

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
    pub(super) fn require(&self, name: &str) -> Result<&str, String> {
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

    pub(super) fn parse<T: TryFrom<String, Error = String>>(&self, name: &str) -> Result<Option<T>, Error> {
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
