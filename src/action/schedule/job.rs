//! Reads and writes job files: Markdown with frontmatter that says when the job runs, followed by its text.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::json;

use super::times::{MAX_CLOCK_SKEW, Trigger, Watch, When, phrase};
use super::{allowance, rule};
use crate::base::protocol::{
    ActionId, AgentId, Allowance, Provenance, ScheduleInfo, ScheduleKind, from_wire_name, wire_name,
};
use crate::base::text;
use crate::store::memfs::{Document, same_key};

pub const MAX_TEXT_BYTES: usize = 4096;
pub const SUBCONSCIOUS_HEARTBEAT: Task = Task::Heartbeat { by_subconscious: true };
const MAX_FILE_BYTES: u64 = 64 * 1024;
#[rustfmt::skip]
const KEYS: [&str; 14] = [
    "kind", "when", "until", "until_done", "brief", "by", "armed", "missed", "expires", "private", "outside",
    "hosts", "commands", "tools",
];
/// The keys that people and their editors put into any note, and expect nothing of.
const NOTE_KEYS: [&str; 8] =
    ["description", "title", "name", "tags", "aliases", "created", "updated", "modified"];

#[derive(Debug, Clone)]
pub struct Job {
    pub agent: AgentId,
    /// The file's name, without `.md`.
    pub name: String,
    pub file: PathBuf,
    /// The file's modification time, from which relative times such as "tomorrow" count.
    pub written: Timestamp,
    /// When the file was saved or moved here. Earlier occurrences do not count as missed.
    pub saved: Timestamp,
    /// The `when` field as written.
    pub phrase: String,
    pub when: When,
    pub task: Task,
    pub text: String,
    /// Whether a long overdue run is skipped instead of run late.
    pub skips_missed: bool,
    /// When the job's file is deleted.
    pub expires: Option<Timestamp>,
    /// The provenance of `text`.
    pub provenance: Provenance,
    /// What a heartbeat may use without asking.
    pub allowance: Allowance,
    /// Why the job may not do what its file seems to say.
    pub warning: Option<String>,
}

/// What a job does with its text.
#[derive(Debug, Clone, PartialEq)]
pub enum Task {
    Reminder {
        until_done: bool,
    },
    Heartbeat {
        by_subconscious: bool,
    },
    /// A heartbeat that is given the facts of the day, and whose reply always reaches the user.
    Brief,
    /// Makes the calls in the text, one per line.
    Rule {
        until: Option<String>,
    },
    /// Undoes an action. The text is the call, then the action's id. `is_armed` is set if the awaited
    /// condition, such as "I am plugged in", was false when the action was made. The undo is then due as soon
    /// as the condition is true, even if the service did not see it change.
    Undo {
        is_armed: bool,
    },
}

impl Task {
    pub fn kind(&self) -> ScheduleKind {
        match self {
            Self::Reminder { .. } => ScheduleKind::Reminder,
            Self::Heartbeat { .. } | Self::Brief => ScheduleKind::Heartbeat,
            Self::Rule { .. } => ScheduleKind::Rule,
            Self::Undo { .. } => ScheduleKind::Undo,
        }
    }

    /// Parses `phrase` for this task.
    /// A rule's trigger, such as "when I unplug", repeats unless it starts with "next".
    pub fn when(&self, phrase: &str, now: &ZonedDateTime) -> Result<When, String> {
        let always_repeats =
            self.kind() == ScheduleKind::Rule && !phrase.trim().to_lowercase().starts_with("next");
        match phrase::parse(phrase, now)? {
            When::On { trigger, repeats } => Ok(When::On { trigger, repeats: repeats || always_repeats }),
            When::Watching { watch, repeats } => {
                let repeats = repeats || (always_repeats && !matches!(watch, Watch::Process(_)));
                Ok(When::Watching { watch, repeats })
            }
            when @ (When::Cron { .. } | When::Recurring(_)) if when.next(now.timestamp(), now).is_none() => {
                Err("that time never comes".into())
            }
            when => Ok(when),
        }
    }

