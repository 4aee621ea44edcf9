//! Small helpers for locks and blocking work.

use std::any::Any;
use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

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
