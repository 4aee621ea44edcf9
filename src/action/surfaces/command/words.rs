//! Substitutes arguments into a fixed command line. A word is never split, and never turns into an option.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::base::parameter::Parameter;

/// `$name` as a whole word, or `${name}` inside one.
#[expect(clippy::unwrap_used)]
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\$([A-Za-z_][[:word:]-]*)$|\$\{([A-Za-z_][[:word:]-]*)\}").unwrap());

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "ksh", "zsh", "fish"];

pub fn check(run: &[String], stdin: Option<&str>, parameters: &[Parameter]) -> Result<(), String> {
    let is_parameter = |name: &str| parameters.iter().any(|parameter| parameter.name == name);
    let has_argument = |word: &str| names(word).any(is_parameter);
    let program = run.first().ok_or("run is missing: give the program and its arguments as a list")?;
    if has_argument(program) {
        return Err("run: the program cannot come from an argument".into());
    }
    let is_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
    let shell = run.iter().position(is_shell);
    let script = shell.and_then(|shell| script(&run[shell + 1..]));
    if script.or(stdin.filter(|_| shell.is_some())).is_some_and(has_argument) {
        return Err(
            "run: an argument would be run as a shell's script; pass it after the script, and use \"$1\""
                .into(),
        );
    }
    for word in run.iter().map(String::as_str).chain(stdin).filter(|word| Some(*word) != script) {
        if let Some(name) = names(word).find(|name| !is_parameter(name)) {
            return Err(format!("run: ${name} is not a parameter"));
        }
        let is_bare = |name: &&str| names(word).next().is_none() && word.contains(&format!("${name}"));
        if let Some(name) = parameters.iter().map(|parameter| parameter.name.as_str()).find(is_bare) {
            return Err(format!("run: inside a word, write ${{{name}}} for ${name}"));
        }
    }
    Ok(())
}

/// Returns a shell's script: the first non-option argument after `-c`, or else the script's file name.
fn script(words: &[String]) -> Option<&str> {
    let takes_script = |word: &String| {
        word == "--command" || (word.starts_with('-') && !word.starts_with("--") && word.contains('c'))
    };
    let rest = &words[words.iter().position(takes_script).unwrap_or(0)..];
    rest.iter().find(|word| !word.starts_with('-')).map(String::as_str)
}

pub fn fill(run: &[String], arguments: &Value) -> Result<Vec<String>, String> {
    let options_end = run.iter().position(|word| word == "--").unwrap_or(run.len());
    let fill = |(index, word): (usize, &String)| match substitute(word, arguments) {
        filled if index < options_end && filled.starts_with('-') && !word.starts_with('-') => {
            Err(format!("{} would be taken for an option", crate::base::text::headline(&filled, 60)))
        }
        filled => Ok(filled),
    };
    run.iter().enumerate().map(fill).collect()
}

/// Replaces the placeholders in one pass, so that a `$` inside an argument is not expanded.
pub fn substitute(word: &str, arguments: &Value) -> String {
    let value = |found: &Captures<'_>| match arguments.get(name(found)) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => found[0].to_owned(),
    };
    PLACEHOLDER.replace_all(word, value).into_owned()
}

fn names(word: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.captures_iter(word).map(|found| name(&found))
}

fn name<'a>(found: &Captures<'a>) -> &'a str {
    found.get(1).or(found.get(2)).map(|name| name.as_str()).unwrap_or_default()
}
