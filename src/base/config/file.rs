//! Parses `config.toml`, with errors that name the file, line and key.

use std::io;
use std::path::Path;

use serde_json::Value;
use toml::de::{DeTable, DeValue, Deserializer};

use super::small_file::read_small;
use super::{Config, Error};
use crate::base::disk::{self, At};
use crate::base::text;

/// Reads the config at `path`, and returns it with its warnings.
pub fn read(path: &Path) -> Result<(Config, Vec<String>), Error> {
    Source { path, text: &text_of(path).map_err(|error| Error(error.to_string()))? }.parse()
}

/// Whether this text would be read as a config without an error or a warning.
pub fn is_valid(text: &str) -> bool {
    Source { path: Path::new(""), text }.parse().is_ok_and(|(_, warnings)| warnings.is_empty())
}

/// Reads another TOML file, with errors of the same form.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let source = Source { path, text: &text_of(path).map_err(|error| Error(error.to_string()))? };
    let table = DeTable::parse(source.text).map_err(|error| source.syntax_error(&error))?;
    serde_path_to_error::deserialize(Deserializer::from(table)).map_err(|error| source.value_error(&error))
}

/// Reads a file as normalised text. A missing file reads as empty.
pub(super) fn text_of(path: &Path) -> io::Result<String> {
    Ok(text::normalize(&disk::optional(read_small(path)).at(path)?.unwrap_or_default()))
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Source<'_> {
    fn parse(&self) -> Result<(Config, Vec<String>), Error> {
        let table = DeTable::parse(self.text).map_err(|error| self.syntax_error(&error))?;
        let config: Config = serde_path_to_error::deserialize(Deserializer::from(table.clone()))
            .map_err(|error| self.value_error(&error))?;
        self.validate_tables(table.get_ref(), "providers", |name| {
            config.providers.get(name)?.find_problem(name)
        })?;
        self.validate_tables(table.get_ref(), "mcp", |name| config.mcp.get(name)?.find_problem(name))?;
        self.validate_tables(table.get_ref(), "calendars", |name| {
            config.calendars.get(name)?.find_problem(name)
        })?;
        let mut warnings = Vec::new();
        self.find_unknown_keys(table.get_ref(), &known_keys(&config), "", &mut warnings);
        Ok((config, warnings))
    }

    /// Formats a byte offset as `FILE:LINE`.
    fn location(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}:{line}", self.path.display())
    }

    /// Builds an error that names the key but never quotes the line, which may hold a secret.
    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line_start =
            self.text[..self.text.floor_char_boundary(offset)].rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        // A pasted secret can end in `=` too, and must not be quoted as if it were a key's name.
        let is_key = |key: &&str| key.chars().all(|c| matches!(c, 'a'..='z' | '_' | '1'));
        let key =
            line.split_once('=').map(|(key, _)| key.trim()).filter(is_key).map(|key| format!("{key}: "));
        let hint = text::syntax_hint(line);
        Error(format!("{}: {}{}{hint}", self.location(offset), key.unwrap_or_default(), error.message()))
    }

    fn value_error(&self, error: &serde_path_to_error::Error<toml::de::Error>) -> Error {
        let location = self.location(error.inner().span().map_or(0, |span| span.start));
        let key = error.path().to_string();
        let message = error.inner().message().replace("a nonzero u32", "a whole number above zero");
        let mut message = message.replace("u32", "a whole number").replace("f64", "a number");
        if key.starts_with("policy.") {
            message.push_str(" (write a rule as \"dock.*\" = \"allow\", with its quotes)");
        }
        Error(format!("{location}: {key}: {message}"))
    }

    /// Validates each `[group.NAME]` table with `problem`, for errors that deserialization does not catch.
    fn validate_tables(
        &self,
        table: &DeTable<'_>,
        group: &str,
        problem: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<(), Error> {
        let members = table.get(group).and_then(|value| value.get_ref().as_table());
        for key in members.into_iter().flat_map(DeTable::keys) {
            let name = key.get_ref().as_ref();
            if let Some(problem) = problem(name) {
                return Err(Error(format!("{}: {group}.{name}: {problem}", self.location(key.span().start))));
            }
        }
        Ok(())
    }

    fn find_unknown_keys(
        &self,
        table: &DeTable<'_>,
        known: &Value,
        prefix: &str,
        warnings: &mut Vec<String>,
    ) {
        for (key, value) in table {
            let name = key.get_ref().as_ref();
            match (known.get(name), value.get_ref()) {
                (Some(known), DeValue::Table(inner)) => {
                    self.find_unknown_keys(inner, known, &format!("{prefix}{name}."), warnings);
                }
                (Some(_), _) => {}
                (None, _) => {
                    let hint = suggestion(name, known, prefix).map(|key| format!("; did you mean {key}?"));
                    let location = self.location(key.span().start);
                    warnings
                        .push(format!("{location}: unknown key {prefix}{name}{}", hint.unwrap_or_default()));
                }
            }
        }
    }
}

/// Returns the tree of valid keys. It is derived from the config types, so the two cannot drift apart.
fn known_keys(config: &Config) -> Value {
    let mut known = serde_json::to_value(config).unwrap_or_default();
    // The keys that choose models are valid only in `[bifrost]`.
    let providers = known["providers"].as_object_mut().into_iter().flat_map(|all| all.values_mut());
    for provider in providers.filter_map(Value::as_object_mut) {
        provider.retain(|key, _| !key.ends_with("_model") && key != "fallback_models");
    }
    known
}

/// Suggests a fix for an unknown key: the same name in another table, or else the closest name in this one.
fn suggestion(name: &str, siblings: &Value, prefix: &str) -> Option<String> {
    let tables = known_keys(&Config::default());
    if let Some((table, _)) = tables.as_object()?.iter().find(|(_, keys)| keys.get(name).is_some()) {
        return Some(format!("{table}.{name}"));
    }
    let nearest = text::nearest(name, siblings.as_object()?.keys().map(String::as_str))?;
    Some(format!("{prefix}{nearest}"))
}
