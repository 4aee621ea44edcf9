//! Background maintenance of memory: commits external edits, saves git's index, and packs the repositories.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

use super::{MemFs, Store};
use crate::base::config::Environment;
use crate::base::disk;
use crate::base::process::ProcessGroup;
use crate::base::protocol::{Error, Result};
use crate::base::sync::blocking;

/// How long memory must be left alone before maintenance. An editor saves in several steps, and so does a turn.
const DEBOUNCE: Duration = Duration::from_millis(300);
/// Steady use puts maintenance off for no longer than this.
const MAX_DELAY: Duration = Duration::from_secs(3);
/// The threshold for packing. Each loose object takes at least a disk block, and a commit adds about five.
const MAX_LOOSE_OBJECTS: usize = 1000;
/// The other threshold for packing. An encrypted sync adds a pack of two files for each change that it receives.
const MAX_PACK_FILES: usize = 100;

impl MemFs {
    /// Commits external edits forever.
    /// Packs once memory has been unused for `quiet_period` and the machine `is_idle`. Any use stops the packing.
    pub async fn maintain<F: Future<Output = bool>>(
        &self,
        quiet_period: Duration,
        is_idle: impl Fn() -> F,
    ) -> io::Result<()> {
        let change_fd = self.with(|store| store.change_fd()).await.map_err(io::Error::other)?;
        // SAFETY: an `OwnedFd` keeps the same descriptor open until it is dropped.
        #[expect(unsafe_code)]
        let change_fd = unsafe { AsyncFd::register_with_interest(change_fd, Interest::READABLE) }?;
        let next_change = async || {
            tokio::select! {
                ready = change_fd.readable() => ready.map(|mut ready| ready.clear_ready()),
                () = self.used.notified() => Ok(()),
            }
        };
        loop {
            let _ =
                timeout(MAX_DELAY, async { while timeout(DEBOUNCE, next_change()).await.is_ok() {} }).await;
            self.catch_up().await;
            tokio::select! {
                () = self.pack_when_idle(quiet_period, &is_idle) => next_change().await?,
                changed = next_change() => changed?,
            }
        }
    }

    /// Does the work that a turn or a write has left, so as not to wait for it.
    pub(super) async fn catch_up(&self) {
        self.commit_large_files().await;
        self.in_background(|store| {
            store.commit_external_edits();
            store.repos().try_for_each(|repo| {
                repo.save_index();
                repo.reopen()
            })
        })
        .await;
    }

    /// Commits the edits that `Store::commit_external_edits` leaves, and holds the store's lock only at the end.
    pub async fn commit_large_files(&self) {
        let unstored = self.in_background(|store| Ok(store.unstored())).await.unwrap_or_default();
        for (kind, files) in unstored {
            let _packing = self.packing.lock().await;
            let stored = blocking(move || files.store()).await.inspect_err(|error| self.log(error));
            let Ok(mut stored) = stored else { continue };
            self.in_background(move |store| {
                for (path, file) in stored.drain(..) {
                    store.repo(kind).stats.insert(path, file);
                }
                store.commit_external_edits();
                Ok(())
            })
            .await;
        }
    }

    /// Finishes what maintenance has not got to, unless something else still has the store.
    pub async fn close(&self) {
        let this = self.clone();
        let closed = blocking(move || {
            let Ok(mut slot) = this.store.try_lock() else { return Ok(()) };
            for repo in slot.iter_mut().flat_map(Store::repos).filter(|repo| repo.check_is_idle().is_ok()) {
                if repo.clean_at.is_none() {
                    repo.commit_external()?;
                }
                repo.save_index();
            }
            Ok(())
        });
        let _ = closed.await.inspect_err(|error| self.log(error));
    }

    /// Unlike `with`, this does not count as a use of the store, which would bring maintenance on again.
    async fn in_background<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Store) -> Result<T> + Send + 'static,
    ) -> Option<T> {
        let this = self.clone();
        blocking(move || this.with_store(work)).await.inspect_err(|error| self.log(error)).ok()
    }

    fn log(&self, error: &Error) {
        tracing::warn!("{} cannot be kept up: {error}", self.dir().display());
    }

    /// Runs `git repack`, since libgit2 never packs.
    /// It takes no lock that a commit needs, so commits do not wait.
    pub(super) async fn pack_when_idle<F: Future<Output = bool>>(
        &self,
        quiet_period: Duration,
        is_idle: impl Fn() -> F,
    ) {
        let dirs = self.dirs.clone();
        if !blocking(move || dirs.iter().any(|dir| has_many_loose_objects(dir) || has_many_packs(dir))).await
        {
            return;
        }
        tokio::time::sleep(quiet_period).await;
        while !is_idle().await {
            tokio::time::sleep(quiet_period).await;
        }
        let _packing = self.packing.lock().await;
        // git would stop at a damaged object.
        self.in_background(Store::check).await;
        for dir in &self.dirs {
            if repack(dir).await.is_ok_and(|status| status.success()) {
                tracing::info!("packed {}", dir.display());
            } else {
                tracing::warn!("{} was not packed; that needs git 2.32 or later", dir.display());
            }
        }
    }
}

/// Dropping the future also kills git's helpers, which could otherwise write a pack after a purge.
async fn repack(dir: &Path) -> io::Result<ExitStatus> {
    let mut git = Environment::of_process().command("nice");
    git.args(["git", "--git-dir=.git", "-c", "pack.threads=1", "repack", "-d", "--geometric=2", "--quiet"]);
    let mut git = git.current_dir(dir).stdin(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
    let group = ProcessGroup::of(&git);
    let status = git.wait().await?;
    group.release();
    Ok(status)
}

/// Estimates the count from 16 of the 256 object folders, over which objects spread evenly.
fn has_many_loose_objects(dir: &Path) -> bool {
    let count = |shard: u8| {
        disk::children(&dir.join(format!(".git/objects/{shard:02x}"))).map_or(0, |objects| objects.len())
    };
    (0..16).map(count).sum::<usize>() * 16 > MAX_LOOSE_OBJECTS
}

fn has_many_packs(dir: &Path) -> bool {
    disk::children(&dir.join(".git/objects/pack")).is_ok_and(|files| files.len() > MAX_PACK_FILES)
}
