//! The data folder's plain files, as forgetting sees them. Every function blocks on the disk.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::config::Settings;
use crate::disk::{self, At};
use crate::protocol::Finding;
use crate::scrub::Scrub;

/// What the service fills by itself. The rest of the folder is the owner's.
const OURS: [&str; 7] =
    ["agents", "subconscious-agents", "events", "state", "trash", "arriving", "set-aside"];
/// The owner's decisions, which must not change by themselves.
const DECISIONS: [&str; 2] = ["grants.json", "app-tokens.json"];

/// Keys and ids, in which anything short may stand by chance.
const WORDLESS: [&str; 6] = [
    "seed/private.key",
    "seed/public.key",
    "state/default-agent",
    "state/lock",
    "current-conversation",
    "backlog.json",
];

#[derive(Default)]
pub struct Inventory {
    pub files: Vec<PathBuf>,
    /// Work trees. Their files are in `files` too.
    pub repositories: Vec<PathBuf>,
}

impl Inventory {
    /// What we wrote, and what the owner did.
    pub fn take(settings: &Settings) -> io::Result<(Self, Vec<PathBuf>)> {
        let (folder, mut ours, mut theirs) = (&settings.folder, Self::default(), Self::default());
        let mut tops: Vec<_> = OURS.iter().map(|name| folder.root().join(name)).collect();
        tops.extend(["agents", "trash", "arriving"].map(|name| folder.server().join(name)));
        let is_log = |file: &PathBuf| {
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"souveraine.log"))
        };
        tops.extend(disk::children(&settings.log_dir())?.into_iter().filter(is_log));
        tops.sort();
        tops.dedup();
        tops.iter().try_for_each(|top| ours.add(top))?;
        tops.extend([folder.models(), folder.server().to_owned(), settings.log_dir()]);
        disk::children(folder.root())?
            .iter()
            .filter(|path| !tops.contains(path))
            .try_for_each(|path| theirs.add(path))?;
        theirs.files.extend(
            ours.files.extract_if(.., |file| DECISIONS.iter().any(|name| *file == folder.state(name))),
        );
        Ok((ours, theirs.files))
    }

    fn add(&mut self, path: &Path) -> io::Result<()> {
        if path.is_file() {
            self.files.extend(WORDLESS.iter().all(|name| !path.ends_with(name)).then(|| path.to_owned()));
        } else if path.ends_with(".git") {
            self.repositories.extend(path.parent().map(Path::to_owned));
        } else {
            disk::children(path)?
                .iter()
                .filter(|child| child.is_dir() || child.is_file())
                .filter(|child| !child.is_symlink())
                .try_for_each(|child| self.add(child))?;
        }
        Ok(())
    }
}

pub fn find(file: &Path, scrub: &Scrub) -> io::Result<Option<Finding>> {
    let old = disk::optional(fs::read(file)).at(file)?.unwrap_or_default();
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let new = without(file, &old, scrub);
    let wide = scrub.sample_utf16(&old);
    let count = new.map_or(usize::from(wide.is_some()), |new| marks(&new).saturating_sub(marks(&old)).max(1))
        + usize::from(renamed(file, scrub).is_some());
    let sample = || scrub.sample(&old).or(wide).or_else(|| scrub.sample(name)).unwrap_or_default();
    Ok((count > 0).then(|| Finding { place: file.display().to_string(), count, sample: sample() }))
}

fn marks(text: &[u8]) -> usize {
    memchr::memmem::find_iter(text, crate::scrub::MARK).count()
}

pub fn erase(file: &Path, scrub: &Scrub, settings: &Settings) -> io::Result<()> {
    let Some(old) = disk::optional(fs::read(file)).at(file)? else { return Ok(()) };
    match without(file, &old, scrub) {
        None => {}
        // As in its history: a mark would ruin a picture.
        Some(_)
            if old.contains(&0)
                && file
                    .ancestors()
                    .take_while(|dir| *dir != settings.folder.root())
                    .any(|dir| dir.join(".git").exists()) => {}
        // An undo must put back exactly what was there, or nothing.
        Some(_) if file.starts_with(settings.folder.state("undo")) => disk::remove(file)?,
        // The log is open.
        Some(new) if file.parent() == Some(&settings.log_dir()) => fs::write(file, new).at(file)?,
        Some(new) => {
            // It orders conversations, and a schedule's "tomorrow" counts from it.
            let modified = file.metadata().and_then(|about| about.modified()).at(file)?;
            disk::replace_dated(file, new, modified)?;
        }
    }
    if let Some(new) = renamed(file, scrub) {
        fs::rename(file, &new).at(file)?;
        disk::sync_parent(&new)?;
    }
    Ok(())
}

/// Only a schedule is named by someone's words, and what an editor leaves beside a note.
fn renamed(file: &Path, scrub: &Scrub) -> Option<PathBuf> {
    let (stem, rest) = file.file_name()?.to_str()?.split_once(".md")?;
    let mut new = Some(scrub.text(stem)).filter(|new| new != stem)?;
    while file.with_file_name(format!("{new}.md{rest}")).exists() {
        new.push('_');
    }
    Some(file.with_file_name(format!("{new}.md{rest}")))
}

/// The file's content without the phrases, if that differs.
fn without(file: &Path, old: &[u8], scrub: &Scrub) -> Option<Vec<u8>> {
    if !scrub.finds(old) {
        return None;
    }
    let new = match file.extension().and_then(|extension| extension.to_str()) {
        Some("json") => scrub.json_text(old, true).into_owned(),
        Some("jsonl") => old
            .split_inclusive(|byte| *byte == b'\n')
            .flat_map(|line| scrub.json_text(line, false).into_owned())
            .collect(),
        // Its frontmatter says when, and a year or a weekday may be the phrase.
        Some("md") if file.iter().rev().take(3).any(|part| part == "schedules") => {
            let (header, text) = old.split_at(crate::memfs::frontmatter_length(old));
            [header, &scrub.bytes(text)].concat()
        }
        _ => scrub.bytes(old).into_owned(),
    };
    (new != old).then_some(new)
}
