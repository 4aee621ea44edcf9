//! Parses `config.toml`. An error names the file, line and key, and does not keep the other keys from being read.

use std::path::Path;
use std::{fmt, io};

use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::fault::{Fault, MAX_FAULTS};
use super::small_file::read_small;
use super::syntax::{self, Removed};
use super::{Config, Error, known};
use crate::base::disk::{self, At};
use crate::base::text;

/// What could be read of a config file.
#[derive(Debug, Default)]
pub struct Parsed {
    pub config: Config,
    pub values: Values,
    pub faults: Vec<Fault>,
    pub warnings: Vec<String>,
    /// Whether the text names a `data_dir` anywhere, even where it could not be read.
    pub names_data_dir: bool,
}

/// The keys that were read, as they were written. They include secrets, so they are never shown.
#[derive(Clone, Default)]
pub struct Values(toml::Table);

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Values")
    }
}

/// Reads the config at `path`. It fails only if the errors cannot be narrowed down to tables.
pub fn read(path: &Path) -> Result<Parsed, Error> {
    Source { path, text: &text_of(path).map_err(|error| Error(error.to_string()))? }.parse()
}

/// Whether this text would be read as a config without an error or a warning.
pub fn is_valid(text: &str) -> bool {
    Source { path: Path::new(""), text }
        .parse()
        .is_ok_and(|it| it.faults.is_empty() && it.warnings.is_empty())
}

/// Returns `FILE:LINE` for the first line that has `text`, or else only the file.
pub fn location_of(path: &Path, text: &str) -> String {
    let source = Source { path, text: &text_of(path).unwrap_or_default() };
    source.text.find(text).map_or_else(|| path.display().to_string(), |offset| source.location(offset))
}

impl Parsed {
    /// Gives each table with a new error its `old` values back. A table with an error in a limit is left strict
    /// instead, since the old limit may be the very thing that was to change.
    pub fn keep_old_tables(&mut self, old: &Values, old_faults: &[Fault]) {
        let (mut values, mut faults) = (self.values.clone(), self.faults.clone());
        for fault in &mut faults {
            let table = fault.table();
            let is_strict = self.faults.iter().any(|it| it.affects(table) && it.is_in_limit());
            let was_sound = old_faults.iter().all(|it| !it.affects(table));
            fault.has_old_values = !is_strict && was_sound && values.copy(old, table).is_some();
        }
        if let Ok(config) = Config::deserialize(values.0.clone()) {
            (self.config, self.values, self.faults) = (config, values, faults);
        }
    }

    /// Adds a fault. If it is a table's, and an earlier one is within that table, the earlier one is taken to be its
    /// cause, as a wrong value is of a missing key.
    fn add(&mut self, fault: Fault) {
        match self.faults.iter_mut().find(|earlier| earlier.key.starts_with(&fault.key)) {
            Some(cause) => cause.key = fault.key,
            None => self.faults.push(fault),
        }
    }
}

impl Values {
    fn has(&self, key: &[String]) -> bool {
        let Some((first, rest)) = key.split_first() else { return false };
        self.0
            .get(first)
            .and_then(|table| rest.iter().try_fold(table, |table, name| table.get(name)))
            .is_some()
    }

    /// Takes a table from `other`, if that has it.
    fn copy(&mut self, other: &Self, table: &[String]) -> Option<()> {
        let (name, groups) = table.split_last()?;
        let (mut from, mut to) = (&other.0, &mut self.0);
        for group in groups {
            from = from.get(group)?.as_table()?;
            to = to.entry(group).or_insert_with(|| toml::Table::new().into()).as_table_mut()?;
        }
        to.insert(name.clone(), from.get(name)?.clone());
        Some(())
    }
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
    fn parse(&self) -> Result<Parsed, Error> {
        let repaired;
        let (mut table, removed) = if let Ok(table) = DeTable::parse(self.text) {
            (table, Vec::new())
        } else {
            let tables = known::keys(&Config::default());
            let repair = syntax::repair(self.text, |word| known::spelt(word, &tables).is_some());
            let (text, removed) = repair.map_err(|error| self.syntax_error(&error))?;
            repaired = text;
            (DeTable::parse(&repaired).map_err(|error| self.syntax_error(&error))?, removed)
        };
        let mut parsed = Parsed { names_data_dir: self.text.contains("data_dir"), ..Parsed::default() };
        self.read_values(&mut table, &mut parsed)?;
        let known = known::keys(&parsed.config);
        for statement in &removed {
            self.add_syntax_error(statement, &known, &mut parsed)?;
        }
        self.validate_groups(table.get_ref(), &mut parsed);
        self.find_unknown_keys(table.get_ref(), &known, &[], &mut parsed);
        Ok(parsed)
    }

