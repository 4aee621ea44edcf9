//! Watches files with inotify.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use globset::{GlobBuilder, GlobMatcher};
use inotify::{EventMask, EventOwned, Inotify, WatchDescriptor, WatchMask, Watches};
use jiff::Timestamp;
use tokio::net::unix::pipe;
use tokio::sync::broadcast;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{Fact, Failure, Watcher};
use crate::action::schedule::times::FileChange;
use crate::base::sync::blocking;
use crate::base::{disk, text};

/// A burst of events ends after this much quiet, or after `MAX_BURST`.
const QUIET: Duration = Duration::from_secs(1);
const MAX_BURST: Duration = Duration::from_mins(1);
const MAX_FILES: usize = 20_000;
/// How browsers and torrent clients end the name of a file that they are still fetching.
const PARTIAL: [&str; 6] = [".part", ".crdownload", ".download", ".partial", ".opdownload", ".!qb"];

/// One inotify instance serves all watchers, since a user may have only 128.
pub struct Folders {
    watches: Watches,
    /// `None` means that a disk was mounted or unmounted, which inotify does not tell.
    events: broadcast::Sender<Option<EventOwned>>,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Pattern {
    folder: PathBuf,
    name: String,
    glob: Option<GlobMatcher>,
    change: FileChange,
}

pub async fn watch(watcher: &Watcher, pattern: &str, change: FileChange) -> Failure {
    let describe = |error: io::Error| format!("{pattern} cannot be watched: {error}");
    let path = watcher.sources.expand(pattern)?;
    let folders = watcher.shared.folders.get_or_try_init(async || Folders::open()).await.map_err(describe)?;
    let mut events = folders.events.subscribe();
    loop {
        let (path, mut inotify) = (path.clone(), folders.watches.clone());
        // The watch is set before the scan, so that nothing is missed in between.
        let look = move || {
            let pattern = Pattern::new(&path, change);
            Ok((pattern.add_watch(&mut inotify)?, pattern.scan()?, pattern))
        };
        let ((descriptor, is_on_folder), facts, pattern) = blocking(look).await.map_err(describe)?;
        watcher.report(facts);
        let is_relevant = |event: &EventOwned| {
            let is_named = !is_on_folder || event.name.as_deref().is_none_or(|name| pattern.matches(name));
            event.mask.contains(EventMask::Q_OVERFLOW) || (event.wd == descriptor && is_named)
        };
        // Events that were lost to a full channel may have been relevant.
        let mut next = async || {
            while events.recv().await.is_ok_and(|event| event.is_some_and(|event| !is_relevant(&event))) {}
        };
        next().await;
        let _ = timeout(MAX_BURST, async { while timeout(QUIET, next()).await.is_ok() {} }).await;
    }
}

impl Folders {
    fn open() -> io::Result<Self> {
        let mut stream = Inotify::init()?.into_event_stream([0; 4096])?;
        let (watches, events) = (stream.watches(), broadcast::Sender::new(256));
        let sender = events.clone();
        let mounts = pipe::Receiver::from_file_unchecked(fs::File::open("/proc/self/mounts")?)?;
        let reader = tokio::spawn(async move {
            loop {
                let _ = sender.send(tokio::select! {
                    Some(Ok(event)) = stream.next() => Some(event),
                    // The file is always readable, but once that is cleared, only a change reports it again.
                    Ok(()) = mounts.readable() => mounts.try_io(|| Err(io::ErrorKind::WouldBlock.into())).ok(),
                    else => break,
                });
            }
        });
        Ok(Self { watches, events, _reader: AbortOnDropHandle::new(reader) })
    }
}

impl Pattern {
    /// A folder changes when a file in it does, and a link when its target does.
    fn new(path: &Path, change: FileChange) -> Self {
        let path = match path.canonicalize() {
            Ok(folder) if change == FileChange::Changes && folder.is_dir() => folder.join("*"),
            Ok(target) if change == FileChange::Changes => target,
            _ => path.to_owned(),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let glob =
            GlobBuilder::new(&name).case_insensitive(true).build().ok().map(|glob| glob.compile_matcher());
        Self { folder: path.parent().unwrap_or(&path).to_owned(), name, glob, change }
    }

    /// Watches the folder or, until that exists, the nearest one above it. Returns whether it is the folder itself.
    fn add_watch(&self, watches: &mut Watches) -> io::Result<(WatchDescriptor, bool)> {
        let nearest = self.folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(&self.folder);
        let names = WatchMask::CREATE
            | WatchMask::DELETE
            | WatchMask::MOVE
            | WatchMask::DELETE_SELF
            | WatchMask::MOVE_SELF;
        let writes = match self.change {
            _ if nearest != self.folder => WatchMask::empty(),
            FileChange::Appears => WatchMask::empty(),
            FileChange::Completes => WatchMask::CLOSE_WRITE,
            FileChange::Changes => WatchMask::CLOSE_WRITE | WatchMask::MODIFY,
        };
        Ok((watches.add(nearest, names | writes | WatchMask::MASK_ADD)?, nearest == self.folder))
    }

    /// A wildcard skips hidden files and unfinished downloads, unless the pattern itself names such.
    fn matches(&self, name: &OsStr) -> bool {
        let is_passing = |name: &str| {
            name.starts_with('.') || PARTIAL.iter().any(|end| name.to_lowercase().ends_with(end))
        };
        let is_wanted = is_passing(&self.name) || !is_passing(&name.to_string_lossy());
        *name == *self.name || (is_wanted && self.glob.as_ref().is_some_and(|glob| glob.is_match(name)))
    }

    fn scan(&self) -> io::Result<Vec<Fact>> {
        let entries = disk::optional(fs::read_dir(&self.folder))?.into_iter().flatten().flatten();
        let paths = entries.filter(|entry| self.matches(&entry.file_name())).map(|entry| entry.path());
        let mut files: Vec<_> =
            paths.take(MAX_FILES + 1).filter_map(|path| Some((path.metadata().ok()?, path))).collect();
        if files.len() > MAX_FILES {
            return Err(io::Error::other("over 20,000 files match"));
        }
        if self.change == FileChange::Completes && !files.is_empty() {
            if self.folder.join(&self.name).is_dir() {
                return Err(io::Error::other("it is a folder, and only a file can be complete"));
            }
            let written = open_for_writing();
            files.retain(|(file, _)| {
                file.is_file() && file.len() > 0 && !written.contains(&(file.dev(), file.ino()))
            });
        }
        files.sort_by(|(_, a), (_, b)| a.cmp(b));
        Ok(files.iter().map(|(file, path)| self.fact(file, path)).collect())
    }

    fn fact(&self, file: &Metadata, path: &Path) -> Fact {
        let version = format!("{}.{} {}", file.mtime(), file.mtime_nsec(), file.len());
        let (version, verb) = match self.change {
            FileChange::Appears => ("", "has appeared"),
            FileChange::Completes => (&*version, "is complete"),
            FileChange::Changes => (&*version, "has changed"),
        };
        // Unlike the time of modification, this one is new in a file that was moved here or unpacked.
        let since = Timestamp::new(file.ctime(), i32::try_from(file.ctime_nsec()).unwrap_or_default()).ok();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Fact::new(format!("{name}/{version}"), since, format!("{} {verb}", text::headline(&name, 100)))
    }
}

/// Returns the device and inode of each file that one of the user's programs has open for writing.
fn open_for_writing() -> HashSet<(u64, u64)> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
    // The mode of a descriptor's link says how it was opened.
    let writable = links.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
    writable.filter_map(|link| link.path().metadata().ok()).map(|file| (file.dev(), file.ino())).collect()
}
