//! This process's exit and heap, and the process groups of its children.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use rustix::process::{Pid, Signal, kill_process_group};

static EXIT: RwLock<()> = RwLock::new(());

/// Keeps the process from exiting until the guard is dropped. It is for short work that would leave a lock file
/// behind. A thread must not hold two.
pub fn delay_exit() -> RwLockReadGuard<'static, ()> {
    EXIT.read().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the work that delays the exit, and keeps any more from starting.
pub fn prepare_to_exit() {
    std::mem::forget(EXIT.write());
}

/// A guard that kills a child's process group when dropped, such as on a stop or a timeout.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub fn of(leader: &tokio::process::Child) -> Self {
        Self(leader.id().and_then(|pid| Pid::from_raw(pid.cast_signed())))
    }

    /// Disarms the guard, so that the group's remaining processes keep running.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Limits glibc to one malloc arena, because `release_memory` cannot trim the per-thread ones.
pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code)]
    // SAFETY: it takes two plain numbers, and is called before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Keeps the unit's setting for malloc from child processes. glibc has read it by now, and takes it from nowhere else.
/// Call it before any other thread exists.
pub fn unset_unit_tunables() {
    if std::env::var_os("GLIBC_TUNABLES").is_some_and(|value| value == "glibc.malloc.tcache_count=0") {
        #[expect(unsafe_code)]
        // SAFETY: no other thread exists that could read the environment.
        unsafe {
            std::env::remove_var("GLIBC_TUNABLES");
        }
    }
}

/// Returns freed memory to the system, which glibc does not do by itself. Call it when a blocking thread
/// exits, ten seconds after its last work, since that costs no extra wake-up.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code)]
    // SAFETY: it takes a plain number, and locks each arena as malloc does.
    unsafe {
        libc::malloc_trim(0);
    }
}
