//! One run of a pass as its tools see it: the messages under review, and the limits on what it may change.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::protocol::{Allowance, Pass};

const MAX_LINES: usize = 16;
const MAX_THOUGHTS: usize = 2;

pub struct PassRun {
    pub pass: Pass,
    /// The name that the run's commits and thoughts are attributed to.
    pub name: String,
    /// The opening of the run's system prompt.
    pub prompt: String,
    /// The messages under review, oldest first.
    pub messages: Vec<SourceMessage>,
    /// Whether the user asked for this run, as with a heartbeat that they set.
    pub is_asked_for: bool,
    /// Whether its thoughts are notifications, whatever urgency the model gives them.
    pub is_urgent: bool,
    pub allowance: Allowance,
    lines: AtomicUsize,
    thoughts: AtomicUsize,
}

pub struct SourceMessage {
    /// The short form of the entry's id.
    pub id: String,
    pub time: jiff::ZonedDateTime,
    pub is_from_user: bool,
}

impl PassRun {
    pub fn new(pass: Pass, name: String, prompt: String) -> Self {
        Self {
            pass,
            name,
            prompt,
            messages: Vec::new(),
            is_asked_for: false,
            is_urgent: false,
            allowance: Allowance::default(),
            lines: AtomicUsize::new(0),
            thoughts: AtomicUsize::new(0),
        }
    }

    pub(super) fn spend_lines(&self, count: usize) -> Result<(), String> {
        let spend = |spent: usize| Some(spent + count).filter(|total| *total <= MAX_LINES);
        if self.lines.try_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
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

    /// Returns the time of the message that `source` names, or else of the first message.
    pub(super) fn time_of(&self, source: &str) -> Option<jiff::Timestamp> {
        self.named(source).or(self.messages.first()).map(|message| message.time.timestamp())
    }

    fn named(&self, source: &str) -> Option<&SourceMessage> {
        self.messages.iter().find(|message| source.contains(&message.id))
    }

    /// Returns a citation of the message that `source` names. If it names none, cites all of the user's
    /// messages, since a guess would be false evidence.
    pub(super) fn citation(&self, source: &str) -> String {
        let from_user: Vec<_> = self.messages.iter().filter(|message| message.is_from_user).collect();
        match (self.named(source), &from_user[..]) {
            (Some(one), _) | (None, &[one]) => format!("(message {}, {})", one.id, one.time.date()),
            (None, [first, .., last]) => {
                format!("(messages {} to {}, {})", first.id, last.id, last.time.date())
            }
            (None, []) => format!("({})", self.name),
        }
    }
}

#[cfg(test)]
#[test]
fn a_refused_change_spends_no_lines() {
    let run = PassRun::new(Pass::Reflection, String::new(), String::new());
    assert_eq!(
        [MAX_LINES + 1, MAX_LINES, 1].map(|count| run.spend_lines(count).is_ok()),
        [false, true, false]
    );
}
