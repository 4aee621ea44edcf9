//! Restricts the command's sockets, and starts the thread that steps into its renames and connects.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};

use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use super::connects::{self, Own};
use super::{renames, seccomp_notify};
use crate::action::sandbox::sockets::{self, Allowed};

/// It applies to the processes that this thread starts from now on.
pub fn start(own: Own) -> io::Result<()> {
    // The command must not be able to take over the supervising thread, which no filter holds.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let has_landlock = sockets::restrict_with_landlock()?;
    let checks_connects = !has_landlock && sockets::may_inspect_children();
    // That thread starts before the filters, or its own calls would wait for itself.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || receiver.recv().map(|listener| serve(&Arc::new(listener), &Arc::new(own))))?;
    let calls: Vec<_> =
        renames::RENAMES.iter().copied().chain(checks_connects.then_some(libc::SYS_connect)).collect();
    // This fails before Linux 5.19.
    let is_supervised = seccomp_notify::listen(&calls).is_ok_and(|listener| sender.send(listener).is_ok());
    sockets::filter(match (has_landlock, checks_connects && is_supervised) {
        (true, _) => Allowed::All,
        (false, true) => Allowed::Streams,
        (false, false) => Allowed::None,
    })
}

/// It never returns, since the command could take the place of a listener that has closed.
fn serve(listener: &Arc<OwnedFd>, own: &Arc<Own>) {
    loop {
        let Ok(call) = seccomp_notify::receive(listener) else { continue };
        if call.number != libc::SYS_connect {
            let _ = renames::prepare(&call);
            call.resume(listener);
            continue;
        }
        // A connect may take long, and must not hold up the others.
        let call = Arc::new(call);
        let connect = {
            let (call, listener, own) = (call.clone(), listener.clone(), own.clone());
            move || call.finish(&listener, connects::connect(&call, &own))
        };
        if let Err(error) = std::thread::Builder::new().spawn(connect) {
            call.finish(listener, Err(error));
        }
    }
}
