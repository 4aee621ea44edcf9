//! Sets a damaged file aside as `NAME.damaged`, where it stays until the owner deletes it. `service::damage` tells
//! them of each.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::disk;

const EXTENSION: &str = "damaged";

pub fn set_aside(file: &Path) -> io::Result<()> {
    tracing::error!("{} is damaged, and is set aside", file.display());
    disk::relocate(file, &unused_name(&file.with_added_extension(EXTENSION)))
}

/// Gives a file this content, after setting aside what it held. It fails only if nothing can be written, which
/// must not keep the service from starting.
pub fn restore(file: &Path, content: impl AsRef<[u8]>) {
    let restored = disk::optional(set_aside(file)).and_then(|_| disk::replace(file, content));
    if let Err(error) = restored {
        tracing::error!("cannot restore {error}");
    }
}

/// Keeps a second copy of a small file that nothing else could bring back.
pub fn back_up(copy: &Path, content: &[u8]) {
    if std::fs::read(copy).ok().as_deref() != Some(content)
        && let Err(error) = disk::replace(copy, content)
    {
        tracing::warn!("cannot save {error}");
    }
}

/// Returns `path`, with a number added if that is taken.
pub fn unused_name(path: &Path) -> PathBuf {
    let numbered = (2..u32::MAX).map(|number| path.with_added_extension(number.to_string()));
    std::iter::once(path.to_owned()).chain(numbered).find(|path| !path.exists()).unwrap_or_default()
}

/// Returns the name that a file had before it was set aside, if it was.
pub fn original_name(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    name.strip_suffix(EXTENSION)?.strip_suffix('.')
}
