//! Parses a command's output into a result or a state.

use regex::Regex;
use regex_syntax::ast::ErrorKind;
use regex_syntax::ast::parse::ParserBuilder;
use serde_json::Value;

use crate::action::surfaces::manifest::{Format, Reading};
use crate::action::surfaces::provider::{self, ProviderError, Reply};
use crate::base::protocol::Object;
use crate::base::text;

const MAX_NESTING: u32 = 50;

impl Format {
    pub fn read(self, output: &str) -> Reply {
        if output.trim().is_empty() {
            return Ok(None);
        }
        match self {
            Self::Text => Ok(Some(output.strip_suffix('\n').unwrap_or(output).into())),
            Self::Json => match json(output)? {
                reply if reply["ok"].is_boolean() => provider::open_envelope(reply),
                result => Ok(Some(result)),
            },
        }
    }
}

impl Reading {
    pub fn check(&self) -> Result<(), String> {
        super::words::check(&self.run, None, &[])?;
        self.pattern.as_deref().map_or(Ok(()), check_pattern).map_err(|fault| format!("pattern: {fault}"))
    }

    pub fn read(&self, output: &str) -> Result<Value, ProviderError> {
        let Some(pattern) = self.pattern.as_deref().and_then(|pattern| Regex::new(pattern).ok()) else {
            return json(output);
        };
        let found = pattern
            .captures(output)
            .ok_or_else(|| ProviderError::Failed("the state's output does not fit its pattern".into()))?;
        let fields = pattern.capture_names().flatten().map(|group| {
            let name = group.rsplit_once("__");
            let text = found.name(group).map(|part| part.as_str());
            match name {
                Some((name, "flag")) => (name.to_owned(), text.is_some().into()),
                Some((name, "number")) => (name.to_owned(), text.map(number).into()),
                _ => (group.to_owned(), text.into()),
            }
        });
        Ok(fields.collect::<Object>().into())
    }
}

fn check_pattern(pattern: &str) -> Result<(), String> {
    // Run the parser first, since its error is one line, while `Regex::new` draws a diagram over several.
    ParserBuilder::new().nest_limit(MAX_NESTING).build().parse(pattern).map_err(|error| {
        match error.kind() {
            ErrorKind::NestLimitExceeded(_) => "it has too much nesting".to_owned(),
            other => other.to_string(),
        }
    })?;
    Regex::new(pattern).map(drop).map_err(|error| error.to_string())
}

/// Merges the readings' objects into one state. A single reading may have any shape.
pub fn merge(readings: Vec<Value>) -> Value {
    match <[Value; 1]>::try_from(readings) {
        Ok([only]) => only,
        Err(all) => all
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect(),
    }
}

fn number(text: &str) -> Value {
    text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<f64>().map(Value::from)).unwrap_or_default()
}

fn json(output: &str) -> Result<Value, ProviderError> {
    serde_json::from_str(output).map_err(|_| {
        ProviderError::Failed(format!("it printed no JSON, but: {}", text::headline(output, 200)))
    })
}
