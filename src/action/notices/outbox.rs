//! The notices that wait to be shown or answered, and their state changes. It does no I/O and reads no clock.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::base::protocol::{AgentId, ConversationId, Provenance};

/// How long a snooze lasts, and how often a reminder repeats until it is done.
const AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// The number of unshown messages above which they merge into a digest, so that they cannot pile up forever.
/// Their conversations still have them all.
const MAX_WAITING: usize = 50;
/// The number of reminders above which the oldest that are not on screen end, as on a machine that has no screen.
/// Their conversations still have them all.
const MAX_REMINDERS: usize = 500;
const URGENT_CONCERN: &str = "battery_low";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox(pub Vec<Notice>);

/// A notification in the outbox. It stays until the user has dealt with it, or its cause has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// A later notice with the same id replaces this one.
    pub id: String,
    pub kind: Kind,
    pub title: String,
    pub text: String,
    /// What set a reminder off. It is apart from `text` because only the user may read it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// The conversation that opening the notice shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
    /// The conversations whose messages a digest quotes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub quoted: BTreeSet<ConversationId>,
    /// When a reminder first fell due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// When the notice must be shown, or shown again.
    pub due: Option<Timestamp>,
    pub shown: Option<Shown>,
    /// When it came on screen with the user there, since it last fell due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Timestamp>,
    /// A message's push. A digest keeps those of all its messages, so that merging changes nothing on the phone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<MessagePush>,
    /// The provenance of a reminder's text, which the agent can list until the reminder is done.
    #[serde(default, skip_serializing_if = "Provenance::is_default")]
    pub provenance: Provenance,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessagePush {
    pub id: String,
    /// The message, if the push may have it.
    pub text: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Reminder,
    ReminderUntilDone,
    /// A thought or an answer. It is shown once, since its conversation has it too.
    Message,
    /// Messages that had to wait, a line each.
    Digest,
    Concern,
    Consent,
    /// A withdrawn notice, which only remains to be closed on screen.
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub agent: AgentId,
    /// The conversation's id, or `""` for the current one.
    pub conversation: ConversationId,
}

