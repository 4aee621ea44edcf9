//! A blob store: files named by the SHA-256 of their content. Every method blocks on disk I/O.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use crate::base::disk::{self, At};
use crate::base::sync::Locked;

#[derive(Clone)]
pub enum Blobs {
    InFolder(PathBuf),
    /// For an incognito conversation.
    InMemory(Arc<Mutex<HashMap<String, Vec<u8>>>>),
}

impl Blobs {
    /// Stores the bytes, and returns their name.
    pub fn put(&self, bytes: &[u8]) -> io::Result<String> {
        let name = disk::sha256_hex(bytes);
        match self {
            Self::InFolder(dir) => disk::replace(&dir.join(&name), bytes)?,
            Self::InMemory(all) => drop(all.locked().insert(name.clone(), bytes.to_owned())),
        }
        Ok(name)
    }

    /// Returns a blob's bytes, or `None` if it is missing or no longer matches its hash.
    pub fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match self {
            // The name may come from a client or an imported record, and must not become a path.
            _ if !disk::is_sha256_hex(name.as_bytes()) => Ok(None),
            Self::InFolder(dir) => {
                let file = dir.join(name);
                Ok(disk::optional(fs::read(&file)).at(&file)?.filter(|bytes| disk::sha256_hex(bytes) == name))
            }
            Self::InMemory(all) => Ok(all.locked().get(name).cloned()),
        }
    }
}