    fn read(document: &Document, written: &ZonedDateTime) -> Result<Self, String> {
        let kind = document.text("kind").unwrap_or_else(|| "reminder".into()).trim().to_lowercase();
        Ok(match from_wire_name(&kind).map_err(|_| "kind: expected reminder, heartbeat or rule")? {
            ScheduleKind::Reminder => Self::Reminder { until_done: flag(document, "until_done")? },
            ScheduleKind::Heartbeat if flag(document, "brief")? => Self::Brief,
            ScheduleKind::Heartbeat => {
                Self::Heartbeat { by_subconscious: choice(document, "by", &["subconscious"], &["owner"])? }
            }
            ScheduleKind::Undo => Self::Undo { is_armed: flag(document, "armed")? },
            ScheduleKind::Rule => {
                let until = document.text("until");
                if let Some(until) = &until {
                    phrase::end(until, written)?;
                }
                rule::parse_steps(&document.body)?;
                Self::Rule { until }
            }
        })
    }
}

impl Job {
    /// Reads and validates a job file. Blocks on disk I/O.
    pub fn read(agent: &AgentId, file: &Path, zone: &TimeZone) -> Result<Self, String> {
        let metadata = file.metadata().map_err(|error| error.to_string())?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err("it is not a plain file of at most 64 KiB".into());
        }
        let source = std::fs::read(file).and_then(|bytes| text::decode(&bytes));
        let document = Document::parse(&source.map_err(|error| error.to_string())?);
        let written =
            metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
        let saved = Timestamp::new(metadata.ctime(), 0).unwrap_or(written).max(written);
        let written = written.to_zoned_datetime(zone.clone());
        let phrase =
            document.text("when").ok_or("it needs frontmatter with a line such as `when: tomorrow 8:00`")?;
        let task = Task::read(&document, &written)?;
        let expires = document.text("expires").map(|time| match phrase::parse(&time, &written) {
            Ok(When::At(time)) => Ok(time),
            _ => Err("expires: expected a time, such as 2027-03-01 15:30"),
        });
        let job = Self {
            agent: agent.to_owned(),
            name: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            file: file.to_owned(),
            when: task.when(&phrase, &written).map_err(|why| format!("when: {why}"))?,
            text: checked_text(&document.body)?,
            skips_missed: choice(&document, "missed", &["skip"], &["run"])?,
            expires: expires.transpose()?,
            provenance: provenance(&document)?,
            allowance: allowance::read(&document)?,
            warning: unknown_key(&document),
            task,
            written: written.timestamp(),
            saved,
            phrase,
        };
        match job.when {
            When::At(time) if job.skips_missed && time < written.timestamp() => {
                Err("when: that time was past already".into())
            }
            _ => Ok(job),
        }
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.agent, self.name)
    }

    /// Returns the id of the action to undo, if this is an undo job.
    pub fn undoes(&self) -> Option<ActionId> {
        if !matches!(self.task, Task::Undo { .. }) {
            return None;
        }
        self.text.lines().last().map(ActionId::from)
    }

    /// Whether it is a reminder at a time, which means the same on any device.
    pub fn is_timed_reminder(&self) -> bool {
        matches!(self.task, Task::Reminder { .. }) && !self.when.is_event()
    }

    pub fn has_command(&self) -> bool {
        let steps = rule::parse_steps(&self.text).unwrap_or_default();
        self.task.kind() == ScheduleKind::Rule
            && steps.iter().any(|step| matches!(step, rule::Step::Command(_)))
    }

    /// Whether it runs when the user comes to the device.
    pub fn is_at_first_unlock(&self) -> bool {
        matches!(self.when, When::On { trigger: Trigger::FirstUnlock(_), .. })
    }

    /// Returns what a run's cause tells of: the method by which the agent would read that, and a path if it takes one.
    pub fn cause_is_read_by(&self) -> (&'static str, Option<&str>) {
        match &self.when {
            When::Watching { watch: Watch::Files { pattern, .. }, .. } => ("list_dir", Some(pattern)),
            When::Watching { watch: Watch::Event { .. }, .. } => ("calendar.agenda", None),
            When::Watching { watch: Watch::Process(_), .. } => ("machine.processes", None),
            When::Watching { watch: Watch::Unit(_), .. } => ("machine.units", None),
            _ => ("body", None),
        }
    }

    pub fn has_expired(&self, now: &ZonedDateTime) -> bool {
        self.expires.is_some_and(|end| end <= now.timestamp())
    }

    /// Whether the job's date, such as "tomorrow", was computed by a clock that has since been set back.
    pub fn may_be_misdated(&self, now: &ZonedDateTime) -> bool {
        matches!(self.when, When::At(_)) && self.saved.duration_since(now.timestamp()) > MAX_CLOCK_SKEW
    }

    /// Returns the file content for a new job. It has no `missed`, which only a person writes into a file.
    pub fn render(&self) -> String {
        // A JSON string is a YAML string too.
        let mut header = format!("kind: {}\nwhen: {}\n", wire_name(self.task.kind()), json!(self.phrase));
        let _ = match &self.task {
            Task::Reminder { until_done: true } => writeln!(header, "until_done: true"),
            Task::Heartbeat { by_subconscious: true } => writeln!(header, "by: subconscious"),
            Task::Brief => writeln!(header, "brief: true"),
            Task::Rule { until: Some(until) } => writeln!(header, "until: {}", json!(until)),
            Task::Undo { is_armed: true } => writeln!(header, "armed: true"),
            _ => Ok(()),
        };
        header += &allowance::render(&self.allowance);
        header.extend(self.expires.map(|time| format!("expires: {time:.0}\n")));
        if self.provenance.is_private() {
            header.push_str("private: true\n");
        }
        if self.provenance.is_outside() {
            header.push_str("outside: true\n");
        }
        format!("---\n{header}---\n{}\n", self.text)
    }

    /// Returns `phrase` as a person would say it.
    pub fn said(&self, now: &ZonedDateTime) -> String {
        self.when.said(&self.phrase, now)
    }

    pub fn describe(&self, next: Option<Timestamp>, now: &ZonedDateTime) -> ScheduleInfo {
        ScheduleInfo {
            name: self.name.clone(),
            kind: self.task.kind(),
            when: self.said(now),
            repeats: self.when.repeats(),
            text: self.text.clone(),
            until_done: self.task == Task::Reminder { until_done: true },
            until: if let Task::Rule { until } = &self.task { until.clone() } else { None },
            expires: self.expires,
            file: self.file.display().to_string(),
            held: false,
            backed_off: false,
            allows: self.allowance.phrases(),
            provenance: self.provenance.clone(),
            next,
        }
    }
}

