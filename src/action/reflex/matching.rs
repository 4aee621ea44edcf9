//! Matches a message against the built-in phrases and those of the manifests.

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::action::atmosphere;
use crate::action::call::Call;
use crate::action::schedule::{in_digits, is_span};
use crate::action::surfaces::Manifest;
use crate::action::surfaces::apps::Apps;
use crate::action::surfaces::phrase::{Said, Slots};
use crate::base::config::Environment;
use crate::base::parameter::{self, Bounds, Parameter, Type};
use crate::base::protocol::{Object, ReflexInfo};

const TIMERS: [&str; 2] = ["[set|start] [a|the] timer [for|to] $length", "[set|start] [a|an] $length timer"];
const SCHEMES: [(&str, &str); 2] = [
    ("[switch to|turn on|enable|use] [the] dark (theme|mode) [on]", "dark"),
    ("[switch to|turn on|enable|use] [the] light (theme|mode) [on]", "light"),
];

/// What a message stands for.
#[derive(Debug, PartialEq)]
pub enum Reflex {
    Call(Call),
    /// A timer for this length of time.
    Timer(String),
    AcceptOffer,
}

/// Returns `None` unless the message has exactly one meaning.
pub async fn find(said: &Said, manifests: &[Manifest], environment: &Environment) -> Option<Reflex> {
    let mut found = Vec::from_iter(timer(said));
    let schemes = SCHEMES.iter().filter(|(pattern, _)| !said.matches(pattern).is_empty());
    found.extend(schemes.map(|(_, name)| Reflex::Call(Call::atmosphere(name))));
    let apps = OnceCell::new();
    for manifest in manifests {
        for (name, method) in &manifest.methods {
            for phrase in &method.phrases {
                for slots in said.matches(phrase.pattern()) {
                    let has_app = method.parameters.iter().any(|it| it.kind == Type::App);
                    let apps =
                        if has_app { Some(apps.get_or_init(|| Apps::read(environment)).await) } else { None };
                    let call = |arguments| Call { method: format!("{}.{name}", manifest.surface), arguments };
                    found.extend(
                        fill(phrase.arguments(), slots, &method.parameters, apps).map(call).map(Reflex::Call),
                    );
                }
            }
        }
    }
    found.dedup();
    found.pop().filter(|_| found.is_empty())
}

pub fn list(manifests: &[Manifest]) -> Vec<ReflexInfo> {
    let info = |phrase: &str, method: String, arguments: Value| ReflexInfo {
        phrase: phrase.to_owned(),
        method,
        arguments: arguments.to_string(),
        is_own: false,
    };
    let mut all =
        Vec::from(TIMERS.map(|phrase| info(phrase, "schedule.remind".into(), Object::new().into())));
    all.extend(
        SCHEMES.map(|(phrase, name)| info(phrase, atmosphere::SET.into(), Call::atmosphere(name).arguments)),
    );
    for manifest in manifests {
        for (name, method) in &manifest.methods {
            let name = || format!("{}.{name}", manifest.surface);
            all.extend(
                method.phrases.iter().map(|phrase| info(phrase.pattern(), name(), phrase.arguments().into())),
            );
        }
    }
    all
}

fn timer(said: &Said) -> Option<Reflex> {
    // "A 5-minute timer" has its length in one word.
    let length = |slots: Slots| {
        Some(in_digits(&slots.first()?.1.replace("-m", " m").replace("-h", " h").replace("-se", " se")))
    };
    let lengths = TIMERS.iter().flat_map(|pattern| said.matches(pattern)).filter_map(length);
    // In "set a 5 minute timer", the article is not a part of the length. "A second timer" is another timer.
    let length = lengths.filter(|length| is_span(length) && length != "a second").min_by_key(String::len)?;
    let is_plural = matches!(length.split(' ').collect::<Vec<_>>()[..], [count, "second" | "minute" | "hour"] if count.parse::<f64>().is_ok_and(|count| count > 1.0));
    Some(Reflex::Timer(if is_plural { length + "s" } else { length }))
}

/// Returns the arguments of the call, or `None` if some words do not fit their parameter.
fn fill(mut arguments: Object, slots: Slots, parameters: &[Parameter], apps: Option<&Apps>) -> Option<Value> {
    for (name, words) in slots {
        let value = match parameters.iter().find(|it| it.name == name)?.kind {
            Type::Integer | Type::Number => number(&words)?.into(),
            Type::App => apps?.resolve_strictly(&words)?.into(),
            Type::Choice => words.to_lowercase().into(),
            _ => words.into(),
        };
        arguments.insert(name, value);
    }
    parameter::validate(parameters, &arguments.into(), Bounds::Checked).ok().map(Value::Object)
}

fn number(words: &str) -> Option<serde_json::Number> {
    match &*in_digits(words) {
        "hundred" | "a hundred" | "1 hundred" => Some(100.into()),
        "zero" => Some(0.into()),
        digits => digits.parse().ok(),
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/reflexes.rs"]
mod fuzz;
