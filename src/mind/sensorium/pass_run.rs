//! One run of background work, as its tools see it: what it is about, and how little it may change.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::protocol::Pass;

const MAX_LINES: usize = 16;
const MAX_THOUGHTS: usize = 2;

pub struct PassRun {
    pub pass: Pass,
    /// It signs the run's commits and thoughts.
    pub name: String,
    /// How its system prompt opens.
    pub prompt: String,
    /// The messages under review, the oldest first.
    pub messages: Vec<SourceMessage>,
    /// The person set it up, as they do a heartbeat.
    pub is_asked_for: bool,
    lines: AtomicUsize,
    thoughts: AtomicUsize,
}

pub struct SourceMessage {
    /// The end of the entry's id.
    pub id: String,
    pub time: jiff::ZonedDateTime,
    pub is_persons: bool,
}

impl PassRun {
    pub fn new(pass: Pass, name: String, prompt: String) -> Self {
        let (lines, thoughts) = Default::default();
        Self { pass, name, prompt, messages: Vec::new(), is_asked_for: false, lines, thoughts }
    }

    pub(super) fn spend_lines(&self, count: usize) -> Result<(), String> {
        if self.lines.fetch_add(count, Ordering::Relaxed) + count > MAX_LINES {
            return Err(format!("One pass changes at most {MAX_LINES} lines. That is enough for now."));
        }
        Ok(())
    }

    pub(super) fn spend_thought(&self) -> Result<(), String> {
        if self.thoughts.fetch_add(1, Ordering::Relaxed) >= MAX_THOUGHTS {
            return Err(format!(
                "One pass surfaces at most {MAX_THOUGHTS} thoughts. That is enough for now."
            ));
        }
        Ok(())
    }

    /// When the message that `source` names was said, or else the first.
    pub(super) fn time_of(&self, source: &str) -> Option<jiff::Timestamp> {
        self.named(source).or(self.messages.first()).map(|message| message.time.timestamp())
    }

    fn named(&self, source: &str) -> Option<&SourceMessage> {
        self.messages.iter().find(|message| source.contains(&message.id))
    }

    /// The message that `source` names. Failing that, all that the person said: a guess would be false evidence.
    pub(super) fn citation(&self, source: &str) -> String {
        let said: Vec<_> = self.messages.iter().filter(|message| message.is_persons).collect();
        match (self.named(source), &said[..]) {
            (Some(one), _) | (None, &[one]) => format!("(message {}, {})", one.id, one.time.date()),
            (None, [first, .., last]) => {
                format!("(messages {} to {}, {})", first.id, last.id, last.time.date())
            }
            (None, []) => format!("({})", self.name),
        }
    }
}
