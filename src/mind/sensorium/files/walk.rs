//! Walks the files below a folder, through links too. It skips those that git would ignore or that the path
//! policy closes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder};
use tokio::time::Instant;

use super::spelling;
use crate::action::authority::{PathPolicy, Place, has_secret_name};
use crate::base::sync::Locked;
use crate::base::{disk, text};

const MAX_DURATION: Duration = Duration::from_secs(15);

pub struct Walk {
    root: PathBuf,
    entries: ignore::Walk,
    pattern: Option<GlobMatcher>,
    began: Instant,
    /// The errors that caused folders to be skipped.
    faults: Vec<String>,
    seen: Arc<Seen>,
    /// The files that git tracks and the walk has not met. Git does not ignore these, whatever its rules say.
    tracked: BTreeSet<PathBuf>,
    path_policy: Option<PathPolicy>,
}

#[derive(Default)]
struct Seen {
    /// How many paths were left out because they may hold secrets.
    hidden: AtomicUsize,
    /// The outermost link that the walk has entered last.
    link: Mutex<Option<PathBuf>>,
}

pub struct Found {
    pub path: PathBuf,
    /// The path with its links resolved.
    pub real: PathBuf,
}

/// Moves the folders that `pattern` begins with to `path`, so that the gate decides on the folder that is walked.
/// Blocks on disk I/O.
pub fn split_pattern(path: String, pattern: Option<String>, policy: &PathPolicy) -> (String, Option<String>) {
    let Some(pattern) = pattern else { return (path, None) };
    for (slash, _) in pattern.rmatch_indices('/') {
        let (folder, rest) = pattern.split_at(slash + 1);
        let folder =
            if folder.starts_with(['/', '~']) { folder.to_owned() } else { format!("{path}/{folder}") };
        if !rest.is_empty() && spelling::respell(&policy.resolve(&folder), spelling::plain).is_dir() {
            return (folder, Some(format!("./{rest}")));
        }
    }
    (path, Some(pattern))
}

/// A pattern without a slash matches a name at any depth.
fn compile(pattern: &str) -> Result<GlobMatcher, String> {
    let anywhere = if pattern.contains('/') {
        pattern.trim_start_matches("./").to_owned()
    } else {
        format!("**/{pattern}")
    };
    let glob =
        GlobBuilder::new(&spelling::plain(&anywhere)).literal_separator(true).case_insensitive(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|error| error.to_string())
}

/// Whether git ignores whatever is in `root`, a folder of a project. Whoever names such a folder wants it searched.
fn is_wholly_ignored(root: &Path) -> Option<bool> {
    let repository = git2::Repository::discover(root).ok()?;
    let inner =
        root.strip_prefix(repository.workdir()?).ok().filter(|inner| !inner.as_os_str().is_empty())?;
    repository.is_path_ignored(inner.join("any name")).ok()
}

fn tracked_files(root: &Path) -> Option<BTreeSet<PathBuf>> {
    let repository = git2::Repository::discover(Some(root).filter(|root| root.is_dir())?).ok()?;
    let top = repository.workdir()?;
    let index = repository.index().ok()?;
    Some(
        index
            .iter()
            .map(|entry| top.join(OsStr::from_bytes(&entry.path)))
            .filter(|file| file.starts_with(root))
            .collect(),
    )
}

impl Seen {
    /// Resolves only the paths that lead through a link, since that costs a system call for each of their parts.
    fn real_path(&self, entry: &DirEntry) -> PathBuf {
        let mut link = self.link.locked();
        link.take_if(|link| !entry.path().starts_with(link));
        if entry.path_is_symlink() {
            link.get_or_insert_with(|| entry.path().to_owned());
        }
        if link.is_some() { disk::resolve(entry.path()) } else { entry.path().to_owned() }
    }
}

