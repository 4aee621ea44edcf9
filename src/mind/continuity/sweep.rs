//! Searches and rewrites the data folder's plain files for `memory forget`. Every function blocks on disk
//! I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

use crate::action::schedule::HELD;
use crate::action::{changes, user_file};
use crate::base::config::Settings;
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::protocol::{Finding, Object};
use crate::base::scrub::{Scrub, is_our_name};
use crate::base::text;
use crate::store::memfs::{Document, MAX_STORED_BYTES};
use crate::store::record;

/// The files that store the owner's decisions, and so must never be rewritten automatically.
const DECISION_FILES: [&str; 2] = ["grants.json", "app-tokens.json"];

/// Paths that are skipped. They hold only keys, ids and generated text, which a short phrase may match by
/// chance.
const SKIPPED_PATHS: [&str; 21] = [
    "state/default-agent",
    "state/lock",
    "state/service.lock",
    "state/atmosphere.json",
    "state/atmosphere.css",
    "state/atmosphere.gtk.css",
    "state/spending.json",
    "state/spending",
    "state/models.json",
    // It is a copy of other text, and `forget` deletes it whole.
    "state/last-requests.json",
    "state/quiet.json",
    // Like the workspace, these hold the files of the user's own programs.
    "state/caches",
    "state/joining",
    "state/sync-scratch",
    "devices.json",
    "current-conversation",
    record::FORMAT_FILE,
    record::DELETED_FILE,
    "backlog.json",
    "memory/.agent.json",
    "system/dynamic",
];
const REASONING: &[u8] = br#""reasoning""#;
/// The extensions of media files. They contain no text, so they are not expected to be searchable.
const MEDIA: [&str; 14] =
    ["png", "jpg", "jpeg", "gif", "webp", "avif", "heic", "ico", "mp3", "ogg", "opus", "wav", "flac", "mp4"];

#[derive(Default)]
pub struct Inventory {
    pub files: Vec<PathBuf>,
    /// The git work trees. Their files are in `files` too.
    pub repositories: Vec<PathBuf>,
    /// The user's own repositories, cloned into one of those. Their histories are not ours to rewrite.
    pub clones: Vec<PathBuf>,
}

impl Inventory {
    /// Returns what the service wrote, and separately the owner's files.
    pub fn take(settings: &Settings) -> io::Result<(Self, Vec<PathBuf>)> {
        let folder = &settings.folder;
        let mut service_files = Self::default();
        let mut owner_files = Self::default();
        let mut roots: Vec<_> = service_folders(folder).collect();
        let is_log = |file: &PathBuf| disk::name_starts_with(file, "souveraine.log");
        roots.extend(disk::children(&settings.log_dir())?.into_iter().filter(is_log));
        roots.sort();
        roots.dedup();
        roots.iter().try_for_each(|root_path| service_files.add(root_path, root_path.is_file()))?;
        let all = service_files.repositories.clone();
        let is_nested = |dir: &mut PathBuf| all.iter().any(|outer| outer != dir && dir.starts_with(outer));
        service_files.clones = service_files.repositories.extract_if(.., is_nested).collect();
        // These are not searched. The event log, for one, contains only ids.
        roots.extend([
            folder.events(),
            folder.root().join("format"),
            folder.models(),
            folder.server().to_owned(),
            settings.log_dir(),
        ]);
        disk::children(folder.root())?
            .iter()
            .filter(|path| !roots.contains(path))
            .try_for_each(|path| owner_files.add(path, path.is_file()))?;
        owner_files.files.extend(
            service_files
                .files
                .extract_if(.., |file| DECISION_FILES.iter().any(|name| *file == folder.state(name))),
        );
        Ok((service_files, owner_files.files))
    }

    fn add(&mut self, path: &Path, is_file: bool) -> io::Result<()> {
        if is_skipped(path) {
            return Ok(());
        }
        if is_file {
            self.files.push(path.to_owned());
        } else if path.ends_with(".git") {
            self.repositories.extend(path.parent().map(Path::to_owned));
        } else {
            let children = disk::typed_children(path)?;
            let mut children = children.iter().filter(|(_, kind)| kind.is_dir() || kind.is_file());
            children.try_for_each(|(child, kind)| self.add(child, kind.is_file()))?;
        }
        Ok(())
    }
}

/// Returns the folders that the service writes by itself. The rest of the data folder is the owner's.
pub fn service_folders(folder: &Folder) -> impl Iterator<Item = PathBuf> {
    let in_root = ["agents", "subconscious-agents", "state", "trash", "arriving", "set-aside"];
    let in_server = ["agents", "trash", "arriving"].map(|name| folder.server().join(name));
    in_root.map(|name| folder.root().join(name)).into_iter().chain(in_server)
}