pub fn checked_text(text: &str) -> Result<String, String> {
    match text.replace('\0', "").trim() {
        "" => Err("it has no text".into()),
        long if long.len() > MAX_TEXT_BYTES => Err("its text is over 4 KiB".into()),
        text => Ok(text.to_owned()),
    }
}

fn unknown_key(document: &Document) -> Option<String> {
    let is_known = |key: &str| KEYS.iter().chain(&NOTE_KEYS).any(|known| same_key(known, key));
    let key = document.keys().find(|key| !is_known(key))?;
    let hint = text::nearest(key, KEYS).map(|nearest| format!("; did you mean {nearest}?"));
    Some(format!("unknown key {}, which has no effect{}", text::headline(key, 60), hint.unwrap_or_default()))
}

fn provenance(document: &Document) -> Result<Provenance, String> {
    let private = flag(document, "private")?.then(Provenance::private);
    let outside =
        flag(document, "outside")?.then(|| Provenance::outside("a reminder set after outside text"));
    Ok(private.iter().chain(&outside).collect())
}

fn flag(document: &Document, key: &str) -> Result<bool, String> {
    choice(document, key, &["true", "yes"], &["false", "no"])
}

fn choice(document: &Document, key: &str, yes: &[&str], no: &[&str]) -> Result<bool, String> {
    match document.text(key).map(|word| word.trim().to_lowercase()) {
        Some(word) if yes.contains(&word.as_str()) => Ok(true),
        Some(word) if !no.contains(&word.as_str()) => Err(format!("{key}: expected {} or {}", yes[0], no[0])),
        _ => Ok(false),
    }
}
