//! Walks the files below a folder, skipping those that git would ignore or that the path policy closes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;
use tokio::time::Instant;

use super::Target;
use crate::action::authority::{PathPolicy, Place};
use crate::base::text;

const MAX_DURATION: Duration = Duration::from_secs(15);

pub struct Walk {
    root: PathBuf,
    entries: ignore::Walk,
    pattern: Option<GlobMatcher>,
    began: Instant,
    /// The errors that caused folders to be skipped.
    faults: Vec<String>,
    /// How many paths were left out because they may hold secrets.
    hidden: Arc<AtomicUsize>,
}

impl Walk {
    /// Starts a walk at `target`. A pattern without a slash matches a name at any depth.
    pub fn new(target: &Target, path_policy: &PathPolicy, pattern: Option<&str>) -> Result<Self, String> {
        target.path.metadata().map_err(|error| format!("{}: {error}", target.path.display()))?;
        let compile = |pattern: &str| {
            let inside = Path::new(pattern)
                .strip_prefix(&target.path)
                .ok()
                .and_then(Path::to_str)
                .unwrap_or(pattern)
                .trim_start_matches("./");
            let anywhere = if pattern.contains('/') { inside.to_owned() } else { format!("**/{inside}") };
            GlobBuilder::new(&anywhere)
                .literal_separator(true)
                .build()
                .map(|glob| glob.compile_matcher())
                .map_err(|error| error.to_string())
        };
        // The gate checked only the root, so visit only ordinary paths and those of the root's kind of
        // `Place`.
        let path_policy = path_policy.clone();
        let root_place = std::mem::discriminant(&target.place);
        let hidden = Arc::<AtomicUsize>::default();
        let count = hidden.clone();
        let is_open = move |entry: &ignore::DirEntry| {
            let place = path_policy.place(entry.path());
            let is_ordinary = matches!(place, Place::Workspace | Place::Elsewhere);
            let is_allowed = is_ordinary || std::mem::discriminant(&place) == root_place;
            count.fetch_add((!is_allowed && place == Place::Hidden).into(), Ordering::Relaxed);
            entry.file_name() != ".git" && is_allowed
        };
        let mut walk = WalkBuilder::new(&target.path);
        walk.hidden(false).require_git(false).sort_by_file_name(Ord::cmp).filter_entry(is_open);
        Ok(Self {
            root: target.path.clone(),
            entries: walk.build(),
            pattern: pattern.map(compile).transpose()?,
            began: Instant::now(),
            faults: Vec::new(),
            hidden,
        })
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
        let hidden = match self.hidden.load(Ordering::Relaxed) {
            0 => String::new(),
            count => format!("\n[Paths left out, since they may hold secrets: {count}.]"),
        };
        unread.unwrap_or_default() + &hidden + late
    }
}

impl Iterator for Walk {
    type Item = PathBuf;

    fn next(&mut self) -> Option<PathBuf> {
        let in_time = self.entries.by_ref().take_while(|_| self.began.elapsed() <= MAX_DURATION);
        let mut files = in_time
            .filter_map(|entry| entry.inspect_err(|error| self.faults.push(error.to_string())).ok())
            .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
            .map(ignore::DirEntry::into_path);
        files.find(|file| {
            self.pattern
                .as_ref()
                .is_none_or(|pattern| pattern.is_match(file.strip_prefix(&self.root).unwrap_or(file)))
        })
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
        hidden: Arc::default(),
    };
    tokio::time::advance(Duration::from_secs(15)).await;
    assert!(walk.next().is_some() && walk.remark().is_empty());
    tokio::time::advance(Duration::from_millis(1)).await;
    assert!(walk.next().is_none() && walk.remark().contains("Stopped after 15 s"));
}
