//! Classifies paths for an agent: its workspace, its memory, a secret, or the service's own files.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::guarded::{GuardedPaths, is_hidden_name};
use super::secrets::{
    REGISTRY_SETTINGS, SHARED_FOLDERS, TOOLCHAINS, WELL_KNOWN_SECRETS, has_secret_name, holds_no_login,
    on_secrets,
};
use crate::base::config::{Environment, Settings, Verdict};
use crate::base::disk::{self, resolve, resolve_given};
use crate::base::protocol::AgentId;

pub const DEFAULT_WORKSPACE: &str = "Souveraine";

/// The paths that decide an agent's file access, with symlinks resolved.
#[derive(Debug, Clone)]
pub struct PathPolicy {
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// The service's own data, config and keys, which the agent cannot access.
    pub closed: Vec<PathBuf>,
    /// The paths inside `closed` that the agent may read.
    pub readable: Vec<PathBuf>,
    pub secrets: Vec<PathBuf>,
    /// The resolved dotfiles and dot-folders at the top of home. Each is closed until the owner opens it.
    pub hidden: Vec<PathBuf>,
    /// The toolchain paths, which are open even inside `hidden`.
    /// Each is the path as named and its resolved target.
    pub toolchains: Vec<(PathBuf, PathBuf)>,
    pub are_secrets_open: bool,
    /// The folder for tool output that is too long for the model.
    pub outputs: PathBuf,
    /// The folders from which the service runs programs outside the sandbox.
    program_dirs: Vec<PathBuf>,
    agent_dir: PathBuf,
    agents_dir: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    Closed,
    /// A path in the agent's memory. The string is the path relative to memory.
    Memory(String),
    ReadOnly,
    Secret,
    /// A path that may hold secrets, so reading it needs consent.
    Hidden,
    /// Changes here need no consent, unless `is_guarded` says so.
    Workspace,
    Elsewhere,
}

impl PathPolicy {
    /// Builds the policy. The workspace is `started_in`, unless that is home, above home, or not the agent's
    /// to change. Blocks on disk I/O.
    pub fn new(settings: &Settings, agent: &AgentId, started_in: Option<&Path>) -> Self {
        let home = resolve(&settings.environment.home().unwrap_or_else(|_| "/".into()));
        let folder = &settings.folder;
        let mut service_paths = vec![
            folder.root().to_owned(),
            folder.server().to_owned(),
            settings.log_dir(),
            settings.file.clone(),
        ];
        service_paths.extend(settings.key_files());
        if let Ok(dir) = settings.environment.config_dir() {
            let dir = resolve(&dir);
            if !home.starts_with(&dir) {
                service_paths.push(dir);
            }
        }
        let outputs = resolve(&folder.state("outputs"));
        let mut path_policy = Self {
            workspace: resolve(&home.join(DEFAULT_WORKSPACE)),
            closed: service_paths.iter().map(|path| resolve(path)).collect(),
            readable: vec![resolve(&folder.skills()), outputs.clone()],
            secrets: well_known_secrets(settings, &home),
            hidden: hidden_paths(settings, &home),
            toolchains: toolchains(&settings.environment, &home),
            are_secrets_open: on_secrets(&settings.config.policy) == Some(Verdict::Allow),
            program_dirs: settings.environment.program_dirs(),
            agent_dir: resolve(&folder.agent(agent)),
            agents_dir: resolve(&folder.agents()),
            outputs,
            home,
        };
        let can_be_workspace = |dir: &PathBuf| {
            dir.is_dir()
                && !path_policy.home.starts_with(dir)
                && SHARED_FOLDERS.iter().all(|shared| *dir != resolve(&path_policy.home.join(shared)))
                && !has_secret_name(dir)
                && matches!(path_policy.place(dir), Place::Workspace | Place::Elsewhere | Place::Hidden)
        };
        if let Some(dir) = started_in.map(resolve).filter(can_be_workspace) {
            path_policy.workspace = dir;
        }
        path_policy
    }

