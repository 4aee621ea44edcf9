//! Deletes all that a repository keeps beyond its branches and tags: unreachable objects, logs and caches.

use std::fs;
use std::path::{Path, PathBuf};

use git2::Oid;

use super::pack_writer::PackWriter;
use super::repo::Repo;
use super::stat_cache::StatCache;
use super::walk;
use crate::base::disk::{self, At};
use crate::base::protocol::Result;

/// The paths in `.git` that may still name or quote the removed commits.
const STALE_GIT_PATHS: [&str; 11] = [
    super::outside::CACHE,
    super::changes::SELECTION_CACHE,
    super::damaged_dir::DAMAGED_DIR,
    "logs",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "rr-cache",
    "lost-found",
    "info/refs",
];

impl Repo {
    /// Repacks the reachable objects into one pack, and deletes all other objects and the reflogs.
    pub fn purge(&mut self) -> Result<()> {
        // The index names files too.
        self.stats.is_unsaved = true;
        self.save_index();
        self.stats = StatCache::default();
        let stale = STALE_GIT_PATHS.iter().map(|name| self.git.path().join(name));
        let is_shared_index = |file: &PathBuf| file.file_stem().is_some_and(|stem| stem == "sharedindex");
        let shared_indexes = disk::children(self.git.path())?.into_iter().filter(is_shared_index);
        for path in stale.chain(shared_indexes).chain(self.repack()?) {
            disk::optional(if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) })
                .at(&path)?;
        }
        disk::sync(&self.git.path().join("objects/pack"))?;
        disk::sync(&self.git.path().join("objects"))?;
        self.begin_reflog()?;
        self.outside.take();
        // The old handle still has the old packs open.
        self.reopen()
    }

    /// Logs the last commit alone. Without a reflog, a repair could not tell a lost branch from a new repository.
    pub(super) fn begin_reflog(&self) -> Result<()> {
        let Some(tip) = self.tip()? else { return Ok(()) };
        let (email, time) = (self.signer.email(), self.signer.clock.now().timestamp().as_second());
        let line = format!("{} {tip} Souveraine <{email}> {time} +0000\tBegin\n", Oid::ZERO_SHA1);
        Ok(disk::replace(&self.git.path().join("logs").join(self.branch()?), line)?)
    }

    /// Writes all reachable objects to a new pack, and returns the files and folders that it makes needless.
    pub(super) fn repack(&self) -> Result<Vec<PathBuf>> {
        let objects = self.git.path().join("objects");
        let mut pack = PackWriter::begin(&objects.join("pack"))?;
        walk::pack(&self.git, &self.roots()?, &mut pack)?;
        let kept = pack.install(&objects.join("pack"))?;
        let is_kept = |file: &Path| file.file_stem().and_then(|stem| stem.to_str()) == kept.as_deref();
        let loose = disk::children(&objects)?.into_iter().filter(|path| !path.ends_with("pack"));
        // Sorted order has an index before its pack, so a crash never leaves an index without a pack.
        Ok(loose
            .chain(disk::children(&objects.join("pack"))?.into_iter().filter(|file| !is_kept(file)))
            .collect())
    }

    /// Returns what `HEAD` and each other reference point to.
    pub(super) fn roots(&self) -> Result<Vec<Oid>> {
        let mut roots = Vec::from_iter(self.tip()?);
        for reference in self.git.references()? {
            roots.extend(reference?.target());
        }
        Ok(roots)
    }
}
