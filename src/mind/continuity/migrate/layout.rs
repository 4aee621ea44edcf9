//! Finds agents in the three older folder layouts. Their paths do not conflict, so one search covers all
//! three.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::protocol::AgentId;

/// The folders that contain one subfolder per agent. One agent's files may be spread over several of them.
const AGENT_PARENTS: [&str; 3] = ["server/agents", "agents", "agents/local"];
/// The name suffixes of the folders of an agent's passes, which are not agents themselves.
const PASS_SUFFIXES: [&str; 3] = ["-sub", "-reflect", "-archive"];

pub struct OldAgent {
    pub id: AgentId,
    /// The old data folder.
    pub(super) root: PathBuf,
    name: String,
}

impl OldAgent {
    pub fn all_in(root: &Path) -> io::Result<Vec<Self>> {
        let listings = AGENT_PARENTS
            .iter()
            .map(|parent| disk::children(&root.join(parent)))
            .collect::<io::Result<Vec<_>>>()?;
        let dirs = listings.into_iter().flatten().filter(|dir| dir.is_dir());
        let names: BTreeSet<_> = dirs.filter_map(|dir| Some(dir.file_name()?.to_str()?.to_owned())).collect();
        let agents = names
            .into_iter()
            .filter(|name| PASS_SUFFIXES.iter().all(|suffix| !name.ends_with(suffix)))
            .map(|name| {
                let id = Some(AgentId::from(&*name))
                    .filter(AgentId::is_valid)
                    .unwrap_or_else(|| format!("agent-{:.32}", disk::sha256_hex(name.as_bytes())).into());
                Self { id, root: root.to_owned(), name }
            });
        let is_agent = |agent: &Self| {
            agent.find(&["agent.json", "memory", "memory.git", "conversations"]).next().is_some()
        };
        Ok(agents.filter(is_agent).collect())
    }

    /// Whether this agent has been migrated to `folder`, even if it has since been deleted there.
    pub fn is_in(&self, folder: &Folder) -> bool {
        [folder.profiles(), folder.server().join("trash")]
            .iter()
            .any(|dir| dir.join(&*self.id).join("agent.json").exists())
    }

    /// Returns how many times this agent's migration reports progress.
    pub fn steps(&self) -> usize {
        2 + self.conversations().map_or(0, |all| all.len())
    }

    /// Returns the paths with these names that exist in any of the agent's folders.
    pub(super) fn find(&self, names: &[&str]) -> impl Iterator<Item = PathBuf> + use<> {
        let places = AGENT_PARENTS.iter().flat_map(|parent| {
            names.iter().map(move |name| self.root.join(parent).join(&self.name).join(name))
        });
        places.filter(|place| place.exists()).collect::<Vec<_>>().into_iter()
    }

    pub(super) fn subconscious(&self) -> Option<PathBuf> {
        Some(Folder::new(self.root.clone(), None).subconscious(&self.name.clone().into()))
            .filter(|dir| dir.is_dir())
    }

    /// Returns the paths of the conversations, each of which is a folder or a JSON file.
    pub(super) fn conversations(&self) -> io::Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for dir in self.find(&["conversations"]) {
            all.extend(disk::children(&dir)?.into_iter().filter(|path| !path.ends_with("index.json")));
        }
        Ok(all)
    }
}

/// Reads every regular file below `dir`, keyed by relative path. Adds a note for each one that cannot be
/// read.
pub(super) fn read_tree(dir: &Path, notes: &mut Vec<String>) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let mut files = BTreeMap::new();
    for entry in walk.build().filter(|_| dir.exists()) {
        match entry.map_err(io::Error::other).and_then(read_entry) {
            Ok(Some((path, content))) => {
                if let Ok(relative) = path.strip_prefix(dir) {
                    files.insert(relative.to_owned(), content);
                }
            }
            Ok(None) => {}
            Err(error) => notes.push(format!("{error}. It stays in the old folder.")),
        }
    }
    files
}

/// Returns a file's path and content, or `None` for a folder.
fn read_entry(entry: ignore::DirEntry) -> io::Result<Option<(PathBuf, Vec<u8>)>> {
    if entry.depth() == 0 || entry.file_type().is_some_and(|kind| kind.is_dir()) {
        return Ok(None);
    }
    if !entry.file_type().is_some_and(|kind| kind.is_file()) {
        return Err(io::Error::other("it is a link, or not a regular file")).at(entry.path());
    }
    let content = fs::read(entry.path()).at(entry.path())?;
    Ok(Some((entry.into_path(), content)))
}
