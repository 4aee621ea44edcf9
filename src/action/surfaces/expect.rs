//! What a provider's state must show for a call to count as done.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const DEFAULT_WAIT: f64 = 0.5;
const MAX_WAIT: f64 = 10.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    /// A pointer into the state, in the syntax of `find`.
    #[serde(default)]
    pub at: String,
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

pub enum Missing {
    /// The state does not have the shape that the pointer expects.
    Place,
    /// The list or object exists, but lacks the item that an argument names.
    Item,
}

impl Expect {
    pub fn equal(at: &str, value: Value) -> Self {
        Self { at: at.to_owned(), equals: Some(value), ..Self::default() }
    }

    /// Validates the expectation, and returns the value that the state is compared with.
    pub fn operand(&self) -> Result<&Value, String> {
        if !self.at.is_empty() && !self.at.starts_with('/') {
            return Err("at must start with /".into());
        }
        if self.within.is_some_and(|seconds| !(0.0..=MAX_WAIT).contains(&seconds)) {
            return Err(format!("within must be from 0 to {MAX_WAIT} seconds"));
        }
        match (&self.contains, &self.lacks, &self.equals) {
            (Some(operand), None, None) | (None, Some(operand), None) | (None, None, Some(operand)) => {
                Ok(operand)
            }
            _ => Err("give exactly one of contains, lacks and equals".into()),
        }
    }

    pub fn within(&self) -> Duration {
        Duration::try_from_secs_f64(self.within.unwrap_or(DEFAULT_WAIT)).unwrap_or_default()
    }

    /// Returns a key for what the expectation checks: the pointer, plus the item for `contains` and `lacks`.
    pub fn subject(&self, arguments: &Value) -> String {
        let item = self.contains.as_ref().or(self.lacks.as_ref());
        let steps = self.at.split('/').map(Value::from).chain(item.cloned());
        steps.map(|step| resolve(&step, arguments).clone()).collect::<Value>().to_string()
    }

    /// Whether the state meets the expectation. A state of the wrong shape meets nothing, not even `lacks`.
    pub fn is_met(&self, state: &Value, arguments: &Value) -> bool {
        let Ok(operand) = self.operand() else { return false };
        let operand = resolve(operand, arguments);
        let found = match find(state, &self.at, arguments) {
            Ok(found) => found,
            Err(Missing::Item) => return self.lacks.is_some(),
            Err(Missing::Place) => return false,
        };
        if self.contains.is_some() {
            contains(found, operand) == Some(true)
        } else if self.lacks.is_some() {
            contains(found, operand) == Some(false)
        } else {
            same(found, operand)
        }
    }
}

/// Follows a JSON pointer.
/// A `$name` segment selects the field, or the list item with the `id`, that the argument `name` holds.
pub fn find<'a>(state: &'a Value, pointer: &str, arguments: &Value) -> Result<&'a Value, Missing> {
    pointer.split('/').skip(1).try_fold(state, |here, step| {
        match (step.strip_prefix('$').map(|name| &arguments[name]), here) {
            (None, _) => here.pointer(&format!("/{step}")).ok_or(Missing::Place),
            (Some(id), Value::Array(items)) => {
                items.iter().find(|item| same(&item["id"], id)).ok_or(Missing::Item)
            }
            (Some(Value::String(name)), Value::Object(fields)) => fields.get(name).ok_or(Missing::Item),
            _ => Err(Missing::Place),
        }
    })
}

fn resolve<'a>(value: &'a Value, arguments: &'a Value) -> &'a Value {
    value.as_str().and_then(|text| arguments.get(text.strip_prefix('$')?)).unwrap_or(value)
}

fn contains(whole: &Value, part: &Value) -> Option<bool> {
    match whole {
        Value::Array(items) => Some(items.iter().any(|item| same(item, part))),
        Value::Object(fields) => Some(fields.contains_key(part.as_str()?)),
        Value::String(text) => Some(text.contains(part.as_str()?)),
        _ => None,
    }
}

/// Compares two values, treating 1 and 1.0 as equal.
fn same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9)
}
