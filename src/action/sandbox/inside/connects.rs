//! Keeps a command from other programs' Unix sockets where Landlock cannot. Each `connect` is made here, on a
//! copy of its address, since the command could change the address or the socket after a mere check.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxFlags};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::seccomp_notify::{self, Call};

const UNIX_FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

/// Where only the command can be listening.
pub struct Own {
    mounts: Vec<u64>,
    has_abstract_sockets: bool,
}

impl Own {
    /// With the machine's network, the abstract sockets are the machine's too.
    pub fn new(overlays: &[PathBuf], has_network: bool) -> Self {
        let folders = overlays.iter().map(PathBuf::as_path).chain([Path::new("/tmp")]);
        let mount = |folder| rustix::fs::statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID).ok();
        Self {
            mounts: folders.filter_map(mount).map(|found| found.stx_mnt_id).collect(),
            has_abstract_sockets: !has_network,
        }
    }
}

pub fn connect(call: &Call, own: &Own) -> io::Result<()> {
    let [descriptor, address, length, ..] = call.arguments;
    let address = call.read(address, (length as u32 as usize).min(size_of::<libc::sockaddr_storage>()))?;
    let socket = borrow(call, (descriptor as u32).cast_signed())?;
    match address.strip_prefix(&UNIX_FAMILY) {
        Some([0, ..]) if !own.has_abstract_sockets => Err(Errno::ACCESS.into()),
        Some(path @ [1..=255, ..]) => {
            let path = OsStr::from_bytes(path.split(|byte| *byte == 0).next().unwrap_or_default());
            connect_to_file(&socket, &call.process().join("cwd").join(path), &own.mounts)
        }
        _ => seccomp_notify::connect(&socket, &address),
    }
}

/// Returns a copy of one of the caller's descriptors.
fn borrow(call: &Call, descriptor: i32) -> io::Result<OwnedFd> {
    let status = std::fs::read_to_string(call.process().join("status"))?;
    let pid = status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    let process = rustix::process::pidfd_open(pid.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    Ok(rustix::process::pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())?)
}

fn connect_to_file(socket: &OwnedFd, path: &Path, own_mounts: &[u64]) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    if !own_mounts
        .contains(&rustix::fs::statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id)
    {
        return Err(Errno::ACCESS.into());
    }
    Ok(rustix::net::connect(socket, &SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?)?)
}
