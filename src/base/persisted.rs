//! `Persisted<T>`: a value that is saved to a JSON file on every change.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, MutexGuard};

use crate::base::disk::{self, At};
use crate::base::scrub::Scrub;
use crate::base::sync::blocking;

pub struct Persisted<T> {
    file: PathBuf,
    /// The lock is held while saving, so that the file and the value agree.
    state: Mutex<State<T>>,
}

struct State<T> {
    value: T,
    status: FileStatus,
}

enum FileStatus {
    Current,
    /// The file is read at the first access.
    Unread,
    /// The last save failed.
    Stale,
    /// The file could not be read. It is not overwritten, and each access retries the read.
    Unreadable(io::Error),
}

impl<T: Default> State<T> {
    fn of(read: io::Result<T>) -> Self {
        match read {
            Ok(value) => Self { value, status: FileStatus::Current },
            Err(error) => {
                tracing::error!("cannot read {error}");
                Self { value: T::default(), status: FileStatus::Unreadable(error) }
            }
        }
    }
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + 'static> Persisted<T> {
    /// Loads the value from `file`, or uses the default if that fails. Blocks on disk I/O.
    pub fn load(file: PathBuf) -> Self {
        Self { state: Mutex::new(State::of(read(&file))), file }
    }

    /// Like `load`, but at the first access. It is for a file that grows, so that the service's start does not.
    pub fn lazy(file: PathBuf) -> Self {
        Self { file, state: Mutex::new(State { value: T::default(), status: FileStatus::Unread }) }
    }

    /// Returns what `load` has read without waiting, which is possible until it is shared.
    pub fn loaded(&mut self) -> &T {
        &self.state.get_mut().value
    }

    pub async fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.lock().await.value)
    }

    /// Changes and saves the value.
    /// A failed save is logged and retried at the next change; the new value stays.
    pub async fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        log_failure(self.try_change(change).await)
    }

    pub async fn scrub(&self, scrub: &Scrub) -> io::Result<()> {
        let (result, saved) = self.try_change(|value| scrub.value(value)).await;
        result.and(saved)
    }

    pub async fn try_change<R>(&self, change: impl FnOnce(&mut T) -> R) -> (R, io::Result<()>) {
        let mut state = self.lock().await;
        let before = state.value.clone();
        let result = change(&mut state.value);
        let has_changed = state.value != before;
        let saved = match &state.status {
            FileStatus::Current if !has_changed => Ok(()),
            FileStatus::Unread => unreachable!("`lock` has read the file"),
            FileStatus::Unreadable(error) => Err(io::Error::new(error.kind(), error.to_string())),
            FileStatus::Current | FileStatus::Stale => {
                let file = self.file.clone();
                let json = serde_json::to_string_pretty(&state.value);
                state.status = FileStatus::Stale;
                let saved = blocking(move || disk::replace(&file, json? + "\n")).await;
                if saved.is_ok() {
                    state.status = FileStatus::Current;
                }
                saved
            }
        };
        (result, saved)
    }

    /// Locks the state, and reads the file if that has not succeeded yet.
    async fn lock(&self) -> MutexGuard<'_, State<T>> {
        let mut state = self.state.lock().await;
        if matches!(state.status, FileStatus::Unread | FileStatus::Unreadable(_)) {
            let file = self.file.clone();
            let read = blocking(move || read(&file)).await;
            if read.is_ok() || matches!(state.status, FileStatus::Unread) {
                *state = State::of(read);
            }
        }
        state
    }
}

/// Returns the result of `try_change`, and logs a failure to save.
pub fn log_failure<R>((result, saved): (R, io::Result<()>)) -> R {
    if let Err(error) = saved {
        tracing::error!("cannot save {error}");
    }
    result
}

/// Reads a JSON file. A corrupt one is renamed to `*.damaged`, and the default is used. Blocks on disk I/O.
pub fn read<T: Default + DeserializeOwned>(file: &Path) -> io::Result<T> {
    let Some(json) = disk::optional(std::fs::read(file)).at(file)? else { return Ok(T::default()) };
    serde_json::from_slice(&json).or_else(|_| crate::base::damage::set_aside(file).map(|()| T::default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_first_change_of_a_lazy_value_starts_from_its_file() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("number.json");
        let kept = Persisted::<u8>::lazy(file.clone());
        std::fs::write(&file, "7").unwrap();
        kept.change(|number| *number += 1).await;
        assert_eq!(read::<u8>(&file).unwrap(), 8);
    }

    #[tokio::test]
    async fn a_change_that_is_made_again_after_a_failed_save_is_saved() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("number.json");
        let kept = Persisted::<u8>::load(file.clone());
        std::fs::create_dir(&file).unwrap();
        assert!(kept.try_change(|number| *number = 7).await.1.is_err());
        std::fs::remove_dir(&file).unwrap();
        kept.try_change(|number| *number = 7).await.1.unwrap();
        assert_eq!(read::<u8>(&file).unwrap(), 7);
    }
}
