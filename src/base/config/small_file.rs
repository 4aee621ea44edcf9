//! Reads a config or key file, with a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::text;

pub const MAX_BYTES: usize = 1024 * 1024;

/// Reads at most `MAX_BYTES`, because the path may name an endless device such as `/dev/zero`.
pub fn read_small(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err(io::Error::other("it is over 1 MiB"));
    }
    text::decode(&bytes)
}
