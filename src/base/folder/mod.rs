//! The data folder: its layout, its format check and its lock.

mod lock;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use lock::{Holder, Lock};

use crate::base::damage;
use crate::base::disk::{self, At};
use crate::base::protocol::AgentId;

/// The version of the layout, kept in the file `format`.
const FORMAT: u32 = 1;
/// The name of a device's key in `Folder::sync`.
pub const SYNC_KEY_FILE: &str = "age.key";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} holds agents that another program made, so it was left untouched. \
         `souveraine migrate` imports them, and keeps the old folder intact."
    )]
    Foreign(PathBuf),
    #[error(
        "{0} is in format {1}, newer than the format {FORMAT} that this release reads, \
         so it was left untouched. Upgrade Souveraine."
    )]
    Newer(PathBuf, u32),
    #[error("{0} should hold a version number, so its folder was left untouched.")]
    Unreadable(PathBuf),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone)]
pub struct Folder {
    root: PathBuf,
    server: PathBuf,
}

impl Folder {
    /// `server` defaults to a folder of that name in `root`.
    pub fn new(root: PathBuf, server: Option<PathBuf>) -> Self {
        Self { server: server.unwrap_or_else(|| root.join("server")), root }
    }

    /// Fails unless the folder is new or in a format that this release reads. Changes nothing.
    pub fn check(&self) -> Result<(), Error> {
        // Check agents first: another process that is creating the folder writes `format` before any agent.
        let has_agents = !disk::children(&self.root.join("agents"))?.is_empty()
            || !disk::children(&self.profiles())?.is_empty();
        match self.format()?.map(|text| text.parse()) {
            Some(_) if self.has_torn_format() => Ok(()),
            None if has_agents => Err(Error::Foreign(self.root.clone())),
            None | Some(Ok(1..=FORMAT)) => Ok(()),
            Some(Ok(0) | Err(_)) => Err(Error::Unreadable(self.format_file())),
            Some(Ok(newer)) => Err(Error::Newer(self.root.clone(), newer)),
        }
    }

    /// Checks the folder, and initialises it if it is new.
    pub fn prepare(&self) -> Result<(), Error> {
        self.check()?;
        if self.has_torn_format() {
            damage::restore(&self.format_file(), format!("{FORMAT}\n"));
        } else if !self.format_file().exists() {
            disk::create_dirs(&self.root)?;
            fs::set_permissions(&self.root, Permissions::from_mode(0o700)).at(&self.root)?;
            disk::replace(&self.format_file(), format!("{FORMAT}\n"))?;
        }
        Ok(())
    }

