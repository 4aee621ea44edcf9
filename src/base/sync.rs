//! Small helpers for locks, blocking work and child processes.

use std::any::Any;
use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use rustix::process::{Pid, Signal, kill_process_group};

pub trait Locked<T> {
    /// Locks and ignores poisoning, so that one panicked task does not end a long-running service.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs `work` on the blocking thread pool. It runs to completion even if the future is dropped.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let result = run_blocking(Box::new(|| Box::new(work()))).await;
    *result.downcast().unwrap_or_else(|_| unreachable!("the work gives a T"))
}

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

type Anything = Box<dyn Any + Send>;

/// This is not generic, so that tokio's task code is compiled once and not for each of some hundred callers.
async fn run_blocking(work: Box<dyn FnOnce() -> Anything + Send>) -> Anything {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // Only a runtime that is shutting down cancels blocking work, and it drops us next.
            Err(_) => std::future::pending().await,
        },
    }
}

/// A box that hides its content's fields from the compiler. Put a library's large handle in one, such as an HTTP
/// client, if it is reachable from a D-Bus interface.
///
/// The compiler proves `Send` and `Sync` again for each method that zbus generates, field by field. For those
/// handles, that would double the time of `cargo check`.
pub struct Opaque<T>(Box<dyn Borrow<T> + Send + Sync>);

impl<T: Send + Sync + 'static> Opaque<T> {
    pub fn new(value: T) -> Self {
        Self(Box::new(value))
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        (*self.0).borrow()
    }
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
