//! The git repository under memory: signed, durable commits that leave the work tree clean.

use std::borrow::Cow;
use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use git2::build::TreeUpdateBuilder;
use git2::{
    Commit, ErrorCode, FileMode, ObjectType, Oid, Repository, RepositoryInitOptions, Signature, Time,
    TreeWalkMode, TreeWalkResult,
};

use super::outside::OutsideFiles;
use super::recover;
use super::trailers::{OUTSIDE_TRAILER, TURN_TRAILER};
use crate::base::clock::Clock;
use crate::base::disk::{self, At};
use crate::base::identity::Seed;
use crate::base::mask::Mask;
use crate::base::protocol::{AgentId, Error, Result, TurnId};
use crate::base::sync::delay_exit;

/// The namespace that `git verify-commit` expects of an SSH signature.
pub const GIT_SIGNATURES: &str = "git";
pub const OWNER: &str = "owner@souveraine.local";
/// The email suffix of every commit author that the service creates.
pub const DOMAIN: &str = "@souveraine.local";

/// The agent that a memory belongs to. Its seed signs every commit, whoever the author is.
#[derive(Clone)]
pub struct Signer {
    pub agent: AgentId,
    pub seed: Arc<Seed>,
    pub clock: Clock,
    /// Masks secrets before they reach a commit.
    pub mask: Mask,
}

/// Who made a change.
#[derive(Debug, Clone, PartialEq)]
pub enum Author {
    Owner,
    /// An agent. `outside` lists the sources of the outside text that its turn had read.
    Agent {
        name: String,
        turn: Option<TurnId>,
        outside: Vec<String>,
    },
}

pub struct Repo {
    pub(super) git: Repository,
    dir: PathBuf,
    signer: Signer,
    /// Set when another git process had locked the index during a commit. The next commit updates it.
    index_is_stale: bool,
    /// The last commit that the work tree was seen to match.
    pub(super) clean_at: Option<Tip>,
    /// The cache of files written after outside text, loaded on first use.
    pub(super) outside: RefCell<OutsideFiles>,
}

/// The last commit, or `None` before the first.
type Tip = Option<Oid>;

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::Failed(format!("memory's git repository: {}", error.message()))
    }
}

impl Repo {
    /// Opens or creates the repository, and repairs any damage from a crash.
    pub fn open(dir: &Path, signer: Signer) -> Result<Self> {
        configure_libgit2();
        disk::create_dirs(dir)?;
        recover::remove_crash_leftovers(&dir.join(".git"))?;
        let git = match Repository::open(dir) {
            Err(error) if error.code() == ErrorCode::NotFound => create(dir)?,
            opened => opened?,
        };
        recover::repair_head(&git)?;
        let mut repo = Self {
            git,
            dir: dir.to_owned(),
            signer,
            index_is_stale: true,
            clean_at: None,
            outside: RefCell::default(),
        };
        repo.configure()?;
        // Memory is still readable, and the next commit tries again.
        if let Err(error) = repo.finish_advance() {
            tracing::warn!(
                "cannot finish an interrupted sync or `memory forget` in {}: {error}",
                dir.display()
            );
        }
        Ok(repo)
    }

    /// Lets a plain `git verify-commit` check our signatures, and keeps derived files out.
    fn configure(&self) -> Result<()> {
        let key = self.signer.seed.openssh_public_key();
        if !self.trusted_keys()?.contains(key) {
            let ignored =
                format!("/private/\n/system/dynamic/\n{}*\n*~\n.*.sw?\n.#*\n\\#*#\n", disk::DRAFT_PREFIX);
            disk::replace(&self.git.path().join("info/exclude"), ignored)?;
            self.set_config("gpg.ssh.allowedSignersFile", ".git/allowed_signers")?;
            self.trust(key)?;
        }
        Ok(())
    }

    /// Sets a git config key durably.
    /// It edits a copy, because libgit2 would replace the file without an fsync.
    pub(super) fn set_config(&self, key: &str, value: &str) -> Result<()> {
        let file = self.git.path().join("config");
        let copy = self.git.path().join(disk::DRAFT_PREFIX);
        disk::replace(&copy, disk::read_text(&file)?.unwrap_or_default())?;
        git2::Config::open(&copy)?.set_str(key, value)?;
        Ok(disk::sync(&copy).and_then(|()| disk::relocate(&copy, &file))?)
    }

    /// Fsyncs `objects/`.
    /// libgit2 syncs each object and its subfolder, but not the creation of that subfolder.
    pub(super) fn sync_objects(&self) -> Result<()> {
        Ok(disk::sync(&self.git.path().join("objects"))?)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn email(&self) -> String {
        format!("{}{DOMAIN}", self.signer.agent)
    }

    pub fn head(&self) -> Result<Option<Commit<'_>>> {
        Ok(self.tip()?.map(|tip| self.git.find_commit(tip)).transpose()?)
    }