fn is_skipped(path: &Path) -> bool {
    // Comparing bytes first spares parsing each of many thousand paths for each name.
    let ends_with =
        |name: &&str| path.as_os_str().as_encoded_bytes().ends_with(name.as_bytes()) && path.ends_with(name);
    SKIPPED_PATHS.iter().any(ends_with)
        // `encrypted::queue_forgotten` cleans the state of a sync.
        || (path.ends_with("sync") || path.ends_with("seed")) && path.with_file_name("seed/private.key").exists()
        || disk::is_visible_with(path, "blobs")
        // `leftovers::remove_drafts` deletes those that are not being written.
        || (disk::is_draft(path) && !path.is_dir())
        || is_pending_change(path)
        || (is_kept_for_undo(path) && is_large(path))
}

pub fn is_pending_change(path: &Path) -> bool {
    disk::is_visible_with(path, "pending") && is_kept_for_undo(path)
}

/// Whether `path` holds what a file was before the agent changed it.
fn is_kept_for_undo(path: &Path) -> bool {
    let is_store = |name: &std::ffi::OsStr| name == "undo" || name == changes::STORE;
    path.iter().zip(path.iter().skip(1)).any(|(parent, name)| parent == "state" && is_store(name))
}

fn is_large(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > user_file::MAX_BYTES as u64)
}

/// Whether this is a file that someone has put into memory, and that memory leaves alone.
fn is_too_large(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.len() > MAX_STORED_BYTES)
        && file.ancestors().any(|dir| dir.with_file_name("seed/private.key").exists())
}

pub fn is_media(name: &Path) -> bool {
    MEDIA.iter().any(|ending| disk::is_visible_with(name, ending))
}

/// The result of searching some files for a phrase.
#[derive(Default)]
pub struct Survey {
    pub found: Vec<Finding>,
    /// For each word of the phrase, the number of files that have it by itself.
    pub words: BTreeMap<String, usize>,
    /// The longer words that contain the phrase.
    pub within: BTreeSet<String>,
    /// The files whose text cannot be searched.
    pub unsearched: Vec<PathBuf>,
    pub too_large: Vec<PathBuf>,
}

pub fn survey(files: &[PathBuf], scrub: &Scrub) -> io::Result<Survey> {
    let mut survey = Survey::default();
    for file in files {
        if is_too_large(file) {
            survey.unsearched.extend(is_media(file).then(|| file.clone()));
            survey.too_large.extend((!is_media(file)).then(|| file.clone()));
            continue;
        }
        let old = disk::optional(fs::read(file)).at(file)?.unwrap_or_default();
        let is_json = ["json", "jsonl"].iter().any(|ending| disk::is_visible_with(file, ending));
        if !scrub.can_search(&old) {
            survey.unsearched.extend((!is_kept_for_undo(file)).then(|| file.clone()));
        } else if !is_json && let Ok(text) = str::from_utf8(&old) {
            survey.within.extend(scrub.longer_words(text));
        }
        for word in scrub.lone_words(&old) {
            *survey.words.entry(word).or_default() += 1;
        }
        let in_text =
            scrubbed(file, &old, scrub).map(|new| scrub.count(&old).saturating_sub(scrub.count(&new)).max(1));
        let count = in_text.unwrap_or(0) + usize::from(renamed(file, scrub).is_some());
        if count > 0 {
            let name = file.file_name().unwrap_or_default().as_encoded_bytes();
            let sample = scrub.sample(&old).or_else(|| scrub.sample(name)).unwrap_or_default();
            survey.found.push(Finding { place: file.display().to_string(), count, sample, note: None });
        }
    }
    Ok(survey)
}

pub fn erase(file: &Path, scrub: &Scrub, settings: &Settings) -> io::Result<()> {
    let old = (!is_too_large(file)).then(|| disk::optional(fs::read(file)).at(file));
    let Some(old) = old.transpose()?.flatten() else { return Ok(()) };
    let new = if disk::is_visible_with(file, "jsonl") {
        Some(scrubbed_record(&old, scrub)).filter(|new| *new != old)
    } else {
        scrubbed(file, &old, scrub)
    };
    match new {
        None => {}
        // Delete an undo copy instead of editing it, since an undo must restore the exact content or nothing.
        Some(_) if is_kept_for_undo(file) => disk::remove(file)?,
        // The log is still open for writing, so rewrite it in place.
        Some(new) if file.parent() == Some(&settings.log_dir()) => fs::write(file, new).at(file)?,
        // That time orders conversations, and anchors a schedule's "tomorrow".
        Some(new) => disk::replace_keeping_time(file, new)?,
    }
    if let Some(new) = renamed(file, scrub) {
        fs::rename(file, &new).at(file)?;
        disk::sync_parent(&new)?;
    }
    Ok(())
}