impl Link {
    /// Returns a link to whichever conversation is the agent's current one when it is opened.
    pub fn to_agent(agent: AgentId) -> Self {
        Self { agent, conversation: ConversationId::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// The server instance that issued `number`, which means nothing to another server or after a restart.
    pub server: String,
    pub number: u32,
    pub is_veiled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Done,
    Opened,
    Dismissed,
    /// Snoozed, or taken off the screen by the server, perhaps unseen.
    Later,
}

impl Notice {
    pub fn new(id: String, kind: Kind, title: String, text: String, due: Timestamp) -> Self {
        Self {
            id,
            kind,
            cause: String::new(),
            title,
            text,
            link: None,
            quoted: BTreeSet::new(),
            since: None,
            due: Some(due),
            shown: None,
            seen: None,
            pushes: Vec::new(),
            provenance: Provenance::default(),
        }
    }

    pub fn is_reminder(&self) -> bool {
        matches!(self.kind, Kind::Reminder | Kind::ReminderUntilDone)
    }

    pub fn is_message(&self) -> bool {
        matches!(self.kind, Kind::Message | Kind::Digest)
    }

    fn conversations(&self) -> impl Iterator<Item = &ConversationId> {
        self.link.iter().map(|link| &link.conversation).chain(&self.quoted)
    }

    pub fn is_waiting_message(&self) -> bool {
        self.is_message() && self.shown.is_none()
    }

    pub fn is_private(&self) -> bool {
        self.is_reminder() || self.is_message()
    }

    /// Whether the notice has critical urgency. Only a concern of the body can, never a model's message.
    pub fn is_critical(&self) -> bool {
        self.id == URGENT_CONCERN
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    /// Whether the notice's text has been on screen.
    pub fn was_read(&self) -> bool {
        self.shown.as_ref().is_some_and(|shown| !shown.is_veiled)
    }
}

impl Outbox {
    pub fn post(&mut self, notice: Notice) {
        let shown =
            self.0.extract_if(.., |earlier| earlier.id == notice.id).next().and_then(|earlier| earlier.shown);
        self.0.push(Notice { shown, ..notice });
        if self.0.iter().filter(|notice| notice.is_waiting_message()).count() > MAX_WAITING {
            self.digest();
        }
    }

    /// Removes and returns the reminders that exceed `MAX_REMINDERS`. The one that was posted last always stays.
    pub fn end_oldest_reminders(&mut self) -> Vec<Notice> {
        let excess =
            self.0.iter().filter(|notice| notice.is_reminder()).count().saturating_sub(MAX_REMINDERS);
        let earlier = ..self.0.len().saturating_sub(1);
        self.0
            .extract_if(earlier, |notice| notice.is_reminder() && notice.shown.is_none())
            .take(excess)
            .collect()
    }

    /// Syncs the outbox with `causes`, the notices of all current concerns and consent requests. Removes and
    /// returns the notices that have ended or were withdrawn.
    pub fn sync_causes(&mut self, causes: Vec<Notice>) -> Vec<Notice> {
        let is_over = |notice: &mut Notice| match notice.kind {
            Kind::Concern | Kind::Consent => causes.iter().all(|cause| cause.id != notice.id),
            kind => kind == Kind::Withdrawn,
        };
        let over = self.0.extract_if(.., is_over).collect();
        let new: Vec<_> =
            causes.into_iter().filter(|cause| self.0.iter().all(|it| it.id != cause.id)).collect();
        self.0.extend(new);
        over
    }

    /// Merges the unshown messages into one digest, which links to the last one's conversation.
    pub fn digest(&mut self) {
        if self.0.iter().filter(|notice| notice.is_waiting_message()).count() < 2 {
            return;
        }
        let all: Vec<_> = self.0.extract_if(.., |notice| notice.is_waiting_message()).collect();
        let lines = |notice: &Notice| match notice.kind {
            Kind::Digest => notice.text.clone(),
            _ => format!("• {}", crate::base::text::headline(&notice.text.replace('\n', " "), 200)),
        };
        let whole = all.iter().map(lines).collect::<Vec<_>>().join("\n");
        let count = whole.lines().count();
        let text = whole.lines().skip(count.saturating_sub(MAX_WAITING)).collect::<Vec<_>>().join("\n");
        let title = match count {
            ..=MAX_WAITING => format!("{count} messages that waited"),
            _ => format!("The last {MAX_WAITING} messages that waited"),
        };
        // Use a new id. With a message's id, the next version of that message would replace the whole digest.
        let id = uuid::Uuid::new_v4().to_string();
        let mut pushes: Vec<_> = all.iter().flat_map(|notice| notice.pushes.clone()).collect();
        pushes.drain(..pushes.len().saturating_sub(MAX_WAITING));
        let quoted = all.iter().flat_map(Notice::conversations).cloned().collect();
        if let Some(last) = all.into_iter().last() {
            self.0.push(Notice { id, kind: Kind::Digest, title, text, pushes, quoted, ..last });
        }
    }

    /// Withdraws each message and digest that has text from this conversation, and erases that text.
    pub fn withdraw_messages(&mut self, conversation: &ConversationId) {
        let has_text = |it: &&mut Notice| it.is_message() && it.conversations().any(|id| id == conversation);
        for notice in self.0.iter_mut().filter(has_text) {
            notice.kind = Kind::Withdrawn;
            notice.text.clear();
            notice.pushes.clear();
        }
    }

    /// Makes notices due now if they are deferred beyond a snooze, which means that the clock was set back.
    pub fn follow_clock(&mut self, now: Timestamp) {
        let latest = now.checked_add(AGAIN_AFTER).unwrap_or(now);
        for due in self.0.iter_mut().filter_map(|notice| notice.due.as_mut()).filter(|due| **due > latest) {
            *due = now;
        }
    }

    pub fn next_due(&self, after: Timestamp) -> Option<Timestamp> {
        self.0.iter().filter_map(|notice| notice.due).filter(|due| *due > after).min()
    }

    /// Drops the messages that an earlier server has shown, so that `server` does not show them again.
    pub fn forget_read_elsewhere(&mut self, server: Option<&str>) {
        let is_gone = |shown: &Shown| Some(shown.server.as_str()) != server;
        self.0.retain(|it| !(it.is_message() && it.was_read() && it.shown.as_ref().is_some_and(is_gone)));
    }

    /// Returns `false` if the notice has ended since it was sent.
    pub fn mark_shown(&mut self, sent: &Notice, shown: Shown, is_attended: bool, now: Timestamp) -> bool {
        let Some(notice) = self.0.iter_mut().find(|notice| notice.id == sent.id) else { return false };
        // Leave `due` alone if a newer notice has replaced the one that was sent.
        if notice == sent && notice.is_due(now) {
            let repeats = notice.kind == Kind::ReminderUntilDone;
            notice.due = if repeats { now.checked_add(AGAIN_AFTER).ok() } else { None };
            notice.seen = None;
        }
        notice.seen = notice.seen.or(is_attended.then_some(now));
        notice.shown = Some(shown);
        true
    }

    /// Applies the user's response to a notification, and returns the notice if it was one of ours.
    pub fn answer(&mut self, server: &str, number: u32, answer: Answer, now: Timestamp) -> Option<Notice> {
        let is_answered = |shown: &Shown| shown.server == server && shown.number == number;
        let index = self.0.iter().position(|it| it.shown.as_ref().is_some_and(is_answered))?;
        let notice = self.0[index].clone();
        // A notice dismissed while its text was hidden is shown again once it can be read.
        if self.0[index].shown.take_if(|shown| !shown.is_veiled).is_some() {
            match (notice.kind, answer) {
                (Kind::Concern | Kind::Consent, _) => {}
                (Kind::Reminder, Answer::Later)
                | (Kind::ReminderUntilDone, Answer::Later | Answer::Opened | Answer::Dismissed) => {
                    self.0[index].due = now.checked_add(AGAIN_AFTER).ok();
                }
                _ => drop(self.0.remove(index)),
            }
        }
        Some(notice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(id: &str, text: &str) -> Notice {
        Notice::new(id.into(), Kind::Message, String::new(), text.into(), Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn a_message_that_is_told_again_leaves_the_digest_whole() {
        let mut outbox = Outbox(vec![message("thought", "An idea"), message("sync", "Not synced")]);
        outbox.digest();
        outbox.post(message("sync", "Still not synced"));
        outbox.digest();
        assert_eq!(outbox.0[0].text, "• An idea\n• Not synced\n• Still not synced");
    }

    #[test]
    fn a_digest_goes_with_any_conversation_that_it_quotes() {
        let mut outbox = Outbox::default();
        for conversation in ["a", "b", "c"] {
            let link = Link { agent: AgentId::default(), conversation: conversation.into() };
            outbox.post(Notice { link: Some(link), ..message(conversation, "Hush") });
            outbox.digest();
        }
        outbox.withdraw_messages(&"d".into());
        assert_eq!(outbox.0[0].text.lines().count(), 3);
        outbox.withdraw_messages(&"a".into());
        assert_eq!((outbox.0[0].kind, &*outbox.0[0].text), (Kind::Withdrawn, ""));
    }

    #[test]
    fn a_clock_that_is_set_back_delays_nothing_beyond_a_snooze() {
        let mut outbox = Outbox(vec![message("a", "")]);
        let due = Timestamp::UNIX_EPOCH;
        outbox.follow_clock(due - AGAIN_AFTER);
        assert_eq!(outbox.next_due(due - AGAIN_AFTER), Some(due));
        let yesterday = due - SignedDuration::from_hours(24);
        outbox.follow_clock(yesterday);
        assert!(outbox.0[0].is_due(yesterday));
    }

    #[test]
    fn only_the_newest_500_reminders_wait_and_one_on_screen_does_not_end() {
        let mut outbox = Outbox::default();
        for number in 1..=502 {
            outbox.post(Notice { kind: Kind::Reminder, ..message(&number.to_string(), "") });
        }
        outbox.0[0].shown = Some(Shown { server: String::new(), number: 1, is_veiled: false });
        let ended: Vec<_> = outbox.end_oldest_reminders().into_iter().map(|notice| notice.id).collect();
        assert_eq!(ended, ["2", "3"]);
        assert_eq!(outbox.0.len(), 500);
    }

    #[test]
    fn only_the_newest_messages_wait() {
        let mut outbox = Outbox::default();
        for number in (1..=500).map(|number| number.to_string()) {
            outbox.post(message(&number, &number));
            assert!(outbox.0.len() <= MAX_WAITING);
        }
        outbox.digest();
        let Notice { title, text, .. } = &outbox.0[0];
        assert_eq!(title, "The last 50 messages that waited");
        assert!(text.starts_with("• 451\n") && text.ends_with("• 500"), "{text}");
    }
}
