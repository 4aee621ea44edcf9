//! Surfaces made from TOML files, whose methods are fixed argument lists.

mod output;
mod run;
mod words;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};
use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::inverse::Reference;
use super::manifest::{Format, Reading};
use super::provider::{Admission, Provider, ProviderError, Reply};
use super::{Manifest, Surface};
use crate::base::config::{self, Environment, Settings};
use crate::base::disk;
use crate::base::protocol::{Refusal, RefusalCode};

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/action/surfaces/command/bundled");

/// The marker file in the folder of a shell that Souveraine installed.
pub const OUR_SHELL_MARK: &str = ".written-by-souveraine";
const MAX_BYTES: u64 = 64 * 1024;

struct Commands {
    manifest: Manifest,
    settings: Arc<Settings>,
}

/// Why a manifest file, or the folder of them, was rejected.
pub struct Fault {
    /// The surface that the file's name stands for.
    pub surface: Option<String>,
    pub message: String,
}

/// Returns the surfaces whose programs are installed, and the errors in the owner's other files.
/// Blocks on disk I/O.
pub fn load(settings: &Arc<Settings>, is_taken: impl Fn(&str) -> bool) -> (Vec<Surface>, Vec<Fault>) {
    let commands = |manifest| Commands { manifest, settings: settings.clone() };
    let mut custom = Vec::<Commands>::new();
    let mut faults = Vec::new();
    let files = disk::children(&settings.folder.surfaces())
        .inspect_err(|error| faults.push(Fault { surface: None, message: error.to_string() }));
    for file in files.unwrap_or_default().iter().filter(|file| disk::is_visible_with(file, "toml")) {
        let checked = read(file).map(commands).and_then(|commands| {
            let name = &commands.manifest.surface;
            if is_taken(name) || custom.iter().any(|it| it.is_named(name)) {
                return Err(format!("{}: the name {name} is taken", file.display()));
            }
            if let Some(program) = commands.missing_program() {
                return Err(format!("{}: {program} is not installed", file.display()));
            }
            Ok(commands)
        });
        match checked {
            Ok(commands) => custom.push(commands),
            Err(message) => {
                let surface = file.file_stem().map(|stem| stem.to_string_lossy().into_owned());
                faults.push(Fault { surface, message });
            }
        }
    }
    // A broken file also hides the bundled surface of its name, since it may have been meant to be stricter.
    let broken = faults.iter().filter_map(|fault| fault.surface.clone());
    let hidden: Vec<_> = custom.iter().map(|it| it.manifest.surface.clone()).chain(broken).collect();
    let is_offered = |candidate: &Commands| {
        !hidden.iter().any(|name| candidate.is_named(name)) && candidate.missing_program().is_none()
    };
    let all = bundled(&settings.environment).map(commands).filter(is_offered).chain(custom);
    (all.map(|it| Surface::without_owner(it.manifest.clone(), Box::new(it))).collect(), faults)
}

/// Returns the bundled manifests. Those for the stock SouveraineOS shell are left out if our shell is
/// installed, since ours has the same name but none of the stock shell's IPC targets.
fn bundled(environment: &Environment) -> impl Iterator<Item = Manifest> {
    let shell = environment.shell_places().into_iter().find(|dir| dir.exists());
    let is_ours = shell.is_some_and(|dir| dir.join(OUR_SHELL_MARK).exists());
    let files =
        BUNDLED.files().filter(move |file| !(is_ours && file.path().to_string_lossy().starts_with("stock-")));
    // A test checks that each bundled manifest is valid.
    files.filter_map(|file| toml::from_str(file.contents_utf8()?).ok())
}

fn read(file: &Path) -> Result<Manifest, String> {
    if !file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES) {
        return Err(format!("{}: it is not a plain file of at most 64 KiB", file.display()));
    }
    let manifest: Manifest = config::read_toml(file).map_err(|error| error.to_string())?;
    manifest
        .check()
        .and_then(|()| check(&manifest))
        .map_err(|fault| format!("{}: {fault}", file.display()))?;
    Ok(manifest)
}

