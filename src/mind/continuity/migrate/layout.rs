//! Where the three older layouts keep an agent. They share no place, so one search finds all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::mind::continuity::staging::is_valid_id;

/// Each holds a folder for each agent, and one agent may be spread over them.
const HOMES: [&str; 3] = ["server/agents", "agents", "agents/local"];
/// The folders of an agent's passes, which are no agents.
const PASSES: [&str; 3] = ["-sub", "-reflect", "-archive"];

pub struct OldAgent {
    pub id: String,
    /// The old data folder.
    pub(super) root: PathBuf,
    name: String,
}

impl OldAgent {
    pub fn all_in(root: &Path) -> io::Result<Vec<Self>> {
        let homes =
            HOMES.iter().map(|home| disk::children(&root.join(home))).collect::<io::Result<Vec<_>>>()?;
        let dirs = homes.into_iter().flatten().filter(|dir| dir.is_dir());
        let names: BTreeSet<_> = dirs.filter_map(|dir| Some(dir.file_name()?.to_str()?.to_owned())).collect();
        let agents =
            names.into_iter().filter(|name| PASSES.iter().all(|end| !name.ends_with(end))).map(|name| {
                let id = if is_valid_id(&name) {
                    name.clone()
                } else {
                    format!("agent-{:.32}", disk::sum(name.as_bytes()))
                };
                Self { id, root: root.to_owned(), name }
            });
        let is_agent = |agent: &Self| {
            agent.find(&["agent.json", "memory", "memory.git", "conversations"]).next().is_some()
        };
        Ok(agents.filter(is_agent).collect())
    }

    /// Also if it has been deleted there since.
    pub fn is_in(&self, folder: &Folder) -> bool {
        [folder.profiles(), folder.server().join("trash")]
            .iter()
            .any(|dir| dir.join(&self.id).join("agent.json").exists())
    }

    /// How many times its migration reports progress.
    pub fn steps(&self) -> usize {
        2 + self.conversations().map_or(0, |all| all.len())
    }

    /// Those of these names that its folders have.
    pub(super) fn find(&self, names: &[&str]) -> impl Iterator<Item = PathBuf> + use<> {
        let places = HOMES
            .iter()
            .flat_map(|home| names.iter().map(move |name| self.root.join(home).join(&self.name).join(name)));
        places.filter(|place| place.exists()).collect::<Vec<_>>().into_iter()
    }

    pub(super) fn subconscious(&self) -> Option<PathBuf> {
        Some(Folder::new(self.root.clone(), None).subconscious(&self.name)).filter(|dir| dir.is_dir())
    }

    /// Each is a folder, or a JSON file.
    pub(super) fn conversations(&self) -> io::Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for dir in self.find(&["conversations"]) {
            all.extend(disk::children(&dir)?.into_iter().filter(|path| !path.ends_with("index.json")));
        }
        Ok(all)
    }
}

/// Every plain file below `dir`, by its path from there. What cannot be read gets a note.
pub(super) fn read_tree(dir: &Path, notes: &mut Vec<String>) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let mut files = BTreeMap::new();
    for entry in walk.build().filter(|_| dir.exists()) {
        let read = entry.map_err(io::Error::other).and_then(|entry| match entry.file_type() {
            _ if entry.depth() == 0 => Ok(None),
            Some(kind) if kind.is_dir() => Ok(None),
            Some(kind) if kind.is_file() => {
                fs::read(entry.path()).at(entry.path()).map(|content| Some((entry.into_path(), content)))
            }
            _ => Err(io::Error::other("it is a link, or no plain file")).at(entry.path()),
        });
        match read {
            Ok(file) => files.extend(
                file.and_then(|(path, content)| Some((path.strip_prefix(dir).ok()?.to_owned(), content))),
            ),
            Err(error) => notes.push(format!("{error}. It stays in the old folder.")),
        }
    }
    files
}
