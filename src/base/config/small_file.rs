//! Reads the config or a key, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::text;

pub const MAX_BYTES: usize = 1024 * 1024;

/// A path may name a device that never ends.
pub fn read_small(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err(io::Error::other("it is over 1 MiB"));
    }
    text::decode(&bytes)
}
