//! The tools as a small model gets them: a few narrow actions, in which every parameter is required.

use std::collections::BTreeSet;

use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::{RegisteredTool, ToolSet, bandwidth};
use crate::action::surfaces::Manifest;
use crate::base::protocol::{Bandwidth, Object};
use crate::bifrost::{Action, ToolSpec};

/// One everyday use of a tool.
pub struct Shortcut {
    pub name: &'static str,
    pub summary: &'static str,
    /// The tool's command, or "" if it has none.
    pub command: &'static str,
    pub parameters: &'static [Field],
}

/// A text parameter of a shortcut.
pub struct Field {
    pub name: &'static str,
    hint: &'static str,
    /// A regular expression that the model is held to, or "".
    pattern: &'static str,
    /// If this finds any values in the user's message, the model must choose among them.
    pub(super) find_values: Option<FindValues>,
}

type FindValues = fn(&str, &ZonedDateTime) -> Vec<String>;

impl Field {
    /// Small models garble the workspace's path, so they give a file's bare name, or a path from `~`.
    pub const FILE: Self = Self::new("path", "the file's name").matching(r#"^(~/[^"\\]+|[^/"\\]+)$"#);

    pub const fn new(name: &'static str, hint: &'static str) -> Self {
        Self { name, hint, pattern: "", find_values: None }
    }

    pub const fn matching(self, pattern: &'static str) -> Self {
        Self { pattern, ..self }
    }

    pub const fn chosen_among(self, find_values: FindValues) -> Self {
        Self { find_values: Some(find_values), ..self }
    }

    fn schema(&self) -> (String, Value) {
        let keywords = [("type", "string"), ("description", self.hint), ("pattern", self.pattern)];
        (self.name.to_owned(), keywords.into_iter().filter(|(_, value)| !value.is_empty()).collect())
    }
}

/// Returns the actions of a tool set, and one for each method of `surfaces`. A tool that has no shortcuts is
/// offered only once the agent has looked it up with `skill`, except to a pass, which has few tools.
pub fn actions(
    tool_set: ToolSet,
    class: Bandwidth,
    surfaces: &[Manifest],
    looked_up: &BTreeSet<&str>,
) -> Vec<Action> {
    let mut actions = Vec::new();
    let deferred = bandwidth::deferred_tools(tool_set, class);
    let is_open =
        |tool: &&RegisteredTool| looked_up.contains(tool.info.name) || !deferred.contains(&tool.info.name);
    for tool in tool_set.tools().filter(is_open) {
        let is_whole = looked_up.contains(tool.info.name)
            || [super::mcp::NAME, super::job::NAME].contains(&tool.info.name);
        let shortcuts = tool.tool.shortcuts();
        actions.extend(shortcuts.iter().map(|shortcut| shortcut.to_action(tool)));
        if is_whole || (shortcuts.is_empty() && tool_set.pass.is_some()) {
            actions.push(bandwidth::spec(&tool.info, Bandwidth::Low, true).into());
        }
    }
    if tool_set.find("surface").is_some() && class > Bandwidth::Minimal {
        actions.extend(surfaces.iter().flat_map(methods));
    }
    actions
}

/// Returns the tools that `actions` leaves out until the agent looks them up.
pub fn without_shortcuts(tool_set: ToolSet, class: Bandwidth) -> Vec<&'static str> {
    let deferred = bandwidth::deferred_tools(tool_set, class);
    let is_left_out =
        |tool: &&RegisteredTool| tool.tool.shortcuts().is_empty() || deferred.contains(&tool.info.name);
    tool_set.tools().filter(is_left_out).map(|tool| tool.info.name).collect()
}

impl Shortcut {
    fn to_action(&self, tool: &RegisteredTool) -> Action {
        let parameters = required(self.parameters.iter().map(Field::schema));
        let command = (!self.command.is_empty()).then(|| ("command".to_owned(), self.command.into()));
        Action {
            spec: ToolSpec { name: self.name.into(), description: self.summary.into(), parameters },
            tool: tool.info.name.into(),
            fixed: command.into_iter().collect(),
            is_offered: true,
            nested_in: None,
            heading: None,
        }
    }
}

fn methods(surface: &Manifest) -> impl Iterator<Item = Action> {
    surface.methods.iter().map(|(verb, method)| {
        let whole_name = format!("{}.{verb}", surface.surface);
        // Models choose far better among names such as `pin_dock` than among names such as `dock.pin`.
        let name = format!("{verb}_{}", surface.surface);
        let needed = method.parameters.iter().filter(|parameter| parameter.is_required());
        let parameters = required(needed.map(|parameter| (parameter.name.clone(), parameter.schema(true))));
        Action {
            fixed: Object::from_iter([
                ("command".into(), "call".into()),
                ("method".into(), whole_name.into()),
            ]),
            spec: ToolSpec { name, description: method.summary.clone(), parameters },
            tool: "surface".into(),
            is_offered: true,
            nested_in: Some("args"),
            heading: Some(format!("{}: {}", surface.surface, surface.summary)),
        }
    })
}

fn required(properties: impl Iterator<Item = (String, Value)>) -> Value {
    let properties: Object = properties.collect();
    json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties})
}
