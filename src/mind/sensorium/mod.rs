//! The sensorium: the agent's tools. Each is one file and one line of `TOOLS`.

mod agent;
mod arguments;
mod atmosphere;
mod bandwidth;
mod bash;
mod body;
mod calendar;
mod context;
mod edit;
mod files;
mod glob;
mod grep;
mod inbox;
mod job;
mod jobs;
mod list_dir;
mod mcp;
mod mcp_client;
mod memory;
mod memory_edit;
mod memory_search;
mod narrowing;
mod notes;
mod pass_run;
mod pass_schedule;
mod read;
mod read_set;
mod schedule;
mod shortcuts;
mod skill;
mod subagent;
mod surface;
mod todo;
mod turn_handle;
mod write;

use std::sync::LazyLock;

use arguments::{Arguments, commands};
pub use bandwidth::{deferred_tools, specs, specs_for_window};
pub use calendar::describe_event;
pub use context::{Context, ToolServices};
use futures_util::future::BoxFuture;
pub use jobs::{Job, Jobs};
pub use mcp_client::{Login, Servers, log_out};
pub use narrowing::{narrow_actions, suggest_actions};
pub use pass_run::{PassRun, SourceMessage};
pub use read_set::ReadSet;
use shortcuts::{Field, Shortcut};
pub use shortcuts::{actions, without_shortcuts};
pub use turn_handle::{JobWork, Lookup, Report, Strategy, TurnHandle};

use crate::base::config::Config;
use crate::base::parameter::Parameter;
use crate::base::protocol::{Access, Call, CallResult, Effect, Pass, Provenance};
use crate::base::text;

/// The kind of work that a turn does: a pass, or `None` for a conversation.
type WorkKind = Option<Pass>;

const CHAT: WorkKind = None;
const SUBCONSCIOUS: WorkKind = Some(Pass::Subconscious);
const REFLECTION: WorkKind = Some(Pass::Reflection);
const HEARTBEAT: WorkKind = Some(Pass::Heartbeat);

/// Each tool, and the kinds of work that get it. A small window gets only the first few tools, so a tool is
/// listed twice if it matters more to one kind of work than to another.
const TOOLS: &[(&dyn Tool, &[WorkKind])] = &[
    (&memory::Memory, &[CHAT]),
    (&inbox::Inbox, &[HEARTBEAT]),
    (&notes::Notes, &[SUBCONSCIOUS, REFLECTION, HEARTBEAT]),
    (&inbox::Inbox, &[SUBCONSCIOUS, REFLECTION]),
    (&pass_schedule::PassSchedule, &[SUBCONSCIOUS]),
    (&surface::Surface, &[CHAT, HEARTBEAT]),
    (&atmosphere::Atmosphere, &[CHAT]),
    (&skill::Skill, &[CHAT, HEARTBEAT]),
    (&body::Body, &[CHAT, HEARTBEAT]),
    (&atmosphere::Atmosphere, &[HEARTBEAT]),
    (&schedule::Schedule, &[CHAT, HEARTBEAT]),
    (&calendar::Calendar, &[CHAT, HEARTBEAT]),
    (&todo::Todo, &[CHAT, HEARTBEAT]),
    (&read::Read, &[CHAT, HEARTBEAT]),
    (&write::Write, &[CHAT]),
    (&edit::Edit, &[CHAT]),
    (&glob::Glob, &[CHAT, HEARTBEAT]),
    (&grep::Grep, &[CHAT, HEARTBEAT]),
    (&list_dir::ListDir, &[CHAT, HEARTBEAT]),
    (&bash::Bash, &[CHAT, HEARTBEAT]),
    (&subagent::Subagent, &[CHAT]),
    (&job::JobTool, &[CHAT]),
    (&agent::Agent, &[CHAT]),
    (&mcp::Mcp, &[CHAT, HEARTBEAT]),
];

static REGISTRY: LazyLock<Vec<RegisteredTool>> = LazyLock::new(|| {
    TOOLS.iter().map(|&(tool, offered_to)| RegisteredTool { tool, info: tool.info(), offered_to }).collect()
});

/// A line of `TOOLS`, with the tool's description built once.
struct RegisteredTool {
    tool: &'static dyn Tool,
    info: ToolInfo,
    offered_to: &'static [WorkKind],
}

/// Returns the tools' names. No surface may use one, since the tool's policy rules would then apply to it.
pub fn tool_names() -> Vec<&'static str> {
    REGISTRY.iter().map(|tool| tool.info.name).collect()
}

/// Returns the tools' commands as the policy names them, such as `memory.delete`.
pub fn tool_methods() -> impl Iterator<Item = String> {
    let infos = REGISTRY.iter().map(|tool| &tool.info);
    infos.flat_map(|info| info.commands().iter().map(|command| format!("{}.{command}", info.name)))
}

/// Which tools a turn has.
#[derive(Debug, Clone, Copy, Default)]
pub struct ToolSet {
    pub pass: Option<Pass>,
    pub has_mcp_servers: bool,
    pub has_jobs: bool,
    pub has_calendars: bool,
}

impl ToolSet {
    /// Returns the tools that the config calls for.
    pub fn new(pass: Option<Pass>, config: &Config) -> Self {
        Self {
            pass,
            has_mcp_servers: config.mcp_servers().next().is_some(),
            has_jobs: false,
            has_calendars: !config.calendars.is_empty(),
        }
    }