fn check(manifest: &Manifest) -> Result<(), String> {
    manifest.state.iter().try_for_each(Reading::check).map_err(|fault| format!("state: {fault}"))?;
    manifest.methods.iter().try_for_each(|(name, method)| {
        let mut undo_arguments = method.undo.iter().flat_map(|undo| undo.arguments.values());
        let reads_before = undo_arguments.any(|value| matches!(Reference::of(value), Reference::Before(_)));
        words::check(&method.run, method.stdin.as_deref(), &method.parameters)
            .map_err(|fault| format!("methods.{name}: {fault}"))?;
        if (method.expect.is_some() || reads_before) && manifest.state.is_empty() {
            return Err(format!("methods.{name}: expect and $before need a [[state]] to look at"));
        }
        Ok(())
    })
}

impl Commands {
    /// Compares the surface's name ignoring case, as the policy does.
    fn is_named(&self, name: &str) -> bool {
        self.manifest.surface.eq_ignore_ascii_case(name)
    }

    fn missing_program(&self) -> Option<&str> {
        let runs = self
            .manifest
            .methods
            .values()
            .map(|it| &it.run)
            .chain(self.manifest.state.iter().map(|it| &it.run));
        runs.filter_map(|run| run.first()).find(|program| self.find(program).is_none()).map(String::as_str)
    }

    /// Finds a program. A relative path with a slash is resolved from the manifest's folder.
    fn find(&self, program: &str) -> Option<PathBuf> {
        let environment = &self.settings.environment;
        if !program.contains('/') {
            return environment.find_program(program);
        }
        environment.find_program(
            environment.expand(program.as_ref(), &self.settings.folder.surfaces()).ok()?.to_str()?,
        )
    }

    fn words(&self, method: &str, arguments: &Value) -> Result<(Vec<String>, Option<String>), Refusal> {
        let method =
            self.manifest.methods.get(method).ok_or_else(|| RefusalCode::UnknownMethod.because(method))?;
        let words = words::fill(&method.run, arguments)
            .map_err(|fault| RefusalCode::InvalidArgument.because(fault))?;
        Ok((words, method.stdin.as_ref().map(|text| words::substitute(text, arguments))))
    }

    /// Runs a command, and returns its output.
    async fn run(&self, words: &[String], input: Option<String>) -> Result<String, ProviderError> {
        let (name, arguments) =
            words.split_first().ok_or_else(|| ProviderError::Failed("there is no command".into()))?;
        let program =
            self.find(name).ok_or_else(|| ProviderError::unavailable(format!("{name} is not installed")))?;
        let finished = run::run(&program, arguments, input, &self.settings.environment).await;
        finished
            .map_err(|error| ProviderError::Failed(format!("{name}: {error}")))?
            .into_result(name, &self.manifest)
    }
}

impl Provider for Commands {
    fn check_arguments<'a>(&'a self, method: &'a str, arguments: &'a mut Value) -> BoxFuture<'a, Admission> {
        Box::pin(async { self.words(method, arguments).map(|_| None) })
    }

    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async {
            let (words, input) = self.words(method, arguments)?;
            self.manifest.output.read(&self.run(&words, input).await?)
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async {
            let readings = self
                .manifest
                .state
                .iter()
                .map(async |reading| reading.read(&self.run(&reading.run, None).await?));
            Ok(output::merge(try_join_all(readings).await?))
        })
    }
}

#[cfg(test)]
#[test]
fn every_bundled_manifest_is_sound() {
    for file in BUNDLED.files() {
        let manifest: Manifest = toml::from_str(file.contents_utf8().unwrap()).unwrap();
        assert_eq!(manifest.check().and_then(|()| check(&manifest)), Ok(()), "{}", manifest.surface);
    }
}

#[cfg(test)]
#[path = "../../../testing/fuzz/manifest_files.rs"]
mod fuzz;
