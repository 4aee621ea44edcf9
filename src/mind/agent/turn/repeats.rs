//! Detects a model that keeps repeating the same tool call.

use serde_json::Value;

use crate::base::protocol::{Call, CallResult};

const STUCK_REMARK: &str = "You repeated the call that you had just made, with the same result. \
    Do something different, or answer in words.";

#[derive(Default)]
pub struct Repeats {
    last: Option<(Call, String)>,
    /// Whether the last two calls were identical and had identical results.
    is_stuck: bool,
}

impl Repeats {
    /// Whether to refuse `call`. A second identical call may be intended, as with "louder", but a third is
    /// refused if the first two had the same result.
    pub fn refuses(&self, call: &Call) -> bool {
        self.is_stuck && self.last.as_ref().is_some_and(|(last, _)| is_same(last, call))
    }

    /// Remembers a call, and adds a remark to its result if it repeats the previous one.
    pub fn note(&mut self, call: &Call, result: CallResult) -> CallResult {
        let previous = self.last.replace((call.clone(), result.output.clone()));
        let Some((_, previous_output)) = previous.filter(|(last, _)| is_same(last, call)) else {
            self.is_stuck = false;
            return result;
        };
        self.is_stuck = previous_output == result.output;
        let remark =
            if self.is_stuck { STUCK_REMARK } else { "You repeated the call that you had just made." };
        CallResult { output: format!("{}\n[{remark}]", result.output), ..result }
    }
}

fn is_same(a: &Call, b: &Call) -> bool {
    let arguments = |call: &Call| {
        serde_json::from_str::<Value>(&call.arguments).unwrap_or_else(|_| call.arguments.clone().into())
    };
    a.name == b.name && arguments(a) == arguments(b)
}
