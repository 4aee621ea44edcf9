//! Keeps tool calls out of a reply's text when the model writes them as `<tool_call>…`, and its server does not
//! recognise them.

use serde_json::Value;

use crate::base::protocol::Call;

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";

#[derive(Debug, Default)]
pub struct WrittenCalls {
    /// A possible start of a tag or, once `OPEN` is complete, that tag and everything after it.
    pending: String,
    code: Code,
}

/// Follows Markdown's backticks, between which a tag is only being quoted.
#[derive(Debug, Default)]
struct Code {
    /// The length of the run of backticks that the text ends in.
    backticks: usize,
    is_inline: bool,
    is_fenced: bool,
}

impl WrittenCalls {
    /// Returns the text that is certainly not part of a call.
    pub fn feed(&mut self, content: &str) -> String {
        let mut text = String::new();
        for c in content.chars() {
            let is_quoted = self.code.feed(c);
            let continues =
                |tag: &str| tag.strip_prefix(&self.pending).is_some_and(|rest| rest.starts_with(c));
            if !self.pending.starts_with(OPEN) && !continues(OPEN) && !continues(CLOSE) {
                text.push_str(&std::mem::take(&mut self.pending));
            }
            if self.pending.is_empty() && (c != '<' || is_quoted) {
                text.push(c);
            } else {
                self.pending.push(c);
            }
            // A server that parses a call may leave its closing tag behind.
            if self.pending == CLOSE {
                self.pending.clear();
            }
        }
        text
    }

    /// Returns how many bytes are held back.
    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Returns the remaining text, or else the calls. Text after a call is dropped, since the model wrote it
    /// without having seen the result.
    pub fn finish(self) -> (String, Vec<Call>) {
        match self.pending.strip_prefix(OPEN) {
            Some(calls) => (String::new(), calls.split(OPEN).flat_map(parse).collect()),
            None => (self.pending, Vec::new()),
        }
    }
}

/// Parses one call or a list of them. If that is not JSON, its whole text becomes the arguments.
fn parse(text: &str) -> Vec<Call> {
    let json = serde_json::Deserializer::from_str(text).into_iter::<Value>().next();
    let json = json.and_then(Result::ok).unwrap_or_default();
    let call = |json: &Value| Call {
        name: json["name"].as_str().unwrap_or_default().to_owned(),
        arguments: match json.get("arguments").or(json.get("parameters")) {
            Some(Value::String(arguments)) => arguments.clone(),
            Some(arguments) => arguments.to_string(),
            None if json.is_object() => "{}".into(),
            None => text.trim().to_owned(),
        },
        ..Call::default()
    };
    json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice).iter().map(call).collect()
}

impl Code {
    /// Returns whether `c` is inside code.
    fn feed(&mut self, c: char) -> bool {
        if c == '`' {
            self.backticks += 1;
            return true;
        }
        match std::mem::take(&mut self.backticks) {
            0 => {}
            1 | 2 => self.is_inline = !self.is_inline,
            _ => self.is_fenced = !self.is_fenced,
        }
        self.is_inline &= c != '\n';
        self.is_inline || self.is_fenced
    }
}
