//! Reads and replaces the user's own files, without following symlinks. Every function blocks on disk I/O.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use xattr::FileExt;

use crate::base::disk::{self, At};

/// The size of the largest file that may be changed, since a copy must be kept for undo.
pub const MAX_BYTES: usize = 16 << 20;

/// Opens `path` without following symlinks, so that it is still the path that was checked.
fn open_exactly(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    Ok(openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Opens a plain file. A pipe or a device could block for ever.
pub fn open(path: &Path) -> Result<File, String> {
    let open = || match fs::symlink_metadata(path)? {
        metadata if metadata.is_dir() => Err(io::Error::other("it is a folder; list_dir shows it")),
        metadata if !metadata.is_file() => Err(io::Error::other("it is not a plain file")),
        _ => open_exactly(path, OFlags::RDONLY | OFlags::NONBLOCK).map(File::from),
    };
    open().at(path).map_err(|error| error.to_string())
}

/// Reads a whole file, and fails if it is over `max` bytes.
pub fn read_all(file: impl Read, max: usize) -> Result<Vec<u8>, String> {
    let bytes = disk::read_at_most(file, max).map_err(|error| error.to_string())?;
    bytes.ok_or_else(|| format!("The file is over {} MiB; use bash for it.", max >> 20))
}

/// Lists the names of a file's extended attributes, which include its ACL.
pub fn attribute_names(path: &Path) -> io::Result<Vec<OsString>> {
    match xattr::list(path) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(Vec::new()),
        names => Ok(names?.collect()),
    }
}

/// Returns a file's extended attributes, except the security labels, which the kernel sets.
pub fn attributes(path: &Path) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let names =
        attribute_names(path)?.into_iter().filter(|it| !it.as_encoded_bytes().starts_with(b"security."));
    names.map(|name| Ok((name.clone(), xattr::get(path, name)?.unwrap_or_default()))).collect()
}

pub fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    attributes(from)?.iter().try_for_each(|(name, value)| to.set_xattr(name, value))
}

/// Replaces a file atomically, keeping its permissions and its extended attributes.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::IsADirectory.into());
    };
    disk::create_dirs_with(parent, 0o777)?;
    let folder = open_exactly(parent, OFlags::RDONLY | OFlags::DIRECTORY)?;
    let parent = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let old = disk::optional(parent.join(name).symlink_metadata())?;
    if old.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only, or not a plain file"));
    }
    let mut draft = tempfile::Builder::new()
        .prefix(disk::draft_prefix())
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(&parent)?;
    if let Some(old) = old {
        // This may fail: only root can set another owner, and only a member of the group can set that group.
        let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        copy_attributes(&parent.join(name), draft.as_file())?;
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    draft.persist(parent.join(name))?;
    File::from(folder).sync_all()
}
