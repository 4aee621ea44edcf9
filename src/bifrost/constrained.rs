//! Tool calls by constrained decoding, for small models. Left to itself, such a model often says that it has
//! done something and makes no call. Here a JSON schema makes it choose between replying and one action, and then
//! fill in that action's parameters.

use serde_json::{Value, json};

use super::request::{Action, Message, Request};
use crate::base::protocol::{Call, Object};

/// The two choices that only say something. With one for both, models look for an action too eagerly.
const REPLIES: [&str; 2] = ["answer", "chat"];
/// These stand at the end of each input, since a small model heeds what is near its answer.
const AFTER_MESSAGE: &str = r#"<context source="step">Choose the action that fits this message.</context>"#;
const AFTER_RESULT: &str = r#"<context source="step">If their message is dealt with, choose "answer" and tell them this result.</context>"#;
const INSTRUCTIONS: &str = include_str!("constrained.md");
/// The length of a surrogate pair such as `\ud83d\ude00`.
const MAX_ESCAPE_LENGTH: usize = 12;

/// Returns the request as the server gets it: with the actions in the prompt and the schema, and no tools.
pub fn rewrite(request: &Request) -> Request {
    let mut lines = Vec::new();
    for group in request.actions.chunk_by(|a, b| a.heading == b.heading) {
        lines.extend(group[0].heading.as_ref().map(|heading| format!("\n## {heading}")));
        lines.extend(group.iter().map(Action::line));
    }
    let reply = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    // The prompt lists even the actions that may not be chosen now, which keeps the cached prefix.
    let offered = request.actions.iter().filter(|action| action.is_offered && !request.forbids_calls);
    let choices = offered.map(|action| choice(&action.spec.name, &action.spec.parameters));
    Request {
        system: format!("{}\n{}", request.system, INSTRUCTIONS.replace("{actions}", &lines.join("\n"))),
        messages: history(request),
        schema: Some(
            json!({"anyOf": choices.chain(REPLIES.map(|name| choice(name, &reply))).collect::<Vec<_>>()}),
        ),
        origin: request.origin.clone(),
        ..Request::default()
    }
}

fn choice(name: &str, parameters: &Value) -> Value {
    let mut parameters = parameters.clone();
    parameters["additionalProperties"] = false.into();
    json!({
        "type": "object",
        "properties": {"name": {"const": name}, "arguments": parameters},
        "required": ["name", "arguments"],
        "additionalProperties": false,
    })
}

/// Writes earlier replies and calls in the form that the model must use, and results as user messages.
fn history(request: &Request) -> Vec<Message> {
    let mut history = Vec::new();
    for message in &request.messages {
        let (input, more) = match message {
            Message::User { text, pictures } => (format!("{text}\n\n{AFTER_MESSAGE}"), pictures.clone()),
            Message::Tool { output, .. } => {
                let output = output.replace("</tool_response", "&lt;/tool_response");
                (format!("<tool_response>\n{output}\n</tool_response>\n\n{AFTER_RESULT}"), Vec::new())
            }
            Message::Assistant { text, calls, .. } => {
                let reply = calls.is_empty().then(|| write(REPLIES[0], &json!({"text": text})));
                let calls = calls.iter().map(|call| write_call(call, &request.actions));
                let text = reply.into_iter().chain(calls).collect::<Vec<_>>().join("\n");
                history.push(Message::Assistant { text, reasoning: None, calls: Vec::new() });
                continue;
            }
        };
        match history.last_mut() {
            Some(Message::User { text, pictures }) => {
                text.extend(["\n\n", &input]);
                pictures.extend(more);
            }
            _ => history.push(Message::User { text: input, pictures: more }),
        }
    }
    history
}

fn write_call(call: &Call, actions: &[Action]) -> String {
    let arguments: Object = serde_json::from_str(&call.arguments).unwrap_or_default();
    let as_action =
        |action: &Action| Some(write(&action.spec.name, &action.arguments_in(&call.name, &arguments)?));
    actions.iter().find_map(as_action).unwrap_or_else(|| write(&call.name, &arguments.into()))
}

