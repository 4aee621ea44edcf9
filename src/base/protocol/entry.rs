//! One line of a conversation's record. `docs/storage.md` describes the format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ActionId, ActionStatus, Blob, Dialect, Object, Part, Provenance, Quote, TurnId, Urgency, Usage,
    is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub time: Timestamp,
    pub turn: TurnId,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Provenance::is_default")]
    pub provenance: Provenance,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Kind {
    /// The user's message, with nothing added.
    User {
        text: String,
        /// The speaker's name, in an imported conversation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// Context that the service gave the agent, such as the time or the state of its body.
    Context {
        source: String,
        text: String,
    },
    /// Text from neither the user nor the service, such as piped input. It is data, never an instruction.
    Outside {
        source: String,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        media: Vec<Part>,
    },
    /// What the service recalled for the user's message, from memory and from earlier conversations.
    Recalled {
        quotes: Vec<Quote>,
    },
    RaisedHand,
    /// A call that was made at the user's word, without a model. The agent reads it, and does not answer it.
    Reflex(ReflexRun),
    /// A thought that background work has surfaced. Both the user and the agent read it.
    Thought {
        /// The thought's id in the inbox.
        thought: String,
        source: String,
        urgency: Urgency,
        text: String,
    },
    /// A message from the service to the user. The agent does not read it.
    Notice {
        text: String,
    },
    /// The system prompt of a conversation imported from another program. It is never sent to a model.
    Prompt {
        text: String,
    },
    /// The title of an imported conversation. It is never sent to a model.
    Title {
        text: String,
    },
    /// Opens one reply of the model. Its reasoning, text and calls follow.
    Step(Step),
    Reasoning(Reasoning),
    Assistant {
        text: String,
        /// The speaker's name, in an imported conversation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        /// The reply was stopped or broke off.
        #[serde(default, skip_serializing_if = "is_default")]
        partial: bool,
    },
    ToolCall(Call),
    ToolResult(CallResult),
    View(View),
    Compaction(Compaction),
    Finished {
        outcome: TurnOutcome,
        #[serde(default)]
        detail: String,
    },
    /// An entry of a kind that only a later release knows.
    #[serde(untagged)]
    Unknown(Object),
}

impl Kind {
    pub fn context(source: &str, text: impl Into<String>) -> Self {
        Self::Context { source: source.to_owned(), text: text.into() }
    }

    pub fn outside(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Outside { source: source.into(), text: text.into(), media: Vec::new() }
    }

    /// Returns the pictures that come with this entry.
    pub fn pictures(&self) -> impl DoubleEndedIterator<Item = &Blob> {
        let media = match self {
            Self::Outside { media, .. } | Self::ToolResult(CallResult { media, .. }) => &media[..],
            _ => &[],
        };
        media.iter().filter_map(Part::picture)
    }

    /// Returns the provenance that this entry itself declares, without any inherited from earlier ones.
    pub fn provenance(&self) -> Provenance {
        match self {
            Self::Outside { source, .. } => Provenance::outside(source),
            Self::ToolResult(result) => {
                let outside = result.outside.as_deref().map(Provenance::outside).unwrap_or_default();
                if result.private { outside.joined(&Provenance::private()) } else { outside }
            }
            Self::Step(step) if step.private => Provenance::private(),
            _ => Provenance::default(),
        }
    }

    /// Whether a model wrote this entry, or the entry replaces text that a model wrote.
    pub fn is_reply(&self) -> bool {
        matches!(
            self,
            Self::Step(_)
                | Self::Reasoning(_)
                | Self::Assistant { .. }
                | Self::ToolCall(_)
                | Self::View(_)
                | Self::Compaction(_)
        )
    }

    /// Whether requests to a model include this entry.
    pub fn is_in_window(&self) -> bool {
        self.is_input() || self.is_reply() || matches!(self, Self::ToolResult(_) | Self::Reflex(_))
    }

    /// Whether this is addressed to the agent, which reads it at its next step.
    pub fn is_input(&self) -> bool {
        matches!(
            self,
            Self::User { .. }
                | Self::Context { .. }
                | Self::Outside { .. }
                | Self::Recalled { .. }
                | Self::Thought { .. }
                | Self::RaisedHand
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReflexRun {
    /// The user's words. It is empty if they are the message before this entry.
    pub said: String,
    pub method: String,
    /// As JSON.
    pub arguments: String,
    /// What the user was told. It may quote another program, so the agent does not read it.
    pub reply: String,
    pub done: bool,
    /// The action to undo in order to undo the reflex.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub model: String,
    /// How many of the inputs before this entry arrived after the request was sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread: usize,
    /// With `usage`, this calibrates the estimate of the next request's tokens.
    #[serde(default)]
    pub request_bytes: usize,
    /// The request held private memory, so the reply may too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// The estimated number of tokens in this request.
    #[serde(default)]
    pub tokens: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Step {
    /// Returns the token usage that the server reported, or else our estimate for the prompt alone.
    pub fn cost(&self) -> Usage {
        self.usage.unwrap_or(Usage { prompt_tokens: self.tokens, ..Usage::default() })
    }
}

/// A model's reasoning, and whatever else its server expects to get back with the reply.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    pub text: String,
    /// The dialect that the reply came in. No other dialect can read the remaining fields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dialect: Dialect,
    /// The stream field that carried the reasoning. The provider expects it back in the same field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// In `chat`, the provider's `reasoning_details`. In the other dialects, the reply's blocks in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Value>,
    /// The fields of a `chat` message that we do not know.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub message_fields: Object,
    /// The same for each of the message's calls, such as Gemini's signature.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_fields: Vec<Object>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_field_names, reason = "it lies flat in an entry, which has an `id` of its own")]
pub struct Call {
    pub call_id: String,
    pub name: String,
    /// The arguments as the model wrote them, so not always valid JSON.
    pub arguments: String,
}

impl Call {
    pub fn answer(&self, result: Result<String, String>) -> CallResult {
        let is_error = result.is_err();
        let (Ok(output) | Err(output)) = result;
        CallResult {
            call_id: self.call_id.clone(),
            name: self.name.clone(),
            output,
            is_error,
            invalid: false,
            media: Vec::new(),
            diff: None,
            outside: None,
            acted: false,
            private: false,
            action: None,
            status: None,
            reason: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent, and each is a stored field")]
pub struct CallResult {
    pub call_id: String,
    pub name: String,
    pub output: String,
    pub is_error: bool,
    /// The call was not run, since it named no tool or its arguments did not fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invalid: bool,
    /// The images and recordings that came with the output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Part>,
    /// How the call changed a file, as a unified diff. It is for the user, and the model does not get it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Where the output came from, if it is outside text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<String>,
    /// The call changed something, or may have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acted: bool,
    /// The output is private.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// The id of the trail action to undo in order to undo this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionId>,
    /// This field and `reason` hold the gate's verdict, when the output is that and not the tool's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<ActionStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Records that the conversation outgrew a context window: requests for that window size start at `from`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub from: String,
    pub window: u32,
    #[serde(flatten)]
    pub carryover: Carryover,
}

/// Records that the agent compacted the conversation: later requests start at `from`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    pub from: String,
    /// Whether tool results before this entry are left out too.
    pub drops_results: bool,
    #[serde(flatten)]
    pub carryover: Carryover,
}

/// What a request carries in place of the entries that it leaves out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carryover {
    /// The number of messages left out.
    pub left_out: usize,
    pub summary: Option<String>,
    /// The user's standing instructions and prohibitions, verbatim.
    pub standing: Vec<String>,
    /// The tool calls that changed something.
    pub done: Vec<String>,
    /// The last question and its answer, if no other is left in the window.
    pub exchange: Vec<String>,
    /// The highest pressure, in percent, that the agent has been told of.
    pub warned: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    Completed,
    RaisedHand,
    Stopped,
    RoundLimit,
    Failed,
}
