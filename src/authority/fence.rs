//! What a path is to an agent: its workspace, its memory, a secret, or the service's own.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::policy::on_secrets;
use crate::config::{PROJECT_FILE, Settings, Verdict};
use crate::disk;

/// Below the home folder.
const WELL_KNOWN_SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".pki",
    ".password-store",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".mozilla",
    ".librewolf",
    ".thunderbird",
    ".config/mozilla",
    ".config/google-chrome",
    ".config/chromium",
    ".config/BraveSoftware",
    ".config/microsoft-edge",
    ".config/vivaldi",
    ".config/opera",
    ".var/app",
    "snap/firefox",
    "snap/chromium",
    ".aws",
    ".kube",
    ".config/gcloud",
    ".config/gh",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".cargo/credentials.toml",
];
const DEFAULT_WORKSPACE: &str = "Souveraine";
const MAX_LINKS: usize = 40;

/// All of its paths are free of links.
#[derive(Debug, Clone)]
pub struct Fence {
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// The service's own: data, config and keys.
    pub closed: Vec<PathBuf>,
    /// Inside `closed`, and open for reading.
    pub readable: Vec<PathBuf>,
    pub secrets: Vec<PathBuf>,
    pub are_secrets_open: bool,
    /// Where output goes that is too long for the model.
    pub outputs: PathBuf,
    agent_dir: PathBuf,
    agents_dir: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    Closed,
    /// With its path in memory.
    Memory(String),
    ReadOnly,
    Secret,
    /// Changes here need no consent.
    Workspace,
    Elsewhere,
}

impl Fence {
    /// `started_in` is the workspace unless it is home or above, or is not the agent's to change.
    /// Blocks on the disk.
    pub fn new(settings: &Settings, agent: &str, started_in: Option<&Path>) -> Self {
        let home = resolve(&settings.environment.home().unwrap_or_else(|_| "/".into()));
        let folder = &settings.folder;
        let mut own = vec![
            folder.root().to_owned(),
            folder.server().to_owned(),
            settings.log_dir(),
            settings.file.clone(),
        ];
        own.extend(settings.key_files());
        own.extend(
            settings
                .environment
                .config_dir()
                .map(|dir| resolve(&dir))
                .ok()
                .filter(|dir| !home.starts_with(dir)),
        );
        let outputs = resolve(&folder.state("outputs"));
        let mut fence = Self {
            workspace: resolve(&home.join(DEFAULT_WORKSPACE)),
            closed: own.iter().map(|path| resolve(path)).collect(),
            readable: vec![resolve(&folder.skills()), outputs.clone()],
            secrets: WELL_KNOWN_SECRETS.iter().map(|secret| resolve(&home.join(secret))).collect(),
            are_secrets_open: on_secrets(&settings.config.policy) == Verdict::Allow,
            agent_dir: resolve(&folder.agent(agent)),
            agents_dir: resolve(&folder.agent("")),
            outputs,
            home,
        };
        let is_fit = |dir: &PathBuf| {
            dir.is_dir()
                && !fence.home.starts_with(dir)
                && matches!(fence.place(dir), Place::Workspace | Place::Elsewhere)
        };
        if let Some(dir) = started_in.map(resolve).filter(is_fit) {
            fence.workspace = dir;
        }
        fence
    }

    /// The same workspace, with another agent's memory.
    pub fn for_agent(&self, agent: &str) -> Self {
        Self { agent_dir: self.agents_dir.join(agent), ..self.clone() }
    }

    /// A path as the model would write it.
    pub fn shorten(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }

    /// Where a path that the model wrote really leads. It need not exist.
    pub fn resolve(&self, typed: &str) -> PathBuf {
        let typed = Path::new(typed);
        resolve(
            &typed.strip_prefix("~").map_or_else(|_| self.workspace.join(typed), |rest| self.home.join(rest)),
        )
    }

    /// `path` must come from `resolve`.
    pub fn place(&self, path: &Path) -> Place {
        let is_in = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
        let in_agent =
            path.strip_prefix(&self.agent_dir).ok().filter(|inner| !inner.iter().any(is_guarded_name));
        if let Some(inner) =
            in_agent.filter(|inner| inner.starts_with("memory") || inner.starts_with("private"))
        {
            Place::Memory(inner.strip_prefix("memory").unwrap_or(inner).to_string_lossy().into_owned())
        } else if is_in(&self.readable) {
            Place::ReadOnly
        } else if is_in(&self.closed) || is_of_a_process(path) || self.is_hard_link_to_own(path) {
            Place::Closed
        } else if is_in(&self.secrets) {
            Place::Secret
        } else if path.strip_prefix(&self.workspace).is_ok_and(|inner| !inner.iter().any(is_guarded_name)) {
            Place::Workspace
        } else {
            Place::Elsewhere
        }
    }

    fn is_hard_link_to_own(&self, path: &Path) -> bool {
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
            seeds.chain(self.closed.iter().cloned()).any(|own| identity(&own) == Some(linked))
        })
    }
}

/// Such files make other programs run things, so changing one needs consent even in the workspace.
pub fn is_guarded_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name.eq_ignore_ascii_case(PROJECT_FILE)
}

/// A process's folder holds its variables and its memory, and so its keys.
fn is_of_a_process(path: &Path) -> bool {
    let first = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
    first.is_some_and(|name| name == "kcore" || name.parse::<u32>().is_ok())
}

/// Follows links and `..` as the kernel would, also where the end does not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let (mut real, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return real };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir | Component::Prefix(_) => {}
            Component::RootDir => real = "/".into(),
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => match real.join(name).read_link() {
                Ok(target) if links < MAX_LINKS => (after, links) = (target.join(after), links + 1),
                // A link that is left is refused when the file is opened.
                _ => real.push(name),
            },
        }
        rest = after;
    }
}
