//! Memory's three repositories as one tree of files, in which each change is one commit.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use super::folders::{CONFLICTS, INBOX, LEDGER, PRIVATE};
use super::repo::{Author, Repo, Signer};
use super::rules::{self, Edit, MAX_FILE_BYTES};
use super::watch::Watch;
use super::{Document, MemPath};
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::mask::Mask;
use crate::base::protocol::{AgentId, Change, Error, MemoryFile, Provenance, Result};
use crate::base::text;

/// One of the three repositories.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RepoKind {
    Main,
    Private,
    Subconscious,
}

impl RepoKind {
    pub const ALL: [Self; 3] = [Self::Main, Self::Private, Self::Subconscious];

    /// Returns the repository that holds a memory path, and the path inside that repository.
    pub fn of(path: &Path) -> (Self, &Path) {
        match path.strip_prefix(PRIVATE) {
            Ok(inner) => (Self::Private, inner),
            _ if path.starts_with(LEDGER) || path.starts_with(INBOX) => (Self::Subconscious, path),
            _ => (Self::Main, path),
        }
    }

    pub fn dir(self, folder: &Folder, agent: &AgentId) -> PathBuf {
        match self {
            Self::Main => folder.agent(agent).join("memory"),
            Self::Private => folder.agent(agent).join(PRIVATE),
            Self::Subconscious => folder.subconscious(agent),
        }
    }
}

/// An agent's three open repositories. Every method blocks on disk I/O.
pub struct Store {
    main: Repo,
    private: Repo,
    subconscious: Repo,
    mask: Mask,
    watch: Option<Watch>,
}

impl Store {
    pub fn open([main, private, subconscious]: &[PathBuf; 3], signer: &Signer) -> Result<Self> {
        let open = |dir| Repo::open(dir, signer.clone());
        let main = open(main)?;
        let private = open(private)?;
        let subconscious = open(subconscious)?;
        let mut store = Self { main, private, subconscious, mask: signer.mask.clone(), watch: None };
        // Without a watch, each check for external edits scans every file.
        store.watch = Watch::new(store.repos().map(|repo| repo.dir().to_owned()).collect()).ok();
        store.commit_external_edits();
        Ok(store)
    }

    /// Returns a file descriptor that becomes readable when a memory file changes.
    pub(super) fn change_fd(&self) -> Result<OwnedFd> {
        let missing = || Error::Failed("this user has too many inotify instances".into());
        Ok(self.watch.as_ref().ok_or_else(missing)?.change_fd()?)
    }

    pub fn dir(&self) -> &Path {
        self.main.dir()
    }

    /// Commits external edits, with the owner as their author.
    pub fn commit_external_edits(&mut self) {
        let touched = self.watch.as_mut().and_then(Watch::touched);
        for repo in self.repos() {
            if repo.is_clean_given(touched.as_ref()) || repo.is_busy() {
                continue;
            }
            // The files are there either way, so this must not stop a turn.
            if let Err(error) = repo.commit_external() {
                tracing::warn!("edits in {} cannot be committed: {error}", repo.dir().display());
            }
        }
    }

    /// Returns the last commit of each repository.
    pub fn revisions(&self) -> Result<[String; 3]> {
        let head =
            |repo: &Repo| repo.head().map(|head| head.map(|head| head.id().to_string()).unwrap_or_default());
        Ok([head(&self.main)?, head(&self.private)?, head(&self.subconscious)?])
    }

    /// Returns every file in `folder` with its blob id.
    /// The inbox is left out, since it repeats what conversations hold.
    pub fn versions(&self, folder: &str) -> Result<Vec<(MemPath, String)>> {
        let mut all = Vec::new();
        for (repo, prefix) in [(&self.main, ""), (&self.private, "private/"), (&self.subconscious, "")] {
            let is_all = folder.is_empty() || prefix.strip_suffix('/') == Some(folder);
            let Some(inner) = is_all.then_some("").or(folder.strip_prefix(prefix)) else { continue };
            let files = repo.files(inner)?.into_iter().filter_map(|(path, blob)| {
                Some((MemPath::existing(&format!("{prefix}{path}"))?, blob.to_string()))
            });
            all.extend(
                files.filter(|(path, _)| !path.is_in(INBOX) && std::ptr::eq(self.repo_of(path).0, repo)),
            );
        }
        Ok(all)
    }

    pub fn paths(&self, folder: &str) -> Result<Vec<MemPath>> {
        Ok(self.versions(folder)?.into_iter().map(|(path, _)| path).collect())
    }

    pub fn list(&self, folder: &str) -> Result<Vec<MemoryFile>> {
        Ok(self.paths(folder)?.iter().filter_map(|path| self.describe(path).ok()).collect())
    }

    /// Returns a file's metadata. For an unreadable file, the description gives the cause.
    pub fn describe(&self, path: &MemPath) -> Result<MemoryFile> {
        let text = match self.read(path) {
            Err(Error::Failed(why)) => {
                format!("It cannot be read: {}", why.rsplit(": ").next().unwrap_or_default())
            }
            text => text?,
        };
        let document = Document::parse(&text);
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
        self.read_if_there(path)?.ok_or_else(|| self.not_found(path))
    }

