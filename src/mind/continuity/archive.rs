//! Exports and imports a whole agent as one `.tar.gz`, with its seed, its private memory and all git
//! histories. `docs/storage.md` lists the entries.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::staging::{StagedAgent, StagingArea};
use super::{Continuity, agent_file};
use crate::action::schedule::{HELD, Job, Task};
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::protocol::{AgentId, AgentSettings, ConversationId, Error, Result};
use crate::base::sync::blocking;
use crate::base::text;
use crate::mind::agent::{Agent, Profile};
use crate::store::memfs::{Manifest, RepoKind, Store};
use crate::store::record;

const FORMAT: &str = "2\n";
const READABLE_FORMATS: [&str; 2] = ["1\n", FORMAT];
/// The first three entries of an archive, in this order.
const HEAD: [&str; 3] = ["format", "agent.json", "seed/private.key"];
const BUNDLES: [(RepoKind, &str); 3] = [
    (RepoKind::Main, "memory.bundle"),
    (RepoKind::Private, "private.bundle"),
    (RepoKind::Subconscious, "subconscious.bundle"),
];
const BESIDE_PROFILE: [&str; 5] =
    ["labels.json", "backlog.json", "current-conversation", record::FORMAT_FILE, record::DELETED_FILE];
const MAX_ENTRY_BYTES: u64 = 1 << 30;
/// The limit on an archive's unpacked size, since a small file can unpack to any size.
const MAX_BYTES: u64 = 8 << 30;

type Writer = tar::Builder<GzEncoder<File>>;

impl Continuity {
    /// Returns notes on what the archive leaves out.
    pub async fn write_archive(&self, agent: &Agent, file: File) -> Result<Vec<String>> {
        let _busy = self.busy.lock().await;
        let folder = self.base.folder.clone();
        let id = agent.id.clone();
        let commit = |store: &mut Store| {
            RepoKind::ALL.into_iter().try_for_each(|repo_kind| store.repo(repo_kind).commit_external())?;
            store.not_backed_up()
        };
        let notes = agent.memory.with(commit).await?;
        let bundles = agent.memory.bundles().await?;
        blocking(move || {
            let mut archive = tar::Builder::new(GzEncoder::new(file, flate2::Compression::new(2)));
            write(&mut archive, &folder, &id, bundles)?;
            archive.into_inner()?.finish()?;
            Ok(notes)
        })
        .await
    }
}

fn write(archive: &mut Writer, folder: &Folder, id: &AgentId, bundles: [Option<Vec<u8>>; 3]) -> Result<()> {
    let profile = folder.profile(id);
    add(archive, HEAD[0].as_ref(), FORMAT.as_bytes(), SystemTime::now())?;
    add_file(archive, &profile, &profile.join(HEAD[1]))?;
    add_file(archive, &folder.agent(id), &folder.agent(id).join(HEAD[2]))?;
    for ((_, name), bundle) in BUNDLES.into_iter().zip(bundles) {
        if let Some(bundle) = bundle {
            add(archive, name.as_ref(), &bundle, SystemTime::now())?;
        }
    }
    let mut files = BESIDE_PROFILE.map(|name| profile.join(name)).to_vec();
    for path in disk::children(&profile.join("conversations"))? {
        if disk::is_visible_with(&path, "blobs") {
            files.extend(disk::children(&path)?.into_iter().filter(|blob| is_blob(blob)));
        } else if disk::is_visible_with(&path, "jsonl") {
            files.push(path);
        }
    }
    for file in files.into_iter().filter(|file| file.is_file()) {
        add_file(archive, &profile, &file)?;
    }
    // Scheduled undos are left out, since they refer to this device's trail.
    let is_undo = |file: &Path| {
        Job::read(id, file, &jiff::tz::TimeZone::UTC).is_ok_and(|job| matches!(job.task, Task::Undo { .. }))
    };
    let schedules =
        [disk::children(&folder.schedules(id))?, disk::children(&folder.schedules(id).join(HELD))?].concat();
    for file in schedules.iter().filter(|file| disk::is_visible_with(file, "md") && !is_undo(file)) {
        add_file(archive, &folder.agent(id), file)?;
    }
    Ok(())
}

fn is_blob(file: &Path) -> bool {
    disk::is_sha256_hex(file.file_name().unwrap_or_default().as_encoded_bytes())
}

fn add_file(archive: &mut Writer, base: &Path, file: &Path) -> io::Result<()> {
    let content = fs::read(file).at(file)?;
    let modified = file.metadata()?.modified()?;
    add(archive, file.strip_prefix(base).unwrap_or(file), &content, modified)
}

fn add(archive: &mut Writer, name: &Path, content: &[u8], modified: SystemTime) -> io::Result<()> {
    if content.len() as u64 > MAX_ENTRY_BYTES {
        return Err(io::Error::other(format!("{} is over 1 GiB, and could not be imported", name.display())));
    }
    let mut header = tar::Header::new_gnu();
    header.set_size(content.len() as u64);
    header.set_mode(0o600);
    header.set_mtime(modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs());
    archive.append_data(&mut header, name, content)?;
    archive.get_mut().flush()
}

struct Entry {
    name: String,
    content: Vec<u8>,
    modified: SystemTime,
}

