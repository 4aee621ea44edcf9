//! Keeps a tool call out of the reply's text when a model writes it as `<tool_call>…`. A server parses calls
//! only if the request has tools, but a weak model makes them anyway.

use serde_json::Value;

use crate::base::protocol::Call;

const OPEN: &str = "<tool_call>";

#[derive(Debug, Default)]
pub struct WrittenCall {
    /// A possible start of the tag or, once the tag is complete, the tag and everything after it.
    pending: String,
    /// Whether the text is between backticks, where the tag is only being quoted.
    is_in_code: bool,
}

impl WrittenCall {
    /// Returns the text that is certainly not part of a call.
    pub fn feed(&mut self, content: &str) -> String {
        let mut text = String::new();
        for c in content.chars() {
            if !self.pending.starts_with(OPEN) && !OPEN[self.pending.len()..].starts_with(c) {
                text.push_str(&std::mem::take(&mut self.pending));
            }
            if self.pending.is_empty() && (c != '<' || self.is_in_code) {
                if c == '`' {
                    self.is_in_code = !self.is_in_code;
                }
                text.push(c);
            } else {
                self.pending.push(c);
            }
        }
        text
    }

    /// Returns how many bytes are held back.
    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Returns the remaining text, or else the call. If the call is not JSON, its whole text becomes the
    /// arguments.
    pub fn finish(self) -> (String, Option<Call>) {
        let Some(text) = self.pending.strip_prefix(OPEN) else { return (self.pending, None) };
        let json = serde_json::Deserializer::from_str(text).into_iter::<Value>().next();
        let json = json.and_then(Result::ok).unwrap_or_default();
        let call = Call {
            name: json["name"].as_str().unwrap_or_default().to_owned(),
            arguments: json.get("arguments").map_or_else(|| text.trim().to_owned(), Value::to_string),
            ..Call::default()
        };
        (String::new(), Some(call))
    }
}
