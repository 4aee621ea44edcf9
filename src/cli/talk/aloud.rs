//! Decides what is spoken of a turn.

use anyhow::Result;
use serde_json::json;
use tokio::sync::mpsc;

use super::feed::Update;
use crate::base::protocol::{Kind, TurnOutcome};
use crate::base::text;
use crate::cli::output::{self, Output};
use crate::cli::voice::{Sentences, Speaker};

const PRIVATE: &str = "This is private, so it is only on the screen.";
const FAILED: &str = "That did not work. The reason is on the screen.";
/// A request to hear something private begins with one of these verbs, has one of these phrases, and no negation.
const VERBS: [&str; 12] =
    ["read", "say", "tell", "speak", "lies", "sag", "lis", "lisle", "dis", "lee", "di", "dime"];
const PHRASES: [&str; 7] =
    ["aloud", "out loud", "read it to me", "read that to me", "laut", "voix haute", "voz alta"];
const NEGATIONS: [&str; 12] =
    ["not", "dont", "cant", "cannot", "never", "no", "without", "nicht", "kein", "pas", "sans", "sin"];
const COURTESIES: [&str; 8] = ["please", "can", "could", "you", "yes", "ok", "okay", "bitte"];

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Aloud {
    speaker: Speaker,
    sentences: Sentences,
    may_speak_private: bool,
    is_private: bool,
    has_spoken: bool,
    has_withheld: bool,
    output: Output,
}

impl Aloud {
    pub fn new(speaker: Speaker, question: &str, output: Output) -> Self {
        Self {
            speaker,
            sentences: Sentences::default(),
            may_speak_private: asks_to_hear(question),
            is_private: false,
            has_spoken: false,
            has_withheld: false,
            output,
        }
    }

    /// Speaks until the updates have ended and all is heard, or until there is `None`, for a key.
    pub async fn speak(mut self, mut updates: mpsc::UnboundedReceiver<Option<Update>>) -> Result<()> {
        while let Some(update) = updates.recv().await {
            let Some(update) = update else { return Ok(()) };
            for sentence in self.sentences_of(update) {
                self.say(&sentence).await?;
            }
        }
        if self.has_spoken { self.speaker.finish().await } else { Ok(()) }
    }

    fn sentences_of(&mut self, update: Update) -> Vec<String> {
        match update {
            Update::Text(text) => self.sentences.push(&text),
            Update::Recorded(Kind::Step(_)) => Vec::from_iter(self.sentences.finish()),
            Update::Recorded(Kind::Reflex(run)) if run.said.is_empty() => {
                vec![text::headline(&run.reply, 300)]
            }
            Update::Finished { outcome: TurnOutcome::Failed, .. } => vec![FAILED.into()],
            // It may correct what was said.
            Update::Finished { detail, .. } => self.sentences.push(&format!("{detail}\n")),
            Update::Private => {
                self.is_private = true;
                Vec::new()
            }
            Update::Recorded(_) | Update::Reasoning(_) | Update::Progress(_) => Vec::new(),
        }
    }

    async fn say(&mut self, sentence: &str) -> Result<()> {
        let is_withheld = self.is_private && !self.may_speak_private;
        if is_withheld && std::mem::replace(&mut self.has_withheld, true) {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_spoken, true) && self.output.json {
            output::print(&format!("{}\n", json!({"type": "speaking"})))?;
        }
        self.speaker.say(if is_withheld { PRIVATE } else { sentence }).await;
        Ok(())
    }
}

fn asks_to_hear(question: &str) -> bool {
    let words: Vec<_> = question.split_whitespace().map(text::comparable).collect();
    let spaced = format!(" {} ", words.join(" "));
    let first = words.iter().find(|word| !COURTESIES.contains(&word.as_str()));
    first.is_some_and(|first| VERBS.contains(&first.as_str()))
        && PHRASES.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
        && !words.iter().any(|word| NEGATIONS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_plain_request_opens_private_speech() {
        for request in ["Read my diary aloud.", "Could you say it out loud?"] {
            assert!(super::asks_to_hear(request), "{request}");
        }
        for other in [
            "Tell me my PIN",
            "Don't read it aloud",
            "I was thinking out loud, what is my PIN?",
            "Tell me, but not aloud",
        ] {
            assert!(!super::asks_to_hear(other), "{other}");
        }
    }
}
