//! Divides notes and conversations into passages, the units that a search finds.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde_json::Value;

use super::words;
use crate::base::protocol::{Entry, Kind, Provenance};
use crate::store::memfs::Document;

/// The frontmatter keys that name a note.
const NAME_KEYS: [&str; 4] = ["title", "name", "aliases", "alias"];
/// The frontmatter keys that are settings, and say nothing about the subject.
const SETTING_KEYS: [&str; 6] = ["limit", "read_only", "status", "energy", "touched", "cssclasses"];

#[derive(Default)]
pub struct Passage {
    pub text: String,
    /// What a reader needs to know besides the text: a note's path, or a speaker's name.
    pub heading: String,
    /// A note's title and aliases. Only its first passage has them.
    pub titles: Vec<String>,
    /// Further words that find the passage, and are not shown.
    pub keywords: String,
    pub time: Timestamp,
    pub role: Option<&'static str>,
    pub speaker: Option<String>,
    pub entry: Option<String>,
    pub turn: Option<String>,
    pub provenance: Provenance,
}

/// A note to index.
pub struct Note {
    /// Its path in memory or in its folder.
    pub path: String,
    pub document: Document,
    pub modified: Timestamp,
    pub provenance: Provenance,
}

impl Passage {
    /// Returns `None` for anything but a message. Injected context and tool results would repeat earlier hits.
    pub fn of_entry(entry: Entry) -> Option<Self> {
        let (role, text, speaker) = match entry.kind {
            Kind::User { text, name } => (Some("user"), text, name),
            Kind::Assistant { text, name, .. } => (Some("assistant"), text, name),
            Kind::Title { text } => (None, text, None),
            _ => return None,
        };
        Some(Self {
            text,
            heading: speaker.clone().unwrap_or_default(),
            time: entry.time,
            role,
            speaker,
            entry: Some(entry.id),
            turn: Some(entry.turn.into()),
            provenance: entry.provenance,
            ..Self::default()
        })
    }
}

impl Note {
    /// Returns at least one passage, so that even an empty note is found by its title.
    pub fn passages(self, zone: &TimeZone) -> Vec<Passage> {
        let Self { path, document, modified, provenance } = self;
        let path = path.rsplit_once('.').map_or(&*path, |(stem, _)| stem);
        let title = path.rsplit('/').next().unwrap_or_default();
        let (mut texts, mut keywords) = (words::paragraphs(&document.body), path.to_owned());
        let properties = properties(&document);
        if document.keys().all(|key| ["description", "tags"].contains(&key)) && !texts.is_empty() {
            // A description and tags are labels for the text, so a hit on them shows that text.
            keywords.extend(properties.iter().flat_map(|(_, value)| [" ", value]));
        } else {
            let line = |(key, value): &(&str, String)| match *key {
                "description" => value.clone(),
                _ => format!("{key}: {value}"),
            };
            texts.extend(words::paragraphs(&properties.iter().map(line).collect::<Vec<_>>().join("\n")));
        }
        if texts.is_empty() {
            texts.push(title.to_owned());
        }
        let names = properties.iter().filter(|(key, _)| NAME_KEYS.contains(&&*key.to_lowercase()));
        let names = names.flat_map(|(_, names)| names.split(", ").chain([names.as_str()]));
        let mut titles: Vec<_> = [title].into_iter().chain(names).map(str::to_owned).collect();
        let time = date_in(path, zone).unwrap_or(modified);
        let heading = path.replace('/', ", ").replace(['-', '_'], " ");
        let passage = |text| Passage {
            text,
            heading: heading.clone(),
            titles: std::mem::take(&mut titles),
            keywords: std::mem::take(&mut keywords),
            time,
            provenance: provenance.clone(),
            ..Passage::default()
        };
        texts.into_iter().map(passage).collect()
    }
}

/// Returns the frontmatter's keys and values, without the service's own settings.
fn properties(document: &Document) -> Vec<(&str, String)> {
    // Other programs use `status` for what a note is about, so it is a setting only beside a todo's other keys.
    let is_todo = document.get("energy").is_some() && document.get("touched").is_some();
    let is_setting = |key: &str| SETTING_KEYS.contains(&key) && (key != "status" || is_todo);
    let properties = document.fields().filter(|(key, _)| !is_setting(key));
    properties.map(|(key, value)| (key, flattened(value))).filter(|(_, value)| !value.is_empty()).collect()
}

fn flattened(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Array(items) => items.iter().map(flattened).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| format!("{key} {}", flattened(value)))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    }
}

/// Returns the date in a file's path. A journal belongs to that day, whenever it was last modified.
fn date_in(path: &str, zone: &TimeZone) -> Option<Timestamp> {
    let numbers: Vec<_> =
        path.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
    let day = numbers.array_windows::<3>().rev().find_map(|day| day.join("-").parse::<civil::Date>().ok())?;
    Some(day.to_zoned_datetime(zone.clone()).ok()?.timestamp())
}
