//! How long the copies for undo, and commands' caches, are kept.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use crate::base::disk::{self, At};

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// An age beyond this suggests a wrong clock rather than an old copy.
const MAX_PLAUSIBLE_AGE: Duration = Duration::from_hours(365 * 24);

/// Whether a file or folder is too old to keep. One with an implausible age has its time reset instead.
/// Blocks on disk I/O.
pub fn is_expired(path: &Path, now: SystemTime) -> io::Result<bool> {
    let check = || match now.duration_since(path.metadata()?.modified()?) {
        Ok(age) if age <= MAX_PLAUSIBLE_AGE => Ok(age > KEPT_FOR),
        _ => fs::File::open(path)?.set_modified(now).map(|()| false),
    };
    Ok(disk::optional(check()).at(path)? == Some(true))
}
