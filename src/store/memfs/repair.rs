//! Repairs a damaged repository. The work tree is never changed, so every note stays. What is damaged moves to
//! `.git/damaged`, with a report of what was lost.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{Oid, Repository};

use super::damaged_dir::{report, set_aside};
use super::objects::Batch;
use super::repo::Repo;
use super::snapshot::{self, Snapshot};
use super::work_tree::MAX_STORED_BYTES;
use super::{git_files, open, pack_check};
use crate::base::disk::{self, At};
use crate::base::protocol::{Error, Result};

impl Repo {
    /// Whether there is damage of a kind that takes no time to look for. Any other is found when it is read.
    pub(super) fn looks_damaged(&self) -> bool {
        let is_empty = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() == 0);
        let has_lost_its_tip = match self.root() {
            Ok(None) => self.logged_tips().is_ok_and(|tips| !tips.is_empty()),
            Ok(Some(_)) => false,
            Err(error) => matches!(error, Error::Repository(_)),
        };
        has_lost_its_tip
            || loose_objects(&self.git).is_ok_and(|all| all.iter().any(|(_, file)| is_empty(file)))
            || pack_check::has_torn_pack(self.git.path())
    }

    /// Like `looks_damaged`, but it also reads each file that is not a pack.
    pub(super) fn has_damaged_files(&self) -> bool {
        // `git repack` puts a pack in place just before its index.
        let has_index = |pack: &PathBuf| pack.with_extension("idx").exists();
        self.looks_damaged()
            || git_files::damaged(self.git.path()).next().is_some()
            || pack_check::damaged_packs(self.git.path()).is_ok_and(|packs| packs.iter().any(has_index))
            || self.torn_objects().is_ok_and(|files| !files.is_empty())
    }

    /// Reads the whole history, and repairs what it can. Returns whether anything was damaged.
    pub(super) fn repair(&mut self) -> Result<bool> {
        // The agent may have just been moved to the trash.
        self.dir().metadata().at(self.dir())?;
        let git_dir = self.git.path().to_owned();
        self.clean_at = None;
        let has_new_files = git_files::repair(&git_dir)?;
        self.was_repaired |= has_new_files;
        let torn_packs = pack_check::damaged_packs(&git_dir)?;
        let mut is_damaged = !torn_packs.is_empty();
        // The old handle may have a torn pack mapped, and reading past its end would kill the process.
        self.git = open::open_or_create(self.dir())?;
        torn_packs.iter().try_for_each(|pack| pack_check::salvage(&self.git, pack))?;
        self.reopen()?;
        self.configure()?;
        for file in self.torn_objects()? {
            set_aside(&git_dir, &file)?;
            is_damaged = true;
        }
        let last_tip = self.logged_tips()?.first().copied();
        let has_moved = self.repair_branch()?;
        is_damaged |= has_moved;
        let mut loss = self.lost_objects()?;
        if !loss.is_empty() {
            is_damaged = true;
            self.store_work_tree()?;
            loss = self.lost_objects()?;
        }
        if is_damaged {
            self.was_repaired = true;
            loss.commits += usize::from(has_moved && (last_tip.is_none() || last_tip != self.tip()?));
            loss.has_stashes = git_dir.join("logs/refs/stash").exists();
            report(&git_dir, &loss.describe())?;
            self.rewrite_around(loss)?;
        }
        Ok(is_damaged || has_new_files)
    }

    fn torn_objects(&self) -> Result<Vec<PathBuf>> {
        let objects = self.git.odb()?;
        let mut torn = Vec::new();
        for (id, file) in loose_objects(&self.git)? {
            match objects.read(id).map_err(Error::from) {
                // `git repack` may have just packed and deleted it.
                Err(Error::Repository(_)) if file.exists() => torn.push(file),
                Ok(_) if file.metadata().is_ok_and(|file| file.len() == 0) => torn.push(file),
                Ok(_) | Err(Error::Repository(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(torn)
    }

    /// Returns the commits that the branch has pointed to, the newest first.
    fn logged_tips(&self) -> Result<Vec<Oid>> {
        let log = self.git.path().join("logs").join(self.branch()?);
        let log = disk::optional(fs::read(&log)).at(&log)?.unwrap_or_default();
        let new_id = |line: &[u8]| str::from_utf8(line.get(41..81)?).ok()?.parse().ok();
        Ok(log.rsplit(|byte| *byte == b'\n').filter_map(new_id).collect())
    }

    /// Moves a branch that leads to no commit back to the newest one that can be read. Returns whether it did.
    fn repair_branch(&self) -> Result<bool> {
        let logged = self.logged_tips()?;
        match self.head() {
            Ok(head) if head.is_some() || logged.is_empty() => return Ok(false),
            Ok(_) | Err(Error::Repository(_)) => {}
            Err(error) => return Err(error),
        }
        let good = match logged.into_iter().find(|id| self.git.find_commit(*id).is_ok()) {
            None => self.loose_ends()?.first().map(git2::Commit::id),
            logged => logged,
        };
        let (git_dir, branch) = (self.git.path(), self.branch()?);
        let stale = [Some(git_dir.join(&branch)), good.is_none().then(|| git_dir.join("logs").join(&branch))];
        // Without a file of its own, the branch would be looked up among the packed ones.
        let packed = good.is_none().then(|| git_dir.join("packed-refs"));
        for file in stale.into_iter().chain([packed]).flatten().filter(|file| file.exists()) {
            set_aside(git_dir, &file)?;
        }
        // libgit2 will not replace a reference that it cannot read.
        good.iter().try_for_each(|good| disk::replace(&git_dir.join(&branch), format!("{good}\n")))?;
        Ok(true)
    }

    /// Stores the work tree's files and folders. That brings back each lost object of the last commit, unless its
    /// file has been edited since.
    fn store_work_tree(&self) -> Result<()> {
        let mut batch = Batch::packed(&self.git)?;
        let mut walk = ignore::WalkBuilder::new(self.dir());
        walk.standard_filters(false).filter_entry(|entry| !entry.file_name().eq_ignore_ascii_case(".git"));
        let mut files = Snapshot::new();
        for entry in walk.build().flatten() {
            let path = entry.path().strip_prefix(self.dir()).unwrap_or(entry.path());
            let is_small = self.files.stat(path).is_some_and(|file| file.len() <= MAX_STORED_BYTES);
            if is_small && !self.git.is_path_ignored(path)? {
                files.extend(self.files.store(path, &mut batch).map(|file| (path.to_owned(), file.blob)));
            }
        }
        snapshot::write(&self.git, &mut batch, &files)?;
        batch.finish()
    }
}

fn loose_objects(git: &Repository) -> Result<Vec<(Oid, PathBuf)>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut objects = Vec::new();
    for shard in disk::children(&git.path().join("objects"))?.iter().filter(|dir| name(dir).len() == 2) {
        for file in disk::children(shard)? {
            let id = Some(name(shard) + &name(&file)).filter(|id| id.len() == 40);
            objects.extend(id.and_then(|id| id.parse().ok()).map(|id| (id, file)));
        }
    }
    Ok(objects)
}
