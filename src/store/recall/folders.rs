//! Folders of notes that are searched where they lie. Nothing here writes to them.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::config::Settings;
use crate::base::{disk, text};
use crate::store::memfs::MAX_FILE_BYTES;

const EXTENSIONS: [&str; 4] = ["md", "markdown", "txt", "org"];
/// The limit on the files and folders that are looked at.
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone)]
pub struct NoteFolder {
    pub root: PathBuf,
    /// The service's own folders, which hold other agents' memory and private memory.
    excluded: [PathBuf; 2],
}

#[derive(Default)]
pub struct Listing {
    /// Each note, with a stamp that changes when the note does.
    pub notes: Vec<(PathBuf, String)>,
    /// What is not searched, and why.
    pub problems: Vec<String>,
}

impl NoteFolder {
    pub fn all(settings: &Settings) -> Vec<Self> {
        let excluded = [settings.folder.root(), settings.folder.server()].map(Path::to_owned);
        let folder = |root: &PathBuf| Self { root: root.clone(), excluded: excluded.clone() };
        settings.config.recall.folders.iter().map(folder).collect()
    }

    /// Lists the notes. It skips hidden files, and follows no link. Blocks on disk I/O.
    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let excluded = self.excluded.clone().map(|dir| disk::resolve(&dir));
        let root = disk::resolve(&self.root);
        if excluded.iter().any(|dir| root.starts_with(dir)) {
            listing.problems.push(format!("{} is in the data folder", self.root.display()));
            return listing;
        }
        if !root.is_dir() {
            listing.problems.push(format!("{} is no folder", self.root.display()));
            return listing;
        }
        let mut walk = ignore::WalkBuilder::new(&root);
        walk.standard_filters(false).hidden(true);
        walk.filter_entry(move |entry| {
            entry.file_name() != "node_modules" && excluded.iter().all(|dir| dir != entry.path())
        });
        let mut entries = walk.build();
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            match entry {
                Ok(entry) => listing.add(self.root.join(entry.path().strip_prefix(&root).unwrap_or(&root))),
                Err(error) => listing.problems.push(error.to_string()),
            }
        }
        if entries.next().is_some() {
            listing.problems.push(format!("{} has over 100,000 files", self.root.display()));
        }
        listing
    }
}

impl Listing {
    fn add(&mut self, path: PathBuf) {
        let is_note = EXTENSIONS.iter().any(|extension| disk::is_visible_with(&path, extension));
        match is_note.then(|| path.symlink_metadata()) {
            Some(Ok(file)) if file.is_symlink() => {
                self.problems.push(format!("{} is a link", path.display()));
            }
            Some(Ok(file)) if file.len() > MAX_FILE_BYTES as u64 => {
                self.problems.push(format!("{} is over 1 MiB", path.display()));
            }
            Some(Ok(file)) if file.is_file() => self.notes.push((path, stamp(&file))),
            _ => {}
        }
    }
}

fn stamp(file: &Metadata) -> String {
    format!("{} {}.{}", file.len(), file.ctime(), file.ctime_nsec())
}

/// Returns a note's text, and when it was last modified.
pub fn read(path: &Path) -> Option<(String, jiff::Timestamp)> {
    let file = fs::File::open(path).ok()?;
    let modified = file.metadata().ok()?.modified().ok()?.try_into().ok()?;
    let bytes = disk::read_at_most(file, MAX_FILE_BYTES).ok()??;
    Some((text::decode_lossy(&bytes).replace('\0', " "), modified))
}
