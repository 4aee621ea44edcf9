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
    Itself,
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
pub struct Left {
    expectations: Vec<Expect>,
    arguments: Value,
}

impl<'a> Reference<'a> {
    pub fn of(value: &'a Value) -> Self {
        let Some(name) = value.as_str().and_then(|text| text.strip_prefix('$')) else { return Self::Itself };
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
    pub fn resolve(&self, seen: &ObservedCall<'_>) -> Option<(Value, Left)> {
        let at = |state, pointer| {
            expect::find(state, pointer, seen.arguments).ok().filter(|it| !it.is_null()).cloned()
        };
        let places: Vec<_> = self
            .arguments
            .values()
            .map(Reference::of)
            .filter_map(|reference| match reference {
                Reference::Before(pointer) => Some(pointer),
                _ => None,
            })
            .collect();
        let are_places_unmoved = places.iter().all(|place| at(seen.before, place) == at(seen.after, place));
        let was_so_already =
            seen.expect.map_or(!places.is_empty(), |it| it.is_met(seen.before, seen.arguments));
        if was_so_already && are_places_unmoved {
            return None;
        }
        let arguments = self.arguments.iter().map(|(name, value)| {
            let value = match Reference::of(value) {
                Reference::Before(pointer) => at(seen.before, pointer),
                Reference::Result(pointer) => at(seen.result, pointer),
                Reference::Argument(name) => seen.arguments.get(name).cloned(),
                Reference::Itself => Some(value.clone()),
            };
            Some((name.clone(), value?))
        });
        let as_left = |place| Some(Expect::equal(place, at(seen.after, place)?));
        let as_left_all = places.iter().copied().map(as_left).collect::<Option<Vec<_>>>();
        // If no effect was seen, it may still come, so expect it.
        // If a different one was seen, expect that instead.
        let mut expectations = match seen.expect {
            Some(it)
                if it.is_met(seen.after, seen.arguments) || are_places_unmoved || as_left_all.is_none() =>
            {
                vec![it.clone()]
            }
            _ => as_left_all?,
        };
        expectations
            .extend(self.unless_changed.iter().map(|place| as_left(place)).collect::<Option<Vec<_>>>()?);
        Some((
            arguments.collect::<Option<Object>>()?.into(),
            Left { expectations, arguments: seen.arguments.clone() },
        ))
    }
}

impl Left {
    pub fn place(&self) -> String {
        self.expectations
            .first()
            .map_or_else(|| self.arguments.to_string(), |expect| expect.subject(&self.arguments))
    }

    pub fn still_holds(&self, state: &Value) -> bool {
        self.expectations.iter().all(|expect| expect.is_met(state, &self.arguments))
    }
}
