//! Reads a config or key file, with a size limit.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::base::{disk, text};

pub const MAX_BYTES: usize = 1024 * 1024;

pub fn read_small(path: &Path) -> io::Result<String> {
    let bytes = disk::read_at_most(File::open(path)?, MAX_BYTES)?
        .ok_or_else(|| io::Error::other("it is over 1 MiB"))?;
    text::decode(&bytes)
}
