//! A provider's declaration of what its methods take and do. `docs/surfaces.md` describes it.

use std::collections::BTreeMap;
use std::ops::Not;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::expect::Expect;
use super::inverse::{Reference, Undo};
use super::phrase::Phrase;
use crate::base::parameter::{Parameter, Type};
use crate::base::protocol::{Effect, Error, Result};

const MAX_BYTES: usize = 64 * 1024;
/// How long a provider has to answer, unless the method sets its own timeout.
pub const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SECONDS: u64 = 30;
const MAX_PHRASES: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub surface: String,
    #[serde(default)]
    pub summary: String,
    pub methods: BTreeMap<String, Method>,
    /// Whether the surface's results and state contain untrusted text.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub outside_text: bool,
    /// Whether the state is used only to confirm effects, and is never shown.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub private_state: bool,
    // The remaining fields apply only to command surfaces, and are not sent to clients.
    #[serde(default, skip_serializing)]
    pub state: Vec<Reading>,
    #[serde(default, skip_serializing)]
    pub output: Format,
    #[serde(default, skip_serializing)]
    pub unavailable: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Method {
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    /// The words with which a person can call the method without a model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phrases: Vec<Phrase>,
    pub effect: Effect,
    #[serde(default)]
    pub when_locked: WhenLocked,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
    /// The timeout in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
    /// Whether the method is disruptive only because it discloses something, and so has no effect to confirm.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub only_reads: bool,
    #[serde(default, skip_serializing)]
    pub run: Vec<String>,
    #[serde(default, skip_serializing)]
    pub stdin: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhenLocked {
    #[default]
    Refuse,
    Allow,
}

/// How the methods' output is read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    /// JSON output. An object with `ok` is a reply envelope, as over D-Bus. Any other JSON is the result.
    Json,
}

/// A command that prints the state, or a part of it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    pub run: Vec<String>,
    /// A regex whose named groups become the state's fields. Without it, the output is parsed as JSON.
    pub pattern: Option<String>,
}

impl Manifest {
    /// Disables the lock and app checks, for a remote device whose lock and apps are unknown here.
    pub fn leave_checks_to_provider(&mut self) {
        for method in self.methods.values_mut() {
            method.when_locked = WhenLocked::Allow;
            for parameter in method.parameters.iter_mut().filter(|it| it.kind == Type::App) {
                parameter.kind = Type::String;
            }
        }
    }

    pub fn parse(json: &str) -> Result<Self> {
        let refuse = |fault: String| Error::InvalidArgument(format!("bad manifest: {fault}"));
        if json.len() > MAX_BYTES {
            return Err(refuse("it is over 64 KiB".into()));
        }
        let manifest: Self = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| refuse(error.to_string()))?;
        manifest.check().map_err(refuse)?;
        if !manifest.state.is_empty() || manifest.methods.values().any(|method| !method.run.is_empty()) {
            return Err(refuse("only a file in surfaces/ can name commands".into()));
        }
        Ok(manifest)
    }

    /// Checks the constraints that deserialization does not.
    pub fn check(&self) -> std::result::Result<(), String> {
        check_name(&self.surface).map_err(|fault| format!("surface: {fault}"))?;
        self.methods.iter().try_for_each(|(name, method)| {
            check_name(name)
                .and_then(|()| method.check(self))
                .map_err(|fault| format!("methods.{name}: {fault}"))
        })
    }

    /// Returns a usage line for each method.
    pub fn usage(&self) -> Vec<String> {
        let line = |(name, method): (&String, &Method)| {
            format!("{}.{name} {}: {}", self.surface, method.usage(), method.summary)
        };
        self.methods.iter().map(line).collect()
    }
}

impl Method {
    /// Formats the arguments as a JSON object, with a placeholder for each value.
    pub fn usage(&self) -> String {
        format!("{{{}}}", crate::base::text::list(self.parameters.iter().map(Parameter::usage)))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(TIMEOUT, Duration::from_secs)
    }

    fn check(&self, manifest: &Manifest) -> std::result::Result<(), String> {
        if self.timeout.is_some_and(|seconds| !(1..=MAX_SECONDS).contains(&seconds)) {
            return Err(format!("timeout must be from 1 to {MAX_SECONDS} seconds"));
        }
        if self.only_reads && (self.effect != Effect::Disruptive || self.expect.is_some()) {
            return Err("only_reads is for a disruptive method with nothing to expect".into());
        }
        for (index, parameter) in self.parameters.iter().enumerate() {
            let checked = check_name(&parameter.name).and_then(|()| parameter.check());
            checked.map_err(|fault| format!("parameter {}: {fault}", parameter.name))?;
            if self.parameters[..index].iter().any(|earlier| earlier.name == parameter.name) {
                return Err(format!("parameter {}: it is declared twice", parameter.name));
            }
        }
        if self.phrases.len() > MAX_PHRASES {
            return Err(format!("it may have at most {MAX_PHRASES} phrases"));
        }
        for phrase in &self.phrases {
            phrase
                .check(&self.parameters)
                .map_err(|fault| format!("phrase {:?}: {fault}", phrase.pattern()))?;
        }
        if let Some(expect) = &self.expect {
            self.check_expect(expect).map_err(|fault| format!("expect: {fault}"))?;
        }
        if let Some(undo) = &self.undo {
            self.check_undo(undo, manifest).map_err(|fault| format!("undo: {fault}"))?;
        }
        Ok(())
    }

    fn check_expect(&self, expect: &Expect) -> std::result::Result<(), String> {
        let operand = expect.operand()?.as_str().filter(|text| text.starts_with('$'));
        self.check_references(expect.at.split('/').chain(operand))
    }

    fn check_undo(&self, undo: &Undo, manifest: &Manifest) -> std::result::Result<(), String> {
        if manifest.private_state {
            return Err(
                "with private_state there can be none, since the trail would keep its arguments".into()
            );
        }
        let inverse = manifest
            .methods
            .get(&undo.method)
            .ok_or_else(|| format!("there is no method {:?}", undo.method))?;
        if let Some(extra) = undo.arguments.keys().find(|name| !inverse.takes(name)) {
            return Err(format!("{} has no parameter {extra}", undo.method));
        }
        if let Some(needed) =
            inverse.parameters.iter().find(|it| it.is_required() && !undo.arguments.contains_key(&it.name))
        {
            return Err(format!("{} needs the argument {}", undo.method, needed.name));
        }
        self.check_references(undo.unless_changed.iter().flat_map(|place| place.split('/')))?;
        undo.arguments.values().try_for_each(|value| match Reference::of(value) {
            Reference::Before(pointer) | Reference::Result(pointer) => {
                self.check_references(pointer.split('/'))
            }
            Reference::Argument(_) => self.check_references(value.as_str().into_iter()),
            Reference::Literal => Ok(()),
        })
    }

    fn check_references<'a>(&self, words: impl Iterator<Item = &'a str>) -> std::result::Result<(), String> {
        let unknown = words.filter_map(|word| word.strip_prefix('$')).find(|name| !self.takes(name));
        unknown.map_or(Ok(()), |name| Err(format!("${name} is not a parameter")))
    }

    fn takes(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.name == name)
    }
}

fn check_name(name: &str) -> std::result::Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || ['_', '-'].contains(&c));
    if is_plain && (1..=64).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("{name:?} must be 1 to 64 letters, digits, _ or -"))
}
