//! A folder of files that are named by the SHA-256 of their content. Every method blocks on the disk.

use std::path::PathBuf;
use std::{fs, io};

use crate::base::disk::{self, At};

#[derive(Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    /// Gives the name, once the bytes are on disk.
    pub fn put(&self, bytes: &[u8]) -> io::Result<String> {
        let name = disk::sum(bytes);
        disk::replace(&self.0.join(&name), bytes).map(|()| name)
    }

    /// `None` if it is gone, or no longer has the content that its name promises.
    pub fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let file = self.0.join(name);
        Ok(disk::optional(fs::read(&file)).at(&file)?.filter(|bytes| disk::sum(bytes) == name))
    }
}
