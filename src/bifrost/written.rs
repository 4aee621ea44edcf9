//! Keeps a call out of speech when a model writes it as `<tool_call>…`. A server looks for calls only
//! if the request has tools, and a weak model makes them all the same.

use serde_json::Value;

use crate::base::protocol::Call;

const OPEN: &str = "<tool_call>";

#[derive(Debug, Default)]
pub struct WrittenCall {
    /// What may turn out to be the tag, or else the tag and all that followed it.
    held: String,
    /// Between backticks, the tag is only talked about.
    is_in_code: bool,
}

impl WrittenCall {
    /// Gives what is sure to be speech.
    pub fn feed(&mut self, content: &str) -> String {
        let mut speech = String::new();
        for c in content.chars() {
            if !self.held.starts_with(OPEN) && !OPEN[self.held.len()..].starts_with(c) {
                speech.push_str(&std::mem::take(&mut self.held));
            }
            if self.held.is_empty() && (c != '<' || self.is_in_code) {
                self.is_in_code ^= c == '`';
                speech.push(c);
            } else {
                self.held.push(c);
            }
        }
        speech
    }

    /// How many bytes are held back.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// The rest of the speech, or else the call. One that is not JSON has all its text as arguments.
    pub fn finish(self) -> (String, Option<Call>) {
        let Some(text) = self.held.strip_prefix(OPEN) else { return (self.held, None) };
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