    /// Reads a file if it exists, masking any secrets that the user added with an editor.
    pub fn read_if_there(&self, path: &MemPath) -> Result<Option<String>> {
        let text = |bytes: Vec<u8>| {
            text::clip(&self.mask.apply(&text::decode_lossy(&bytes)), MAX_FILE_BYTES)
                .replace('\0', "\u{fffd}")
        };
        Ok(self.bytes(path)?.map(text))
    }

    /// Returns the provenance of a file's name and content.
    pub fn provenance(&self, path: &MemPath) -> Result<Provenance> {
        let (repo, inner) = self.repo_of(path);
        let recorded = repo.provenance(inner)?;
        Ok(if path.is_in(PRIVATE) {
            recorded.joined(&Provenance::private())
        } else if path.is_standing_order() {
            // The owner has approved each change to these files that followed outside text.
            Provenance::default()
        } else if path.is_in(CONFLICTS) {
            // The merge commit that made the copy has no provenance trailer, so assume outside text.
            Provenance::outside("another device's version of a note")
        } else {
            recorded
        })
    }

    /// Returns the paths in the main repository that were written by a turn that had read outside text.
    pub fn outside_files(&self) -> Result<BTreeSet<String>> {
        self.main.with_outside_files(|files| files.keys().cloned().collect())
    }

    pub fn has_had_private(&self) -> Result<bool> {
        Ok(self.private.tip()?.is_some())
    }

    pub fn modified(&self, path: &MemPath) -> Option<jiff::Timestamp> {
        self.locate(path).ok()?.metadata().ok()?.modified().ok()?.try_into().ok()
    }

    /// Returns the newest changes to one file, or to the main and private repositories.
    pub fn log(&self, path: Option<&MemPath>, limit: usize) -> Result<Vec<Change>> {
        if let Some(path) = path {
            let (repo, inner) = self.repo_of(path);
            return repo.log(Some(inner), limit);
        }
        // Interleave by time, but keep each history's own order even if the clock was wrong.
        let mut private = self.private.log(None, limit)?.into_iter().peekable();
        let mut changes = Vec::new();
        for change in self.main.log(None, limit)? {
            changes.extend(std::iter::from_fn(|| private.next_if(|other| other.time >= change.time)));
            changes.push(change);
        }
        Ok(changes.into_iter().chain(private).take(limit).collect())
    }

    /// Returns the lines that the owner added to a file after `time`.
    pub fn owners_lines(&self, path: &MemPath, time: jiff::Timestamp) -> Result<Vec<String>> {
        let (repo, inner) = self.repo_of(path);
        repo.owners_lines(inner, time)
    }

    /// Returns a file's text as it was before `time`, and a time at which it was so.
    pub fn text_before(
        &self,
        path: &MemPath,
        time: jiff::Timestamp,
    ) -> Result<Option<(jiff::Timestamp, String)>> {
        let (repo, inner) = self.repo_of(path);
        repo.text_before(inner, time)
    }

    /// Applies and commits an edit durably. Returns the commit, or `None` if nothing changed.
    pub fn edit(&mut self, path: &MemPath, edit: &Edit, author: &Author) -> Result<Option<String>> {
        let old = self.bytes(path)?;
        let file = self.locate(path)?;
        let verb = match edit {
            Edit::Write(_) => "Write",
            Edit::Append(_) => "Append to",
            Edit::Delete if old.is_none() => return Err(self.not_found(path)),
            Edit::Delete => "Delete",
        };
        let edit = &self.without_secrets(path, edit, old.as_deref().unwrap_or_default())?;
        let new = rules::revise(path, old.as_deref(), edit, author)?;
        let inner = self.repo_of(path).1;
        let repo = self.repo(RepoKind::of(path.as_str().as_ref()).0);
        repo.check_is_on_a_branch()?;
        if !repo.is_committed(inner, old.as_deref())? {
            repo.commit_external_paths(&[inner.into()])?;
        }
        // Write the file first: after a crash before the commit, the next start finds and commits it.
        write_or_remove(&file, new.as_deref())?;
        match repo.commit(&[inner.into()], &format!("{verb} {path}"), author) {
            Ok(commit) => Ok(commit.map(|id| id.to_string())),
            Err(error) => write_or_remove(&file, old.as_deref()).and(Err(error)),
        }
    }

    fn without_secrets(&self, path: &MemPath, edit: &Edit, old: &[u8]) -> Result<Edit> {
        match edit {
            Edit::Delete => Ok(Edit::Delete),
            _ if self.mask.finds(path.as_str().as_bytes()) => Err(Error::InvalidArgument(
                "that name holds a key, which must not be committed to git".into(),
            )),
            Edit::Append(text) => Ok(Edit::Append(self.mask.apply(text))),
            Edit::Write(text) => match self.mask.apply(text) {
                text if self.mask.would_lose_a_secret(text.as_bytes(), old) => Err(Error::Conflict(format!(
                    "[secret] stands for a real key in {path}, which this would destroy. Append, or use an editor"
                ))),
                text => Ok(Edit::Write(text)),
            },
        }
    }

