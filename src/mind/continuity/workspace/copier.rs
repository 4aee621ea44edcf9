//! Copies another program's files into a new agent's memory, and keeps track of what it leaves behind.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action::authority::has_secret_name;
use crate::base::mask::Mask;
use crate::base::protocol::Result;
use crate::base::{disk, text};
use crate::mind::continuity::staging::{StagedAgent, StagingArea};
use crate::store::memfs::{Document, FIRST_FILES, MemPath};
use crate::store::skills;

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 20_000;
/// How many of the files that stay behind in one folder are named.
const MAX_NAMED: usize = 30;

pub struct Copier {
    pub staged: StagedAgent,
    pub mask: Mask,
    /// The files and folders that have come over, or that a note of their own explains.
    handled: BTreeSet<PathBuf>,
    /// The paths in memory that are taken.
    written: BTreeSet<PathBuf>,
}

/// Returns the file or folder of this name in `dir`, in any letter case.
pub fn find(dir: &Path, name: &str) -> Option<PathBuf> {
    let is_named = |path: &PathBuf| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name));
    Some(dir.join(name))
        .filter(|path| path.exists())
        .or_else(|| disk::children(dir).ok()?.into_iter().find(is_named))
}

/// Returns the text of a plain file.
pub fn read_text(file: &Path) -> Option<String> {
    read(file).ok().map(|bytes| text::normalize(&text::decode_lossy(&bytes)))
}

fn read(file: &Path) -> std::io::Result<Vec<u8>> {
    if !file.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a plain file"));
    }
    disk::read_at_most(File::open(file)?, MAX_FILE_BYTES)?
        .ok_or_else(|| std::io::Error::other("it is over 16 MiB"))
}

impl Copier {
    pub fn new(staging: &Arc<StagingArea>, name: &str) -> Result<Self> {
        let staged = StagedAgent::new(staging, staging.profile(name)?, None)?;
        Ok(Self {
            staged,
            mask: staging.base.mask.clone(),
            handled: BTreeSet::new(),
            written: BTreeSet::new(),
        })
    }

    /// Tells the owner that the other program's config was of no use, since the import goes on without it.
    pub fn note_unreadable_config(&mut self, file: &Path) {
        self.staged.note(format!(
            "{} cannot be read, so its settings were not used. Check the skills, and the schedules' times.",
            file.display()
        ));
    }

    pub fn mark_handled(&mut self, path: &Path) {
        self.handled.insert(path.to_owned());
    }

    /// Copies the file `name` in `dir`, if there is one. Returns whether it came over.
    pub fn copy_named(&mut self, dir: &Path, name: &str, to: &str) -> Result<bool> {
        find(dir, name).map_or(Ok(false), |file| self.copy(&file, to.as_ref(), |bytes| bytes))
    }

    /// Copies a file as `convert` changes it, with its keys masked. Returns whether it came over.
    pub fn copy(&mut self, file: &Path, to: &Path, convert: impl Fn(Vec<u8>) -> Vec<u8>) -> Result<bool> {
        self.mark_handled(file);
        let bytes = match read(file) {
            _ if has_secret_name(&disk::resolve(file)) => Err("it may hold secrets".to_owned()),
            _ if self.written.len() >= MAX_FILES => Err("there are over 20,000 files".into()),
            _ if self.written.contains(to) => Err(format!("{} is taken", to.display())),
            bytes => bytes.map(convert).map_err(|error| error.to_string()),
        };
        let Ok(bytes) =
            bytes.inspect_err(|why| self.staged.note(format!("{} was left behind: {why}.", file.display())))
        else {
            return Ok(false);
        };
        // A placeholder would corrupt a binary file.
        let is_binary = bytes.contains(&0) && !text::has_utf16_mark(&bytes);
        self.staged.put(to, &if is_binary { (&bytes).into() } else { self.mask.apply_to_bytes(&bytes) })?;
        self.written.insert(to.to_owned());
        // A note is dated by this time, and a skill's scripts must still run.
        let (original, copy) = (file.metadata()?, File::open(self.staged.store.dir().join(to))?);
        copy.set_permissions(Permissions::from_mode(0o600 | original.permissions().mode() & 0o100))?;
        copy.set_modified(original.modified()?)?;
        Ok(true)
    }