/// Stages the agent in an archive. If its id is in `taken`, it becomes a copy with a new id and a new seed.
pub fn read(staging: &Arc<StagingArea>, file: impl Read, taken: &[AgentId]) -> Result<StagedAgent> {
    let mut archive = tar::Archive::new(GzDecoder::new(file).take(MAX_BYTES));
    let mut entries = archive.entries().map_err(damaged)?.filter_map(|entry| read_entry(entry).transpose());
    let mut next = |name: &str| match entries.next().transpose().map_err(damaged)? {
        Some(entry) if entry.name == name => Ok(entry.content),
        _ => Err(damaged(format!("{name} is missing or out of order"))),
    };
    if !READABLE_FORMATS.map(str::as_bytes).contains(&&next(HEAD[0])?[..]) {
        return Err(Error::InvalidArgument("a later release made this archive; upgrade Souveraine".into()));
    }
    let mut profile: Profile = serde_json::from_slice(&next(HEAD[1])?).map_err(damaged)?;
    let secret = <[u8; 32]>::try_from(next(HEAD[2])?).map_err(|_| damaged("the seed is not 32 bytes"))?;
    let is_copy = taken.contains(&profile.id);
    let name = Some(profile.name.clone());
    if is_copy {
        profile.id = staging.profile("")?.id;
    }
    let profile = profile.with(AgentSettings { name, ..AgentSettings::default() })?;
    let secret = if is_copy { None } else { Some(secret) };
    let mut staged = StagedAgent::new(staging, profile, secret)?;
    entries.try_for_each(|entry| unpack(&mut staged, &entry.map_err(damaged)?))?;
    // Read to the end, since the gzip checksum comes after the last entry.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    if rest.limit() == 0 {
        return Err(damaged("it unpacks to over 8 GiB"));
    }
    if is_copy {
        make_distinct(&mut staged)?;
    }
    if staged.report.schedules > 0 {
        staged
            .note("Its schedules are held. `schedule list` shows them, and `schedule allow` lets them run.");
    }
    Ok(staged)
}

fn read_entry(entry: io::Result<tar::Entry<'_, impl Read>>) -> io::Result<Option<Entry>> {
    let mut entry = entry?;
    let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    let mut content = Vec::new();
    if entry.size() > MAX_ENTRY_BYTES {
        return Err(io::Error::other(format!("{} is over 1 GiB", text::headline(&name, 80))));
    }
    entry.read_to_end(&mut content)?;
    let modified = SystemTime::UNIX_EPOCH
        .checked_add(Duration::from_secs(entry.header().mtime()?))
        .unwrap_or_else(SystemTime::now);
    Ok(entry.header().entry_type().is_file().then_some(Entry { name, content, modified }))
}

fn unpack(staged: &mut StagedAgent, Entry { name, content, modified }: &Entry) -> Result<()> {
    if let Some((repo_kind, _)) = BUNDLES.iter().find(|(_, bundle)| bundle == name) {
        return staged.import_history(*repo_kind, content).map(drop);
    }
    let mut file = match name.split('/').collect::<Vec<_>>()[..] {
        [name] if BESIDE_PROFILE.contains(&name) => staged.profile_dir().join(name),
        ["conversations", name] if disk::is_visible_with(name.as_ref(), "jsonl") => {
            if ConversationId::from(name).is_ordinary() {
                staged.report.conversations += 1;
                staged.report.messages += count_messages(content);
            }
            staged.profile_dir().join("conversations").join(name)
        }
        ["conversations", folder, blob]
            if disk::is_visible_with(folder.as_ref(), "blobs") && is_blob(blob.as_ref()) =>
        {
            staged.profile_dir().join(name)
        }
        ["schedules", name] | ["schedules", HELD, name] if disk::is_visible_with(name.as_ref(), "md") => {
            staged.report.schedules += 1;
            staged.schedules_dir().join(HELD).join(name)
        }
        _ => return Err(damaged(format!("{} is an unexpected entry", text::headline(name, 80)))),
    };
    while file.exists() {
        file.set_extension("again.md");
    }
    Ok(disk::replace_dated(&file, content, *modified)?)
}

/// Counts a record's messages in the way that an agent file would.
fn count_messages(record: &[u8]) -> usize {
    let entries = record.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    agent_file::messages_of(&entries.collect::<Vec<_>>(), &ConversationId::default()).len()
}

/// Makes a copied agent distinct from the original. A conversation id must identify a single agent, and so
/// must the manifest that a git remote stores.
fn make_distinct(staged: &mut StagedAgent) -> Result<()> {
    let dir = staged.profile_dir();
    let current = disk::read_text(&dir.join("current-conversation"))?.unwrap_or_default();
    let mut files = disk::children(&dir.join("conversations"))?;
    files.retain(|file| disk::is_visible_with(file, "jsonl"));
    for file in files {
        let old = ConversationId::from(&*file.file_stem().unwrap_or_default().to_string_lossy());
        let new = ConversationId::generate();
        if old.is_ordinary() {
            fs::rename(&file, file.with_file_name(format!("{new}.jsonl"))).at(&file)?;
            let blobs = file.with_extension("blobs");
            disk::optional(fs::rename(&blobs, file.with_file_name(format!("{new}.blobs")))).at(&blobs)?;
            disk::sync_parent(&file)?;
        }
        if &*old == current.trim() {
            disk::replace(&dir.join("current-conversation"), format!("{new}\n"))?;
        }
    }
    for stale in &BESIDE_PROFILE[..2] {
        disk::optional(disk::remove(&dir.join(stale)))?;
    }
    let manifest = Manifest { id: staged.profile.id.clone(), name: staged.profile.name.clone() };
    staged.store.repo(RepoKind::Main).renew_manifest(&manifest)?;
    staged.note("That agent is here already, so this is a copy, with an id and a seed of its own.");
    Ok(())
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::InvalidArgument(format!("nothing was imported: that is not a whole archive of an agent: {why}"))
}
