//! Memory's three repositories as one tree of files, in which each change is one commit.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use super::external_edits::Unstored;
use super::folders::{CONFLICTS, INBOX, LEDGER, PRIVATE};
use super::repo::Repo;
use super::rules::{self, Edit, MAX_FILE_BYTES};
use super::signing::{Author, Signer};
use super::work_tree::MAX_STORED_BYTES;
use super::{Document, MemPath};
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::mask::Mask;
use crate::base::protocol::{AgentId, Error, MemoryFile, Provenance, Result};
use crate::base::text;
use crate::store::watch::Watch;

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
        store.watch = Watch::recursive(store.repos().map(|repo| repo.dir().to_owned()).collect()).ok();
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

    /// Commits external edits, with the owner as their author. Large files are left for maintenance.
    pub fn commit_external_edits(&mut self) {
        let is_watched = self.watch.is_some();
        for repo in self.edited_repos() {
            let committed = match repo.commit_external_quickly() {
                Err(Error::Repository(_)) => repo.repair().and_then(|_| repo.commit_external_quickly()),
                committed => committed,
            };
            // The files are there either way, so this must not stop a turn. A conflict is with the user's own git.
            if let Err(error @ (Error::Failed(_) | Error::Repository(_))) = committed {
                tracing::warn!("edits in {} cannot be committed: {error}", repo.dir().display());
            }
            // Maintenance runs only with a watch.
            if !is_watched {
                repo.save_index();
            }
        }
    }

    /// Returns the external edits that are too large to store while holding the lock.
    pub(super) fn unstored(&mut self) -> Vec<(RepoKind, Unstored)> {
        self.edited_repos().for_each(drop);
        let unstored = |kind| {
            let repo = Some(self.repo(kind))
                .filter(|repo| repo.clean_at.is_none() && repo.check_is_idle().is_ok())?;
            Some((kind, repo.unstored().ok()??))
        };
        RepoKind::ALL.into_iter().filter_map(unstored).collect()
    }

    fn edited_repos(&mut self) -> impl Iterator<Item = &mut Repo> {
        let touched = self.watch.as_mut().and_then(Watch::touched);
        self.repos().filter_map(move |repo| (!repo.is_clean_given(touched.as_ref())).then_some(repo))
    }

    /// Reads every history, and repairs what is damaged. Returns whether anything was.
    pub(super) fn repair(&mut self) -> Result<bool> {
        let has_repaired = self.repos().try_fold(false, |any, repo| Result::Ok(repo.repair()? || any))?;
        if has_repaired {
            self.commit_external_edits();
        }
        Ok(has_repaired)
    }

    /// Like `repair`, but it reads the histories only if one of their files looks damaged.
    pub fn check(&mut self) -> Result<bool> {
        let looks_damaged = self.repos().any(|repo| repo.has_damaged_files());
        Ok(looks_damaged && self.repair()?)
    }

    /// Clears a flag in each repository, and returns whether any had it set.
    pub(super) fn take_flag(&mut self, flag: fn(&mut Repo) -> &mut bool) -> bool {
        self.repos().map(flag).map(std::mem::take).fold(false, |any, it| any | it)
    }

    /// Like `revisions`, but repairs a branch that cannot be read, or has gone since the last scan. git takes the
    /// latter for a new repository.
    pub(super) fn checked_revisions(&mut self) -> Result<[String; 3]> {
        let is_lost = |(tip, kind): (&String, RepoKind)| {
            tip.is_empty() && self.repo_ref(kind).clean_at.flatten().is_some()
        };
        match self.revisions() {
            Ok(tips) if !tips.iter().zip(RepoKind::ALL).any(is_lost) => Ok(tips),
            _ => self.repair().and_then(|_| self.revisions()),
        }
    }

    /// Returns the last commit of each repository.
    pub fn revisions(&self) -> Result<[String; 3]> {
        let tip = |repo: &Repo| repo.tip().map(|tip| tip.map(|id| id.to_string()).unwrap_or_default());
        Ok([tip(&self.main)?, tip(&self.private)?, tip(&self.subconscious)?])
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

    pub(super) fn repos(&mut self) -> impl Iterator<Item = &mut Repo> {
        [&mut self.main, &mut self.private, &mut self.subconscious].into_iter()
    }

    /// Returns the repository that holds a path, and the path inside it.
    pub(super) fn repo_of<'a>(&self, path: &'a MemPath) -> (&Repo, &'a str) {
        match RepoKind::of(path.as_str().as_ref()).0 {
            RepoKind::Private => (&self.private, &path.as_str()[PRIVATE.len() + 1..]),
            RepoKind::Subconscious => (&self.subconscious, path.as_str()),
            RepoKind::Main => (&self.main, path.as_str()),
        }
    }

    fn bytes(&self, path: &MemPath) -> Result<Option<Vec<u8>>> {
        let file = self.locate(path)?;
        if file.metadata().is_ok_and(|file| file.len() > MAX_STORED_BYTES) {
            return Err(Error::Failed(format!("{path}: it is over 50 MiB, which is too large for memory")));
        }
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

pub(super) fn write_or_remove(file: &Path, content: Option<&[u8]>) -> Result<()> {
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
