//! What a provider's state must show for a call to count as done.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const USUAL_WAIT: f64 = 0.5;
const LONGEST_WAIT: f64 = 10.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    /// A JSON pointer into the state.
    #[serde(default)]
    at: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    contains: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lacks: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    equals: Option<Value>,
    /// Seconds that the effect may take to show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    within: Option<f64>,
}

impl Expect {
    /// What the state is compared with, or what is wrong with the declaration.
    pub fn operand(&self) -> Result<&Value, String> {
        match (&self.contains, &self.lacks, &self.equals) {
            _ if !self.at.is_empty() && !self.at.starts_with('/') => {
                Err("expect: at must start with /".into())
            }
            _ if self.within.is_some_and(|seconds| !(0.0..=LONGEST_WAIT).contains(&seconds)) => {
                Err(format!("expect: within must be from 0 to {LONGEST_WAIT} seconds"))
            }
            (Some(operand), None, None) | (None, Some(operand), None) | (None, None, Some(operand)) => {
                Ok(operand)
            }
            _ => Err("expect: give exactly one of contains, lacks and equals".into()),
        }
    }

    pub fn within(&self) -> Duration {
        Duration::try_from_secs_f64(self.within.unwrap_or(USUAL_WAIT)).unwrap_or_default()
    }

    /// A place that the state does not have meets nothing, not even `lacks`.
    pub fn is_met(&self, state: &Value, arguments: &Value) -> bool {
        let (Some(found), Ok(operand)) = (state.pointer(&self.at), self.operand()) else { return false };
        let argument = operand.as_str().and_then(|text| arguments.get(text.strip_prefix('$')?));
        let operand = argument.unwrap_or(operand);
        match (&self.contains, &self.lacks) {
            (Some(_), _) => contains(found, operand) == Some(true),
            (_, Some(_)) => contains(found, operand) == Some(false),
            _ => same(found, operand),
        }
    }
}

fn contains(whole: &Value, part: &Value) -> Option<bool> {
    match whole {
        Value::Array(items) => Some(items.iter().any(|item| same(item, part))),
        Value::Object(fields) => Some(fields.contains_key(part.as_str()?)),
        Value::String(text) => Some(text.contains(part.as_str()?)),
        _ => None,
    }
}

/// 1 and 1.0 are the same.
fn same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9)
}
