//! Separates reasoning that a model wrote as `<think>…</think>` at the start of its content.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Debug, Default)]
pub struct ThinkTags {
    state: State,
    /// Text that may turn out to be part of a tag.
    held: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    /// Skipping the blank lines between the reasoning and the reply.
    Closed,
    Speaking,
}

#[derive(Debug, Default, PartialEq)]
pub struct Split {
    pub reasoning: String,
    pub speech: String,
}

impl ThinkTags {
    pub fn feed(&mut self, content: &str) -> Split {
        let mut split = Split::default();
        self.held.push_str(content);
        if self.state == State::Start {
            let start = self.held.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                (self.held, self.state) = (rest.to_owned(), State::Thinking);
            } else if !OPEN.starts_with(start) {
                self.state = State::Speaking;
            }
        }
        if self.state == State::Thinking {
            if let Some((thought, rest)) = self.held.split_once(CLOSE) {
                (split.reasoning, self.held, self.state) =
                    (thought.to_owned(), rest.to_owned(), State::Closed);
            } else {
                let partial = (1..CLOSE.len()).rfind(|length| self.held.ends_with(&CLOSE[..*length]));
                split.reasoning = self.held.drain(..self.held.len() - partial.unwrap_or(0)).collect();
            }
        }
        if self.state == State::Closed && !self.held.trim_start().is_empty() {
            (self.held, self.state) = (self.held.trim_start().to_owned(), State::Speaking);
        }
        if self.state == State::Speaking {
            split.speech = std::mem::take(&mut self.held);
        }
        split
    }

    /// Returns how many bytes are held back.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// Returns the text that was held back. Call it at the end of the stream.
    pub fn finish(&mut self) -> Split {
        let held = std::mem::take(&mut self.held);
        match self.state {
            State::Thinking => Split { reasoning: held, ..Split::default() },
            _ => Split { speech: held.trim().to_owned(), ..Split::default() },
        }
    }
}
