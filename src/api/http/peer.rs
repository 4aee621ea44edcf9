//! Identifies the process at the other end of a loopback connection. TCP has no `SO_PEERCRED`, but `/proc`
//! lists the user of each socket.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use super::SocketAddrs;
use crate::base::disk;

const ESTABLISHED: &str = "01";

/// A sandboxed or containerised process differs from ours in at least one of these namespaces.
const NAMESPACES: [&str; 3] = ["ns/user", "ns/pid", "ns/mnt"];

pub enum Peer {
    /// A program of our own Unix user, with all of that user's rights.
    Owner,
    /// A program of our own Unix user that runs in a sandbox, such as Flatpak.
    Sandboxed,
    /// A program of another Unix user, or one whose socket cannot be found.
    OtherUser,
}

/// Identifies the peer, with blocking reads of `/proc`. An unidentifiable peer never counts as the owner.
pub fn identify(addresses: SocketAddrs) -> Peer {
    let Some((user, inode)) = socket(addresses) else { return Peer::OtherUser };
    if user != rustix::process::geteuid().as_raw() {
        return Peer::OtherUser;
    }
    if process_with_socket(&inode).is_some_and(|process| !is_sandboxed(&process)) {
        Peer::Owner
    } else {
        Peer::Sandboxed
    }
}

/// Returns the `/proc` folder of a process that has this socket open.
fn process_with_socket(inode: &str) -> Option<PathBuf> {
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    let mut processes = disk::children("/proc".as_ref()).ok()?;
    processes.retain(|dir| {
        dir.file_name().is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
    });
    // Try the highest process ids first, since the caller has most likely just started.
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

/// Returns the user id and the inode of the peer's socket.
fn socket(addresses: SocketAddrs) -> Option<(u32, String)> {
    let canonical = |address: SocketAddr| Some(SocketAddr::new(address.ip().to_canonical(), address.port()));
    let parse_line = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // Match only established sockets: one that its process has closed is listed as root's.
        [_, local, remote, ESTABLISHED, _, _, _, user, _, inode, ..]
            if (parse(local), parse(remote)) == (canonical(addresses.peer), canonical(addresses.local)) =>
        {
            Some((user.parse().ok()?, inode.to_owned()))
        }
        _ => None,
    };
    let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter_map(|table| std::fs::read_to_string(table).ok());
    tables.find_map(|table| table.lines().find_map(parse_line))
}

/// Parses an address from `/proc/net/tcp`, where the IP is 32-bit hex words in native byte order.
fn parse(field: &str) -> Option<SocketAddr> {
    let (address, port) = field.split_once(':')?;
    let word = |start| u32::from_str_radix(address.get(start..start + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
