//! Lets a command rename a folder that was there before it began. An overlay refuses that, which `mv` works
//! around, but `git mv` and most libraries do not. So each rename waits here while such a folder is rebuilt in
//! the overlay's upper layer, and then goes on as usual. Nothing here guards anything.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::seccomp_notify::Call;
use crate::base::disk;
use crate::base::sync::Locked;

const OVERLAY_MAGIC: u64 = 0x794c_7630;
const MAX_DEPTH: usize = 100;

#[cfg(target_arch = "x86_64")]
pub const RENAMES: &[i64] = &[libc::SYS_renameat2, libc::SYS_renameat, libc::SYS_rename];
/// The libc crate has no name for `renameat` there.
#[cfg(target_arch = "aarch64")]
pub const RENAMES: &[i64] = &[libc::SYS_renameat2, 38];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub const RENAMES: &[i64] = &[libc::SYS_renameat2];

/// Held while a folder is rebuilt.
static REBUILDING: Mutex<()> = Mutex::new(());

/// Waits until no folder is half rebuilt, and lets no other begin. Call it before the sandbox ends.
pub fn finish() {
    std::mem::forget(REBUILDING.locked());
}

/// Makes the folder that `call` is about to rename one that the overlay can rename.
pub fn prepare(call: &Call) -> io::Result<()> {
    let source = source(call)?;
    if !source.symlink_metadata()?.is_dir()
        || u64::try_from(rustix::fs::statfs(&source)?.f_type) != Ok(OVERLAY_MAGIC)
    {
        return Ok(());
    }
    let _rebuilding = REBUILDING.locked();
    let source = source.canonicalize()?;
    let draft = source.with_file_name(format!("{}{}", disk::DRAFT_PREFIX, uuid::Uuid::new_v4().simple()));
    let moved = move_folder(&source, &draft, 0);
    // After a failure this puts back what was moved, and the command's rename fails as it would have.
    move_folder(&draft, &source, 0).and(moved)
}

fn source(call: &Call) -> io::Result<PathBuf> {
    let process = call.process();
    let (folder, address) = if RENAMES.iter().take(2).any(|number| *number == call.number) {
        ((call.arguments[0] as u32).cast_signed(), call.arguments[1])
    } else {
        (libc::AT_FDCWD, call.arguments[0])
    };
    let name = call.read(address, libc::PATH_MAX as usize)?;
    let name = CStr::from_bytes_until_nul(&name).map_err(io::Error::other)?;
    let base =
        if folder == libc::AT_FDCWD { process.join("cwd") } else { process.join(format!("fd/{folder}")) };
    Ok(base.join(OsStr::from_bytes(name.to_bytes())))
}

/// Renames a folder, or else moves its contents one by one. `to` may exist, with other names in it.
fn move_folder(from: &Path, to: &Path, depth: usize) -> io::Result<()> {
    let Err(error) = fs::rename(from, to) else { return Ok(()) };
    let metadata = from.symlink_metadata()?;
    let is_surmountable =
        matches!(error.kind(), io::ErrorKind::CrossesDevices | io::ErrorKind::DirectoryNotEmpty);
    if !metadata.is_dir() || !is_surmountable || depth > MAX_DEPTH {
        return Err(error);
    }
    fs::create_dir_all(to)?;
    for child in disk::children(from)? {
        move_folder(&child, &to.join(child.file_name().unwrap_or_default()), depth + 1)?;
    }
    File::open(to)?.set_modified(metadata.modified()?)?;
    fs::set_permissions(to, metadata.permissions())?;
    fs::remove_dir(from)
}