/// Returns the file's new path if its name contains the phrase. Only `.md` names are checked, since only
/// schedules and editors' backups of notes are named with someone's words.
fn renamed(file: &Path, scrub: &Scrub) -> Option<PathBuf> {
    let (stem, rest) = file.file_name()?.to_str()?.split_once(".md")?;
    let mut new = scrub.text(stem);
    if new == stem || is_our_name(format!("{stem}.md").as_bytes()) {
        return None;
    }
    while file.with_file_name(format!("{new}.md{rest}")).exists() {
        new.push('_');
    }
    Some(file.with_file_name(format!("{new}.md{rest}")))
}

/// Returns the file's content without the phrases, or `None` if that is unchanged.
fn scrubbed(file: &Path, old: &[u8], scrub: &Scrub) -> Option<Vec<u8>> {
    let lines = || old.split_inclusive(|byte| *byte == b'\n');
    let new = match file.extension().and_then(|extension| extension.to_str()) {
        Some("json") => scrub.json_text(old, true).into_owned(),
        Some("jsonl" | "torn") if !scrub.occurs_in(old) => return None,
        // A crash can leave NULs in a line, which must not make the file count as binary.
        Some("jsonl" | "torn") => {
            lines().map(|line| scrub.json_text(line, false)).collect::<Vec<_>>().concat()
        }
        Some("md") if is_schedule(file) => scrubbed_schedule(old, scrub),
        _ => scrub.note(old).into_owned(),
    };
    (new != old).then_some(new)
}

/// Returns JSON lines without the phrases.
pub fn scrubbed_record(lines: &[u8], scrub: &Scrub) -> Vec<u8> {
    if !scrub.occurs_in(lines) && memchr::memmem::find(lines, REASONING).is_none() {
        return lines.to_vec();
    }
    let scrubbed = |line| without_sealed_reasoning(&scrub.json_text(line, false));
    lines.split_inclusive(|byte| *byte == b'\n').map(scrubbed).collect::<Vec<_>>().concat()
}

/// Removes what a reasoning entry keeps for its provider. That is often encrypted, so it may hold the phrase
/// unseen, and would bring it back to the model.
fn without_sealed_reasoning(line: &[u8]) -> Vec<u8> {
    let may_be_reasoning = memchr::memmem::find(line, REASONING).is_some();
    let entry = may_be_reasoning.then(|| serde_json::from_slice::<Object>(line).ok()).flatten();
    let Some(mut entry) = entry.filter(|entry| entry.get("type").is_some_and(|kind| kind == "reasoning"))
    else {
        return line.to_vec();
    };
    entry.retain(|key, _| !["details", "message_fields", "call_fields"].contains(&key.as_str()));
    format!("{}\n", Value::Object(entry)).into_bytes()
}

fn is_schedule(file: &Path) -> bool {
    let dir = file.parent().map(|dir| if dir.ends_with(HELD) { dir.parent().unwrap_or(dir) } else { dir });
    dir.is_some_and(|dir| dir.ends_with("schedules") && dir.with_file_name("seed").exists())
}

/// Removes the phrases from a schedule, except from its frontmatter and its calls' method names. The schedule
/// needs those to work, and a year, a weekday or a method may match the phrase.
pub fn scrubbed_schedule(old: &[u8], scrub: &Scrub) -> Vec<u8> {
    let Ok(source) = text::decode(old) else { return scrub.note(old).into_owned() };
    let (header, body) = source.split_at(text::frontmatter_length(source.as_bytes()));
    let holds_calls =
        Document::parse(&source).text("kind").is_some_and(|kind| ["rule", "undo"].contains(&kind.trim()));
    let call = |line: &str| {
        let (method, arguments) = line.split_at(line.find('{').unwrap_or(line.len()));
        let Ok(before) = serde_json::from_str::<Value>(arguments) else {
            return format!("{method}{}", scrub.text(arguments));
        };
        let mut after = before.clone();
        scrub.arguments(&mut after);
        if after == before { line.to_owned() } else { format!("{method}{after}\n") }
    };
    let body: String = if holds_calls {
        body.split_inclusive('\n').map(call).collect()
    } else {
        String::from_utf8_lossy(&scrub.prose(body.as_bytes())).into_owned()
    };
    text::encode_like(old, &format!("{header}{body}"))
}
