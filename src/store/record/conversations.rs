//! An agent's folder of conversations, and which of them is the current one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::paging::Pager;
use super::{Lines, newest_first, parse};
use crate::base::disk::{self, At};
use crate::base::protocol::{ConversationId, ConversationInfo, Entry, Error, Kind, Pass, Result, is_named};
use crate::base::sync::Locked;
use crate::base::{damage, text};
use crate::store::blobs::Blobs;

const TITLE_LENGTH: usize = 60;
/// The marker file, beside an agent's conversations, which says that their entries record provenance.
pub const FORMAT_FILE: &str = "record-format";
/// The ids of the deleted conversations, which a later import must not bring back.
pub const DELETED_FILE: &str = "deleted-conversations";
const FORMAT: &str = "2\n";

/// An agent's conversations. Every method except `current` and `path` blocks on disk I/O.
pub struct Conversations {
    dir: PathBuf,
    /// The file that holds the id of the current conversation.
    current_file: PathBuf,
    /// Whether `upgrade` has finished. The lock is held while it runs.
    is_upgraded: Mutex<bool>,
    current: Mutex<Option<ConversationId>>,
    incognito: Mutex<BTreeMap<ConversationId, Incognito>>,
    /// The conversations that have gained messages since the search index last asked.
    changed: Mutex<BTreeSet<ConversationId>>,
    pub(super) pager: Pager,
}

/// A conversation that is kept in RAM until its client leaves.
struct Incognito {
    file: OwnedFd,
    blobs: Blobs,
    client: String,
}

/// Returns the conversation whose record this file is.
pub fn id_of(file: &Path) -> Option<ConversationId> {
    Some(file.file_name()?.to_str()?.strip_suffix(".jsonl")?.into())
}

impl Conversations {
    pub fn open(profile_dir: &Path) -> io::Result<Self> {
        let current_file = profile_dir.join("current-conversation");
        let current = disk::optional(std::fs::read(&current_file)).at(&current_file)?;
        let mut current = current.map(|id| ConversationId::from(text::decode_lossy(&id).trim()));
        let dir = profile_dir.join("conversations");
        if current
            .take_if(|id| id.created().is_none() && !dir.join(format!("{id}.jsonl")).is_file())
            .is_some()
        {
            // A read-only folder must still open.
            let _ = damage::set_aside(&current_file);
        }
        Ok(Self {
            dir,
            current_file,
            is_upgraded: Mutex::default(),
            current: Mutex::new(current),
            incognito: Mutex::default(),
            changed: Mutex::default(),
            pager: Pager::default(),
        })
    }

    /// Upgrades records from format 1, unless that has been done. `after` runs if there were any records.
    pub fn upgrade(
        &self,
        has_had_private: impl FnOnce() -> Result<bool>,
        after: impl FnOnce() -> io::Result<()>,
    ) -> Result<()> {
        let mut is_upgraded = self.is_upgraded.locked();
        let marker = self.dir.with_file_name(FORMAT_FILE);
        if !*is_upgraded && !marker.try_exists().at(&marker)? {
            let files = disk::children(&self.dir)?;
            if !files.is_empty() {
                let may_be_private = has_had_private()?;
                for file in files.iter().filter(|file| disk::is_visible_with(file, "jsonl")) {
                    super::upgrade::upgrade(file, may_be_private)?;
                }
                after()?;
            }
            disk::replace(&marker, FORMAT)?;
        }
        *is_upgraded = true;
        Ok(())
    }

    /// Returns the blob store for a conversation's images and recordings.
    pub fn blobs(&self, id: &ConversationId) -> Blobs {
        if !id.is_incognito() {
            return Blobs::InFolder(self.blob_dir(id));
        }
        self.incognito.locked().get(id).map_or_else(|| Blobs::InMemory(Arc::default()), |it| it.blobs.clone())
    }

