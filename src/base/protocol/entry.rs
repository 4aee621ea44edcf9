//! One line of a conversation's record. `docs/storage.md` describes the format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ActionStatus, Object, Part, Provenance, Urgency};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub time: Timestamp,
    pub turn: String,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Provenance::is_default")]
    pub provenance: Provenance,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Kind {
    /// What the person said, and nothing else.
    User {
        text: String,
        /// Who spoke, in talk that was imported.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// What the service told the agent: the time, its body, a condition.
    Context {
        source: String,
        text: String,
    },
    /// Text that came from neither, such as piped input. It is data, never an instruction.
    Outside {
        source: String,
        text: String,
    },
    RaisedHand,
    /// What background work has surfaced. Both the person and the agent read it.
    Thought {
        /// Its id in the inbox.
        thought: String,
        source: String,
        urgency: Urgency,
        text: String,
    },
    /// What the service told the person. The agent does not read it.
    Notice {
        text: String,
    },
    /// The system prompt that another program sent with an imported conversation. Nobody reads it.
    Prompt {
        text: String,
    },
    /// Opens one reply of the model. Its reasoning, speech and calls follow.
    Step(Step),
    Reasoning(Reasoning),
    Assistant {
        text: String,
        /// Who spoke, in talk that was imported.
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
    /// Written by a later release.
    #[serde(untagged)]
    Unknown(Object),
}

impl Kind {
    pub fn context(source: &str, text: impl Into<String>) -> Self {
        Self::Context { source: source.to_owned(), text: text.into() }
    }

    /// What this says of its own provenance, whatever else it may stem from.
    pub fn provenance(&self) -> Provenance {
        let (is_private, outside) = match self {
            Self::Outside { source, .. } => (false, Some(source)),
            Self::ToolResult(result) => (result.private, result.outside.as_ref()),
            Self::Step(step) => (step.private, None),
            _ => (false, None),
        };
        let outside = outside.map(|source| Provenance::outside(source)).unwrap_or_default();
        if is_private { outside.joined(&Provenance::private()) } else { outside }
    }

    /// Whether a model wrote it, or it stands in for what one wrote.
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

    /// Whether requests to a model carry it.
    pub fn is_in_window(&self) -> bool {
        self.is_input() || self.is_reply() || matches!(self, Self::ToolResult(_))
    }

    /// Whether this is addressed to the agent, which reads it at its next step.
    pub fn is_input(&self) -> bool {
        matches!(
            self,
            Self::User { .. }
                | Self::Context { .. }
                | Self::Outside { .. }
                | Self::Thought { .. }
                | Self::RaisedHand
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub model: String,
    /// How many of the inputs before this entry arrived after the request had left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread: usize,
    /// With `usage`, this calibrates the estimate of the next request's tokens.
    #[serde(default)]
    pub request_bytes: usize,
    /// The request held private memory, so the reply may too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// How full the window was for this request, by our estimate.
    #[serde(default)]
    pub tokens: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub prompt_tokens: u32,
    pub completion_tokens: u32,
}

impl Step {
    /// The server's count, or else our estimate of the request alone.
    pub fn cost(&self) -> Usage {
        self.usage.unwrap_or(Usage { prompt_tokens: self.tokens, completion_tokens: 0 })
    }
}

impl Usage {
    pub fn with_total(self) -> Value {
        let total = self.prompt_tokens.saturating_add(self.completion_tokens);
        serde_json::json!({"prompt_tokens": self.prompt_tokens, "completion_tokens": self.completion_tokens, "total_tokens": total})
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens.saturating_add(more.prompt_tokens),
            completion_tokens: self.completion_tokens.saturating_add(more.completion_tokens),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    pub text: String,
    /// The field of the stream that carried it, which is where the provider wants it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The provider's own `reasoning_details`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_field_names, reason = "it lies flat in an entry, which has an `id` of its own")]
pub struct Call {
    pub call_id: String,
    pub name: String,
    /// As the model wrote them, so not always valid JSON.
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
            media: Vec::new(),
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
pub struct CallResult {
    pub call_id: String,
    pub name: String,
    pub output: String,
    pub is_error: bool,
    /// The images and recordings that came with the output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Part>,
    /// Where the output came from, if it is outside text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<String>,
    /// The call changed something, or may have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acted: bool,
    /// The output is private.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// The action in the trail that an undo of this call names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// These two are the gate's verdict, where the output is that and not the tool's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<ActionStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The conversation outgrew a window, so requests to a window of that size start at `from`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub from: String,
    pub window: u32,
    #[serde(flatten)]
    pub carryover: Carryover,
}

/// The agent chose to have requests start at `from`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    pub from: String,
    /// Tool results before this entry are left out too.
    pub drops_results: bool,
    #[serde(flatten)]
    pub carryover: Carryover,
}

/// What stands in for the entries that requests leave out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carryover {
    /// How many messages those hold.
    pub left_out: usize,
    pub summary: Option<String>,
    /// The person's orders and prohibitions, in their own words.
    pub standing: Vec<String>,
    /// Calls that changed something.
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

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
