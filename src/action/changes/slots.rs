//! The numbered files of a change set, which hold the versions that are not in the user's folder.

use std::path::PathBuf;
use std::{fs, io};

use super::version::{self, Version};
use crate::base::disk::{self, At};

/// The name of a file that exists once a plan's old files are all in their slots.
pub const CLEARED: &str = "cleared";
const FILES: &str = "files";

/// The field is the change set's folder.
pub struct Slots(pub PathBuf);

impl Slots {
    /// Creates the slots' folder, and returns the time by the clock that dates files. Blocks on disk I/O.
    pub fn create(&self) -> io::Result<i64> {
        let folder = self.0.join(FILES);
        fs::create_dir(&folder).and_then(|()| folder.metadata()).map(|it| version::changed(&it)).at(&folder)
    }

    pub fn path(&self, version: &Version) -> PathBuf {
        self.0.join(FILES).join(version.slot.to_string())
    }

    /// Returns the path of another file of the change set.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Blocks on disk I/O.
    pub fn bytes(&self) -> io::Result<u64> {
        let files = disk::children(&self.0.join(FILES))?;
        Ok(files.iter().filter_map(|file| file.symlink_metadata().ok()).map(|metadata| metadata.len()).sum())
    }
}