/// Spaces the JSON as models do, so that the server finds the model's own tokens in its cache.
fn write(name: &str, arguments: &Value) -> String {
    let fields =
        arguments.as_object().into_iter().flatten().map(|(key, value)| format!("{}: {value}", json!(key)));
    format!(r#"{{"name": {}, "arguments": {{{}}}}}"#, json!(name), fields.collect::<Vec<_>>().join(", "))
}

/// Reads the model's JSON as it streams.
#[derive(Debug)]
pub struct Reader {
    actions: Vec<Action>,
    state: State,
    /// Everything that came, until the choice is known to be a reply. In a reply, an unfinished escape.
    pending: String,
}

#[derive(Debug, PartialEq)]
enum State {
    Choosing,
    Action,
    Reply,
    AfterReply,
    /// The server has ignored the schema, and the model writes plain text.
    Plain,
}

impl Reader {
    pub fn new(actions: Vec<Action>) -> Self {
        Self { actions, state: State::Choosing, pending: String::new() }
    }

    /// Returns the text that the model says to the person.
    pub fn feed(&mut self, content: &str) -> String {
        let mut text = String::new();
        for c in content.chars() {
            match self.state {
                State::Choosing if c.is_whitespace() => {}
                State::Choosing if self.pending.is_empty() && c != '{' => {
                    self.state = State::Plain;
                    text.push(c);
                }
                State::Choosing => self.choose(c),
                State::Action => self.pending.push(c),
                State::Reply => self.unescape(c, &mut text),
                State::AfterReply => {}
                State::Plain => text.push(c),
            }
        }
        text
    }

    fn choose(&mut self, c: char) {
        self.pending.push(c);
        let openings = REPLIES.map(|name| format!(r#"{{"name":"{name}","arguments":{{"text":""#));
        if openings.contains(&self.pending) {
            self.pending.clear();
            self.state = State::Reply;
        } else if !openings.iter().any(|opening| opening.starts_with(&self.pending)) {
            self.state = State::Action;
        }
    }

    fn unescape(&mut self, c: char, text: &mut String) {
        match c {
            '"' if self.pending != "\\" => self.state = State::AfterReply,
            _ if self.pending.is_empty() && c != '\\' => text.push(c),
            _ => {
                self.pending.push(c);
                let unescaped = serde_json::from_str::<String>(&format!("\"{}\"", self.pending));
                if unescaped.is_ok() || self.pending.len() >= MAX_ESCAPE_LENGTH {
                    text.push_str(&unescaped.unwrap_or_default());
                    self.pending.clear();
                }
            }
        }
    }

    /// Returns how many bytes are held back.
    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Returns the call that the model chose, if it chose one.
    pub fn finish(self) -> Option<Call> {
        if self.state != State::Action {
            return None;
        }
        let json: Value = serde_json::from_str(&self.pending).unwrap_or_default();
        let name = json["name"].as_str().unwrap_or_default();
        let (Some(action), Some(arguments)) =
            (self.actions.iter().find(|action| action.spec.name == name), json["arguments"].as_object())
        else {
            return Some(Call { name: name.to_owned(), arguments: self.pending, ..Call::default() });
        };
        Some(action.call(arguments.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bifrost::request::ToolSpec;

    fn pin() -> Action {
        let parameters =
            json!({"type": "object", "properties": {"app": {"type": "string"}}, "required": ["app"]});
        Action {
            spec: ToolSpec { name: "dock.pin".into(), description: "Pin an app".into(), parameters },
            tool: "surface".into(),
            fixed: Object::from_iter([("method".into(), "dock.pin".into())]),
            nested_in: Some("args"),
            is_offered: true,
            heading: None,
        }
    }

    fn read(content: &str) -> (String, Option<Call>) {
        let mut reader = Reader::new(vec![pin()]);
        (content.chars().map(|c| reader.feed(&c.to_string())).collect(), reader.finish())
    }

    #[test]
    fn a_reply_is_streamed_as_its_text_and_plain_text_as_it_is() {
        let escaped = r#"{ "name": "chat", "arguments": {"text": " \"A\"\n\\ \u00e9\ud83d\ude00 é"} }"#;
        assert_eq!(read(escaped), (" \"A\"\n\\ é😀 é".into(), None));
        assert_eq!(read("\nNo {JSON}"), ("No {JSON}".into(), None));
    }

    #[test]
    fn an_action_becomes_a_call_of_its_tool_and_is_written_back_as_it_came() {
        let written = r#"{"name": "dock.pin", "arguments": {"app": "Foot"}}"#;
        let (text, call) = read(written);
        let call = call.unwrap();
        assert_eq!(
            [&*text, &call.name, &call.arguments],
            ["", "surface", r#"{"method":"dock.pin","args":{"app":"Foot"}}"#]
        );
        assert_eq!(write_call(&call, &[pin()]), written);
    }
}