    /// Copies a folder's files, each to where `place` puts its path inside the folder.
    pub fn copy_folder(&mut self, dir: &Path, place: impl Fn(&Path) -> PathBuf) -> Result<()> {
        self.mark_handled(dir);
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.standard_filters(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| {
            ["node_modules", "__pycache__", ".git", ".venv"].iter().all(|name| entry.file_name() != *name)
        });
        let mut hidden = Vec::new();
        for entry in walk.build() {
            let file = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    self.staged.note(format!("This was left behind: {error}."));
                    continue;
                }
            };
            let inner = file.strip_prefix(dir).unwrap_or(&file);
            let is_hidden = inner.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            if file != dir && file.is_symlink() {
                self.staged.note(format!("{} was left behind: it is a link.", file.display()));
            } else if file.is_file() && is_hidden && !has_secret_name(&file) {
                hidden.push(inner.display().to_string());
            } else if !file.is_dir() {
                self.copy(&file, &place(inner), |bytes| bytes)?;
            }
        }
        if !hidden.is_empty() {
            self.staged.note(format!(
                "Hidden files left behind in {}: {}.",
                dir.display(),
                text::list_some(hidden.into_iter(), 5)
            ));
        }
        Ok(())
    }

    /// Copies the skills in `location`, with their categories, unless one has come to the same place before.
    pub fn copy_skills(&mut self, location: &Path, is_disabled: impl Fn(&str) -> bool) -> Result<()> {
        for (dir, file) in skills::folders(location) {
            self.mark_handled(&dir);
            let to = Path::new("skills").join(dir.strip_prefix(location).unwrap_or(&dir));
            let name = file.ok().and_then(|file| Document::parse(&read_text(&file)?).text("name"));
            if name.as_deref().or(dir.file_name().and_then(|name| name.to_str())).is_some_and(&is_disabled) {
                self.staged.note(format!("{} was left behind: it is switched off.", dir.display()));
            } else if fs::exists(self.staged.store.dir().join(&to))? {
                self.staged.note(format!("{} was left behind: another skill has its name.", dir.display()));
            } else {
                self.copy_folder(&dir, |inner| to.join(inner))?;
            }
        }
        Ok(())
    }

    /// Commits the memory, and names all in `dirs` that has not come over.
    pub fn finish(mut self, program: &str, dirs: &[&Path]) -> Result<StagedAgent> {
        for (path, text) in FIRST_FILES {
            if self.staged.store.read_if_there(&MemPath::parse(path)?)?.is_none() {
                self.staged.put(path.as_ref(), text.as_bytes())?;
            }
        }
        self.staged.commit(&format!("Import from {program}"))?;
        for dir in dirs {
            let mut left = Vec::new();
            self.list_left(dir, dirs, &mut left)?;
            let names: Vec<_> = left
                .iter()
                .map(|path| path.strip_prefix(dir).unwrap_or(path).display().to_string())
                .collect();
            if !names.is_empty() {
                self.staged.note(format!(
                    "Left behind in {}: {}.",
                    dir.display(),
                    text::list_some(names.into_iter(), MAX_NAMED)
                ));
            }
        }
        self.staged
            .note(format!("Models, keys, channels and conversations do not come over from {program}."));
        Ok(self.staged)
    }

    fn list_left(&self, dir: &Path, listed_apart: &[&Path], left: &mut Vec<PathBuf>) -> Result<()> {
        for path in disk::children(dir)? {
            if self.handled.contains(&path) || listed_apart.contains(&&*path) {
                continue;
            }
            if self.handled.iter().any(|handled| handled.starts_with(&path)) {
                self.list_left(&path, listed_apart, left)?;
            } else {
                left.push(path);
            }
        }
        Ok(())
    }
}
