//! Imports the exports of ChatGPT and Claude, one conversation at a time. Every function blocks on disk I/O.

mod chatgpt;
mod claude;
mod stream;
mod thread;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use thread::Thread;
use zip::ZipArchive;

use crate::base::protocol::{ConversationId, Error, ImportedConversations, Result};
use crate::base::text;
use crate::mind::agent::Agent;

/// The limit on what a zip unpacks to, since a small one can unpack to any size.
const MAX_BYTES: u64 = 16 << 30;
/// Files of an export that hold something of the user's besides conversations.
const OTHER_DATA: [&str; 3] = ["memories", "projects", "group_chats"];

struct Import<'a> {
    agent: &'a Agent,
    /// A folder for unnamed temporary files.
    scratch: &'a Path,
    report: ImportedConversations,
    /// How many more bytes may be unpacked.
    allowance: u64,
    /// How many conversations were understood, and how many were not.
    read: usize,
    unreadable: Vec<String>,
    /// How many pictures, recordings and other files were left out.
    media: usize,
    other_data: Vec<String>,
    deleted: BTreeSet<ConversationId>,
    /// How many conversations were left out because the owner has deleted them here.
    stay_deleted: usize,
}

/// Tells the two programs' conversations apart.
#[derive(Deserialize)]
struct Shape {
    mapping: Option<IgnoredAny>,
    chat_messages: Option<IgnoredAny>,
}

pub fn import(agent: &Agent, file: File, scratch: &Path) -> Result<ImportedConversations> {
    let mut import = Import {
        agent,
        scratch,
        report: ImportedConversations::default(),
        allowance: MAX_BYTES,
        read: 0,
        unreadable: Vec::new(),
        media: 0,
        other_data: Vec::new(),
        deleted: agent.records.deleted()?,
        stay_deleted: 0,
    };
    let mut file = BufReader::new(file);
    let result = if file.fill_buf()?.starts_with(b"PK") { import.zip(file, true) } else { import.json(file) };
    match (result, import.report.conversations) {
        (Ok(()), _) => import.finish(),
        (Err(error), 0) => Err(Error::InvalidArgument(format!("nothing was imported: {error}"))),
        (Err(error), count) => Err(Error::InvalidArgument(format!(
            "the import stopped after {count} conversations, which are kept: {error}"
        ))),
    }
}

impl Import<'_> {
    fn zip(&mut self, file: impl Read + Seek, may_nest: bool) -> io::Result<()> {
        let mut zip = ZipArchive::new(file)
            .map_err(|error| io::Error::other(format!("the zip is damaged: {error}")))?;
        let mut has_conversations = false;
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            let path = String::from_utf8_lossy(entry.name_raw()).to_lowercase();
            let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
            let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
            let mut entry = entry.take(self.allowance);
            match extension {
                "json"
                    if stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-') == "conversations" =>
                {
                    self.json(&mut entry)?;
                }
                // A large export has its conversations in a zip of their own.
                "zip" if may_nest && stem.starts_with("conversations") => {
                    let mut inner = tempfile::tempfile_in(self.scratch)?;
                    io::copy(&mut entry, &mut inner)?;
                    self.zip(BufReader::new(inner), false)?;
                }
                _ => {
                    let kind = OTHER_DATA.iter().find(|kind| extension == "json" && path.contains(*kind));
                    self.other_data.extend(kind.map(|kind| kind.replace('_', " ")));
                    continue;
                }
            }
            has_conversations = true;
            self.allowance = self.allowance.min(entry.limit());
            if self.allowance == 0 {
                return Err(io::Error::other("the zip unpacks to over 16 GiB"));
            }
        }
        if has_conversations || !may_nest {
            return Ok(());
        }
        Err(io::Error::other(
            "the zip holds no conversations.json; if the export has several zips, take the one with the conversations",
        ))
    }

    fn json(&mut self, file: impl Read) -> io::Result<()> {
        stream::for_each_item(file, |json| match parse(json) {
            Ok(thread) => self.add(thread),
            Err(why) => {
                let number = self.read + self.unreadable.len() + 1;
                self.unreadable.push(format!("number {number} ({})", text::headline(&why, 100)));
                Ok(())
            }
        })
    }

    fn add(&mut self, Thread { conversation, media }: Thread) -> io::Result<()> {
        if self.agent.turns.is_retired() {
            return Err(io::Error::other("the agent is shutting down"));
        }
        self.read += 1;
        let id = conversation.local_id(&self.agent.id);
        if self.deleted.contains(&id) {
            self.stay_deleted += 1;
            return Ok(());
        }
        if self.agent.turns.runs_in(&id) {
            self.report
                .notes
                .push(format!("{:?} was left as it is, since a turn runs in it.", conversation.title));
            return Ok(());
        }
        match self.agent.records.merge(&id, conversation).map_err(io::Error::other)? {
            0 => self.report.unchanged += 1,
            messages => {
                self.report.conversations += 1;
                self.report.messages += messages;
                self.media += media;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<ImportedConversations> {
        if let (0, Some(first)) = (self.read, self.unreadable.first()) {
            return Err(Error::InvalidArgument(format!(
                "nothing was imported: that is no export of ChatGPT or Claude, to judge by its item {first}"
            )));
        }
        let notes = &mut self.report.notes;
        if !self.unreadable.is_empty() {
            notes.push(format!(
                "These conversations could not be read: {}.",
                text::list_some(self.unreadable.into_iter(), 5)
            ));
        }
        if self.stay_deleted > 0 {
            notes.push(format!(
                "Conversations that you have deleted here stay deleted: {}.",
                self.stay_deleted
            ));
        }
        if self.media > 0 {
            notes.push(format!("Pictures, recordings and files were left out: {}.", self.media));
        }
        self.other_data.sort();
        self.other_data.dedup();
        if !self.other_data.is_empty() {
            notes.push(format!("The export's {} were left out.", self.other_data.join(" and ")));
        }
        Ok(self.report)
    }
}

fn parse(json: &str) -> std::result::Result<Thread, String> {
    let json = stream::without_lone_surrogates(json);
    let thread = serde_json::from_str(&json).and_then(|shape| match shape {
        Shape { mapping: Some(_), .. } => serde_json::from_str(&json).map(|it| chatgpt::thread(&it)),
        Shape { chat_messages: Some(_), .. } => serde_json::from_str(&json).map(|it| claude::thread(&it)),
        _ => Err(serde::de::Error::custom("it has neither `mapping` nor `chat_messages`")),
    });
    thread.map_err(|error| error.to_string())
}
