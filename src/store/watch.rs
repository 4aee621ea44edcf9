//! Tracks changed files with inotify, so that a turn or a search need not scan them all.
//!
//! The kernel queues an event before the call that caused it returns, so no completed save is missed.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask};

pub struct Watch {
    inotify: Inotify,
    roots: Vec<PathBuf>,
    is_recursive: bool,
    /// The watched folders, or `None` while some folder may lack a watch.
    folders: Option<HashMap<WatchDescriptor, PathBuf>>,
}

impl Watch {
    /// Watches these work trees, with all their folders but `.git`.
    pub fn recursive(roots: Vec<PathBuf>) -> io::Result<Self> {
        Ok(Self { inotify: Inotify::init()?, roots, is_recursive: true, folders: None })
    }

    pub fn flat(dir: PathBuf) -> io::Result<Self> {
        Ok(Self { is_recursive: false, ..Self::recursive(vec![dir])? })
    }

    /// Returns a file descriptor that becomes readable when a watched file changes.
    pub fn change_fd(&self) -> io::Result<OwnedFd> {
        self.inotify.as_fd().try_clone_to_owned()
    }

    /// Returns the files changed since the last call, or `None` if any file may have changed.
    pub fn touched(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut touched = BTreeSet::new();
        let mut buffer = [0; 4096];
        while let Ok(events) = self.inotify.read_events(&mut buffer) {
            for event in events {
                let folder = self.folders.as_ref().and_then(|folders| folders.get(&event.wd));
                match folder.zip(event.name).filter(|_| !event.mask.contains(EventMask::ISDIR)) {
                    Some((folder, name)) => drop(touched.insert(folder.join(name))),
                    // A folder was created, removed or moved, or the event queue overflowed.
                    None => self.folders = None,
                }
            }
        }
        if self.folders.is_some() {
            return Some(touched);
        }
        let mut folders = HashMap::new();
        let watched = self.roots.iter().try_for_each(|root| self.add(root, &mut folders));
        self.folders = watched.ok().map(|()| folders);
        None
    }

    fn add(&self, dir: &Path, folders: &mut HashMap<WatchDescriptor, PathBuf>) -> io::Result<()> {
        let content = WatchMask::MODIFY | WatchMask::CLOSE_WRITE | WatchMask::ATTRIB;
        let names = WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE | WatchMask::MOVE_SELF;
        folders
            .insert(self.inotify.watches().add(dir, content | names | WatchMask::ONLYDIR)?, dir.to_owned());
        for entry in self.is_recursive.then(|| std::fs::read_dir(dir)).transpose()?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_dir() && entry.file_name() != ".git" {
                self.add(&entry.path(), folders)?;
            }
        }
        Ok(())
    }
}
