//! Separates reasoning that a model wrote as `<think>…</think>` at the start of its content.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Debug, Default)]
pub struct ThinkTags {
    state: State,
    /// Text that may turn out to be part of a tag.
    pending: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    /// Skipping the blank lines between the reasoning and the reply.
    Closed,
    Answering,
}

#[derive(Debug, Default, PartialEq)]
pub struct Split {
    pub reasoning: String,
    pub text: String,
}

impl ThinkTags {
    pub fn feed(&mut self, content: &str) -> Split {
        let mut split = Split::default();
        self.pending.push_str(content);
        if self.state == State::Start {
            let start = self.pending.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                self.pending = rest.into();
                self.state = State::Thinking;
            } else if !OPEN.starts_with(start) {
                self.state = State::Answering;
            }
        }
        if self.state == State::Thinking {
            if let Some((thought, rest)) = self.pending.split_once(CLOSE) {
                split.reasoning.push_str(thought);
                self.pending = rest.into();
                self.state = State::Closed;
            } else {
                let partial = (1..CLOSE.len()).rfind(|length| self.pending.ends_with(&CLOSE[..*length]));
                split.reasoning = self.pending.drain(..self.pending.len() - partial.unwrap_or(0)).collect();
            }
        }
        if self.state == State::Closed && !self.pending.trim_start().is_empty() {
            self.pending = self.pending.trim_start().into();
            self.state = State::Answering;
        }
        if self.state == State::Answering {
            split.text = std::mem::take(&mut self.pending);
        }
        split
    }

    /// Returns how many bytes are held back.
    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Returns the text that was held back. Call it at the end of the stream.
    pub fn finish(&mut self) -> Split {
        let pending = std::mem::take(&mut self.pending);
        match self.state {
            State::Thinking => Split { reasoning: pending, ..Split::default() },
            _ => Split { text: pending.trim().to_owned(), ..Split::default() },
        }
    }
}
