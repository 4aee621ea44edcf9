//! Migrates an old agent's memory: its git history, and then one commit that moves each file to its current
//! location. Every function blocks on disk I/O.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::layout::read_tree;
use super::notes;
use super::salvage::Salvage;
use crate::action::schedule::{HELD, Job};
use crate::base::disk;
use crate::base::protocol::Result;
use crate::mind::continuity::foreign::{items, plain};
use crate::mind::continuity::staging::StagedAgent;
use crate::store::memfs::{self, INBOX, LEDGER, MemPath, PRIVATE, RepoKind};

const INBOX_FILES: [&str; 3] =
    ["subconscious/pending.md", "subconscious/intrusive.md", "subconscious/sent.md"];

type Files = BTreeMap<PathBuf, Vec<u8>>;

pub fn migrate(staged: &mut StagedAgent, salvage: &mut Salvage<'_>, old_profile: &Value) -> Result<()> {
    let mut dirs = salvage.old.find(&["memory", "memory.git"]);
    let main = dirs.next();
    let mut new = Files::new();
    for second in dirs {
        staged.note(format!("{} is a second memory, and stays in the old folder.", second.display()));
    }
    for dir in salvage.old.find(&["schedules"]) {
        for (name, content) in read_tree(&dir, &mut staged.report.notes) {
            schedule(staged, salvage, &dir.join(name), &content, true)?;
        }
    }
    for (repo_kind, dir) in [(RepoKind::Subconscious, salvage.old.subconscious()), (RepoKind::Main, main)] {
        let Some(dir) = dir else { continue };
        for (path, content) in import_repo(staged, repo_kind, &dir)? {
            if repo_kind == RepoKind::Main && path.starts_with("schedules") {
                schedule(staged, salvage, &dir.join(path), &content, false)?;
            } else {
                add_at_new_path(&mut new, repo_kind, &path, content);
            }
        }
    }
    add_blocks(&mut new, old_profile);
    for (path, content) in new {
        if let Err(error) = staged.put(&path, &content) {
            staged.note(format!("{} was not migrated: {error}.", path.display()));
        }
    }
    staged.commit("Move in from the old folder")
}

/// Imports a repository's history, and returns its files as they are on disk, committed or not.
fn import_repo(staged: &mut StagedAgent, repo_kind: RepoKind, dir: &Path) -> Result<Files> {
    let is_bare = dir.join("HEAD").is_file() && dir.join("objects").is_dir();
    if is_bare || dir.join(".git").exists() {
        let imported = memfs::bundle(dir, None)
            .and_then(|bundle| bundle.map(|bundle| staged.import_history(repo_kind, &bundle)).transpose());
        if let Err(error) = imported {
            staged.note(format!(
                "The history of {} is damaged, so only its files were migrated ({error}).",
                dir.display()
            ));
        }
    }
    let tree = staged.store.repo(repo_kind).dir().to_owned();
    let files = read_tree(if is_bare { &tree } else { dir }, &mut staged.report.notes);
    let had_private = staged.store.withhold_private_history(repo_kind)?;
    if had_private || files.keys().any(|path| memfs::in_old_private_folder(path).is_some()) {
        staged.note("erotic/ is now private/. Neither its files nor their history are ever synced.");
    }
    for path in disk::children(&tree)?.into_iter().filter(|path| !path.ends_with(".git")) {
        if path.is_dir() && !path.is_symlink() {
            std::fs::remove_dir_all(path)?;
        } else {
            std::fs::remove_file(path)?;
        }
    }
    Ok(files)
}

fn add_at_new_path(new: &mut Files, from: RepoKind, old: &Path, content: Vec<u8>) {
    let mut path = match old.to_str().unwrap_or_default() {
        // This file is regenerated from the todos.
        "system/dynamic/energy-balance.md" => return,
        "subconscious/ledger.md" => Path::new(LEDGER).join("notes.md"),
        _ if let Some(rest) = memfs::in_old_private_folder(old) => Path::new(PRIVATE).join(rest),
        _ if let Ok(rest) = old.strip_prefix("system/dynamic") => Path::new("reference").join(rest),
        // In the old layout, the subconscious had a whole memory of its own.
        _ if from == RepoKind::Subconscious && RepoKind::of(old).0 != from => {
            Path::new(INBOX).join("former").join(old)
        }
        _ => old.to_owned(),
    };
    match str::from_utf8(&content) {
        Ok(text) if INBOX_FILES.iter().any(|file| path == Path::new(file)) => {
            new.entry(path).or_default().extend(notes::thoughts(text).into_bytes());
        }
        Ok(text) if path.starts_with("tasks") && disk::is_visible_with(&path, "md") => {
            new.insert(path, notes::todo(text).into_bytes());
        }
        _ => {
            while new.get(&path).is_some_and(|other| *other != content) {
                path.set_extension("other.md");
            }
            new.insert(path, content);
        }
    }
}

/// Adds the profile's memory blocks as files. A block's value is its text, or else the path of an existing
/// file.
fn add_blocks(new: &mut Files, old_profile: &Value) {
    for block in items(&old_profile["memory_blocks"]) {
        let value = plain(&block["value"]);
        let is_text = !value.trim().is_empty()
            && (value.contains(char::is_whitespace) || !disk::is_visible_with(value.as_ref(), "md"));
        if is_text && let Ok(path) = MemPath::parse(&format!("system/{}", plain(&block["label"]))) {
            new.entry(path.as_str().into()).or_insert((value + "\n").into_bytes());
        }
    }
    if !new.keys().any(|path| path.starts_with("system")) {
        new.extend(memfs::FIRST_FILES.map(|(path, text)| (path.into(), text.into())));
    }
}

/// Migrates a schedule. One that was not running in the old folder is held, so that it does not start here.
fn schedule(
    staged: &mut StagedAgent,
    salvage: &mut Salvage<'_>,
    file: &Path,
    content: &[u8],
    was_loaded: bool,
) -> Result<()> {
    let Some(name) = file.file_name().filter(|_| disk::is_visible_with(file, "md")) else { return Ok(()) };
    let dir = staged.schedules_dir();
    let now = staged.now();
    if dir.join(name).exists() || dir.join(HELD).join(name).exists() {
        return Ok(());
    }
    let (text, is_enabled) = notes::schedule(&String::from_utf8_lossy(content), now);
    let new = if is_enabled && was_loaded { dir.join(name) } else { dir.join(HELD).join(name) };
    disk::replace(&new, text)?;
    match Job::read(&staged.profile.id, &new, &jiff::tz::TimeZone::UTC) {
        Ok(_) if is_enabled && was_loaded => {}
        Ok(job) => staged.note(format!(
            "The schedule {0} was not running, so it is held until `schedule allow {0}`.",
            job.name
        )),
        Err(why) => {
            salvage.set_aside(file, why);
            return Ok(disk::remove(&new)?);
        }
    }
    staged.report.schedules += 1;
    Ok(())
}
