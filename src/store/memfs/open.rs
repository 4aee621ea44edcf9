//! Opens a repository, and makes it fit for use.

use std::cell::RefCell;
use std::path::Path;

use git2::{ErrorCode, Repository, RepositoryInitOptions};

use super::overview_cache::OverviewCache;
use super::repo::{Repo, configure_libgit2};
use super::signing::Signer;
use super::stat_cache::StatCache;
use super::work_tree::WorkTree;
use super::{git_files, locks};
use crate::base::disk;
use crate::base::protocol::Result;

impl Repo {
    /// Opens or creates the repository, and repairs the damage that is quick to see.
    pub fn open(dir: &Path, signer: Signer) -> Result<Self> {
        configure_libgit2();
        disk::create_dirs(dir)?;
        let git_dir = dir.join(".git");
        locks::remove_stale(&git_dir, std::time::Duration::ZERO)?;
        let was_repaired = git_files::repair(&git_dir)?;
        let mut repo = Self {
            git: open_or_create(dir)?,
            files: WorkTree { dir: dir.to_owned(), mask: signer.mask.clone() },
            signer,
            stats: StatCache::default(),
            overview: OverviewCache::default(),
            clean_at: None,
            outside: RefCell::default(),
            was_repaired,
            has_moved: false,
        };
        repo.configure()?;
        if repo.looks_damaged() {
            repo.repair()?;
        }
        // Memory is still readable, and the next commit tries again.
        if let Err(error) = repo.finish_advance() {
            tracing::warn!(
                "cannot finish an interrupted sync or `memory forget` in {}: {error}",
                dir.display()
            );
        }
        Ok(repo)
    }

    /// Opens the repository afresh, which lets go of its packs and of what libgit2 has cached from them.
    pub(super) fn reopen(&mut self) -> Result<()> {
        self.git = Repository::open(self.dir())?;
        Ok(())
    }

    /// Lets a plain `git verify-commit` check our signatures, and keeps derived files out.
    pub(super) fn configure(&self) -> Result<()> {
        let ours = format!("/private/\n/system/dynamic/\n{}*\n*~\n.*.sw?\n.#*\n\\#*#\n", disk::DRAFT_PREFIX);
        let exclude = self.git.path().join("info/exclude");
        let old = disk::optional(std::fs::read(&exclude))?.unwrap_or_default();
        let old = String::from_utf8_lossy(&old);
        if !ours.lines().all(|rule| old.lines().any(|line| line == rule)) {
            disk::replace(&exclude, format!("{old}\n{ours}").trim_start())?;
        }
        let key = self.signer.seed.openssh_public_key();
        if !self.trusted_keys()?.contains(key) || self.was_repaired {
            self.set_config("gpg.ssh.allowedSignersFile", ".git/allowed_signers")?;
            self.trust(key)?;
        }
        Ok(())
    }
}

pub fn open_or_create(dir: &Path) -> Result<Repository> {
    match Repository::open(dir) {
        Err(error) if error.code() == ErrorCode::NotFound => {}
        opened => return Ok(opened?),
    }
    let git = Repository::init_opts(
        dir,
        RepositoryInitOptions::new().initial_head("main").external_template(false),
    )?;
    disk::sync_tree(git.path())?;
    Ok(git)
}
