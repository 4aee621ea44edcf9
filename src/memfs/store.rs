//! The rules of memory: what may be written, and that each write is one commit.

use std::fs;
use std::path::{Path, PathBuf};

use super::repo::{Author, Repo, Signer};
use super::{Document, MemPath};
use crate::disk::{self, At};
use crate::protocol::{Change, Error, MemoryFile, Result};

pub const MAX_FILE_BYTES: usize = 1024 * 1024;

pub enum Edit {
    /// Replaces the body. Frontmatter in the text is merged into the file's.
    Write(String),
    Append(String),
    Delete,
}

/// Every method blocks on the disk.
pub struct Store {
    dir: PathBuf,
    repo: Repo,
}

impl Store {
    pub fn open(dir: &Path, signer: Signer) -> Result<Self> {
        let mut store = Self { dir: dir.to_owned(), repo: Repo::open(dir, signer)? };
        store.adopt_outside_edits();
        Ok(store)
    }

    /// Commits what changed behind our back, as the owner's.
    pub fn adopt_outside_edits(&mut self) {
        if self.repo.is_busy() {
            return;
        }
        // The files are there either way, so this must not stop a turn.
        if let Err(error) = self.repo.uncommitted().and_then(|paths| self.commit_as_found(&paths)) {
            tracing::warn!("edits in {} cannot be committed: {error}", self.dir.display());
        }
    }

    fn commit_as_found(&mut self, paths: &[PathBuf]) -> Result<()> {
        let summary = match paths {
            _ if self.repo.head()?.is_none() => "Begin memory".to_owned(),
            [one] => format!("Edit {} outside Souveraine", one.display()),
            many => format!("Edit {} files outside Souveraine", many.len()),
        };
        self.repo.commit(paths, &summary, &Author::Owner).map(drop)
    }

    /// The id of the last commit.
    pub fn revision(&self) -> Result<String> {
        Ok(self.repo.head()?.map(|head| head.id().to_string()).unwrap_or_default())
    }

    pub fn paths(&self, folder: &str) -> Result<Vec<MemPath>> {
        let all = self.repo.files()?;
        Ok(all.iter().filter_map(|path| MemPath::existing(path)).filter(|path| path.is_in(folder)).collect())
    }

    pub fn list(&self, folder: &str) -> Result<Vec<MemoryFile>> {
        Ok(self.paths(folder)?.iter().filter_map(|path| self.describe(path).ok()).collect())
    }

    pub fn describe(&self, path: &MemPath) -> Result<MemoryFile> {
        let document = Document::parse(&self.read(path)?);
        Ok(MemoryFile {
            path: path.to_string(),
            description: document.description(),
            tags: document.tags(),
            read_only: document.read_only(),
            limit: document.limit(),
            length: document.length(),
        })
    }

    pub fn read(&self, path: &MemPath) -> Result<String> {
        let bytes = self.bytes(path)?.ok_or_else(|| self.missing(path))?;
        Ok(crate::text::clip(&String::from_utf8_lossy(&bytes), MAX_FILE_BYTES).replace('\0', "\u{fffd}"))
    }

    pub fn log(&self, path: Option<&MemPath>, limit: usize) -> Result<Vec<Change>> {
        self.repo.log(path.map(MemPath::as_str), limit)
    }

    /// Returns once the change is on disk. Gives its commit, or `None` if the file was already so.
    pub fn edit(&mut self, path: &MemPath, edit: &Edit, author: &Author) -> Result<Option<String>> {
        if path.is_in("system/dynamic") {
            return Err(Error::NotPermitted("system/dynamic/ is written by the service alone".into()));
        }
        let paths = [PathBuf::from(path.as_str())];
        let old = self.bytes(path)?;
        if !self.repo.holds(path.as_str(), old.as_deref())? {
            self.commit_as_found(&paths)?;
        }
        let verb = match edit {
            Edit::Write(_) => "Write",
            Edit::Append(_) => "Append to",
            Edit::Delete if old.is_none() => return Err(self.missing(path)),
            Edit::Delete => "Delete",
        };
        let new = revise(path, old.as_deref(), edit, author)?;
        // The file goes first: after a crash in between, the next start finds and commits it.
        self.put(path, new.as_deref())?;
        match self.repo.commit(&paths, &format!("{verb} {path}"), author) {
            Ok(commit) => Ok(commit.map(|id| id.to_string())),
            Err(error) => self.put(path, old.as_deref()).and(Err(error)),
        }
    }