    /// Reads the config, and removes each key whose value is wrong from `table`.
    fn read_values(&self, table: &mut Spanned<DeTable<'_>>, parsed: &mut Parsed) -> Result<(), Error> {
        let mut errors = 0;
        parsed.config = loop {
            let error = match serde_path_to_error::deserialize(Deserializer::from(table.clone())) {
                Ok(config) => break config,
                Err(error) => error,
            };
            let names = error
                .path()
                .iter()
                .map_while(|it| if let Segment::Map { key } = it { Some(&**key) } else { None });
            let key: Vec<_> = names.collect();
            errors += 1;
            if errors > MAX_FAULTS || remove(table.get_mut(), &key).is_none() {
                return Err(self.value_error(&error));
            }
            parsed.add(Fault::new(&key, self.value_error(&error)));
        };
        parsed.values =
            Values(toml::Table::deserialize(Deserializer::from(table.clone())).unwrap_or_default());
        Ok(())
    }

    fn add_syntax_error(&self, removed: &Removed, known: &Value, parsed: &mut Parsed) -> Result<(), Error> {
        let error = self.syntax_error(&removed.error);
        match &known::recognise(&removed.key, known)[..] {
            // The table that is lost could be any.
            [] if removed.is_header => return Err(error),
            [] => match removed.key.last().and_then(|name| misplaced(name)) {
                Some(key) => parsed.faults.push(Fault::new(&key, error)),
                None => parsed.warnings.push(error.0),
            },
            key => parsed.faults.push(Fault::new(key, error)),
        }
        Ok(())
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

    /// Validates each `[group.NAME]` table, for errors that deserialization does not catch.
    fn validate_groups(&self, table: &DeTable<'_>, parsed: &mut Parsed) {
        for group in ["providers", "mcp", "calendars"] {
            let members = table.get(group).and_then(|value| value.get_ref().as_table());
            for key in members.into_iter().flat_map(DeTable::keys) {
                let name = key.get_ref().as_ref();
                if let Some(problem) = find_problem(&parsed.config, group, name) {
                    let error =
                        Error(format!("{}: {group}.{name}: {problem}", self.location(key.span().start)));
                    parsed.add(Fault::new(&[group, name], error));
                }
            }
        }
    }

    /// An unknown key is a fault if it was meant to be a limit, which would otherwise be silently missing.
    fn find_unknown_keys(&self, table: &DeTable<'_>, known: &Value, path: &[&str], parsed: &mut Parsed) {
        for (key, value) in table {
            let name = key.get_ref().as_ref();
            match (known.get(name), value.get_ref()) {
                (Some(known), DeValue::Table(inner)) => {
                    self.find_unknown_keys(inner, known, &[path, &[name]].concat(), parsed);
                }
                (Some(_), _) => {}
                (None, value) => {
                    let prefix = [path, &[""]].concat().join(".");
                    let advice = known::advice(name, known, &prefix);
                    let location = self.location(key.span().start);
                    let error = Error(format!("{location}: unknown key {prefix}{name}; {advice}"));
                    let fault = meant(path, name, value, known)
                        .filter(|key| key.len() == 1 || !parsed.values.has(key))
                        .map(|key| Fault::new(&key, error.clone()));
                    match fault.filter(Fault::is_in_limit) {
                        Some(fault) => parsed.faults.push(fault),
                        None => parsed.warnings.push(error.0),
                    }
                }
            }
        }
    }
}

fn find_problem(config: &Config, group: &str, name: &str) -> Option<&'static str> {
    match group {
        "providers" => config.providers.get(name)?.find_problem(name),
        "mcp" => config.mcp.get(name)?.find_problem(name),
        _ => config.calendars.get(name)?.find_problem(name),
    }
}

fn remove(table: &mut DeTable<'_>, key: &[&str]) -> Option<()> {
    let (name, rest) = key.split_first()?;
    match table.get_mut(*name)?.get_mut() {
        DeValue::Table(inner) if !rest.is_empty() => remove(inner, rest),
        _ => table.remove(*name).map(drop),
    }
}

/// Returns the key that an unknown one in the table `path` was surely meant to be.
fn meant(path: &[&str], name: &str, value: &DeValue<'_>, siblings: &Value) -> Option<Vec<String>> {
    let misspelt = known::spelt(name, siblings)
        .map(|key| path.iter().chain([&key]).map(|it| (*it).to_owned()).collect());
    // A rule is in another table if the policy's header is missing.
    let is_rule = matches!(value.as_str(), Some("ask" | "deny"));
    misspelt.or_else(|| misplaced(name)).or_else(|| is_rule.then(|| vec!["policy".to_owned()]))
}

/// Returns the whole key if just one table has this name.
fn misplaced(name: &str) -> Option<Vec<String>> {
    let [table] = <[String; 1]>::try_from(known::tables_with(name)).ok()?;
    Some(vec![table, name.to_owned()])
}
