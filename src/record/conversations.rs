//! An agent's folder of conversations, and which of them is the current one.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Lines, newest_first};
use crate::disk::{self, At};
use crate::protocol::{ConversationInfo, Entry, Error, Kind, Result, new_id};
use crate::sync::Locked;
use crate::text;

const TITLE_LENGTH: usize = 60;

/// Every method but `current` and `path` blocks on the disk.
pub struct Conversations {
    dir: PathBuf,
    pointer: PathBuf,
    current: Mutex<Option<String>>,
}

impl Conversations {
    pub fn open(profile_dir: &Path) -> io::Result<Self> {
        let pointer = profile_dir.join("current-conversation");
        let current = disk::read_text(&pointer)?.map(|id| id.trim().to_owned());
        Ok(Self { dir: profile_dir.join("conversations"), pointer, current: Mutex::new(current) })
    }

    pub fn current(&self) -> Option<String> {
        self.current.locked().clone()
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.dir.join(format!("{id}.jsonl"))
    }

    pub fn create(&self) -> io::Result<String> {
        let id = new_id("conv");
        Lines::open(&self.path(&id))?;
        Ok(id)
    }

    pub fn make_current(&self, id: &str) -> io::Result<()> {
        if self.current().as_deref() != Some(id) {
            disk::replace(&self.pointer, format!("{id}\n"))?;
            *self.current.locked() = Some(id.to_owned());
        }
        Ok(())
    }

    /// The conversation with this id, or the only one whose id ends so. `""` is the current one,
    /// and gives `None` when there is none.
    pub fn find(&self, wanted: &str) -> Result<Option<String>> {
        let exists = |id: &str| !id.contains('/') && self.path(id).is_file();
        if wanted.is_empty() {
            return Ok(self.current().filter(|id| exists(id)));
        }
        if exists(wanted) {
            return Ok(Some(wanted.to_owned()));
        }
        let matches: Vec<_> = self.ids()?.into_iter().filter(|id| id.ends_with(wanted)).collect();
        match <[String; 1]>::try_from(matches) {
            Ok([id]) => Ok(Some(id)),
            Err(none) if none.is_empty() => {
                Err(Error::NotFound(format!("there is no conversation {wanted:?}")))
            }
            Err(many) => Err(Error::InvalidArgument(format!("{wanted:?} fits {} conversations", many.len()))),
        }
    }

    /// Those in which something was said, the latest first.
    pub fn list(&self) -> io::Result<Vec<ConversationInfo>> {
        let described = self.ids()?.into_iter().filter_map(|id| self.describe(id).transpose());
        let mut all = described.collect::<io::Result<Vec<_>>>()?;
        all.sort_by_key(|info| std::cmp::Reverse(info.updated));
        Ok(all)
    }

    fn ids(&self) -> io::Result<Vec<String>> {
        let id = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned());
        Ok(disk::children(&self.dir)?.into_iter().filter_map(id).collect())
    }

    fn describe(&self, id: String) -> io::Result<Option<ConversationInfo>> {
        let path = self.path(&id);
        let lines = BufReader::new(File::open(&path).at(&path)?).split(b'\n').map_while(io::Result::ok);
        let mut entries = lines.filter_map(|line| serde_json::from_slice::<Entry>(&line).ok());
        let opening = entries.find_map(|entry| match entry.kind {
            Kind::User { text } | Kind::Assistant { text, .. } => Some((entry.time, text)),
            _ => None,
        });
        let Some((created, opening)) = opening else { return Ok(None) };
        let last = newest_first::<Entry>(&path)?.next().transpose()?;
        Ok(Some(ConversationInfo {
            title: text::headline(&opening, TITLE_LENGTH),
            created,
            updated: last.map_or(created, |entry| entry.time),
            is_current: self.current().as_ref() == Some(&id),
            id,
        }))
    }
}