    fn put(&self, path: &MemPath, content: Option<&[u8]>) -> Result<()> {
        let file = self.locate(path)?;
        match content {
            Some(content) => disk::replace(&file, content)?,
            None => fs::remove_file(&file).at(&file).and_then(|()| disk::sync_parent(&file))?,
        }
        Ok(())
    }

    fn bytes(&self, path: &MemPath) -> Result<Option<Vec<u8>>> {
        let file = self.locate(path)?;
        Ok(disk::optional(fs::read(&file)).at(&file)?)
    }

    /// Follows no link, since one could lead out of memory, to the seed for one.
    fn locate(&self, path: &MemPath) -> Result<PathBuf> {
        let mut file = self.dir.clone();
        let mut parts = path.as_str().split('/').peekable();
        while let Some(part) = parts.next() {
            file.push(part);
            let Ok(found) = file.symlink_metadata() else { continue };
            let (fits, wanted) =
                if parts.peek().is_some() { (found.is_dir(), "folder") } else { (found.is_file(), "file") };
            if !fits {
                return Err(Error::NotPermitted(format!("{path}: {part} is not a plain {wanted}")));
            }
        }
        Ok(file)
    }

    fn missing(&self, path: &MemPath) -> Error {
        let all = self.paths("").unwrap_or_default();
        let nearest = crate::text::nearest(path.as_str(), all.iter().map(MemPath::as_str));
        let hint = nearest.map(|nearest| format!("; the nearest is {nearest}")).unwrap_or_default();
        Error::NotFound(format!("there is no {path} in memory{hint}"))
    }
}

/// The file after the edit, if the rules allow it.
fn revise(path: &MemPath, old: Option<&[u8]>, edit: &Edit, author: &Author) -> Result<Option<Vec<u8>>> {
    let before = Document::parse(&String::from_utf8_lossy(old.unwrap_or_default()));
    let mut after = before.clone();
    if let Edit::Write(text) | Edit::Append(text) = edit {
        let given = Document::parse_supplied(text);
        after.merge_header(&given);
        if matches!(edit, Edit::Write(_)) {
            after.body.clear();
        }
        after.append(&given.body);
    }
    check_guards(path, &before, &after, author)?;
    if matches!(edit, Edit::Delete) {
        return Ok(None);
    }
    after.complete()?;
    check_limit(path, &after)?;
    let bytes = after.render()?.into_bytes();
    check_size(path, &bytes)?;
    Ok(Some(bytes))
}

/// `read_only` binds everyone until the owner lifts it, and only the owner moves either guard.
fn check_guards(path: &MemPath, before: &Document, after: &Document, author: &Author) -> Result<()> {
    let by_owner = *author == Author::Owner;
    let fault = if before.read_only() && (after.read_only() || !by_owner) {
        "is read-only; the owner can lift that by writing it with read_only: false in its frontmatter"
    } else if !by_owner && before.limit().is_some() && before.limit() != after.limit() {
        "has a limit that only the owner can change"
    } else {
        return Ok(());
    };
    Err(Error::NotPermitted(format!("{path} {fault}")))
}

fn check_limit(path: &MemPath, document: &Document) -> Result<()> {
    match document.limit() {
        Some(limit) if document.length() > limit => Err(Error::NotPermitted(format!(
            "{path} would hold {} characters, over its limit of {limit}, so nothing was written. \
             Shorten it, or put the detail in another file",
            document.length()
        ))),
        _ => Ok(()),
    }
}

fn check_size(path: &MemPath, bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::InvalidArgument(format!("{path} is over the 1 MiB that a memory file may hold")));
    }
    Ok(())
}