    pub fn tip(&self) -> Result<Option<Oid>> {
        tip(&self.git)
    }

    /// Whether the last commit holds `content`, with its secrets masked, at `path`.
    pub fn is_committed(&self, path: &str, content: Option<&[u8]>) -> Result<bool> {
        let tree = self.head()?.map(|head| head.tree()).transpose()?;
        let committed = tree.and_then(|tree| tree.get_path(path.as_ref()).ok()).map(|entry| entry.id());
        let Some(content) = content else { return Ok(committed.is_none()) };
        Ok(committed == Some(Oid::hash_object(ObjectType::Blob, &self.without_secrets(content))?))
    }

    /// Commits these paths as they are in the work tree. Returns `None` if that changes nothing.
    pub fn commit(&mut self, paths: &[PathBuf], summary: &str, author: &Author) -> Result<Option<Oid>> {
        self.check_is_on_a_branch()?;
        let _delay = delay_exit();
        let before = self.tip()?;
        let commit = self.write_commit(paths, summary, author)?;
        let was_clean = self.clean_at == Some(before);
        self.clean_at = was_clean.then_some(commit.or(before));
        // The commit is valid even if the index cannot be updated now.
        self.index_is_stale = self.update_index(paths).is_err();
        Ok(commit)
    }

    fn write_commit(&self, paths: &[PathBuf], summary: &str, author: &Author) -> Result<Option<Oid>> {
        if paths.is_empty() {
            return Ok(None);
        }
        let parent = self.head()?;
        let base = match &parent {
            Some(parent) => parent.tree()?,
            None => self.git.find_tree(self.git.treebuilder(None)?.write()?)?,
        };
        // Apply removals first and separately: a file may have become a folder, or the reverse.
        let mut removals = TreeUpdateBuilder::new();
        let mut additions = TreeUpdateBuilder::new();
        for path in paths {
            if self.is_present(path) {
                let (blob, mode) = self.store_blob(path)?;
                additions.upsert(path, blob, mode);
            } else if base.get_path(path).is_ok() {
                removals.remove(path);
            }
        }
        let mut tree = base.clone();
        if !paths.iter().all(|path| self.is_present(path)) {
            tree = self.git.find_tree(removals.create_updated(&self.git, &tree)?)?;
        }
        tree = self.git.find_tree(additions.create_updated(&self.git, &tree)?)?;
        if tree.id() == base.id() {
            return Ok(None);
        }
        let (people, message) = self.commit_metadata(summary, author)?;
        let parent_id = parent.as_ref().map(Commit::id);
        let id = self.sign(&self.git, &people, &message, tree.id(), parent_id.as_slice())?;
        self.sync_objects()?;
        // This fails if the user's `git commit` moved the branch meanwhile, so that commit is not lost.
        let expected = parent_id.unwrap_or(Oid::ZERO_SHA1);
        self.git.reference_matching(&recover::branch(&self.git)?, id, true, expected, summary)?;
        Ok(Some(id))
    }

