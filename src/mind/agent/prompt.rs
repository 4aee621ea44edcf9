//! Builds the system prompt. It changes only when memory does, so that servers can cache it. Anything that
//! changes by the minute is sent with the newest message instead.

use std::fmt::Write;

use super::instructions::ProjectInstructions;
use super::skill_list::SkillList;
use super::{Profile, naming, view};
use crate::action::authority::PathPolicy;
use crate::base::clock::Clock;
use crate::base::protocol::{Bandwidth, Kind, Pass, Provenance, Result};
use crate::base::text;
use crate::device::body::Body;
use crate::mind::sensorium::{self, ReadSet, ToolSet};
use crate::store::memfs::{Document, MemFs, MemPath, Store};
use crate::store::todos;

const INCOGNITO: &str = "\n# Incognito\nThis conversation is kept nowhere. Here you have no tools: \
    you cannot remember, remind, look anything up or change anything. Say so if you are asked to.\n";

/// Everything that the system prompt is built from, as it was when the turn began.
pub struct PromptInputs {
    pub opening: String,
    pub tool_set: ToolSet,
    pub is_incognito: bool,
    pub mcp_servers: Vec<String>,
    pub system: Vec<SystemFile>,
    pub instructions: Option<ProjectInstructions>,
    pub read_set: ReadSet,
    pub listing: MemoryListing,
    pub skills: SkillList,
}

pub struct SystemFile {
    path: MemPath,
    /// The file's full text, including its frontmatter. `None` if the file cannot be read.
    source: Option<String>,
    body: String,
}

/// The prompt's listing of memory outside `system/`: a line per file, for as many files as the highest
/// bandwidth class shows, and a file count per folder.
#[derive(Clone, Default)]
pub struct MemoryListing {
    lines: Vec<String>,
    folders: Vec<(String, usize)>,
}

/// Returns the byte limit for the memory listing. The list of skills has the same limit.
fn list_room(class: Bandwidth) -> usize {
    match class {
        Bandwidth::High => 4096,
        Bandwidth::Medium => 2048,
        Bandwidth::Low => 768,
        Bandwidth::Minimal => 384,
    }
}

/// Reads the files of `system/`, with the persona first.
pub fn system_files(store: &Store) -> Result<Vec<SystemFile>> {
    let mut paths = store.paths("system")?;
    paths.sort_by_key(|path| path.as_str() != "system/persona.md");
    let read = |path: MemPath| match store.read(&path) {
        Ok(text) => {
            SystemFile { path, body: Document::parse(&text).body.trim().to_owned(), source: Some(text) }
        }
        Err(error) => SystemFile { path, body: format!("[This file cannot be read: {error}]"), source: None },
    };
    Ok(paths.into_iter().map(read).collect())
}

/// Gives the agent the profile's name in the files that describe it. Returns a name that they give it, if the
/// profile has never had it.
pub fn show_one_name(files: &mut [SystemFile], profile: &Profile) -> Option<String> {
    let mut unknown = None;
    for file in files.iter_mut().filter(|file| naming::OWN_FILES.contains(&file.path.as_str())) {
        unknown = unknown.or(naming::unknown_name(&file.body, profile).map(str::to_owned));
        file.body = naming::with_one_name(&file.body, profile);
    }
    unknown
}

impl MemoryListing {
    /// Lists memory, most recently changed file first. Files in `private/` are counted but not named.
    pub fn of(store: &mut Store) -> Result<Self> {
        let mut folders = store.folder_sizes()?;
        let outside = store.outside_files()?;
        // Omit a folder that contains only notes from untrusted sources, since its name is untrusted too.
        let has_trusted_note = |folder: &str, size: usize| {
            let prefix = format!("{folder}/");
            let untrusted = outside.range(prefix.clone()..).take_while(|path| path.starts_with(&prefix));
            let exists =
                |path: &&String| MemPath::existing(path).is_some_and(|path| store.modified(&path).is_some());
            untrusted.clone().count() < size || untrusted.filter(exists).count() < size
        };
        folders.retain(|(folder, size)| {
            !["system", "skills"].contains(&&**folder) && has_trusted_note(folder, *size)
        });
        let mut notes = store.recent_notes()?;
        for todo in todos::open_paths(store)? {
            notes.extend(store.modified(&todo).map(|time| (todo, time)));
        }
        notes.sort_unstable_by(|(a, a_time), (b, b_time)| b_time.cmp(a_time).then(a.cmp(b)));
        let line = |path: &MemPath| {
            let line = format!("{path}: {}", store.describe(path).ok()?.description);
            let is_outside = store.provenance(path).ok()?.is_outside();
            Some(if is_outside { view::wrap("outside", "note", &line) } else { line })
        };
        let lines = notes.iter().map(|(path, _)| path).filter_map(line);
        let mut size = 0;
        let lines = lines
            .take_while(|line| {
                let is_wanted = size <= list_room(Bandwidth::High);
                size += line.len();
                is_wanted
            })
            .collect();
        Ok(Self { lines, folders })
    }
}