    /// Returns a policy that belongs to no agent, so that every agent's memory is closed.
    pub fn for_no_agent(settings: &Settings) -> Self {
        Self::new(settings, &"none".into(), None)
    }

    /// Returns a policy with the same workspace and another agent's memory.
    pub fn for_agent(&self, agent: &AgentId) -> Self {
        Self { agent_dir: self.agents_dir.join(&**agent), ..self.clone() }
    }

    /// Returns a policy that also opens the toolchains of `environment`. Blocks on disk I/O.
    pub fn with_toolchains_of(&self, environment: &Environment) -> Self {
        let secrets = self
            .secrets
            .iter()
            .cloned()
            .chain(cargo_logins(environment).iter().map(|file| resolve(file)))
            .collect();
        Self { toolchains: toolchains(environment, &self.home), secrets, ..self.clone() }
    }

    /// Returns the folder of the skills in the agent's memory.
    pub fn own_skills(&self) -> PathBuf {
        self.agent_dir.join("memory/skills")
    }

    /// Blocks on disk I/O.
    pub fn guarded_paths(&self) -> GuardedPaths {
        GuardedPaths::find(&self.workspace, &self.home, &self.program_dirs)
    }

    /// Returns the `.git` folder of the workspace's repository if it lies outside, as it does for a subfolder or
    /// a linked worktree. Blocks on disk I/O.
    pub fn outer_git_dir(&self) -> Option<PathBuf> {
        let repository = git2::Repository::discover(&self.workspace).ok()?;
        let dir = resolve(repository.commondir());
        let root = dir.ancestors().find(|part| part.ends_with(".git"))?.parent()?;
        // A `.git` file can name any repository, so that repository must name the worktree in turn.
        let named = disk::read_text(&repository.path().join("gitdir")).ok().flatten();
        let named = named.filter(|_| resolve(repository.path()).starts_with(dir.join("worktrees")));
        let worktree =
            named.and_then(|file| Some(resolve(repository.path().join(file.trim_end()).parent()?)));
        let is_own =
            self.workspace.starts_with(root) || worktree.is_some_and(|it| self.workspace.starts_with(it));
        let is_apart = !self.home.starts_with(root) && !self.workspace.starts_with(&dir);
        (is_own && is_apart && self.place(&dir) == Place::Elsewhere).then_some(dir)
    }

    /// Whether changing a file of the workspace could make another program run something. Blocks on disk I/O.
    pub fn is_guarded(&self, path: &Path) -> bool {
        let guarded = self.guarded_paths();
        guarded.contains(path) || guarded.is_gits_own(path)
    }

    /// Formats a path for the model, relative to the workspace if it is inside it.
    pub fn shorten(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }

    /// Resolves a path that the model wrote, following `~`, `..` and symlinks. The path need not exist.
    pub fn resolve(&self, typed: &str) -> PathBuf {
        resolve(&self.absolute(typed))
    }

    /// Like `resolve`, but it follows only `~`.
    pub fn absolute(&self, typed: &str) -> PathBuf {
        let typed = Path::new(typed);
        typed.strip_prefix("~").map_or_else(|_| self.workspace.join(typed), |rest| self.home.join(rest))
    }

    /// Classifies `path`, which must come from `resolve`.
    pub fn place(&self, path: &Path) -> Place {
        let is_in = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
        if let Ok(inner) = path.strip_prefix(&self.agent_dir)
            && !inner.iter().any(is_hidden_name)
            && (inner.starts_with("memory") || inner.starts_with("private"))
        {
            Place::Memory(inner.strip_prefix("memory").unwrap_or(inner).to_string_lossy().into_owned())
        } else if is_in(&self.readable) {
            Place::ReadOnly
        } else if is_in(&self.closed) || is_process_file(path) || self.is_hard_link_to_closed(path) {
            Place::Closed
        } else if is_in(&self.secrets) {
            Place::Secret
        } else if self.is_hidden(path) {
            Place::Hidden
        } else if path.starts_with(&self.workspace) {
            Place::Workspace
        } else {
            Place::Elsewhere
        }
    }