    /// Reverts one commit with a new commit, keeping later changes.
    pub fn revert(&mut self, commit: &str, author: &Author) -> Result<String> {
        self.commit_external_edits();
        let commit = &self.current_id(commit);
        let repo = self.repo_with(commit)?;
        repo.check_is_on_a_branch()?;
        let (summary, files) = repo.revert_changes(commit)?;
        for (path, content) in &files {
            write_or_remove(&repo.dir().join(path), content.as_deref())?;
        }
        let paths: Vec<_> = files.into_iter().map(|(path, _)| path).collect();
        let reverted = repo.commit(&paths, &format!("Revert \"{summary}\""), author)?;
        reverted
            .map(|id| id.to_string())
            .ok_or_else(|| Error::Conflict("that change is already undone".into()))
    }

    /// Returns the files of the main repository that a commit changed.
    pub fn changed_by(&mut self, commit: &str) -> Result<Vec<MemPath>> {
        let commit = self.current_id(commit);
        let (_, files) = self.main.revert_changes(&commit)?;
        Ok(files.iter().filter_map(|(path, _)| MemPath::existing(path.to_str()?)).collect())
    }

    /// Returns a commit's current id, which differs if `memory forget` has rewritten it.
    fn current_id(&mut self, commit: &str) -> String {
        if self.repos().any(|repo| repo.has_commit(commit)) {
            return commit.to_owned();
        }
        self.repos().find_map(|repo| repo.rewritten(commit)).unwrap_or_else(|| commit.to_owned())
    }

    /// Returns a commit's changes as a unified diff.
    pub fn diff(&mut self, commit: &str) -> Result<String> {
        self.repo_with(commit)?.diff(commit)
    }

    pub fn repo(&mut self, repo_kind: RepoKind) -> &mut Repo {
        match repo_kind {
            RepoKind::Main => &mut self.main,
            RepoKind::Private => &mut self.private,
            RepoKind::Subconscious => &mut self.subconscious,
        }
    }

    pub(super) fn repo_ref(&self, repo_kind: RepoKind) -> &Repo {
        match repo_kind {
            RepoKind::Main => &self.main,
            RepoKind::Private => &self.private,
            RepoKind::Subconscious => &self.subconscious,
        }
    }

    fn repos(&mut self) -> impl Iterator<Item = &mut Repo> {
        [&mut self.main, &mut self.private, &mut self.subconscious].into_iter()
    }

    fn repo_with(&mut self, commit: &str) -> Result<&mut Repo> {
        let missing = || Error::NotFound(format!("memory has no commit {commit:?}; `memory log` lists them"));
        self.repos().find(|repo| repo.has_commit(commit)).ok_or_else(missing)
    }

    /// Returns the repository that holds a path, and the path inside it.
    fn repo_of<'a>(&self, path: &'a MemPath) -> (&Repo, &'a str) {
        match RepoKind::of(path.as_str().as_ref()).0 {
            RepoKind::Private => (&self.private, &path.as_str()[PRIVATE.len() + 1..]),
            RepoKind::Subconscious => (&self.subconscious, path.as_str()),
            RepoKind::Main => (&self.main, path.as_str()),
        }
    }

    fn bytes(&self, path: &MemPath) -> Result<Option<Vec<u8>>> {
        let file = self.locate(path)?;
        Ok(disk::optional(fs::read(&file)).at(&file)?)
    }

    /// Returns the file's location on disk.
    /// Symlinks are refused, since one could lead outside, say to the seed.
    fn locate(&self, path: &MemPath) -> Result<PathBuf> {
        let (repo, inner) = self.repo_of(path);
        let mut file = repo.dir().to_owned();
        let mut parts = inner.split('/').peekable();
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

    fn not_found(&self, path: &MemPath) -> Error {
        let all = self.paths("").unwrap_or_default();
        let alike = all.iter().filter(|other| other.is_in(PRIVATE) == path.is_in(PRIVATE));
        let hint = text::nearest(path.as_str(), alike.map(MemPath::as_str))
            .map(|nearest| format!("; the nearest is {nearest}"));
        Error::NotFound(format!("there is no {path} in memory{}", hint.unwrap_or_default()))
    }
}

fn write_or_remove(file: &Path, content: Option<&[u8]>) -> Result<()> {
    match content {
        Some(content) => disk::replace(file, content)?,
        None => remove_with_folders(file)?,
    }
    Ok(())
}

/// Removes a file and its emptied parent folders, whose names could otherwise survive `memory forget`. It
/// stops at the work tree's root, which contains `.git`.
pub(super) fn remove_with_folders(file: &Path) -> Result<()> {
    disk::remove(file)?;
    let _ = file.ancestors().skip(1).try_for_each(fs::remove_dir);
    Ok(())
}