impl PromptInputs {
    /// Marks as read the files of `system/` that fit unclipped in a prompt with `room` bytes for them.
    pub fn mark_system_files_read(&self, room: usize) {
        let share = self.share(room);
        for file in self.system.iter().filter(|file| file.body.len() <= share) {
            file.source.iter().for_each(|source| self.read_set.note_in_prompt(&file.path, source));
        }
    }

    /// Returns the provenance of the system prompt.
    pub fn provenance(&self) -> Provenance {
        self.instructions.as_ref().map(ProjectInstructions::provenance).unwrap_or_default()
    }

    fn share(&self, room: usize) -> usize {
        text::fair_share(self.system.iter().map(|file| file.body.len()), room)
    }

    /// Returns the system prompt, and a list of what was cut to keep `system/` within `room` bytes.
    pub fn render(&self, class: Bandwidth, room: usize, has_actions: bool) -> (String, Vec<String>) {
        let mut prompt = self.opening.clone();
        if self.tool_set.pass == Some(Pass::Archivist) {
            return (prompt, Vec::new());
        }
        let share = self.share(room);
        let mut left_out = Vec::new();
        for SystemFile { path, body, .. } in &self.system {
            if body.len() > share {
                left_out.push(format!("{} bytes from the middle of {path}", body.len() - share));
            }
            let _ = write!(prompt, "\n# {path}\n{}\n", text::clip(body, share));
        }
        if self.is_incognito {
            return (prompt + INCOGNITO, left_out);
        }
        if !self.listing.lines.is_empty() || !self.listing.folders.is_empty() {
            let folders =
                text::list(self.listing.folders.iter().map(|(folder, count)| format!("{folder}/ ({count})")));
            let files = text::fit_lines(
                self.listing.lines.iter().cloned(),
                list_room(class),
                "",
                "ls and search find them",
            );
            let _ = write!(prompt, "\n# Other memory: {}\n{files}\n", text::headline(&folders, 300));
        }
        if matches!(self.tool_set.pass, Some(Pass::Subconscious | Pass::Reflection)) {
            return (prompt, left_out);
        }
        let skills = self.skills.render(list_room(class), room / 2);
        let _ = write!(prompt, "\n# Skills, which the skill tool reads\n{skills}\n");
        let deferred = if has_actions {
            sensorium::without_shortcuts(self.tool_set, class)
        } else {
            sensorium::deferred_tools(self.tool_set, class)
        };
        if !deferred.is_empty() {
            let _ = writeln!(prompt, "It also opens these tools: {}", text::list(deferred));
        }
        if !self.mcp_servers.is_empty() {
            let _ = writeln!(
                prompt,
                "\n# MCP servers, which the mcp tool reaches\n{}",
                text::list(&self.mcp_servers)
            );
        }
        prompt.extend(self.instructions.as_ref().map(|instructions| instructions.render(room / 2)));
        (prompt, left_out)
    }
}

/// Returns the context that may change between two messages: the time, the workspace, the body's state,
/// further `facts` such as the next events, and the todo count.
pub fn now(
    clock: &Clock,
    body: &Body,
    facts: impl Iterator<Item = String>,
    memory: &MemFs,
    path_policy: &PathPolicy,
) -> Kind {
    let time = clock.now().strftime("%A %Y-%m-%d %H:%M %Z").to_string();
    let workspace = format!("workspace {}", path_policy.workspace.display());
    let mut parts = vec![time, workspace];
    parts.extend(body.summary());
    parts.extend(facts);
    parts.extend(todos::balance(memory.dir()));
    Kind::context("now", parts.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_its_room_for_the_list_of_memory() {
        let lists_cut = |class, bytes: usize| {
            // Each line takes 128 bytes, including its newline.
            let mut lines = vec!["x".repeat(127); bytes / 128];
            lines[0] += &"x".repeat(bytes % 128);
            let prompt_inputs = PromptInputs {
                opening: String::new(),
                tool_set: ToolSet::default(),
                is_incognito: false,
                mcp_servers: Vec::new(),
                system: Vec::new(),
                instructions: None,
                read_set: ReadSet::default(),
                listing: MemoryListing { lines, folders: Vec::new() },
                skills: SkillList::default(),
            };
            prompt_inputs.render(class, usize::MAX, false).0.matches("More follow").count()
        };
        for (class, room) in [
            (Bandwidth::High, 4096),
            (Bandwidth::Medium, 2048),
            (Bandwidth::Low, 768),
            (Bandwidth::Minimal, 384),
        ] {
            assert_eq!([lists_cut(class, room), lists_cut(class, room + 1)], [0, 1], "{class:?}");
        }
    }
}
