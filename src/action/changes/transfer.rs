//! Moves and removes files, whatever their mode and file system. Every function blocks on disk I/O.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, RenameFlags, mknodat, renameat_with};
use rustix::io::Errno;

use crate::action::user_file;
use crate::base::disk::{self, At};

/// The mode bits with which a folder's owner can list and change it.
pub const OWNER: u32 = 0o700;

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).at(path)
}

/// Moves a file or a link to a path that must be free. At no moment is the file in neither place.
pub fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(Errno::XDEV) => copy(from, to).and_then(|()| fs::remove_file(from)),
        moved => Ok(moved?),
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_symlink() {
        return symlink(from.read_link()?, to);
    }
    if !metadata.is_file() {
        let kind = if metadata.file_type().is_socket() { FileType::Socket } else { FileType::Fifo };
        return Ok(mknodat(CWD, to, kind, Mode::from_raw_mode(metadata.mode()), 0)?);
    }
    let mut draft =
        tempfile::Builder::new().prefix(disk::draft_prefix()).tempfile_in(to.parent().unwrap_or(to))?;
    io::copy(&mut File::open(from)?, draft.as_file_mut())?;
    // The other file system may have no extended attributes.
    let _ = user_file::copy_attributes(from, draft.as_file());
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.as_file().set_modified(metadata.modified()?)?;
    // Two file systems do not keep the order of a write and a removal.
    draft.as_file().sync_all()?;
    draft.persist_noclobber(to)?;
    disk::sync_parent(to)
}

/// Removes a folder, even if it holds folders that their owner may not change.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    if disk::optional(fs::remove_dir_all(root)).is_ok() {
        return Ok(());
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        set_mode(&folder, OWNER)?;
        folders.extend(disk::children(&folder)?.into_iter().filter(|it| it.is_dir() && !it.is_symlink()));
    }
    fs::remove_dir_all(root).at(root)
}
