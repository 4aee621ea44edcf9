//! Derives the call that undoes a surface call, from the method's `undo` and the states before and after.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::expect::{self, Expect};
use crate::base::protocol::Object;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    pub method: String,
    #[serde(default)]
    pub arguments: Object,
    /// Pointers into the state whose values must also be unchanged since the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unless_changed: Vec<String>,
}

/// What a value of `Undo::arguments` stands for.
pub enum Reference<'a> {
    Before(&'a str),
    Result(&'a str),
    Argument(&'a str),
    Literal,
}

/// One call's arguments and result, with the states before and after it.
pub struct ObservedCall<'a> {
    pub arguments: &'a Value,
    pub expect: Option<&'a Expect>,
    pub before: &'a Value,
    pub after: &'a Value,
    pub result: &'a Value,
}

/// The state that a call left, which must still hold for the call to be undone.
#[derive(Serialize, Deserialize)]
pub struct ExpectedState {
    expectations: Vec<Expect>,
    arguments: Value,
}

impl<'a> Reference<'a> {
    pub fn of(value: &'a Value) -> Self {
        let Some(name) = value.as_str().and_then(|text| text.strip_prefix('$')) else { return Self::Literal };
        match name.split_at(name.find('/').unwrap_or(name.len())) {
            ("before", pointer) => Self::Before(pointer),
            ("result", pointer) => Self::Result(pointer),
            _ => Self::Argument(name),
        }
    }
}

impl Undo {
    /// Returns the undo's arguments and precondition. Returns `None` if the old state is unknown or the call
    /// changed nothing: unpinning an app that was already pinned would not be an undo.
    pub fn resolve(&self, call: &ObservedCall<'_>) -> Option<(Value, ExpectedState)> {
        let pointers = self.restored_pointers();
        let is_unchanged = pointers
            .iter()
            .all(|pointer| call.value_at(call.before, pointer) == call.value_at(call.after, pointer));
        let was_already_met = match call.expect {
            Some(expect) => expect.is_met(call.before, call.arguments),
            None => !pointers.is_empty(),
        };
        if was_already_met && is_unchanged {
            return None;
        }

        let observed: Option<Vec<_>> = pointers.iter().map(|pointer| call.expect_as_after(pointer)).collect();
        // If no effect was seen, it may still come, so expect it.
        // If a different one was seen, expect that instead.
        let mut expectations = match call.expect {
            Some(expect)
                if expect.is_met(call.after, call.arguments) || is_unchanged || observed.is_none() =>
            {
                vec![expect.clone()]
            }
            _ => observed?,
        };
        for pointer in &self.unless_changed {
            expectations.push(call.expect_as_after(pointer)?);
        }
        Some((
            self.resolve_arguments(call)?,
            ExpectedState { expectations, arguments: call.arguments.clone() },
        ))
    }

    /// Returns the pointers of the `$before` arguments, which are the parts of the state that the undo
    /// restores.
    fn restored_pointers(&self) -> Vec<&str> {
        let references = self.arguments.values().map(Reference::of);
        references
            .filter_map(|reference| match reference {
                Reference::Before(pointer) => Some(pointer),
                _ => None,
            })
            .collect()
    }

    /// Returns `None` if an argument refers to a value that is missing.
    fn resolve_arguments(&self, call: &ObservedCall<'_>) -> Option<Value> {
        let mut arguments = Object::new();
        for (name, value) in &self.arguments {
            let resolved = match Reference::of(value) {
                Reference::Before(pointer) => call.value_at(call.before, pointer)?,
                Reference::Result(pointer) => call.value_at(call.result, pointer)?,
                Reference::Argument(argument) => call.arguments.get(argument)?.clone(),
                Reference::Literal => value.clone(),
            };
            arguments.insert(name.clone(), resolved);
        }
        Some(arguments.into())
    }
}

impl ObservedCall<'_> {
    /// Returns the value that `pointer` selects in `root`, unless it is missing or null.
    fn value_at(&self, root: &Value, pointer: &str) -> Option<Value> {
        expect::find(root, pointer, self.arguments).ok().filter(|value| !value.is_null()).cloned()
    }

    /// Returns the expectation that `pointer` still has the value that it had after the call.
    fn expect_as_after(&self, pointer: &str) -> Option<Expect> {
        Some(Expect::equal(pointer, self.value_at(self.after, pointer)?))
    }
}

impl ExpectedState {
    pub fn place(&self) -> String {
        self.expectations
            .first()
            .map_or_else(|| self.arguments.to_string(), |expect| expect.subject(&self.arguments))
    }

    pub fn still_holds(&self, state: &Value) -> bool {
        self.expectations.iter().all(|expect| expect.is_met(state, &self.arguments))
    }
}
