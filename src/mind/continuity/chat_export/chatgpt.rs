//! One conversation of ChatGPT's export.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::thread::{self, Thread};
use crate::mind::continuity::foreign::items;

/// ChatGPT marks citations and names with these characters: start, kind, separator, payload, end.
const MARK_START: char = '\u{e200}';
const MARK_END: char = '\u{e201}';
const MARK_SEPARATOR: char = '\u{e202}';

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Conversation {
    id: Value,
    #[serde(rename = "conversation_id")]
    lasting_id: Value,
    title: Value,
    create_time: Value,
    current_node: Option<String>,
    mapping: BTreeMap<String, Node>,
}

#[derive(Deserialize)]
struct Node {
    parent: Option<String>,
    message: Option<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    author: Value,
    create_time: Value,
    content: Value,
    /// Anything but "all" is a tool.
    recipient: Option<String>,
    channel: Option<String>,
    metadata: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    is_visually_hidden_from_conversation: Value,
    is_thinking_preamble_message: Value,
    is_user_system_message: Value,
    attachments: Value,
}

pub fn thread(conversation: &Conversation) -> Thread {
    let Conversation { id, lasting_id, title, create_time, mapping, .. } = conversation;
    let mut thread = Thread::new(if lasting_id.is_null() { id } else { lasting_id }, title, create_time);
    for id in thread::branch(conversation.leaf(), |id| mapping.get(id)?.parent.as_deref()) {
        if let Some(message) = mapping.get(id).and_then(|node| node.message.as_ref()) {
            message.add_to(&mut thread, id);
        }
    }
    thread
}

impl Conversation {
    /// Returns the last message that was shown, or else the newest one that has no reply.
    fn leaf(&self) -> Option<&str> {
        let newest = || {
            let parents: HashSet<_> = self.mapping.values().filter_map(|node| node.parent.as_ref()).collect();
            let leaves = self.mapping.iter().filter(|(id, _)| !parents.contains(id));
            leaves
                .max_by_key(|(_, node)| thread::time(&node.message.as_ref()?.create_time))
                .map(|(id, _)| &**id)
        };
        self.current_node.as_deref().filter(|id| self.mapping.contains_key(*id)).or_else(newest)
    }
}

impl Message {
    fn add_to(&self, thread: &mut Thread, id: &str) {
        let time = thread::time(&self.create_time);
        let parts = || items(&self.content["parts"]);
        let role = self.author["role"].as_str();
        // `bio` only confirms that ChatGPT has saved a memory.
        if role == Some("tool") && self.author["name"] != "bio" {
            thread.note_tool(id, time);
        }
        if self.is_speech() && matches!(role, Some("user" | "assistant")) {
            let texts: Vec<_> = parts()
                .filter_map(|part| part.as_str().or(part["text"].as_str()))
                .map(without_marks)
                .collect();
            let attached = self.metadata.as_ref().map_or(0, |it| items(&it.attachments).count());
            thread.media += (parts().count() - texts.len()).max(attached);
            thread.say(id, time, role == Some("user"), &texts.iter().map(String::as_str).collect::<Vec<_>>());
        }
    }

    fn is_speech(&self) -> bool {
        let is_hidden = self.metadata.as_ref().is_some_and(|it| {
            [
                &it.is_visually_hidden_from_conversation,
                &it.is_thinking_preamble_message,
                &it.is_user_system_message,
            ]
            .contains(&&Value::Bool(true))
        });
        matches!(self.content["content_type"].as_str(), None | Some("text" | "multimodal_text"))
            && self.recipient.as_deref().is_none_or(|recipient| recipient == "all")
            && self.channel.as_deref() != Some("analysis")
            && !is_hidden
    }
}

/// Removes citations, and puts back the names and links that marks stand for.
fn without_marks(text: &str) -> String {
    let mut pieces = text.split(MARK_START);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (mark, rest) = piece.split_once(MARK_END).unwrap_or(("", piece));
        match mark.split(MARK_SEPARATOR).collect::<Vec<_>>()[..] {
            ["entity", payload, ..] => {
                plain.extend(serde_json::from_str::<Value>(payload).unwrap_or_default()[1].as_str());
            }
            ["url", label, link, ..] if link.starts_with("http") => {
                plain.extend(["[", label, "](", link, ")"]);
            }
            ["url", label, ..] => plain.push_str(label),
            _ => {}
        }
        plain.push_str(rest);
    }
    plain.replace(['\u{e203}', '\u{e204}'], "")
}
