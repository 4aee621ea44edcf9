//! A value that outlives the process, in a JSON file.

use std::io;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::disk;
use crate::scrub::Scrub;
use crate::sync::blocking;

pub struct Kept<T> {
    file: PathBuf,
    /// Held while saving, so that the file and the value agree.
    value: Mutex<T>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> Kept<T> {
    /// A damaged file is set aside, and the value starts anew. Blocks on the disk.
    pub fn load(file: PathBuf) -> Self {
        let saved = std::fs::read(&file).ok().and_then(|json| {
            let set_aside = |error: &_| {
                tracing::error!("{} is damaged, and is set aside: {error}", file.display());
                let _ = std::fs::rename(&file, file.with_added_extension("damaged"));
            };
            serde_json::from_slice(&json).inspect_err(set_aside).ok()
        });
        Self { file, value: Mutex::new(saved.unwrap_or_default()) }
    }

    pub async fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&*self.value.lock().await)
    }

    /// What cannot be saved is logged, and still holds until the service ends.
    pub async fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let (result, saved) = self.try_change(change).await;
        if let Err(error) = saved {
            tracing::error!("cannot save {error}");
        }
        result
    }

    pub async fn scrub(&self, scrub: &Scrub) -> io::Result<()> {
        let (result, saved) = self.try_change(|value| scrub.value(value)).await;
        result.and(saved)
    }

    pub async fn try_change<R>(&self, change: impl FnOnce(&mut T) -> R) -> (R, io::Result<()>) {
        let mut value = self.value.lock().await;
        let before = value.clone();
        let result = change(&mut value);
        if *value == before {
            return (result, Ok(()));
        }
        let (file, json) = (self.file.clone(), serde_json::to_string_pretty(&*value));
        (result, blocking(move || disk::replace(&file, json? + "\n")).await)
    }
}
