//! A blob store: a folder of files named by the SHA-256 of their content. Every method blocks on disk I/O.

use std::path::PathBuf;
use std::{fs, io};

use crate::base::disk::{self, At};

#[derive(Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    /// Stores the bytes durably, and returns their name.
    pub fn put(&self, bytes: &[u8]) -> io::Result<String> {
        let name = disk::sha256_hex(bytes);
        disk::replace(&self.0.join(&name), bytes).map(|()| name)
    }

    /// Returns a blob's bytes, or `None` if it is missing or no longer matches its hash.
    pub fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let file = self.0.join(name);
        Ok(disk::optional(fs::read(&file)).at(&file)?.filter(|bytes| disk::sha256_hex(bytes) == name))
    }
}
