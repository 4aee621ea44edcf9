//! Waits for a process to end, with a pidfd.

use jiff::Timestamp;

use super::{Fact, Failure, Watcher};
use crate::base::sync::blocking;
use crate::base::text;
use crate::device::body::wire::processes::{self, Process};

/// By how many seconds the clock may have been stepped, which moves the start of every process.
const CLOCK_STEP: i64 = 60;
/// The kernel keeps this many bytes of a program's name.
const NAME_LENGTH: usize = 15;

/// By name, it waits for all that were running when the job was set.
pub async fn watch(watcher: &Watcher, wanted: &str) -> Failure {
    let mut label = format!("Process {wanted}");
    loop {
        let (name, set_at) = (wanted.to_owned(), watcher.job.saved.as_second());
        // A process that started later has only inherited the id or the name.
        let find = move || running(&name).into_iter().find(|process| process.started <= set_at + CLOCK_STEP);
        let Some(process) = blocking(find).await else { break };
        if wanted.parse::<i32>().is_ok() {
            label = format!("Process {wanted} ({})", text::headline(&process.name, 40));
        }
        watcher.report([]);
        let describe = |error| format!("process {wanted} cannot be watched: {error}");
        processes::ended(process.id).await.map_err(describe)?;
    }
    if watcher.is_check {
        return Err(format!("no process {wanted} is running"));
    }
    watcher.report([Fact::new("ended", Some(Timestamp::MAX), format!("{label} has ended"))]);
    std::future::pending().await
}

/// Returns the processes with this id or name. Blocks on disk I/O.
fn running(wanted: &str) -> Vec<Process> {
    if let Ok(id) = wanted.parse() {
        return Vec::from_iter(processes::read(id));
    }
    let name = &wanted.as_bytes()[..wanted.len().min(NAME_LENGTH)];
    processes::all().filter(|process| process.name.as_bytes().eq_ignore_ascii_case(name)).collect()
}
