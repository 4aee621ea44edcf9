//! A provider's declaration of what its methods take and do. `docs/surfaces.md` describes it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::expect::Expect;
use super::parameter::Parameter;
use crate::protocol::{Effect, Error, Object, Result};

const MAX_BYTES: usize = 64 * 1024;
/// How long a provider has to answer, unless its method says otherwise.
pub const TIMEOUT: Duration = Duration::from_secs(5);
const MOST_SECONDS: u64 = 30;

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
    /// In seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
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
        manifest.check().map_err(refuse)?;
        Ok(manifest)
    }

    /// Finds what the types alone let through.
    pub fn check(&self) -> std::result::Result<(), String> {
        check_name(&self.surface).map_err(|fault| format!("surface: {fault}"))?;
        self.methods.iter().try_for_each(|(name, method)| {
            check_name(name)
                .and_then(|()| method.check(self))
                .map_err(|fault| format!("methods.{name}: {fault}"))
        })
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

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(TIMEOUT, Duration::from_secs)
    }

    fn check(&self, manifest: &Manifest) -> std::result::Result<(), String> {
        if self.timeout.is_some_and(|seconds| !(1..=MOST_SECONDS).contains(&seconds)) {
            return Err(format!("timeout must be from 1 to {MOST_SECONDS} seconds"));
        }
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
