//! One call in a rule, and how it is written in the rule's file.

use serde_json::{Value, json};

use crate::action::atmosphere;
use crate::base::text;

const MAX_CALLS: usize = 10;

/// A call of a surface's method, or a change of the atmosphere.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    pub arguments: Value,
}

impl Call {
    pub fn atmosphere(name: &str) -> Self {
        Self { method: atmosphere::SET.into(), arguments: json!({"name": name}) }
    }

    pub fn theme(&self) -> Option<&str> {
        (self.method == atmosphere::SET).then(|| self.arguments["name"].as_str().unwrap_or_default())
    }
}

/// Parses a rule's calls. Each line is a method followed by its arguments as JSON.
pub fn parse(text: &str) -> Result<Vec<Call>, String> {
    let lines = text.lines().map(|line| line.trim().trim_start_matches("- ").trim());
    let call = |line: &str| {
        let (method, json) = line.split_at(line.find([' ', '\t', '{']).unwrap_or(line.len()));
        let arguments = serde_json::from_str(if json.is_empty() { "{}" } else { json }).ok();
        let arguments =
            arguments.filter(|it: &Value| it.is_object() && method.contains('.')).ok_or_else(|| {
                format!(
                    "{:?} is not a call. Write one a line, as in: screen.brightness {{\"percent\": 30}}",
                    text::headline(line, 60)
                )
            })?;
        Ok(Call { method: method.to_owned(), arguments })
    };
    let calls = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '`'])).map(call);
    let calls = calls.collect::<Result<Vec<_>, String>>()?;
    (1..=MAX_CALLS)
        .contains(&calls.len())
        .then_some(calls)
        .ok_or(format!("a rule makes 1 to {MAX_CALLS} calls"))
}
