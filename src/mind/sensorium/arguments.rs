//! The arguments of a tool call, validated against the tool's parameters.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::RegisteredTool;
use crate::action::authority::ActionSpec;
use crate::base::parameter::{self, Bounds, Parameter};
use crate::base::protocol::{Access, Effect, Object};

/// Groups of command names that models use interchangeably. No tool offers two from the same group.
const SYNONYMS: &[&[&str]] = &[
    &["add", "append", "remind", "create", "new", "save", "remember"],
    &["cancel", "drop"],
    &["done", "complete", "finish"],
    &["list", "ls"],
    &["search", "find", "recall"],
];

/// Returns the parameter that chooses among a tool's commands. The policy names each as `tool.command`.
pub fn commands(names: &[&str]) -> Parameter {
    Parameter::choice("command", names).synonyms(SYNONYMS).required()
}

pub struct Arguments {
    tool: &'static RegisteredTool,
    values: Object,
    is_invalid: AtomicBool,
}

impl Arguments {
    pub(super) fn parse(tool: &'static RegisteredTool, json: &str) -> Result<Self, String> {
        let values = serde_json::from_str(if json.trim().is_empty() { "{}" } else { json })
            .map_err(|error| format!("the arguments are not a JSON object ({error})"))
            .and_then(|given: Object| {
                parameter::validate(&tool.info.parameters, &given.into(), Bounds::Checked)
            });
        match values {
            Ok(values) => Ok(Self { tool, values, is_invalid: false.into() }),
            Err(fault) => Err(format!("{fault}. {}", tool.info.usage())),
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    /// Returns a text argument, or an error for the model if it is missing.
    pub fn need(&self, name: &str) -> Result<&str, String> {
        self.text(name).ok_or_else(|| self.reject(format!("{name} is missing. {}", self.tool.info.usage())))
    }

    /// Marks the call as one that the model should correct and send again, and returns `message`.
    pub fn reject(&self, message: String) -> String {
        self.is_invalid.store(true, Ordering::Relaxed);
        message
    }

    pub(super) fn is_invalid(&self) -> bool {
        self.is_invalid.load(Ordering::Relaxed)
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.values.get(name)?.as_u64()?.try_into().ok()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.values.get(name) == Some(&Value::Bool(true))
    }

    pub fn object(&self, name: &str) -> Value {
        self.values.get(name).cloned().unwrap_or_else(|| json!({}))
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.values.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// Returns a list of texts, or an error for the model.
    pub fn texts(&self, name: &str) -> Result<Vec<String>, String> {
        const MAX_TEXTS: usize = 16;
        let texts: Option<Vec<_>> = self.list(name).iter().map(|it| it.as_str().map(str::to_owned)).collect();
        texts
            .filter(|all| all.len() <= MAX_TEXTS)
            .ok_or_else(|| self.reject(format!("{name} takes a list of up to {MAX_TEXTS} texts.")))
    }

    /// Returns the call's name in the policy and the trail, such as `bash` or `memory.write`.
    pub fn method(&self) -> String {
        let info = &self.tool.info;
        match self.text("command").filter(|_| !info.commands().is_empty()) {
            Some(command) => format!("{}.{command}", info.name),
            None => info.name.to_owned(),
        }
    }

    /// Returns an action spec whose summary is just the method and its arguments.
    pub fn spec(&self, effect: Effect) -> ActionSpec {
        ActionSpec::new(effect, format!("{} {}", self.method(), self.to_json()))
    }

    pub fn scope(&self, effect: Effect) -> Access {
        self.tool.tool.needs(effect)
    }

    pub fn to_json(&self) -> Value {
        self.values.clone().into()
    }
}
