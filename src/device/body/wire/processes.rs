//! Reads processes from `/proc`. All but `ended` blocks on disk I/O.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use rustix::process::{Pid, PidfdFlags, getuid, pidfd_open};
use rustix::time::{ClockId, clock_gettime};
use tokio::net::unix::pipe;

/// The unit of the times in `/proc`.
pub const TICKS_PER_SECOND: i64 = 100;

pub struct Process {
    pub id: i32,
    pub parent: i64,
    /// The kernel keeps 15 bytes of it.
    pub name: String,
    /// In seconds since 1970.
    pub started: i64,
    /// The processor time that it has used.
    pub ticks: i64,
    pub resident_bytes: i64,
}

impl Process {
    /// Whether it belongs to the user that we run as.
    pub fn is_ours(&self) -> bool {
        fs::metadata(format!("/proc/{}", self.id)).is_ok_and(|dir| dir.uid() == getuid().as_raw())
    }
}

/// Waits until a process has ended.
pub async fn ended(id: i32) -> io::Result<()> {
    match pidfd_open(Pid::from_raw(id).ok_or(io::ErrorKind::InvalidInput)?, PidfdFlags::NONBLOCK) {
        Err(rustix::io::Errno::SRCH) => Ok(()),
        opened => pipe::Receiver::from_owned_fd_unchecked(opened?)?.readable().await,
    }
}

pub fn all() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?))
}

/// Returns `None` for a process that has ended, even if its parent has not collected it yet.
pub fn read(id: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, fields) =
        stat.split_once('(')?.1.rsplit_once(") ").filter(|(_, fields)| !fields.starts_with(['Z', 'X']))?;
    // The fields are numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.split(' ').nth(number - 3)?.parse::<i64>().ok();
    let booted = clock_gettime(ClockId::Realtime).tv_sec - clock_gettime(ClockId::Boottime).tv_sec;
    Some(Process {
        id,
        parent: field(4)?,
        name: name.to_owned(),
        started: booted + field(22)? / TICKS_PER_SECOND,
        ticks: field(14)? + field(15)?,
        resident_bytes: field(24)? * i64::try_from(rustix::param::page_size()).ok()?,
    })
}
