//! Reads a repository's files as they would be committed.

use std::borrow::Cow;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType};

use super::objects::Sink;
use super::snapshot::Blob;
use crate::base::disk::At;
use crate::base::mask::Mask;
use crate::base::protocol::Result;

/// A larger file is neither committed nor read. Each version would stay in the history for good, and git's hosting
/// services begin to object at this size.
pub const MAX_STORED_BYTES: u64 = 50 << 20;

#[derive(Clone)]
pub struct WorkTree {
    pub dir: PathBuf,
    pub mask: Mask,
}

/// A file's blob, and what `stat` said of the file just before it was read.
#[derive(Clone)]
pub struct StoredFile {
    pub blob: Blob,
    pub metadata: Metadata,
}

impl WorkTree {
    /// Returns `None` unless git would see a file at `path`. Symlinked folders are not followed.
    pub fn stat(&self, path: &Path) -> Option<Metadata> {
        let stat = |path: &Path| self.dir.join(path).symlink_metadata().ok();
        let is_in_folders =
            || path.ancestors().skip(1).all(|folder| stat(folder).is_some_and(|it| it.is_dir()));
        stat(path).filter(|it| (it.is_file() || it.is_symlink()) && is_in_folders())
    }

    pub fn has(&self, path: &Path) -> bool {
        self.stat(path).is_some()
    }

    /// Stores a file as a blob, ignoring the user's git settings for line ends. Secrets are masked in the
    /// blob, but stay in the file.
    pub fn store(&self, path: &Path, sink: &mut dyn Sink) -> Result<StoredFile> {
        let file = self.dir.join(path);
        let metadata = file.symlink_metadata().at(&file)?;
        let id = sink.write(ObjectType::Blob, &self.without_secrets(&self.read(path)?))?;
        Ok(StoredFile { blob: Blob { id, mode: mode_of(&metadata) }, metadata })
    }

    /// Returns a file's content, or a symlink's target.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let file = self.dir.join(path);
        if file.is_symlink() {
            return Ok(file.read_link().at(&file)?.as_os_str().as_bytes().to_vec());
        }
        Ok(std::fs::read(&file).at(&file)?)
    }

    pub fn without_secrets<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        // A placeholder would corrupt a binary file, such as an image.
        if content.contains(&0) { content.into() } else { self.mask.apply_to_bytes(content) }
    }

    /// Whether the file contains a secret that commits mask.
    pub fn has_secret(&self, path: &Path) -> bool {
        self.read(path).is_ok_and(|content| matches!(self.without_secrets(&content), Cow::Owned(_)))
    }
}

pub fn mode_of(file: &Metadata) -> FileMode {
    match file.permissions().mode() & 0o100 {
        _ if file.is_symlink() => FileMode::Link,
        0 => FileMode::Blob,
        _ => FileMode::BlobExecutable,
    }
}
