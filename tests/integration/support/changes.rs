//! Reads a folder's files, and counts changes to them. Tests use the count to choose when to kill a process.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use inotify::{EventMask, EventStream, Inotify, WatchDescriptor, WatchMask};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;

use super::{PROGRAM, Rig, soon};

/// Reads every file below `dir`. It skips files that vanish, because a running service renames temporary
/// files.
pub fn files_below(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = |path: PathBuf| match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
        Err(error) if error.kind() == ErrorKind::IsADirectory => files_below(&path),
        content => [(path, content.unwrap())].into(),
    };
    fs::read_dir(dir).unwrap().flat_map(|entry| files(entry.unwrap().path())).collect()
}

pub struct Changes {
    events: EventStream<[u8; 4096]>,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

impl Changes {
    pub fn below(dir: &Path) -> Self {
        let events = Inotify::init().unwrap().into_event_stream([0; 4096]).unwrap();
        let mut changes = Self { events, folders: HashMap::new() };
        changes.watch(dir);
        changes
    }

    /// Skips `count` changes, and returns at the next one.
    pub async fn reach(mut self, count: usize) {
        for _ in 0..=count {
            let event = soon("a file to change", self.events.next()).await.unwrap().unwrap();
            if let Some(name) = event.name.filter(|_| event.mask.contains(EventMask::ISDIR)) {
                self.watch(&self.folders[&event.wd].join(name));
            }
        }
    }

    pub async fn until(mut self, is_done: impl Fn() -> bool) {
        while !is_done() {
            soon("a file to change", self.events.next()).await.unwrap().unwrap();
        }
    }

    /// Watches a folder recursively. It ignores errors, because the folder may already be deleted.
    fn watch(&mut self, dir: &Path) {
        let names = WatchMask::CREATE | WatchMask::MOVED_TO | WatchMask::DELETE;
        let mask = names | WatchMask::MODIFY | WatchMask::CLOSE_WRITE | WatchMask::ONLYDIR;
        if let Ok(watch) = self.events.watches().add(dir, mask) {
            self.folders.insert(watch, dir.to_owned());
            dir.read_dir().into_iter().flatten().flatten().for_each(|child| self.watch(&child.path()));
        }
    }
}

impl Rig {
    /// Kills a command, and any git that it runs, after `count` changes below the folder `watched`. Returns
    /// whether the command was still running then.
    pub async fn kill_after(&self, arguments: &[&str], watched: impl AsRef<Path>, count: usize) -> bool {
        let changes = Changes::below(&self.path("").join(watched));
        let mut child = self.command(PROGRAM).args(arguments).process_group(0).spawn().unwrap();
        let group = Pid::from_raw(child.id().unwrap().cast_signed()).unwrap();
        tokio::select! {
            () = changes.reach(count) => drop(kill_process_group(group, Signal::KILL)),
            _ = child.wait() => {}
        }
        // The pipe closes when the last process of the group has exited.
        let mut complaint = String::new();
        child.stderr.take().unwrap().read_to_string(&mut complaint).await.unwrap();
        let status = child.wait().await.unwrap();
        assert!(status.success() || status.signal().is_some(), "{arguments:?}: {complaint}");
        !status.success()
    }
}
