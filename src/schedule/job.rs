//! A job is a Markdown file: frontmatter that says when, then its text.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::phrase;
use super::when::When;
use crate::memfs::Document;

pub const MOST_TEXT_BYTES: usize = 4096;
const MOST_FILE_BYTES: u64 = 64 * 1024;

#[derive(Debug, Clone)]
pub struct Job {
    pub agent: String,
    /// The file's name, without `.md`.
    pub name: String,
    pub file: PathBuf,
    /// When the file was saved or moved here. No time before that was missed.
    pub saved: Timestamp,
    /// `when`, as it is written.
    pub phrase: String,
    pub when: When,
    pub text: String,
    pub until_done: bool,
    /// A run that is long overdue is left out, not made late.
    pub skips_missed: bool,
}

impl Job {
    /// Blocks on the disk.
    pub fn read(agent: &str, file: &Path, zone: &TimeZone) -> Result<Self, String> {
        let about = file.metadata().map_err(|error| error.to_string())?;
        if !about.is_file() || about.len() > MOST_FILE_BYTES {
            return Err("it is not a plain file of at most 64 KiB".into());
        }
        let document = Document::parse(&std::fs::read_to_string(file).map_err(|error| error.to_string())?);
        let written =
            about.modified().ok().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
        let phrase =
            document.text("when").ok_or("it needs frontmatter with a line such as `when: tomorrow 8:00`")?;
        let choice = |key: &str, yes: &[&str], no: &[&str]| match document
            .text(key)
            .or_else(|| document.text(&key.replace('_', "-")))
            .map(|it| it.trim().to_lowercase())
        {
            Some(word) if yes.contains(&word.as_str()) => Ok(true),
            Some(word) if !no.contains(&word.as_str()) => {
                Err(format!("{key}: expected {} or {}", yes[0], no[0]))
            }
            _ => Ok(false),
        };
        let (saved, written) = (
            Timestamp::new(about.ctime(), 0).unwrap_or(written).max(written),
            written.to_zoned_datetime(zone.clone()),
        );
        let job = Self {
            agent: agent.to_owned(),
            name: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            file: file.to_owned(),
            when: phrase::parse(&phrase, &written).map_err(|why| format!("when: {why}"))?,
            text: checked_text(&document.body)?,
            until_done: choice("until_done", &["true", "yes"], &["false", "no"])?,
            skips_missed: choice("missed", &["skip"], &["run"])?,
            saved,
            phrase,
        };
        match job.when {
            When::Cron(_) if job.when.next(saved, &written).is_none() => {
                Err("when: that time never comes".into())
            }
            When::At(time) if job.skips_missed && time < written.timestamp() => {
                Err("when: that time was past already".into())
            }
            _ => Ok(job),
        }
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.agent, self.name)
    }
}

pub fn checked_text(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it has no text".into()),
        long if long.len() > MOST_TEXT_BYTES => Err("its text is over 4 KiB".into()),
        text => Ok(text.replace('\0', "")),
    }
}

/// The file for a new job.
pub fn render(phrase: &str, until_done: bool, text: &str) -> String {
    // A JSON string is a YAML string too.
    let (phrase, flag) =
        (serde_json::Value::from(phrase), if until_done { "until_done: true\n" } else { "" });
    format!("---\nwhen: {phrase}\n{flag}---\n{text}\n")
}