    /// Whether `other` is the same folder, after resolving symlinks.
    pub fn is(&self, other: &Path) -> bool {
        matches!((self.root.canonicalize(), other.canonicalize()), (Ok(a), Ok(b)) if a == b)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn server(&self) -> &Path {
        &self.server
    }

    pub fn index(&self) -> PathBuf {
        self.server.join("database.sqlite3")
    }

    pub fn skills(&self) -> PathBuf {
        self.root.join("skills")
    }

    pub fn seed(&self, agent: &AgentId) -> PathBuf {
        self.agent(agent).join("seed")
    }

    pub fn schedules(&self, agent: &AgentId) -> PathBuf {
        self.agent(agent).join("schedules")
    }

    /// Returns the folder with an agent's key and state for an encrypted sync.
    pub fn sync(&self, agent: &AgentId) -> PathBuf {
        self.agent(agent).join("sync")
    }

    /// Whether an agent syncs encrypted. Once it does, it never sends plain text again.
    pub fn syncs_encrypted(&self, agent: &AgentId) -> bool {
        self.sync(agent).join(SYNC_KEY_FILE).exists()
    }

    /// Returns the git repository that an encrypted sync uses while it runs.
    pub fn sync_scratch(&self) -> PathBuf {
        self.state("sync-scratch")
    }

    /// Returns the folder with the keys of each `agent clone` that waits to be admitted.
    pub fn joining(&self) -> PathBuf {
        self.state("joining")
    }

    /// The copies of feeds and CalDAV calendars.
    pub fn calendars(&self) -> PathBuf {
        self.root.join("calendars")
    }

    pub fn surfaces(&self) -> PathBuf {
        self.root.join("surfaces")
    }

    pub fn models(&self) -> PathBuf {
        self.root.join("models")
    }

    /// Returns the folder of the embedding models. They lie apart, so that none is taken for a chat model.
    pub fn recall_models(&self) -> PathBuf {
        self.models().join("recall")
    }

    pub fn hearing_models(&self) -> PathBuf {
        self.models().join("hearing")
    }

    pub fn voices(&self) -> PathBuf {
        self.models().join("speech")
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.root.join("state").join(name)
    }

    pub fn agents(&self) -> PathBuf {
        self.root.join("agents")
    }

    /// Returns the folder with an agent's memory and seed.
    pub fn agent(&self, id: &AgentId) -> PathBuf {
        self.agents().join(&**id)
    }

    /// Returns the folder with an agent's ledgers and inbox. It is a work tree, despite its `.git` suffix.
    pub fn subconscious(&self, id: &AgentId) -> PathBuf {
        self.root.join("subconscious-agents").join(format!("{id}-sub/memory.git"))
    }

    pub fn events(&self) -> PathBuf {
        self.root.join("events")
    }

    /// Returns the folder that has a subfolder per agent, with its settings and conversations.
    pub fn profiles(&self) -> PathBuf {
        self.server.join("agents")
    }

    pub fn profile(&self, id: &AgentId) -> PathBuf {
        self.profiles().join(&**id)
    }

    /// Returns an agent's profile, memory and subconscious folders. The agent exists only if the first does.
    pub fn parts(&self, id: &AgentId) -> [PathBuf; 3] {
        [self.profile(id), self.agent(id), self.root.join("subconscious-agents").join(format!("{id}-sub"))]
    }

    /// Moves an agent's folders to the trash, each on its own file system.
    /// Returns the memory folder's new path.
    pub fn move_to_trash(&self, id: &AgentId) -> io::Result<PathBuf> {
        let mut name = id.to_string();
        // An agent can be deleted, brought back from an archive, and deleted again.
        while self.parts_in_trash(&name).iter().any(|place| place.exists()) {
            name.push_str(".again");
        }
        for (from, to) in self.parts(id).iter().zip(&self.parts_in_trash(&name)) {
            if from.exists() {
                disk::relocate(from, to)?;
            }
        }
        Ok(self.root.join("trash").join(name))
    }

    /// Restores an agent from the trash. The profile folder moves last, since it marks the agent as existing.
    pub fn take_from_trash(&self, name: &str, id: &AgentId) -> io::Result<()> {
        let trashed = self.parts_in_trash(name);
        let restored = self.parts(id);
        let [_, trashed_memory, _] = &trashed;
        // Require the seed, unless an interrupted restore has already moved it back.
        if !self.agent(id).exists() {
            trashed_memory.join("seed").metadata().at(trashed_memory)?;
        }
        for (from, to) in trashed.iter().zip(&restored).rev() {
            if from.exists() {
                disk::relocate(from, to)?;
            }
        }
        Ok(())
    }

    /// Returns where each of `parts` goes in the trash.
    fn parts_in_trash(&self, name: &str) -> [PathBuf; 3] {
        let trash = self.root.join("trash");
        [self.server.join("trash").join(name), trash.join(name), trash.join(format!("{name}-sub"))]
    }

    fn format(&self) -> io::Result<Option<String>> {
        let bytes = disk::optional(fs::read(self.format_file())).at(&self.format_file())?;
        Ok(bytes.map(|bytes| crate::base::text::decode_lossy(&bytes).trim().to_owned()))
    }

    /// Whether `format` holds what no release would write. Every release writes a number, and only while there is
    /// just one format can that be guessed.
    fn has_torn_format(&self) -> bool {
        const { assert!(FORMAT == 1, "a torn `format` must now be told from the folder's layout") };
        let is_number = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '.');
        self.format().is_ok_and(|text| text.is_some_and(|text| !is_number(&text)))
    }

    fn format_file(&self) -> PathBuf {
        self.root.join("format")
    }
}