    fn tools(self) -> impl Iterator<Item = &'static RegisteredTool> + Clone {
        REGISTRY
            .iter()
            .filter(move |tool| tool.offered_to.contains(&self.pass))
            .filter(move |tool| self.has_mcp_servers || tool.info.name != mcp::NAME)
            .filter(move |tool| self.has_jobs || tool.info.name != job::NAME)
            .filter(move |tool| self.has_calendars || tool.info.name != calendar::NAME)
    }

    fn find(self, name: &str) -> Option<&'static RegisteredTool> {
        self.tools().find(|tool| tool.info.name.eq_ignore_ascii_case(name.trim()))
    }

    /// Returns the error for an unknown tool, with the usage of the one that was probably meant.
    fn no_such_tool(self, name: &str) -> String {
        let names = self.tools().map(|tool| tool.info.name);
        // The name may be a tool's first command, such as `remind`.
        let has_command =
            |tool: &&RegisteredTool| tool.info.commands().first().is_some_and(|first| first == name);
        let meant = names
            .clone()
            .find(|known| name.contains(known))
            .or(name.contains('.').then_some("surface"))
            .or_else(|| self.tools().find(has_command).map(|tool| tool.info.name))
            .or_else(|| text::nearest(name, names.clone()))
            .and_then(|name| self.find(name));
        let usage = meant.map(|tool| format!(" {}", tool.info.usage())).unwrap_or_default();
        format!("There is no tool {name:?}. The tools are {}.{usage}", text::list(names))
    }
}

/// What a tool returns to the model. An error is text for the model to read and act on.
pub type Output = Result<String, String>;

trait Tool: Sync {
    fn info(&self) -> ToolInfo;

    /// Returns the tool's everyday uses, which is all that a small model gets of it at first.
    fn shortcuts(&self) -> &'static [Shortcut] {
        &[]
    }

    /// Returns the access that an app needs to use this tool with the given effect.
    fn needs(&self, _: Effect) -> Access {
        Access::All
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output>;
}

struct ToolInfo {
    name: &'static str,
    /// The tool's short description, written in the first person as the agent's own knowledge.
    description: &'static str,
    /// More documentation, sent only in the high bandwidth class. Other models get it from `skill`.
    detail: &'static str,
    parameters: Vec<Parameter>,
    /// A valid call, which is shown to the model after an invalid one.
    example: &'static str,
}

impl ToolInfo {
    fn commands(&self) -> &[String] {
        self.parameters.iter().find(|it| it.name == "command").map_or(&[], |it| &it.options)
    }

    fn usage(&self) -> String {
        format!("Call {} like this: {}", self.name, self.example)
    }
}

const PRIVATE_IS_CLOSED: &str =
    "That is private, and the person has not opened private memory to this model.";

/// Runs a tool call, and returns its result and the result's provenance.
pub async fn run(call: &Call, context: &Context) -> (CallResult, Provenance) {
    let tool_set = context.tool_set();
    let parsed = match tool_set.find(&call.name) {
        Some(tool) => Arguments::parse(tool, &call.arguments).map(|arguments| (tool.tool, arguments)),
        None => Err(tool_set.no_such_tool(&call.name)),
    };
    let (output, invalid) = match parsed {
        Ok((tool, arguments)) => (tool.run(&arguments, context).await, arguments.is_invalid()),
        Err(fault) => (Err(fault), true),
    };
    // Tools limit their own output and say how to get the rest. This clip is only a fallback.
    let mask_and_clip =
        |text: String| text::clip(&context.base.mask.apply(&text), context.room + 512).into_owned();
    let result = call.answer(output.map(mask_and_clip).map_err(mask_and_clip));
    let trace = context.take_trace();
    // Checking privacy here covers every tool, so no tool can forget to.
    if trace.provenance.is_private_from(&context.turn.server()) && !context.turn.may_send_private().await {
        let withheld = CallResult {
            acted: trace.acted,
            action: trace.action,
            ..call.answer(Err(PRIVATE_IS_CLOSED.into()))
        };
        return (withheld, Provenance::default());
    }
    let result = CallResult {
        invalid,
        outside: trace.outside,
        media: trace.media,
        diff: trace.diff.map(|diff| context.base.mask.apply(&diff)),
        acted: trace.acted,
        private: trace.provenance.is_private(),
        action: trace.action,
        status: trace.status,
        reason: trace.reason.map(mask_and_clip),
        ..result
    };
    (result, trace.provenance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tool_set_has_two_tools_of_one_name() {
        for pass in Pass::ALL.map(Some).into_iter().chain([CHAT]) {
            let tools = ToolSet { pass, has_mcp_servers: true, has_jobs: true, has_calendars: true }.tools();
            let names: std::collections::BTreeSet<_> = tools.clone().map(|tool| tool.info.name).collect();
            assert_eq!(names.len(), tools.count(), "{pass:?}");
        }
    }

    #[test]
    fn every_shortcut_is_a_right_call() {
        for tool in REGISTRY.iter() {
            for shortcut in tool.tool.shortcuts() {
                let command =
                    [("command", shortcut.command)].into_iter().filter(|(_, name)| !name.is_empty());
                let arguments = command.chain(shortcut.parameters.iter().map(|field| (field.name, "text")));
                let arguments = arguments.collect::<serde_json::Value>().to_string();
                assert_eq!(Arguments::parse(tool, &arguments).err(), None, "{}", shortcut.name);
            }
        }
    }

    #[test]
    fn every_example_is_a_right_call() {
        for tool in REGISTRY.iter() {
            assert_eq!(Arguments::parse(tool, tool.info.example).err(), None);
        }
    }
}
