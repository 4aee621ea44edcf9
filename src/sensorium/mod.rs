//! The sensorium: the agent's tools. Each is one file and one line of `TOOLS`.

mod agent;
mod arguments;
mod atmosphere;
mod bandwidth;
mod bash;
mod body;
mod clockmaker;
mod context;
mod edit;
mod files;
mod glob;
mod grep;
mod inbox;
mod list_dir;
mod mcp;
mod memory;
mod notes;
mod read;
mod sandbox;
mod schedule;
mod shift;
mod skill;
mod subagent;
mod surface;
mod todo;
pub mod undo;
mod write;

use arguments::{Arguments, Parameter};
pub use bandwidth::{held_back, specs};
pub use context::{Context, Mind, Reach, Seen, Strategy};
use futures_util::future::BoxFuture;
pub use mcp::Servers;
pub use sandbox::examine as examine_sandbox;
pub use shift::{Cited, Shift};

use crate::protocol::{Call, CallResult, Pass};
use crate::text;

const TOOLS: &[&dyn Tool] = &[
    &memory::Memory,
    &surface::Surface,
    &atmosphere::Atmosphere,
    &skill::Skill,
    &body::Body,
    &schedule::Schedule,
    &todo::Todo,
    &read::Read,
    &write::Write,
    &edit::Edit,
    &glob::Glob,
    &grep::Grep,
    &list_dir::ListDir,
    &bash::Bash,
    &subagent::Subagent,
    &agent::Agent,
    &mcp::Mcp,
];

/// Which tools a turn has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Kit {
    pub pass: Option<Pass>,
    pub has_mcp_servers: bool,
}

impl Kit {
    fn tools(self) -> impl Iterator<Item = &'static dyn Tool> + Clone {
        tools_of(self.pass)
            .iter()
            .copied()
            .filter(move |tool| self.has_mcp_servers || tool.about().name != mcp::NAME)
    }
}

/// Those that matter most come first.
fn tools_of(pass: Option<Pass>) -> &'static [&'static dyn Tool] {
    match pass {
        None => TOOLS,
        Some(Pass::Subconscious) => &[&notes::Notes, &inbox::Inbox, &clockmaker::Clockmaker],
        Some(Pass::Reflection) => &[&notes::Notes, &inbox::Inbox],
        Some(Pass::Archivist) => &[],
        Some(Pass::Heartbeat) => &[
            &inbox::Inbox,
            &notes::Notes,
            &surface::Surface,
            &skill::Skill,
            &body::Body,
            &atmosphere::Atmosphere,
            &schedule::Schedule,
            &todo::Todo,
            &read::Read,
            &glob::Glob,
            &grep::Grep,
            &list_dir::ListDir,
            &bash::Bash,
            &mcp::Mcp,
        ],
    }
}

/// What a tool gives the model. An error is something for the model to read and act on.
pub type Output = Result<String, String>;

trait Tool: Sync {
    fn about(&self) -> &'static About;

    fn run<'a>(&'a self, arguments: Arguments, context: &'a Context) -> BoxFuture<'a, Output>;
}

struct About {
    name: &'static str,
    /// The agent's own knowledge of this sense, in the first person.
    description: &'static str,
    /// More of it, for a model with room. Others get it from `skill`.
    detail: &'static str,
    parameters: &'static [Parameter],
    /// A right call, shown after a wrong one.
    example: &'static str,
}

pub async fn run(call: &Call, context: &Context) -> CallResult {
    let output = async {
        let tool = find(&call.name, context.kit()).ok_or_else(|| no_such_tool(&call.name, context.kit()))?;
        tool.run(Arguments::parse(tool.about(), &call.arguments)?, context).await
    };
    // Tools bound their own output and say how to get the rest. This catches what is left.
    let bound = |text: String| text::clip(&context.reach.mask.apply(&text), context.room + 512).into_owned();
    let result = call.answer(output.await.map(bound).map_err(bound));
    let trace = context.take_trace();
    CallResult {
        outside: trace.outside,
        acted: trace.acted,
        private: trace.private,
        action: trace.action,
        ..result
    }
}

fn find(name: &str, kit: Kit) -> Option<&'static dyn Tool> {
    kit.tools().find(|tool| tool.about().name.eq_ignore_ascii_case(name.trim()))
}

fn no_such_tool(name: &str, kit: Kit) -> String {
    let names = kit.tools().map(|tool| tool.about().name);
    let meant = names.clone().find(|known| name.contains(known)).or(name.contains('.').then_some("surface"));
    // It may be the command of one, as `remind` is.
    let shows = |tool: &&dyn Tool| tool.about().example.starts_with(&format!(r#"{{"command": "{name}""#));
    let hint = meant
        .or_else(|| kit.tools().find(shows).map(|tool| tool.about().name))
        .or_else(|| text::nearest(name, names.clone()))
        .and_then(|name| find(name, kit))
        .map(Tool::about);
    let hint = hint.map(|about| format!(" Call {} like this: {}", about.name, about.example));
    format!("There is no tool {name:?}. The tools are {}.{}", text::list(names), hint.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all() -> impl Iterator<Item = &'static About> {
        Pass::ALL.map(Some).into_iter().chain([None]).flat_map(tools_of).map(|tool| tool.about())
    }

    #[test]
    fn no_surface_can_take_a_tools_name_and_with_it_the_tools_rules() {
        assert!(all().all(|about| crate::surfaces::is_reserved(about.name)));
    }

    #[test]
    fn every_example_is_a_right_call() {
        for about in all() {
            assert_eq!(Arguments::parse(about, about.example).err(), None);
        }
    }
}