    /// Stores a signed commit with this author and committer, without moving any branch.
    pub(super) fn sign(
        &self,
        git: &Repository,
        [author, committer]: &[Signature<'_>; 2],
        message: &str,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid> {
        let parents =
            parents.iter().map(|id| git.find_commit(*id)).collect::<std::result::Result<Vec<_>, _>>()?;
        let unsigned = git.commit_create_buffer(
            author,
            committer,
            message,
            &git.find_tree(tree)?,
            &parents.iter().collect::<Vec<_>>(),
        )?;
        let signature = self.signer.seed.sign(GIT_SIGNATURES, &unsigned)?;
        Ok(git.commit_signed(&String::from_utf8_lossy(&unsigned), signature.trim_end(), None)?)
    }

    /// Like `sign`, with the owner as the author.
    pub(super) fn sign_as_owner(
        &self,
        git: &Repository,
        message: &str,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid> {
        let (people, message) = self.commit_metadata(message, &Author::Owner)?;
        self.sign(git, &people, &message, tree, parents)
    }

    /// Whether git would see a file at `path`. Symlinked folders are not followed.
    pub(super) fn is_present(&self, path: &Path) -> bool {
        let kind = |path: &Path| self.dir.join(path).symlink_metadata().map(|meta| meta.file_type());
        kind(path).is_ok_and(|kind| kind.is_file() || kind.is_symlink())
            && path.ancestors().skip(1).all(|folder| kind(folder).is_ok_and(|kind| kind.is_dir()))
    }

    /// Stores a file as a blob, ignoring the user's git settings for line ends. Secrets are masked in the
    /// blob, but stay in the file.
    fn store_blob(&self, path: &Path) -> Result<(Oid, FileMode)> {
        let (content, mode) = self.read(path)?;
        Ok((self.git.blob(&self.without_secrets(&content))?, mode))
    }

    /// Returns the content and mode of a work tree file. A symlink's content is its target path.
    pub(super) fn read(&self, path: &Path) -> Result<(Vec<u8>, FileMode)> {
        let file = self.dir.join(path);
        let meta = file.symlink_metadata().at(&file)?;
        if meta.is_symlink() {
            return Ok((file.read_link()?.as_os_str().as_bytes().to_vec(), FileMode::Link));
        }
        let mode =
            if meta.permissions().mode() & 0o100 == 0 { FileMode::Blob } else { FileMode::BlobExecutable };
        Ok((std::fs::read(&file).at(&file)?, mode))
    }

    pub(super) fn without_secrets<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        // A placeholder would corrupt a binary file, such as an image.
        if content.contains(&0) { content.into() } else { self.signer.mask.apply_to_bytes(content) }
    }

    /// Whether the work tree file contains a secret that commits mask.
    pub(super) fn has_secret(&self, path: &Path) -> bool {
        self.read(path).is_ok_and(|(content, _)| matches!(self.without_secrets(&content), Cow::Owned(_)))
    }

    /// Returns a new commit's author and committer, and its message with the trailers.
    fn commit_metadata(&self, summary: &str, author: &Author) -> Result<([Signature<'static>; 2], String)> {
        let now = self.signer.clock.now();
        let when = Time::new(now.timestamp().as_second(), now.offset().seconds() / 60);
        let (who, message) = match author {
            Author::Owner => (Signature::new("Owner", OWNER, &when)?, format!("{summary}\n")),
            Author::Agent { name, turn, outside } => {
                let turn = turn.as_deref().unwrap_or_default();
                let sources: Vec<_> =
                    outside.iter().map(|source| format!("{OUTSIDE_TRAILER}{source}\n")).collect();
                let sign = |name: &str| Signature::new(name, &self.email(), &when);
                (
                    sign(name).or_else(|_| sign("Agent"))?,
                    format!("{summary}\n\n{TURN_TRAILER}{turn}\n{}", sources.concat()),
                )
            }
        };
        Ok(([who, Signature::new("Souveraine", &self.email(), &when)?], message))
    }

    /// Rebuilds the index after the branch has moved other than by a commit.
    pub(super) fn reset_index(&mut self) {
        self.index_is_stale = true;
        self.refresh_index(&[]);
    }

    /// Updates the index for files that were checked out. That records their sizes and times, without which each
    /// search for external edits would read them all.
    pub(super) fn refresh_index(&mut self, paths: &[PathBuf]) {
        let _delay = delay_exit();
        self.index_is_stale = self.update_index(paths).is_err();
    }

    /// Updates git's index.
    /// With a stale one, git shows false changes and the user's `git commit` reverts ours.
    fn update_index(&self, paths: &[PathBuf]) -> Result<()> {
        let mut index = recover::index(&self.git)?;
        if let Some(head) = self.head()?
            && (self.index_is_stale || index.is_empty())
        {
            index.read_tree(&head.tree()?)?;
        }
        for path in paths {
            if !self.is_present(path) {
                index.remove_path(path)?;
            } else if self.has_secret(path) {
                // `add_path` would store the file with its secret unmasked.
                if let Some(head) = self.head()? {
                    index.read_tree(&head.tree()?)?;
                }
            } else {
                index.add_path(path)?;
            }
        }
        Ok(index.write()?)
    }

    /// Returns every committed file in `folder`, sorted.
    pub fn files(&self, folder: &str) -> Result<Vec<(String, Oid)>> {
        let Some(root) = self.head()?.map(|head| head.tree()).transpose()? else { return Ok(Vec::new()) };
        let (tree, prefix) = if folder.is_empty() {
            (root, String::new())
        } else if let Ok(entry) = root.get_path(folder.as_ref())
            && entry.kind() == Some(ObjectType::Tree)
        {
            (self.git.find_tree(entry.id())?, format!("{folder}/"))
        } else {
            return Ok(Vec::new());
        };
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

fn create(dir: &Path) -> Result<Repository> {
    let git = Repository::init_opts(
        dir,
        RepositoryInitOptions::new().initial_head("main").external_template(false),
    )?;
    disk::sync_tree(git.path())?;
    Ok(git)
}

pub fn tip(git: &Repository) -> Result<Option<Oid>> {
    match git.head() {
        Err(error) if error.code() == ErrorCode::UnbornBranch => Ok(None),
        head => Ok(Some(head?.peel_to_commit()?.id())),
    }
}

pub fn configure_libgit2() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Its object cache would grow to 256 MiB. This call also initialises the library.
        git2::opts::enable_caching(false);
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
