//! What an agent's index mirrors.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::folders::NoteFolder;
use crate::base::protocol::AgentId;
use crate::store::memfs::MemFs;
use crate::store::record::Conversations;

/// Everything that one agent can search.
#[derive(Clone)]
pub struct Corpus {
    pub memory: MemFs,
    pub conversations: Arc<Conversations>,
    pub folders: Vec<NoteFolder>,
    /// The folder of the user's skills.
    pub skills: PathBuf,
    pub zone: TimeZone,
}

impl Corpus {
    pub(super) fn agent(&self) -> &AgentId {
        self.memory.agent()
    }
}
