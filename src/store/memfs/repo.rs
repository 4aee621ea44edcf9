//! The git repository under memory: signed, durable commits that leave the work tree clean.

use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Once;

use git2::{
    Commit, ErrorClass, ErrorCode, FileMode, ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult,
};

use super::objects::{self, Batch};
use super::outside::OutsideFiles;
use super::overview_cache::OverviewCache;
use super::signing::{Author, Signer};
use super::stat_cache::StatCache;
use super::work_tree::WorkTree;
use super::{locks, snapshot};
use crate::base::disk;
use crate::base::process::delay_exit;
use crate::base::protocol::{Error, Result};

pub struct Repo {
    pub(super) git: Repository,
    pub(super) files: WorkTree,
    pub(super) signer: Signer,
    pub(super) stats: StatCache,
    pub(super) overview: OverviewCache,
    /// The last commit that the work tree was seen to match.
    pub(super) clean_at: Option<Tip>,
    /// The cache of files written after outside text, loaded on first use.
    pub(super) outside: RefCell<OutsideFiles>,
    /// Whether damage has been set aside that `MemFs` has not yet announced.
    pub(super) was_repaired: bool,
    /// The same for a move of the branch.
    pub(super) has_moved: bool,
}

/// The last commit, or `None` before the first.
type Tip = Option<Oid>;

impl From<&git2::Error> for Error {
    fn from(error: &git2::Error) -> Self {
        let message = format!("memory's git repository: {}", error.message());
        match error.class() {
            ErrorClass::Os | ErrorClass::NoMemory | ErrorClass::Indexer => Self::Failed(message),
            _ => Self::Repository(message),
        }
    }
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        (&error).into()
    }
}

impl Repo {
    /// Sets a git config key durably.
    /// It edits a copy, because libgit2 would replace the file without an fsync.
    pub(super) fn set_config(&self, key: &str, value: &str) -> Result<()> {
        let file = self.git.path().join("config");
        let copy = self.git.path().join(disk::draft_prefix());
        disk::replace(&copy, disk::optional(std::fs::read(&file))?.unwrap_or_default())?;
        git2::Config::open(&copy)?.set_str(key, value)?;
        Ok(disk::sync(&copy).and_then(|()| disk::relocate(&copy, &file))?)
    }

    pub fn dir(&self) -> &Path {
        &self.files.dir
    }

