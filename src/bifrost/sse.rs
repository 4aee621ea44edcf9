//! Splits a byte stream into the JSON of server-sent events.
//!
//! It splits at each line, and not at blank lines as the standard says: the Bifrost gateway sends no blank
//! line after its heartbeat comments, and some servers end without one.

use super::Error;

const MAX_EVENT_BYTES: usize = 8 * 1024 * 1024;

#[derive(Debug, PartialEq)]
pub enum Event {
    Data(serde_json::Value),
    /// The data of an `event: error`.
    Error(String),
    Done,
}

#[derive(Default)]
pub struct Decoder {
    line: Vec<u8>,
    /// Data that is not yet a whole JSON value.
    data: String,
    is_error: bool,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
                return Err(Error::Rejected("The model's server sent an event of over 8 MiB".into()));
            }
            if piece.ends_with(b"\n") {
                events.extend(self.end_line());
            }
        }
        Ok(events)
    }

    /// Parses the buffered line. Call it at the end of the stream too.
    pub fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}').trim();
        match line.split_once(':').map(|(field, value)| (field, value.trim())) {
            Some(("event", name)) => self.is_error = name == "error",
            Some(("data", "[DONE]")) => return Some(Event::Done),
            Some(("data", text)) if self.is_error => return Some(Event::Error(text.to_owned())),
            Some(("data", text)) => {
                self.data.push_str(text);
                let value = serde_json::from_str(&self.data).ok()?;
                self.data.clear();
                return Some(Event::Data(value));
            }
            None if line.is_empty() => *self = Self::default(),
            _ => {}
        }
        None
    }
}
