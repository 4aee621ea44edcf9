//! Narrows a small model's choices to those that fit the turn. The system prompt stays as it is, and so cached.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::ZonedDateTime;
use regex::Regex;
use serde_json::json;

use super::REGISTRY;
use crate::base::protocol::{Call, CallResult, Entry, Kind};
use crate::base::text;
use crate::bifrost::Action;

/// Words count as the same if they begin with this many equal letters, as "remind" and "reminders" do.
const STEM_LENGTH: usize = 6;
static FILE_NAME: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(^|\s)[\w~/-]+\.[a-z]{2,4}\b").ok());

/// Returns a note for the model that names the actions on the subject of `message`. An action's subject is the
/// last word of its name, such as `dock`. A message with several subjects gets no note, since that misleads.
pub fn suggest_actions(actions: &[Action], message: &str) -> Option<Kind> {
    let mut words = stems(message);
    words.extend(FILE_NAME.iter().filter(|pattern| pattern.is_match(message)).map(|_| "file".to_owned()));
    let subjects = actions.iter().filter_map(|action| action.spec.name.rsplit('_').next()).flat_map(stems);
    let mentioned: Vec<_> = subjects.collect::<BTreeSet<_>>().intersection(&words).cloned().collect();
    let [subject] = &mentioned[..] else { return None };
    let is_on_subject = |action: &&Action| {
        [&action.spec.name, &action.spec.description].iter().any(|it| stems(it).contains(subject))
    };
    let names = actions.iter().filter(is_on_subject).map(|action| format!("{:?}", action.spec.name));
    Some(Kind::context("step", format!("The action may be one of these: {}.", text::list(names))))
}

fn stems(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphabetic());
    words.map(|word| word.to_lowercase().trim_end_matches('s').chars().take(STEM_LENGTH).collect()).collect()
}

/// Holds each parameter that can find its values in `message` to those values.
fn limit_values(action: &mut Action, message: &str, now: &ZonedDateTime) {
    let mut shortcuts = REGISTRY.iter().flat_map(|tool| tool.tool.shortcuts());
    let Some(shortcut) = shortcuts.find(|shortcut| shortcut.name == action.spec.name) else { return };
    for field in shortcut.parameters {
        let values = field.find_values.map(|find| find(message, now)).unwrap_or_default();
        let schema = action.spec.parameters.pointer_mut(&format!("/properties/{}", field.name));
        if let Some(schema) = schema.filter(|_| !values.is_empty()) {
            *schema = json!({"description": schema["description"], "enum": values});
        }
    }
}

/// Offers only the actions that still fit after the calls in `turn`, with only the values that fit its message.
pub fn narrow_actions(actions: &mut [Action], turn: &[Entry], now: &ZonedDateTime) {
    let message = turn.iter().rev().find_map(|entry| match &entry.kind {
        Kind::User { text, .. } => Some(text.as_str()),
        _ => None,
    });
    for action in actions.iter_mut() {
        limit_values(action, message.unwrap_or_default(), now);
    }
    let since_message =
        turn.rsplit(|entry| matches!(entry.kind, Kind::User { .. })).next().unwrap_or_default();
    let mut calls = Vec::new();
    for entry in since_message {
        match &entry.kind {
            Kind::ToolCall(call) => calls.push(call),
            Kind::ToolResult(result)
                if let Some(call) = calls.iter().rfind(|it| it.call_id == result.call_id) =>
            {
                for action in actions.iter_mut() {
                    action.is_offered &= still_fits(action, call, result);
                }
            }
            _ => {}
        }
    }
}

fn still_fits(action: &Action, call: &Call, result: &CallResult) -> bool {
    let is_whole_tool = action.spec.name == action.tool;
    if is_whole_tool {
        return true;
    }
    // After a refusal, a small model tries other arguments than the user gave, such as those of an example.
    if action.is_made_by(call) {
        return result.acted;
    }
    // Once it has looked something up, it would wander from one look-up to the next. A manual is no look-up,
    // since it is read in order to act.
    let is_look_up = !result.acted && !result.is_error && call.name != "skill";
    !is_look_up || action.tool == call.name
}
