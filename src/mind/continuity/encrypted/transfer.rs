//! The async handle to the scratch repository, which fetches into it within a limit.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use git2::Oid;

use super::fault::{Attempt, Fault};
use super::scratch::{self, Scratch};
use crate::base::folder::Folder;
use crate::base::protocol::Result;
use crate::base::sync::{Locked, blocking};
use crate::mind::continuity::remote::Remote;

/// Git cannot limit a fetch, so its size is looked at this often.
const SIZE_POLL: Duration = Duration::from_millis(100);

pub struct Transfer {
    scratch: Arc<Mutex<Scratch>>,
    pub dir: PathBuf,
}

impl Transfer {
    /// See `Scratch::create`. Only one may exist at a time.
    pub async fn begin(folder: &Folder, known: Option<Oid>) -> Result<Self> {
        let dir = folder.sync_scratch();
        let scratch = blocking(move || Scratch::create(dir, known)).await?;
        Ok(Self { dir: scratch.dir().to_owned(), scratch: Arc::new(Mutex::new(scratch)) })
    }

    pub async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Scratch) -> T + Send + 'static) -> T {
        let scratch = self.scratch.clone();
        blocking(move || work(&scratch.locked())).await
    }

    /// Fetches a commit with its history, unless it is here. It gives up after more than `max_bytes`.
    pub async fn fetch(&self, remote: &Remote, commit: Oid, max_bytes: Option<u64>) -> Attempt<()> {
        if self.with(move |scratch| scratch.has(commit)).await {
            return Ok(());
        }
        let Some(max_bytes) = max_bytes else { return Ok(remote.fetch(&self.dir, commit).await?) };
        let size = async || self.with(|scratch| size_of_tree(scratch.dir())).await;
        let limit = size().await + max_bytes;
        let outgrown = async {
            while size().await <= limit {
                tokio::time::sleep(SIZE_POLL).await;
            }
        };
        tokio::select! {
            fetched = remote.fetch(&self.dir, commit) => Ok(fetched?),
            () = outgrown => Err(Fault::TooLarge),
        }
    }
}

/// The `Scratch` cannot do this. Work that nobody awaits any more may hold it until the next transfer has begun, in
/// the same folder.
impl Drop for Transfer {
    fn drop(&mut self) {
        let _ = scratch::remove(&self.dir);
    }
}

fn size_of_tree(dir: &Path) -> u64 {
    let files = ignore::WalkBuilder::new(dir).standard_filters(false).build().flatten();
    files
        .filter_map(|file| file.metadata().ok())
        .filter(std::fs::Metadata::is_file)
        .map(|file| file.len())
        .sum()
}

#[cfg(test)]
#[tokio::test]
async fn work_that_outlives_a_transfer_neither_keeps_its_folder_nor_removes_the_next_ones() {
    let home = tempfile::tempdir().unwrap();
    let folder = Folder::new(home.path().into(), None);
    let first = Transfer::begin(&folder, None).await.unwrap();
    let held_by_work = first.scratch.clone();
    drop(first);
    assert!(!folder.sync_scratch().exists());
    let second = Transfer::begin(&folder, None).await.unwrap();
    drop(held_by_work);
    assert!(second.dir.join(".git").exists());
}
