//! How much of the tools' prose a model gets up front. The rest it finds with `skill`.

use std::collections::BTreeSet;

use super::{ToolInfo, ToolSet, arguments};
use crate::base::protocol::Bandwidth;
use crate::bifrost::ToolSpec;

/// The first few of a kit, which even the smallest window gets.
const CORE: usize = 4;

/// `studied` names the tools that the agent has asked about, which it then gets in full.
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

/// The tools that are only named until the agent asks about them.
pub fn held_back(tool_set: ToolSet, class: Bandwidth) -> Vec<&'static str> {
    let held = tool_set.tools().skip(CORE).filter(|_| class == Bandwidth::Minimal);
    held.map(|tool| tool.about().name).collect()
}

/// All that there is to know about a tool.
pub fn lesson(about: &ToolInfo) -> String {
    let parameters = arguments::schema(about.parameters, true, true);
    format!(
        "{} {}\nParameters: {}\nExample: {}",
        about.description, about.detail, parameters["properties"], about.example
    )
}
