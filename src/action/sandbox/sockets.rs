//! Keeps a command from the Unix sockets of other programs.
//!
//! A read-only mount does not stop `connect`, and abstract sockets have no file at all. Without
//! this, a command could reach the session bus, Wayland, X11 or an SSH agent.

use std::collections::BTreeMap;
use std::io;

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, each system call has a second number, for the x32 ABI, with this bit set.
const X32: i64 = 0x4000_0000;

/// Whether a command's own sockets can be told from others here. If not, it gets no Unix socket at all.
pub fn can_tell_apart() -> bool {
    ruleset().is_ok() || may_inspect_children()
}

/// Whether a process may read its children's memory, as the check of each `connect` must.
pub fn may_inspect_children() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    scope.map_or(true, |scope| ["0", "1"].contains(&scope.trim()))
}

/// Restricts this thread and all that it starts with Landlock. Returns false if the kernel is too old for that.
pub fn restrict_with_landlock() -> io::Result<bool> {
    let Ok(ruleset) = ruleset() else { return Ok(false) };
    // Any ruleset for files forbids moves between folders, unless it allows them.
    let moves = PathBeneath::new(PathFd::new("/").map_err(io::Error::other)?, AccessFs::Refer);
    ruleset.add_rule(moves).and_then(RulesetCreated::restrict_self).map(|_| true).map_err(io::Error::other)
}

/// The Unix sockets that a command may create.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allowed {
    All,
    /// Those that reach nothing without `connect`. A datagram socket can send to any address.
    Streams,
    None,
}

/// Refuses the other sockets to this thread and all that it starts.
pub fn filter(allowed: Allowed) -> io::Result<()> {
    seccompiler::apply_filter(&compile(allowed).map_err(io::Error::other)?).map_err(io::Error::other)
}

/// With no rule for them, a process can connect only to the sockets that were made under the same ruleset.
fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?
        .scope(Scope::AbstractUnixSocket)?
        .create()
}

fn compile(allowed: Allowed) -> Result<BpfProgram, BackendError> {
    let is_unix = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_UNIX as u64)?;
    // The mask covers SOCK_RAW too.
    let is_datagram = SeccompCondition::new(
        1,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::MaskedEq(0xe),
        libc::SOCK_DGRAM as u64,
    )?;
    // io_uring can open a socket without the system call.
    let mut refused = vec![(libc::SYS_io_uring_setup, Vec::new())];
    if allowed != Allowed::All {
        let kinds = [is_unix].into_iter().chain((allowed == Allowed::Streams).then(|| is_datagram.clone()));
        refused.push((libc::SYS_socket, vec![SeccompRule::new(kinds.collect())?]));
        // Only the usual number of `connect` is checked.
        refused.push((libc::SYS_connect | X32, Vec::new()));
        refused.push((libc::SYS_socketpair, vec![SeccompRule::new(vec![is_datagram])?]));
    }
    let rules: BTreeMap<_, _> =
        refused.into_iter().flat_map(|(call, rules)| [(call, rules.clone()), (call | X32, rules)]).collect();
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
