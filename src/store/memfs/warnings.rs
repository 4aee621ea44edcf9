//! Names whatever lies in memory and is not both searched and backed up, for `status` and `agent export`.

use std::collections::BTreeSet;
use std::path::Path;

use super::folders::{LEDGER, PRIVATE};
use super::{MAX_FILE_BYTES, MAX_STORED_BYTES, MemPath, RepoKind, Store};
use crate::base::protocol::Result;
use crate::base::{disk, text};

/// How many files a warning names.
const MAX_NAMED: usize = 8;

/// The files of memory that need a warning, by the reason.
#[derive(Default)]
struct Omissions {
    misnamed_notes: Vec<String>,
    other_files: Vec<String>,
    large: Vec<String>,
    too_large: Vec<String>,
    links: Vec<String>,
    uncommitted: Vec<String>,
}

impl Store {
    /// Returns warnings about git states that block changes, and about files that the agent cannot use.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let omissions = self.omissions()?;
        let mut warnings: Vec<_> = [
            (
                "the agent sees only the files of memory that end in .md, and so not",
                &omissions.misnamed_notes,
            ),
            ("these files in memory are backed up, but not searched", &omissions.other_files),
            ("only the start and the end of a note over 1 MiB are searched", &omissions.large),
        ]
        .into_iter()
        .filter_map(|(what, files)| warning(what, files))
        .chain(omissions.not_backed_up())
        .collect();
        let dir_of = |kind| self.repo_ref(kind).dir();
        for (name, right_dir) in
            [(PRIVATE, dir_of(RepoKind::Private)), (LEDGER, &dir_of(RepoKind::Subconscious).join(LEDGER))]
        {
            let dir = self.dir().join(name);
            if dir.exists() {
                warnings.push(format!(
                    "{} is not read; move its files to {}",
                    dir.display(),
                    right_dir.display()
                ));
            }
        }
        let blocked = RepoKind::ALL.into_iter().filter_map(|kind| self.repo_ref(kind).check_is_idle().err());
        warnings.extend(blocked.map(|error| error.to_string()));
        Ok(warnings)
    }

    /// Returns warnings about the files that an export leaves out.
    pub fn not_backed_up(&self) -> Result<Vec<String>> {
        Ok(self.omissions()?.not_backed_up().collect())
    }

    fn omissions(&self) -> Result<Omissions> {
        let mut omissions = Omissions::default();
        for (kind, prefix) in [(RepoKind::Main, ""), (RepoKind::Private, "private/")] {
            let repo = self.repo_ref(kind);
            let committed: BTreeSet<_> = repo.files("")?.into_iter().map(|(path, _)| path).collect();
            let mut walk = ignore::WalkBuilder::new(repo.dir());
            walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
            for entry in walk.build().flatten() {
                let inner = entry.path().strip_prefix(repo.dir()).unwrap_or(entry.path()).to_string_lossy();
                let Ok(file) = entry.path().symlink_metadata() else { continue };
                if !file.is_dir() && !is_expected(&inner) {
                    omissions.add(format!("{prefix}{inner}"), &file, committed.contains(&*inner));
                }
            }
        }
        Ok(omissions)
    }
}

impl Omissions {
    fn add(&mut self, path: String, file: &std::fs::Metadata, is_committed: bool) {
        let is_text = ["md", "markdown", "txt"].iter().any(|end| disk::is_visible_with(path.as_ref(), end));
        let list = match MemPath::existing(&path) {
            _ if file.is_symlink() => &mut self.links,
            _ if file.len() > MAX_STORED_BYTES => &mut self.too_large,
            _ if !is_committed => &mut self.uncommitted,
            Some(_) if file.len() > MAX_FILE_BYTES as u64 => &mut self.large,
            Some(_) => return,
            // A skill's own files are read when it is used.
            None if path.starts_with("skills/") => return,
            None if is_text => &mut self.misnamed_notes,
            None => &mut self.other_files,
        };
        list.push(path);
    }

    fn not_backed_up(&self) -> impl Iterator<Item = String> {
        let links = "a link in memory is not followed, so its target is neither searched nor backed up \
            (recall.folders in the config searches a folder where it lies)";
        let ignored = "these files in memory are neither searched nor backed up, since git ignores them or has not committed them";
        let too_large = "these files are over 50 MiB, which is too large for memory, so they are left alone, and neither searched nor backed up";
        [
            warning(too_large, &self.too_large),
            warning(links, &self.links),
            warning(ignored, &self.uncommitted),
        ]
        .into_iter()
        .flatten()
    }
}

/// Whether this is an editor's backup, a file that the service derives, or in a folder with a warning of its own.
fn is_expected(path: &str) -> bool {
    path.ends_with(['~', '#'])
        || ["system/dynamic", PRIVATE, LEDGER].iter().any(|dir| Path::new(path).starts_with(dir))
}

fn warning(what: &str, files: &[String]) -> Option<String> {
    let names = files.iter().map(|file| text::headline(file, 120));
    (!files.is_empty()).then(|| format!("{what}: {}", text::list_some(names, MAX_NAMED)))
}
