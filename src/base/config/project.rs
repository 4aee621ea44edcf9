//! Reads a project's `souveraine.toml`. It may come from an untrusted repository, so it can only name an
//! agent and skill folders inside the project.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Error, file};

pub const PROJECT_FILE: &str = "souveraine.toml";
const DEFAULT_SKILL_DIRS: [&str; 2] = [".agents/skills", ".skills"];
const MAX_BYTES: u64 = 64 * 1024;

#[derive(Debug, Default)]
pub struct Project {
    pub root: PathBuf,
    pub agent: Option<String>,
    pub skills: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Keys {
    agent: Option<String>,
    #[serde(default)]
    skills: Vec<PathBuf>,
    #[serde(flatten)]
    others: toml::Table,
}

impl Project {
    /// Finds the nearest project file in or above `dir`, stopping below `home`.
    /// Without one, `dir` is the root.
    pub fn around(dir: &Path, home: &Path) -> Result<Self, Error> {
        let mut candidates = dir.ancestors().take_while(|dir| !home.starts_with(dir));
        let root = candidates.find(|dir| dir.join(PROJECT_FILE).symlink_metadata().is_ok()).unwrap_or(dir);
        let path = root.join(PROJECT_FILE);
        let keys: Keys = match path.symlink_metadata() {
            Err(_) => Keys::default(),
            Ok(meta) if meta.is_file() && meta.len() <= MAX_BYTES => file::read_toml(&path)?,
            Ok(_) => return Err(Error(format!("{} must be a plain file of at most 64 KiB", path.display()))),
        };
        let ignored = |what: String| {
            format!(
                "{}: {what} is ignored; a project can set only `agent`, and `skills` folders inside itself",
                path.display()
            )
        };
        let mut warnings: Vec<_> = keys.others.keys().cloned().map(ignored).collect();
        let inside = |dir: &Path| root.join(dir).canonicalize().ok().filter(|dir| dir.starts_with(root));
        let mut skills: Vec<_> = DEFAULT_SKILL_DIRS.iter().filter_map(|dir| inside(dir.as_ref())).collect();
        for dir in &keys.skills {
            match inside(dir) {
                Some(dir) => skills.push(dir),
                None => warnings.push(ignored(format!("the folder {}", dir.display()))),
            }
        }
        Ok(Self { root: root.to_owned(), agent: keys.agent, skills, warnings })
    }
}
