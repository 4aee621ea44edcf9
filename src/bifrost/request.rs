//! A request to a model, in no particular dialect.

use std::sync::Arc;

use serde_json::Value;

use crate::base::protocol::{Blob, Call, Object, Purpose, Reasoning};
use crate::base::text;

/// The bytes per token where no server has counted. It is cautious: English has about 4, code and JSON about 3.
pub const BYTES_PER_TOKEN: f64 = 3.2;
/// Anthropic's rate. Most other models need fewer tokens for a picture.
const PIXELS_PER_TOKEN: f64 = 750.0;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The only system message, since many chat templates refuse a second one.
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    /// Whether the model must answer in words. A dialect that can say so still sends `tools`, which keeps the
    /// cached prefix.
    pub forbids_calls: bool,
    /// In place of `tools`, for a model whose calls are constrained.
    pub actions: Vec<Action>,
    /// A JSON schema that the reply must follow.
    pub schema: Option<Value>,
    pub origin: Origin,
}

/// Where a request comes from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    pub purpose: Purpose,
    /// Requests that begin alike share this key, by which a provider sends them to the same cache.
    pub cache_key: Option<String>,
    /// Whether nothing about the request may be written to disk.
    pub is_incognito: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User { text: String, pictures: Vec<Picture> },
    Assistant { text: String, reasoning: Option<Reasoning>, calls: Vec<Call> },
    Tool { call_id: String, output: String },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    pub blob: Blob,
    /// The file's content. It is empty until the request is about to be sent.
    pub base64: Arc<str>,
}

impl Picture {
    /// Estimates the size of a text that takes as much of the window as this picture does.
    pub fn bytes(blob: &Blob) -> usize {
        (f64::from(blob.width) * f64::from(blob.height) / PIXELS_PER_TOKEN * BYTES_PER_TOKEN) as usize
    }

    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.blob.media_type, self.base64)
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

/// One narrow use of a tool, such as setting a reminder. A small model fills in a few required parameters far
/// better than it picks among a tool's commands and options.
#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    pub spec: ToolSpec,
    pub tool: String,
    /// The tool's arguments that this action always has.
    pub fixed: Object,
    /// The tool's parameter that holds the action's arguments, unless they are the tool's own.
    pub nested_in: Option<&'static str>,
    /// The heading that the prompt lists it under.
    pub heading: Option<String>,
    /// Whether the model may choose it in this request.
    pub is_offered: bool,
}

impl From<ToolSpec> for Action {
    fn from(spec: ToolSpec) -> Self {
        Self {
            tool: spec.name.clone(),
            spec,
            fixed: Object::new(),
            nested_in: None,
            heading: None,
            is_offered: true,
        }
    }
}

impl Action {
    /// Describes the action for the prompt, as in `- "add_todo": add a todo (text)`.
    pub(super) fn line(&self) -> String {
        let parameter = |(name, schema): (&String, &Value)| {
            let options =
                schema["enum"].as_array().map(|all| text::list(all.iter().filter_map(Value::as_str)));
            match schema["description"].as_str().or(options.as_deref()) {
                Some(hint) => format!("{name}: <{hint}>"),
                None => name.clone(),
            }
        };
        let parameters = self.spec.parameters["properties"].as_object().into_iter().flatten().map(parameter);
        let parameters =
            Some(text::list(parameters)).filter(|all| !all.is_empty()).map(|all| format!(" ({all})"));
        format!("- {:?}: {}{}", self.spec.name, self.spec.description, parameters.unwrap_or_default())
    }

    pub(super) fn call(&self, arguments: Object) -> Call {
        let mut all = self.fixed.clone();
        match self.nested_in {
            Some(parameter) => drop(all.insert(parameter.into(), arguments.into())),
            None => all.extend(arguments),
        }
        Call { call_id: String::new(), name: self.tool.clone(), arguments: Value::Object(all).to_string() }
    }

    pub fn is_made_by(&self, call: &Call) -> bool {
        self.arguments_in(&call.name, &serde_json::from_str(&call.arguments).unwrap_or_default()).is_some()
    }

    /// The inverse of `call`. It returns `None` for a call that is not this action.
    pub(super) fn arguments_in(&self, tool: &str, all: &Object) -> Option<Value> {
        if tool != self.tool || self.fixed.iter().any(|(name, value)| all.get(name) != Some(value)) {
            return None;
        }
        let own = || all.clone().into_iter().filter(|(name, _)| !self.fixed.contains_key(name)).collect();
        Some(self.nested_in.map_or_else(own, |parameter| all.get(parameter).cloned().unwrap_or_default()))
    }
}

impl Request {
    /// Returns a request with one message and no tools.
    pub fn single(system: &str, text: String, purpose: Purpose) -> Self {
        Self {
            system: system.to_owned(),
            messages: vec![Message::user(text)],
            origin: Origin { purpose, ..Origin::default() },
            ..Self::default()
        }
    }

    /// Estimates how many bytes the model will read.
    pub fn bytes(&self) -> usize {
        let tools = serde_json::to_string(&self.tools).map_or(0, |tools| tools.len());
        let actions: usize = self.actions.iter().map(|action| action.line().len()).sum();
        self.system.len() + tools + actions + self.messages.iter().map(Message::bytes).sum::<usize>()
    }

    pub fn pictures(&self) -> impl Iterator<Item = &Picture> {
        self.messages.iter().flat_map(|message| match message {
            Message::User { pictures, .. } => &pictures[..],
            Message::Assistant { .. } | Message::Tool { .. } => &[],
        })
    }

    pub(super) fn allows_calls(&self) -> bool {
        !self.tools.is_empty() && !self.forbids_calls
    }

    pub(super) fn reasonings(&self) -> impl Iterator<Item = &Reasoning> {
        self.messages.iter().filter_map(|message| match message {
            Message::Assistant { reasoning, .. } => reasoning.as_ref(),
            Message::User { .. } | Message::Tool { .. } => None,
        })
    }
}

impl Message {
    pub fn user(text: String) -> Self {
        Self::User { text, pictures: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        /// The estimated bytes that a chat template adds around each message or tool call.
        const FRAME: usize = 24;
        FRAME
            + match self {
                Self::User { text, pictures } => {
                    text.len() + pictures.iter().map(|picture| Picture::bytes(&picture.blob)).sum::<usize>()
                }
                Self::Tool { output, .. } => output.len(),
                Self::Assistant { text, reasoning, calls } => {
                    // Most servers drop the reasoning of a reply that made no call.
                    let reasoning = reasoning.as_ref().filter(|_| !calls.is_empty());
                    let calls: usize =
                        calls.iter().map(|call| FRAME + call.name.len() + call.arguments.len()).sum();
                    text.len() + calls + reasoning.map_or(0, |reasoning| reasoning.text.len())
                }
            }
    }
}

/// Whether every dialect accepts `c` in the name of a tool or the id of a call.
pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