    pub fn head(&self) -> Result<Option<Commit<'_>>> {
        Ok(self.tip()?.map(|tip| self.git.find_commit(tip)).transpose()?)
    }

    pub fn tip(&self) -> Result<Option<Oid>> {
        tip(&self.git)
    }

    /// Returns the last commit's tree.
    pub(super) fn root(&self) -> Result<Option<Oid>> {
        Ok(self.head()?.map(|head| head.tree_id()))
    }

    /// Returns the name of the reference that `HEAD` points to.
    pub(super) fn branch(&self) -> Result<String> {
        let head = self.git.find_reference("HEAD")?;
        Ok(String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or(b"HEAD")).into_owned())
    }

    /// Whether the last commit holds `content`, with its secrets masked, at `path`.
    pub fn is_committed(&self, path: &str, content: Option<&[u8]>) -> Result<bool> {
        let committed = snapshot::find(&self.git, self.root()?, path)?.map(|blob| blob.id);
        let id = |content| objects::id_of(ObjectType::Blob, &self.files.without_secrets(content));
        Ok(committed == content.map(id).transpose()?)
    }

    /// Commits these paths as they are in the work tree. Returns `None` if that changes nothing.
    pub fn commit(&mut self, paths: &[PathBuf], summary: &str, author: &Author) -> Result<Option<Oid>> {
        self.check_is_on_a_branch()?;
        let before = self.tip()?;
        let commit = if paths.is_empty() { None } else { self.write_commit(paths, summary, author)? };
        if let Some(commit) = commit {
            self.move_branch(before, commit, summary)?;
        }
        self.clean_at = (self.clean_at == Some(before)).then_some(commit.or(before));
        self.save_index_if_small();
        if matches!(author, Author::Agent { outside, .. } if !outside.is_empty()) {
            // That saves the cache, which must know of this file if the commit is damaged.
            let _ = self.with_outside_files(|_| ());
        }
        Ok(commit)
    }

    fn write_commit(&mut self, paths: &[PathBuf], summary: &str, author: &Author) -> Result<Option<Oid>> {
        let mut batch = Batch::new(&self.git, paths.len())?;
        let mut stored = Vec::new();
        for path in paths {
            let file = match self.files.stat(path) {
                Some(metadata) if let Some(file) = self.stats.get(path, &metadata) => Some(file),
                Some(_) => Some(self.files.store(path, &mut batch)?),
                None => None,
            };
            stored.push((path, file));
        }
        let blobs = stored.iter().map(|(path, file)| (path.as_path(), file.as_ref().map(|file| file.blob)));
        let (parent, old) = (self.tip()?, self.root()?);
        let tree = snapshot::update(&self.git, &mut batch, old, blobs.collect())?;
        let is_changed = tree != old.map_or_else(|| objects::id_of(ObjectType::Tree, &[]), Ok)?;
        let commit =
            is_changed.then(|| self.signer.commit(&mut batch, author, summary, tree, parent.as_slice()));
        let commit = commit.transpose()?;
        batch.finish()?;
        for (path, file) in stored {
            self.note_file(path, file);
        }
        Ok(commit)
    }

    /// Fails if the user's `git commit` has moved the branch meanwhile, so that commit is not lost.
    pub(super) fn move_branch(&mut self, from: Tip, to: Oid, why: &str) -> Result<()> {
        let branch = self.branch()?;
        let try_move = || {
            let _delay = delay_exit();
            self.git.reference_matching(&branch, to, true, from.unwrap_or(Oid::ZERO_SHA1), why).map(drop)
        };
        match try_move() {
            Err(error) if error.code() == ErrorCode::Locked => {
                locks::remove_stale(self.git.path(), locks::LONGEST_HELD)?;
                try_move()?;
            }
            moved => moved?,
        }
        (self.stats.is_unsaved, self.has_moved) = (true, true);
        Ok(())
    }

    /// Stores a commit by the owner, without moving any branch.
    pub(super) fn sign_as_owner(&self, message: &str, tree: Oid, parents: &[Oid]) -> Result<Oid> {
        let mut batch = Batch::new(&self.git, 0)?;
        let commit = self.signer.commit(&mut batch, &Author::Owner, message, tree, parents)?;
        batch.finish().map(|()| commit)
    }

    /// Stores a pack from elsewhere, after libgit2 has checked each of its objects.
    pub fn add_pack(&self, pack: &[u8]) -> Result<()> {
        /// The size of an empty pack: a header and a checksum.
        const EMPTY: usize = 32;
        if pack.len() != EMPTY {
            let objects = self.git.odb()?;
            let mut writer = objects.packwriter()?;
            // git2 reports each failure as "Write error", and leaves the cause with libgit2.
            writer.write_all(pack).map_err(|_| git2::Error::last_error(-1))?;
            writer.commit()?;
        }
        Ok(())
    }

    /// Returns every committed file in `folder`, sorted.
    pub fn files(&self, folder: &str) -> Result<Vec<(String, Oid)>> {
        let found = snapshot::find(&self.git, self.root()?, folder)?.filter(|it| it.is(FileMode::Tree));
        let Some(tree) = found.map(|it| self.git.find_tree(it.id)).transpose()? else {
            return Ok(Vec::new());
        };
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut files = Vec::new();
        tree.walk(TreeWalkMode::PreOrder, |dir, entry| {
            if let (Some(ObjectType::Blob), Ok(name)) = (entry.kind(), str::from_utf8(entry.name_bytes())) {
                files.push((format!("{prefix}{dir}{name}"), entry.id()));
            }
            TreeWalkResult::Ok
        })?;
        Ok(files)
    }
}

/// It reads only references, and no object.
pub fn tip(git: &Repository) -> Result<Option<Oid>> {
    match git.refname_to_id("HEAD") {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        id => Ok(Some(id?)),
    }
}

pub fn configure_libgit2() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Its object cache would grow to 256 MiB. This call also initialises the library.
        git2::opts::enable_caching(false);
        // As in git, zlib's checksum guards each read. Hashing the object again would take longer than the read.
        git2::opts::strict_hash_verification(false);
        // libgit2 syncs nothing unless told to, and git2 has no wrapper for the switch.
        #[expect(unsafe_code)]
        // SAFETY: this option takes one C int, and is set before any repository is open.
        unsafe {
            libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR.cast_signed(), 1);
        }
        // It keeps each pack open, and an encrypted sync can add more packs than a process may have files.
        #[expect(unsafe_code)]
        // SAFETY: it is set before any repository is open.
        let _ = unsafe { git2::opts::set_mwindow_file_limit(64) };
    });
}