    pub(super) fn blob_dir(&self, id: &ConversationId) -> PathBuf {
        self.dir.join(format!("{id}.blobs"))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn current(&self) -> Option<ConversationId> {
        self.current.locked().clone()
    }

    pub fn path(&self, id: &ConversationId) -> PathBuf {
        match self.incognito.locked().get(id) {
            Some(incognito) => super::lines::path_of(&incognito.file),
            None => self.dir.join(format!("{id}.jsonl")),
        }
    }

    pub fn mark_changed(&self, id: &ConversationId) {
        if id.as_subtask().is_none() && !id.is_incognito() {
            self.changed.locked().insert(id.clone());
        }
    }

    pub fn take_changed(&self) -> BTreeSet<ConversationId> {
        std::mem::take(&mut self.changed.locked())
    }

    pub fn create_incognito(&self, client: &str) -> io::Result<ConversationId> {
        let id = ConversationId::generate_incognito();
        let file = rustix::fs::memfd_create("incognito", rustix::fs::MemfdFlags::CLOEXEC)?;
        let incognito = Incognito { file, blobs: Blobs::InMemory(Arc::default()), client: client.to_owned() };
        self.incognito.locked().insert(id.clone(), incognito);
        Ok(id)
    }

    pub fn incognito_of(&self, is_client: impl Fn(&str) -> bool) -> Vec<ConversationId> {
        self.incognito
            .locked()
            .iter()
            .filter(|(_, incognito)| is_client(&incognito.client))
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub fn end_incognito(&self, id: &ConversationId) {
        self.incognito.locked().remove(id);
    }

    pub fn create(&self) -> io::Result<ConversationId> {
        let id = ConversationId::generate();
        Lines::open(&self.path(&id))?;
        Ok(id)
    }

    /// Returns the ids of the subtasks started by the conversation `id`, whose entries are given.
    pub fn subtasks_of(&self, id: &ConversationId, entries: &[Entry]) -> io::Result<Vec<ConversationId>> {
        let starts_subtask = |entry: &Entry| matches!(&entry.kind, Kind::ToolCall(call) if ["subagent", "agent"].contains(&&*call.name));
        let turns = entries.chunk_by(|a, b| a.turn == b.turn).filter(|turn| turn.iter().any(starts_subtask));
        let periods: Vec<_> = turns.filter_map(|turn| Some(turn.first()?.time..=turn.last()?.time)).collect();
        let mut subtasks = Vec::new();
        for subtask in self.all_ids()? {
            let Some(rest) = subtask.as_subtask() else {
                continue;
            };
            // In format 1, a subtask's id does not name its origin, so match it by time.
            let is_child = if rest.parse::<uuid::Uuid>().is_ok() {
                let (subtask_entries, _) = self.read_from(&subtask, 0)?;
                subtask_entries
                    .first()
                    .is_some_and(|first| periods.iter().any(|period| period.contains(&first.time)))
            } else {
                rest.starts_with(&**id)
            };
            if is_child {
                subtasks.push(subtask);
            }
        }
        Ok(subtasks)
    }

    pub fn remove(&self, id: &ConversationId) -> io::Result<()> {
        let file = self.path(id);
        let blobs = self.blob_dir(id);
        if id.is_ordinary() {
            self.mark_deleted(std::slice::from_ref(id))?;
        }
        if self.current.locked().take_if(|current| current == id).is_some() {
            disk::remove(&self.current_file)?;
        }
        disk::optional(std::fs::remove_dir_all(&blobs)).at(&blobs)?;
        disk::optional(disk::remove(&file.with_added_extension("torn")))?;
        disk::optional(disk::remove(&file)).map(drop)
    }

    pub fn mark_deleted(&self, ids: &[ConversationId]) -> io::Result<()> {
        Lines::open(&self.dir.with_file_name(DELETED_FILE))?.append(ids)
    }

    pub fn deleted(&self) -> io::Result<BTreeSet<ConversationId>> {
        let file = self.dir.with_file_name(DELETED_FILE);
        let lines = disk::optional(std::fs::read(&file)).at(&file)?.unwrap_or_default();
        Ok(lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Clears a pass's conversation and returns its id.
    /// Only the last run is kept, as runs repeat other records.
    pub fn clear_for(&self, pass: Pass) -> io::Result<ConversationId> {
        let id = ConversationId::of_pass(pass);
        disk::optional(std::fs::remove_file(self.path(&id))).at(&self.path(&id)).map(|_| id)
    }

    pub fn make_current(&self, id: &ConversationId) -> io::Result<()> {
        if self.current().as_ref() != Some(id) {
            disk::replace(&self.current_file, format!("{id}\n"))?;
            *self.current.locked() = Some(id.to_owned());
        }
        Ok(())
    }

    /// Resolves a full or unambiguous short id.
    /// `""` means the current conversation, and returns `None` if there is none.
    pub fn find(&self, wanted: &str) -> Result<Option<ConversationId>> {
        let exists = |id: &ConversationId| !id.contains('/') && self.path(id).is_file();
        if wanted.is_empty() {
            return Ok(self.current().filter(exists));
        }
        let full_id = ConversationId::from(wanted);
        if exists(&full_id) {
            return Ok(Some(full_id));
        }
        let matches: Vec<_> = self.ids()?.into_iter().filter(|id| is_named(id, wanted)).collect();
        match matches.as_slice() {
            [id] => Ok(Some(id.clone())),
            [] => Err(Error::NotFound(format!("there is no conversation {wanted:?}"))),
            many => Err(Error::InvalidArgument(format!("{wanted:?} fits {} conversations", many.len()))),
        }
    }

    /// Lists the conversations that have a message, most recently updated first.
    pub fn list(&self) -> io::Result<Vec<ConversationInfo>> {
        let described = self.ids()?.into_iter().filter_map(|id| self.describe(id).transpose());
        let mut all = described.collect::<io::Result<Vec<_>>>()?;
        all.sort_by_key(|info| std::cmp::Reverse(info.updated));
        Ok(all)
    }

    pub fn ids(&self) -> io::Result<Vec<ConversationId>> {
        Ok(self.all_ids()?.into_iter().filter(|id| id.as_subtask().is_none()).collect())
    }

    fn all_ids(&self) -> io::Result<Vec<ConversationId>> {
        Ok(disk::children(&self.dir)?.iter().filter_map(|file| id_of(file)).collect())
    }

    /// Describes a conversation even if it is empty.
    /// An empty one has no title, and takes its time from its id.
    pub fn describe_any(&self, id: ConversationId) -> io::Result<ConversationInfo> {
        let created = id.created().unwrap_or_default();
        let empty = ConversationInfo {
            title: String::new(),
            created,
            updated: created,
            is_current: self.current().as_ref() == Some(&id),
            id: id.clone(),
        };
        Ok(self.describe(id)?.unwrap_or(empty))
    }

    fn describe(&self, id: ConversationId) -> io::Result<Option<ConversationInfo>> {
        let path = self.path(&id);
        let lines = BufReader::new(File::open(&path).at(&path)?).split(b'\n').map_while(io::Result::ok);
        let mut entries = lines.filter_map(|line| parse::entry(&line));
        let first_message = entries.find_map(|entry| match entry.kind {
            Kind::User { text, .. } if text.is_empty() => Some((entry.time, "An attachment".into())),
            Kind::Reflex(run) => Some((entry.time, run.said)),
            Kind::Title { text }
            | Kind::User { text, .. }
            | Kind::Assistant { text, .. }
            | Kind::Thought { text, .. } => Some((entry.time, text)),
            _ => None,
        });
        let Some((created, first_message)) = first_message else { return Ok(None) };
        let last = newest_first(&path)?.next().transpose()?;
        Ok(Some(ConversationInfo {
            title: text::headline(&first_message, TITLE_LENGTH),
            created,
            updated: last.map_or(created, |entry| entry.time),
            is_current: self.current().as_ref() == Some(&id),
            id,
        }))
    }
}
