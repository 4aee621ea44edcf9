//! What both programs' exports have in common: a tree of messages, of which one branch was shown.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::base::protocol::Kind;
use crate::mind::continuity::foreign;
use crate::store::record::ForeignConversation;

/// The branch of a conversation that was shown.
pub struct Thread {
    pub conversation: ForeignConversation,
    /// How many pictures, recordings and files were left out.
    pub media: usize,
}

impl Thread {
    pub fn new(id: &Value, title: &Value, created: &Value) -> Self {
        let title = foreign::plain(title);
        // Without an id, a second import knows it by its title and time.
        let id = id.as_str().map_or_else(|| format!("{title} {created}"), str::to_owned);
        Self {
            conversation: ForeignConversation { id, title, created: time(created), entries: Vec::new() },
            media: 0,
        }
    }

    pub fn say(&mut self, id: &str, time: Option<Timestamp>, is_user: bool, parts: &[&str]) {
        let text =
            parts.iter().filter(|part| !part.trim().is_empty()).copied().collect::<Vec<_>>().join("\n\n");
        if !text.is_empty() {
            let kind = if is_user {
                Kind::User { text, name: None }
            } else {
                Kind::Assistant { text, name: None, partial: false }
            };
            self.conversation.entries.push((id.to_owned(), time, kind));
        }
    }

    /// Adds text that neither side wrote. The replies after it are then known to stem from outside text.
    pub fn attach(&mut self, id: String, time: Option<Timestamp>, source: String, text: &str) {
        self.conversation.entries.push((id, time, Kind::outside(source, text)));
    }

    /// Notes that a tool ran. Its result is long and out of date, so it is left out.
    pub fn note_tool(&mut self, id: &str, time: Option<Timestamp>) {
        if !matches!(self.conversation.entries.last(), Some((.., Kind::Outside { .. }))) {
            self.attach(
                format!("{id} tool"),
                time,
                "an imported tool result".into(),
                "[It was not imported.]",
            );
        }
    }
}

pub fn time(value: &Value) -> Option<Timestamp> {
    foreign::time(value, &TimeZone::UTC)
}

/// Returns the way from the root to `leaf`. It stops at a cycle.
pub fn branch<T: Copy + Eq + std::hash::Hash>(leaf: Option<T>, parent: impl Fn(T) -> Option<T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    let mut branch: Vec<_> =
        std::iter::successors(leaf, |child| parent(*child)).take_while(|it| seen.insert(*it)).collect();
    branch.reverse();
    branch
}
