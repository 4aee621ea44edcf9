//! Decides how much tool documentation a model gets up front. The model looks up the rest with `skill`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{ToolInfo, ToolSet};
use crate::base::parameter::Parameter;
use crate::base::protocol::{Bandwidth, Object};
use crate::bifrost::ToolSpec;

/// How many tools from the start of a tool set even the smallest window gets.
const CORE_TOOL_COUNT: usize = 4;

/// Returns the tool specs for a request. `looked_up` names the tools that the agent has looked up with
/// `skill`, which it then gets even in the minimal class.
pub fn specs(tool_set: ToolSet, class: Bandwidth, looked_up: &BTreeSet<&str>) -> Vec<ToolSpec> {
    let offered = |(index, info): (usize, &ToolInfo)| {
        let is_core = index < CORE_TOOL_COUNT;
        let class = if class == Bandwidth::Minimal && looked_up.contains(info.name) {
            Bandwidth::Medium
        } else {
            class
        };
        (class > Bandwidth::Minimal || is_core)
            .then(|| spec(info, class, class >= Bandwidth::Medium || is_core))
    };
    tool_set.tools().map(|tool| &tool.info).enumerate().filter_map(offered).collect()
}

pub fn spec(info: &ToolInfo, class: Bandwidth, with_summaries: bool) -> ToolSpec {
    let detail = if class == Bandwidth::High { info.detail } else { "" };
    ToolSpec {
        name: info.name.into(),
        description: format!("{} {detail}", info.description).trim_end().to_owned(),
        parameters: schema(&info.parameters, class >= Bandwidth::Medium, with_summaries),
    }
}

/// Returns the tool specs that a new conversation gets with a context window of this size.
pub fn specs_for_window(window: Option<u32>) -> Vec<ToolSpec> {
    specs(ToolSet::default(), Bandwidth::of_window(window), &BTreeSet::new())
}

/// Returns the tools that the prompt only names until the agent looks them up.
pub fn deferred_tools(tool_set: ToolSet, class: Bandwidth) -> Vec<&'static str> {
    if class != Bandwidth::Minimal {
        return Vec::new();
    }
    tool_set.tools().skip(CORE_TOOL_COUNT).map(|tool| tool.info.name).collect()
}

/// Returns a tool's full documentation.
pub fn documentation(info: &ToolInfo) -> String {
    let parameters = schema(&info.parameters, true, true);
    format!(
        "{} {}\nParameters: {}\nExample: {}",
        info.description, info.detail, parameters["properties"], info.example
    )
}

fn schema(parameters: &[Parameter], with_advanced: bool, with_summaries: bool) -> Value {
    let shown = parameters.iter().filter(|parameter| with_advanced || !parameter.is_advanced);
    let properties: Object = shown.map(|it| (it.name.clone(), it.schema(with_summaries))).collect();
    let required: Vec<_> = parameters.iter().filter(|it| it.is_required()).map(|it| &it.name).collect();
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}
