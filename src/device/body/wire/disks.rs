//! Reads how full a disk is.

use std::io;
use std::path::Path;

pub struct Usage {
    /// Rounded up, as by `df`.
    pub percent: u64,
    pub free_bytes: u64,
}

/// Returns the usage of the disk that holds `path`. Blocks on disk I/O.
pub fn usage(path: &Path) -> io::Result<Usage> {
    let disk = rustix::fs::statvfs(path)?;
    let used = disk.f_blocks.saturating_sub(disk.f_bfree);
    Ok(Usage {
        percent: used.saturating_mul(100).div_ceil(used.saturating_add(disk.f_bavail).max(1)),
        free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
    })
}
