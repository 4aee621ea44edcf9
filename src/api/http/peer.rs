//! Whose the other end of a loopback connection is. TCP has no `SO_PEERCRED`, but the kernel lists each socket's user.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use super::Ends;
use crate::base::disk;

const ESTABLISHED: &str = "01";

/// A sandbox or a container has at least one of these to itself.
const NAMESPACES: [&str; 3] = ["ns/user", "ns/pid", "ns/mnt"];

pub enum Peer {
    /// A program of our own user's, with all that user's rights.
    Owner,
    /// One of our own user's, in a sandbox such as a Flatpak's.
    Sandboxed,
    Stranger,
}

/// Blocks on `/proc`. What cannot be found out is not the owner.
pub fn identify(ends: Ends) -> Peer {
    match socket(ends) {
        Some((user, inode)) if user == rustix::process::geteuid().as_raw() => {
            if holder(&inode).is_some_and(|process| !is_sandboxed(&process)) {
                Peer::Owner
            } else {
                Peer::Sandboxed
            }
        }
        _ => Peer::Stranger,
    }
}

/// The folder in `/proc` of a process that has this socket open.
fn holder(inode: &str) -> Option<PathBuf> {
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    let mut processes = disk::children("/proc".as_ref()).ok()?;
    processes.retain(|dir| {
        dir.file_name().is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
    });
    // The caller has most likely just been started.
    processes.sort_by_key(|dir| std::cmp::Reverse((dir.as_os_str().len(), dir.clone())));
    processes.into_iter().find(|process| {
        let files = disk::children(&process.join("fd")).unwrap_or_default();
        files.iter().any(|file| file.read_link().is_ok_and(|target| target == socket))
    })
}

fn is_sandboxed(process: &Path) -> bool {
    NAMESPACES.iter().any(|name| {
        let theirs = process.join(name).read_link().ok();
        theirs.is_none() || theirs != Path::new("/proc/self").join(name).read_link().ok()
    })
}

/// The user and the inode of the socket at the other end.
fn socket(Ends { ours, theirs }: Ends) -> Option<(u32, String)> {
    let canonical = |address: SocketAddr| Some(SocketAddr::new(address.ip().to_canonical(), address.port()));
    let user = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // A socket that its process has closed is listed as root's.
        [_, local, remote, ESTABLISHED, _, _, _, user, _, inode, ..]
            if (parse(local), parse(remote)) == (canonical(theirs), canonical(ours)) =>
        {
            Some((user.parse().ok()?, inode.to_owned()))
        }
        _ => None,
    };
    let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter_map(|table| std::fs::read_to_string(table).ok());
    tables.find_map(|table| table.lines().find_map(user))
}

/// The address is 32-bit words in hex, each in the machine's byte order.
fn parse(field: &str) -> Option<SocketAddr> {
    let (address, port) = field.split_once(':')?;
    let word = |start| u32::from_str_radix(address.get(start..start + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