    fn is_hidden(&self, path: &Path) -> bool {
        if path.ancestors().take_while(|path| *path != self.workspace).any(has_secret_name) {
            return true;
        }
        if path.starts_with(&self.workspace) || self.toolchains.iter().any(|(_, dir)| path.starts_with(dir)) {
            return false;
        }
        // Another project's `.git`, `.github` and `.gitignore` may be read.
        let is_hidden = |name: &OsStr| {
            name.as_encoded_bytes().starts_with(b".") && !name.as_encoded_bytes().starts_with(b".git")
        };
        self.hidden.iter().any(|root| path.starts_with(root))
            || path.strip_prefix(&self.home).is_ok_and(|inner| inner.iter().any(is_hidden))
    }

    fn is_hard_link_to_closed(&self, path: &Path) -> bool {
        let identity = |path: &Path| {
            path.metadata()
                .ok()
                .filter(|file| file.is_file() && file.nlink() > 1)
                .map(|file| (file.dev(), file.ino()))
        };
        identity(path).is_some_and(|linked| {
            let seeds = disk::children(&self.agents_dir)
                .unwrap_or_default()
                .into_iter()
                .map(|agent| agent.join("seed/private.key"));
            seeds.chain(self.closed.iter().cloned()).any(|closed| identity(&closed) == Some(linked))
        })
    }
}

fn well_known_secrets(settings: &Settings, home: &Path) -> Vec<PathBuf> {
    WELL_KNOWN_SECRETS
        .iter()
        .map(|secret| home.join(secret))
        .filter(|path| !(REGISTRY_SETTINGS.iter().any(|name| path.ends_with(name)) && holds_no_login(path)))
        .chain(cargo_logins(&settings.environment))
        .map(|path| resolve_given(home, &path))
        .collect()
}

fn cargo_logins(environment: &Environment) -> Vec<PathBuf> {
    let dir = environment.path("CARGO_HOME").ok().flatten();
    dir.iter().flat_map(|dir| ["credentials.toml", "credentials"].map(|name| dir.join(name))).collect()
}

fn hidden_paths(settings: &Settings, home: &Path) -> Vec<PathBuf> {
    let is_hidden =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let in_home = disk::children(home).unwrap_or_default().into_iter().filter(is_hidden);
    let moved = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];
    let moved = moved.into_iter().filter_map(|name| settings.environment.path(name).ok()?);
    // Snap apps keep their dotfiles under `~/snap`.
    let all = in_home.chain(moved).chain([home.join("snap")]).map(|path| resolve_given(home, &path));
    all.filter(|path| !home.starts_with(path) && !path.starts_with("/dev")).collect()
}

/// Returns the existing toolchain paths, including every `bin` folder on `PATH`.
fn toolchains(environment: &Environment, home: &Path) -> Vec<(PathBuf, PathBuf)> {
    let named = ["CARGO_HOME", "RUSTUP_HOME", "GOPATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(|name| environment.path(name).ok()?);
    let on_path: Vec<_> =
        std::env::split_paths(&environment.search_path()).filter(|dir| dir.ends_with("bin")).collect();
    let registries = REGISTRY_SETTINGS.iter().map(|path| home.join(path)).filter(|file| holds_no_login(file));
    let all = TOOLCHAINS.iter().map(|path| home.join(path)).chain(registries).chain(named).chain(on_path);
    // Most are missing, which one call shows. `canonicalize` makes one for each folder on the way.
    let existing =
        all.filter(|path| path.exists()).filter_map(|path| Some((path.clone(), path.canonicalize().ok()?)));
    existing.filter(|(_, real)| !home.starts_with(real)).collect()
}

/// Whether `path` is in `/proc/PID` or `/proc/kcore`, which expose variables and memory, and so keys.
fn is_process_file(path: &Path) -> bool {
    let first = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
    first.is_some_and(|name| name == "kcore" || name.parse::<u32>().is_ok())
}
