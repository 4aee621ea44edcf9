//! A seccomp filter that refuses Unix sockets.
//!
//! A read-only mount does not stop `connect`, and abstract sockets have no file at all. Without
//! this, a command could reach the session bus, Wayland, X11 or an SSH agent.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, each system call has a second number, for the x32 ABI, with this bit set.
const X32: i64 = 0x4000_0000;

/// Returns the compiled filter in the format that `bwrap --seccomp` reads.
pub fn filter() -> io::Result<Vec<u8>> {
    let program = compile().map_err(io::Error::other)?;
    Ok(program
        .iter()
        .flat_map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat())
        .collect())
}

fn compile() -> Result<BpfProgram, BackendError> {
    let is_unix = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_UNIX as u64)?;
    // Either end of a pair of datagram sockets can send to any address. The mask covers SOCK_RAW too.
    let is_datagram = SeccompCondition::new(
        1,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::MaskedEq(0xe),
        libc::SOCK_DGRAM as u64,
    )?;
    // io_uring can open a socket without the system call.
    let refused = [
        (libc::SYS_socket, vec![SeccompRule::new(vec![is_unix])?]),
        (libc::SYS_socketpair, vec![SeccompRule::new(vec![is_datagram])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let rules: BTreeMap<_, _> =
        refused.into_iter().flat_map(|(call, rules)| [(call, rules.clone()), (call | X32, rules)]).collect();
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
