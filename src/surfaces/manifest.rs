//! A provider's declaration of what its methods take and do. `docs/surfaces.md` describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::expect::Expect;
use super::parameter::Parameter;
use crate::protocol::{Effect, Error, Object, Result};

const MAX_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub surface: String,
    #[serde(default)]
    pub summary: String,
    pub methods: BTreeMap<String, Method>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Method {
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    pub effect: Effect,
    #[serde(default)]
    pub when_locked: WhenLocked,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenLocked {
    #[default]
    Refuse,
    Allow,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    pub method: String,
    #[serde(default)]
    pub arguments: Object,
}

impl Manifest {
    pub fn parse(json: &str) -> Result<Self> {
        let refuse = |fault: String| Error::InvalidArgument(format!("bad manifest: {fault}"));
        if json.len() > MAX_BYTES {
            return Err(refuse("it is over 64 KiB".into()));
        }
        let manifest: Self = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| refuse(error.to_string()))?;
        check_name(&manifest.surface).map_err(|fault| refuse(format!("surface: {fault}")))?;
        for (name, method) in &manifest.methods {
            let checked = check_name(name).and_then(|()| method.check(&manifest));
            checked.map_err(|fault| refuse(format!("methods.{name}: {fault}")))?;
        }
        Ok(manifest)
    }

    /// How to call each method, a line each.
    pub fn usage(&self) -> Vec<String> {
        let line = |(name, method): (&String, &Method)| {
            format!("{}.{name} {}: {}", self.surface, method.usage(), method.summary)
        };
        self.methods.iter().map(line).collect()
    }
}

impl Method {
    /// The arguments as a JSON object, with a placeholder for each value.
    pub fn usage(&self) -> String {
        format!("{{{}}}", crate::text::list(self.parameters.iter().map(Parameter::usage)))
    }

    fn check(&self, manifest: &Manifest) -> std::result::Result<(), String> {
        self.parameters.iter().try_for_each(Parameter::check)?;
        if let Some(expect) = &self.expect {
            self.check_reference(expect.operand()?).map_err(|fault| format!("expect: {fault}"))?;
        }
        if let Some(undo) = &self.undo {
            if !manifest.methods.contains_key(&undo.method) {
                return Err(format!("undo: there is no method {:?}", undo.method));
            }
            let is_from_state =
                |value: &&Value| value.as_str().is_some_and(|text| text.starts_with("$before"));
            let mut values = undo.arguments.values().filter(|value| !is_from_state(value));
            values
                .try_for_each(|value| self.check_reference(value))
                .map_err(|fault| format!("undo: {fault}"))?;
        }
        Ok(())
    }

    fn check_reference(&self, value: &Value) -> std::result::Result<(), String> {
        match value.as_str().and_then(|text| text.strip_prefix('$')) {
            Some(name) if self.parameters.iter().all(|parameter| parameter.name != name) => {
                Err(format!("${name} is not a parameter"))
            }
            _ => Ok(()),
        }
    }
}

fn check_name(name: &str) -> std::result::Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || ['_', '-'].contains(&c));
    if is_plain && (1..=64).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("{name:?} must be 1 to 64 letters, digits, _ or -"))
}
