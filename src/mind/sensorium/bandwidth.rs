//! Decides how much tool documentation a model gets up front. The model looks up the rest with `skill`.

use std::collections::BTreeSet;

use super::{ToolInfo, ToolSet, arguments};
use crate::base::protocol::Bandwidth;
use crate::bifrost::ToolSpec;

/// How many tools from the start of a tool set even the smallest window gets.
const CORE: usize = 4;

/// Returns the tool specs for a request. `studied` names the tools that the agent has looked up with `skill`,
/// which it then gets even in the minimal class.
pub fn specs(tool_set: ToolSet, class: Bandwidth, studied: &BTreeSet<&str>) -> Vec<ToolSpec> {
    let spec = |(index, about): (usize, &ToolInfo)| {
        let is_core = index < CORE;
        let class = if class == Bandwidth::Minimal && studied.contains(about.name) {
            Bandwidth::Medium
        } else {
            class
        };
        let description = match class {
            Bandwidth::Minimal if !is_core => return None,
            Bandwidth::High => format!("{} {}", about.description, about.detail).trim_end().to_owned(),
            _ => about.description.to_owned(),
        };
        let parameters = arguments::schema(
            about.parameters,
            class >= Bandwidth::Medium,
            class >= Bandwidth::Medium || is_core,
        );
        Some(ToolSpec { name: about.name.into(), description, parameters })
    };
    tool_set.tools().map(super::Tool::about).enumerate().filter_map(spec).collect()
}

/// Returns the tools that the prompt only names until the agent looks them up.
pub fn held_back(tool_set: ToolSet, class: Bandwidth) -> Vec<&'static str> {
    let held = tool_set.tools().skip(CORE).filter(|_| class == Bandwidth::Minimal);
    held.map(|tool| tool.about().name).collect()
}

/// Returns a tool's full documentation.
pub fn lesson(about: &ToolInfo) -> String {
    let parameters = arguments::schema(about.parameters, true, true);
    format!(
        "{} {}\nParameters: {}\nExample: {}",
        about.description, about.detail, parameters["properties"], about.example
    )
}