impl Walk {
    /// `place` is that of `root`.
    pub fn new(
        root: &Path,
        place: &Place,
        path_policy: &PathPolicy,
        pattern: Option<&str>,
    ) -> Result<Self, String> {
        root.metadata().map_err(|error| format!("{}: {error}", root.display()))?;
        let seen = Arc::<Seen>::default();
        // The gate checked only the root, so visit only ordinary paths, and those inside it of its own kind.
        let is_open = {
            let (seen, root, path_policy) = (seen.clone(), root.to_owned(), path_policy.clone());
            let root_place = std::mem::discriminant(place);
            move |entry: &DirEntry| {
                let real = seen.real_path(entry);
                let is_secret_link = entry.path_is_symlink() && has_secret_name(entry.path());
                let place = if is_secret_link { Place::Hidden } else { path_policy.place(&real) };
                let is_allowed = matches!(place, Place::Workspace | Place::Elsewhere)
                    || (std::mem::discriminant(&place) == root_place && real.starts_with(&root));
                let is_reported = !is_allowed && (place == Place::Hidden || entry.path_is_symlink());
                seen.hidden.fetch_add(is_reported.into(), Ordering::Relaxed);
                entry.file_name() != ".git" && is_allowed
            }
        };
        let depth =
            pattern.filter(|it| it.starts_with("./") && !it.contains("**")).map(|it| it.matches('/').count());
        let mut walk = WalkBuilder::new(root);
        if is_wholly_ignored(root) == Some(true) {
            walk.standard_filters(false);
        }
        walk.hidden(false)
            .ignore(false)
            .follow_links(true)
            .max_depth(depth)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(is_open);
        Ok(Self {
            root: root.to_owned(),
            entries: walk.build(),
            pattern: pattern.map(compile).transpose()?,
            began: Instant::now(),
            faults: Vec::new(),
            seen,
            tracked: tracked_files(root).unwrap_or_default(),
            path_policy: Some(path_policy.clone()),
        })
    }

    /// Returns `nothing`, which says that nothing was found, with a remark if git's rules left files out.
    pub fn if_none(&self, nothing: &str) -> String {
        let repository = self.root.ancestors().find(|dir| dir.join(".git").exists());
        match repository.filter(|dir| dir.join(".gitignore").exists()) {
            Some(_) => format!("{nothing} What git ignores was left out; give such a folder as path."),
            None => nothing.to_owned(),
        }
    }

    fn matches(&self, file: &Path) -> bool {
        let name = || spelling::plain(&file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy());
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(name()))
    }

    /// Returns the real path of an ordinary file.
    fn open_file(&self, path: &Path) -> Option<PathBuf> {
        let real = Some(disk::resolve(path)).filter(|real| real.is_file() && !has_secret_name(path))?;
        matches!(self.path_policy.as_ref()?.place(&real), Place::Workspace | Place::Elsewhere).then_some(real)
    }

    /// Returns a remark to add to the output if the walk left something out.
    pub fn remark(&self) -> String {
        let unread = (!self.faults.is_empty())
            .then(|| format!("\n[Not searched: {}]", text::headline(&self.faults.join("; "), 300)));
        let late = if self.began.elapsed() > MAX_DURATION {
            "\n[Stopped after 15 s; give a narrower path.]"
        } else {
            ""
        };
        let hidden = match self.seen.hidden.load(Ordering::Relaxed) {
            0 => String::new(),
            count => format!("\n[Paths left out, since they may hold secrets: {count}.]"),
        };
        unread.unwrap_or_default() + &hidden + late
    }
}

impl Iterator for Walk {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        while self.began.elapsed() <= MAX_DURATION {
            match self.entries.next() {
                Some(Ok(entry)) => {
                    self.tracked.remove(entry.path());
                    if entry.file_type().is_some_and(|kind| kind.is_file()) && self.matches(entry.path()) {
                        return Some(Found { real: self.seen.real_path(&entry), path: entry.into_path() });
                    }
                }
                Some(Err(error)) => self.faults.push(error.to_string()),
                None => {
                    let path = self.tracked.pop_first()?;
                    if let Some(real) = self.matches(&path).then(|| self.open_file(&path)).flatten() {
                        return Some(Found { path, real });
                    }
                }
            }
        }
        None
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_walk_ends_after_15_seconds_and_says_so() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        std::fs::write(dir.path().join(name), "").unwrap();
    }
    let root = dir.path().to_owned();
    let entries = ignore::Walk::new(&dir);
    let mut walk = Walk {
        root,
        entries,
        pattern: None,
        began: Instant::now(),
        faults: Vec::new(),
        seen: Arc::default(),
        tracked: BTreeSet::new(),
        path_policy: None,
    };
    tokio::time::advance(Duration::from_secs(15)).await;
    assert!(walk.next().is_some() && walk.remark().is_empty());
    tokio::time::advance(Duration::from_millis(1)).await;
    assert!(walk.next().is_none() && walk.remark().contains("Stopped after 15 s"));
}
