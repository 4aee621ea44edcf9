//! One conversation of Claude's export.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::thread::{self, Thread};
use crate::base::text;
use crate::mind::continuity::foreign::items;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Conversation {
    uuid: Value,
    name: Value,
    created_at: Value,
    current_leaf_message_uuid: Option<String>,
    chat_messages: Vec<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    uuid: Option<String>,
    #[serde(rename = "parent_message_uuid")]
    parent: Option<String>,
    sender: Value,
    created_at: Value,
    text: Option<String>,
    content: Option<Vec<Block>>,
    attachments: Value,
    files: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    input: Value,
}

impl Block {
    /// Returns what the user was shown: speech, or an artifact.
    fn shown(&self) -> Option<&str> {
        match self.kind.as_deref()? {
            "text" | "voice_note" => self.text.as_deref(),
            "tool_use" => self.input["content"].as_str().or(self.input["file_text"].as_str()),
            _ => None,
        }
    }
}

pub fn thread(conversation: &Conversation) -> Thread {
    let mut thread = Thread::new(&conversation.uuid, &conversation.name, &conversation.created_at);
    for index in conversation.shown() {
        let message = &conversation.chat_messages[index];
        message.add_to(&mut thread, &message.uuid.clone().unwrap_or_else(|| index.to_string()));
    }
    thread
}

impl Conversation {
    /// Returns the indexes of the messages that were shown. An export names no branch, so that is the newest.
    fn shown(&self) -> Vec<usize> {
        let messages = &self.chat_messages;
        let indexes: HashMap<_, _> =
            messages.iter().enumerate().filter_map(|(index, it)| Some((it.uuid.as_ref()?, index))).collect();
        // Older messages name no parent, and follow one another.
        let parent = |index: usize| {
            messages[index].parent.as_ref().map_or(index.checked_sub(1), |id| indexes.get(id).copied())
        };
        let parents: HashSet<_> = (0..messages.len()).filter_map(parent).collect();
        if parents.is_empty() {
            return (0..messages.len()).collect();
        }
        let leaves = (0..messages.len()).filter(|index| !parents.contains(index));
        let named = self.current_leaf_message_uuid.as_ref().and_then(|id| indexes.get(id).copied());
        let leaf = named.or_else(|| leaves.max_by_key(|index| thread::time(&messages[*index].created_at)));
        thread::branch(leaf, parent)
    }
}

impl Message {
    fn add_to(&self, thread: &mut Thread, id: &str) {
        let time = thread::time(&self.created_at);
        let blocks = self.content.as_deref().unwrap_or_default();
        if blocks.iter().any(|block| block.kind.as_deref() == Some("tool_result")) {
            thread.note_tool(id, time);
        }
        let mut parts: Vec<_> = blocks.iter().filter_map(Block::shown).collect();
        // Beside blocks, `text` runs the thinking and the answer together.
        parts.extend(self.text.as_deref().filter(|_| blocks.is_empty()));
        thread.say(id, time, self.sender == "human" || self.sender == "user", &parts);
        for (number, attachment) in items(&self.attachments).enumerate() {
            let name = text::headline(attachment["file_name"].as_str().unwrap_or_default(), 60);
            let source = format!("the imported attachment {name}").trim_end().to_owned();
            thread.attach(
                format!("{id} {number}"),
                time,
                source,
                attachment["extracted_content"].as_str().unwrap_or_default(),
            );
        }
        thread.media += items(&self.files).count().saturating_sub(items(&self.attachments).count());
    }
}
