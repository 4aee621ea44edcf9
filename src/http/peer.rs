//! Whose the other end of a loopback connection is. TCP has no `SO_PEERCRED`, but the kernel lists each socket's user.

use std::net::{IpAddr, SocketAddr};

use super::Ends;

const ESTABLISHED: &str = "01";

/// Blocks on `/proc`. What cannot be found out is a no.
pub fn is_same_user(Ends { ours, theirs }: Ends) -> bool {
    let canonical = |address: SocketAddr| Some(SocketAddr::new(address.ip().to_canonical(), address.port()));
    let user = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // A socket that its process has closed is listed as root's.
        [_, local, remote, ESTABLISHED, _, _, _, user, ..]
            if (parse(local), parse(remote)) == (canonical(theirs), canonical(ours)) =>
        {
            user.parse().ok()
        }
        _ => None,
    };
    let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter_map(|table| std::fs::read_to_string(table).ok());
    tables.find_map(|table| table.lines().find_map(user)) == Some(rustix::process::geteuid().as_raw())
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
