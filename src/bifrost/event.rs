//! The events of a model's reply, which each dialect's stream is translated to.

use serde_json::Value;

use crate::base::protocol::{Object, Progress, Usage};

#[derive(Debug, PartialEq)]
pub enum Event {
    Text(String),
    Reasoning(String),
    /// The name of the field in which the reasoning comes.
    ReasoningField(&'static str),
    /// A whole block of the reply, or a fragment of one of `chat`'s reasoning details.
    Detail(Value),
    /// Fields of the message that we do not know.
    Fields(Object),
    Call(CallPart),
    /// The model has written this many more bytes of a call that will come whole.
    Pending(usize),
    Usage(Usage),
    Progress(Progress),
    /// The server's word for why the reply ended.
    Finish(String),
    /// The body of an error.
    Failure(String),
}

/// A tool call, or a fragment of one.
#[derive(Debug, Default, PartialEq)]
pub struct CallPart {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    /// A string continues the arguments, and an object is all of them.
    pub arguments: Value,
    /// Fields that we do not know.
    pub fields: Object,
}

/// Returns a JSON string's text. Anything else counts as empty.
pub fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Returns a JSON array's items. Anything else counts as empty.
pub fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns a token count. Anything else counts as 0.
pub fn count_of(value: &Value) -> u32 {
    value.as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// Returns the cost that a gateway adds to the usage: OpenRouter as a number, and the Bifrost gateway in parts.
pub fn cost_of(usage: &Value) -> Option<f64> {
    let charged = usage["cost"].as_f64().or(usage["cost"]["total_cost"].as_f64())?;
    // With the user's own provider key, OpenRouter charges only a fee, and the provider the rest.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    Some(charged + upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0)).filter(|cost| *cost >= 0.0)
}
