//! Where the three older layouts keep an agent. They share no place, so one search finds all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::continuity::cradle::is_valid_id;
use crate::disk;
use crate::folder::Folder;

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
    pub fn all_in(root: &Path) -> Vec<Self> {
        let dirs = HOMES
            .iter()
            .flat_map(|home| disk::children(&root.join(home)).unwrap_or_default())
            .filter(|dir| dir.is_dir());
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
        agents
            .filter(|agent| {
                agent.find(&["agent.json", "memory", "memory.git", "conversations"]).next().is_some()
            })
            .collect()
    }

    /// Also if it has been deleted there since.
    pub fn is_in(&self, folder: &Folder) -> bool {
        [folder.profiles(), folder.server().join("trash")]
            .iter()
            .any(|dir| dir.join(&self.id).join("agent.json").exists())
    }

    /// How many times its migration reports progress.
    pub fn steps(&self) -> usize {
        2 + self.conversations().len()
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
    pub(super) fn conversations(&self) -> Vec<PathBuf> {
        let all = self.find(&["conversations"]).flat_map(|dir| disk::children(&dir).unwrap_or_default());
        all.filter(|path| !path.ends_with("index.json")).collect()
    }
}
