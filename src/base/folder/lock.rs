//! The file lock that lets one process at a time write to a data folder. It is released if the process dies.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use super::Folder;
use crate::base::disk::{self, At};

pub struct Lock(File);

/// The kind of process that holds the lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Service,
    /// A command that runs the engine in its own process.
    Command,
}

impl Folder {
    /// Locks the folder, or returns `None` if another process holds the lock.
    pub fn try_lock(&self, holder: Holder) -> io::Result<Option<Lock>> {
        Ok(Lock::try_take(&self.state("lock"))?.map(|lock| lock.record_holder(holder)))
    }

    /// Blocks until the folder's lock is free, and takes it.
    pub fn wait_for_lock(&self, holder: Holder) -> io::Result<Lock> {
        let path = self.state("lock");
        let file = open(&path)?;
        file.lock().at(&path)?;
        Ok(Lock(file).record_holder(holder))
    }

    /// Tries a second lock that only services take, so a service waits for a command but not for a service.
    pub fn try_claim_for_service(&self) -> io::Result<Option<Lock>> {
        Lock::try_take(&self.state("service.lock"))
    }

    /// Returns the kind and process id of the lock's last holder.
    pub fn holder(&self) -> Option<(Holder, u32)> {
        let text = disk::read_text(&self.state("lock")).ok()??;
        let (kind, pid) = text.trim().split_once(' ')?;
        let holder = if kind == "Service" { Holder::Service } else { Holder::Command };
        Some((holder, pid.parse().ok()?))
    }
}

impl Lock {
    fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }

    fn record_holder(mut self, holder: Holder) -> Self {
        // The holder is only used in messages, so a full disk must not keep the user from reading data.
        let _ = self.0.set_len(0).and_then(|()| writeln!(self.0, "{holder:?} {}", std::process::id()));
        self
    }
}

/// Opens the lock file, read-only if need be, so that a read-only data folder can still be locked and read.
fn open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), disk::create_dirs)?;
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .or_else(|error| File::open(path).or(Err(error)))
        .at(path)
}
