//! Decides what each push says. No other code lets text leave for the topic.

use jiff::Timestamp;

use super::plan::{self, Timing, Wanted};
use crate::action::notices::outbox::{Kind, MessagePush, Notice};
use crate::base::mask::Mask;
use crate::base::protocol::Provenance;
use crate::base::{config, text};

/// ntfy turns a message of over 4,096 bytes into an attachment, and JSON's escapes can double the text.
const MAX_TEXT_BYTES: usize = 2000;

/// A reminder that has yet to fire, with its next times in order. One may be past, as just after a suspend.
pub struct Upcoming {
    pub id: String,
    pub text: String,
    pub provenance: Provenance,
    pub times: Vec<Timestamp>,
}

pub struct Wording<'a> {
    pub config: &'a config::Push,
    pub mask: &'a Mask,
}

pub fn may_have_text(config: &config::Push, provenance: &Provenance) -> bool {
    config.show_text && !provenance.is_private()
}

impl Wording<'_> {
    /// Returns a notice's pushes. They never have a reminder's cause, which may be the title of a private event.
    pub fn of_notice(&self, notice: &Notice, timing: Timing) -> Vec<Wanted> {
        let push = |id, message| Wanted { id, message, timing };
        if notice.kind == Kind::Consent {
            let text = format!("{} asks for your consent.", text::capitalized(&notice.title));
            let message = self.choose(Some(&text), "A request for your consent is waiting.");
            return vec![push(plan::hash(&notice.id), message)];
        }
        if let Some(due) = notice.since {
            return vec![push(
                plan::reminder_id(&notice.id, due),
                self.reminder(&notice.text, &notice.provenance),
            )];
        }
        let of_message = |MessagePush { id, text }: &MessagePush| {
            push(id.clone(), self.choose(text.as_deref(), "A message is waiting."))
        };
        notice.pushes.iter().map(of_message).collect()
    }

    pub fn of_upcoming(&self, Upcoming { id, text, provenance, times }: &Upcoming) -> Vec<Wanted> {
        let message = self.reminder(text, provenance);
        let push = |&due| Wanted {
            id: plan::reminder_id(id, due),
            message: message.clone(),
            timing: Timing::At(due),
        };
        times.iter().map(push).collect()
    }

    fn reminder(&self, text: &str, provenance: &Provenance) -> String {
        let text = may_have_text(self.config, provenance).then(|| format!("Reminder: {text}"));
        self.choose(text.as_deref(), "A reminder is waiting.")
    }

    /// Returns `text` if there is one and the user chose to have it, and otherwise `plain`.
    fn choose(&self, text: Option<&str>, plain: &str) -> String {
        let Some(text) = text.filter(|_| self.config.show_text) else { return plain.to_owned() };
        let text = self.mask.apply(text).replace(|c: char| c.is_control() && c != '\n', " ");
        text::clip(&text, MAX_TEXT_BYTES).into_owned()
    }
}
