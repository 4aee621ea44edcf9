//! One process at a time writes to a data folder. The kernel frees the lock when it dies.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use super::Folder;
use crate::base::disk::{self, At};

pub struct Lock(File);

/// What kind of process has the folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Service,
    /// A command that runs the engine in its own process.
    Command,
}

impl Folder {
    /// Takes the folder, or gives `None` if another process has it.
    pub fn try_lock(&self, holder: Holder) -> io::Result<Option<Lock>> {
        Ok(Lock::try_take(&self.state("lock"))?.map(|lock| lock.sign(holder)))
    }

    /// Blocks until the folder is free, and takes it.
    pub fn wait_for_lock(&self, holder: Holder) -> io::Result<Lock> {
        let path = self.state("lock");
        let file = open(&path)?;
        file.lock().at(&path)?;
        Ok(Lock(file).sign(holder))
    }

    /// A second lock that only services take: they wait for a command, but never for each other.
    pub fn try_claim_for_service(&self) -> io::Result<Option<Lock>> {
        Lock::try_take(&self.state("service.lock"))
    }

    /// Who took the folder last, and its process id.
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

    fn sign(mut self, holder: Holder) -> Self {
        // Only messages use the name, so a full disk must not keep people from reading.
        let _ = self.0.set_len(0).and_then(|()| writeln!(self.0, "{holder:?} {}", std::process::id()));
        self
    }
}

/// A folder that is read-only can be locked too, and then read.
fn open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), disk::create_dirs)?;
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .or_else(|error| File::open(path).or(Err(error)))
        .at(path)
}
