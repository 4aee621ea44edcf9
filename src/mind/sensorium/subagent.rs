//! The `subagent` tool: delegates a task to a copy of the agent, and returns its report.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::base::protocol::{Access, Effect};

pub struct Subagent;

impl Tool for Subagent {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "subagent",
            description: "I hand a long task to a copy of me, and get its report.",
            detail: "It sees none of this conversation, so the task must say everything. That keeps my own window free.",
            parameters: vec![
                Parameter::text("task", "").aliases(&["prompt"]).required(),
                Parameter::flag("background", "Go on now; the report comes with a later message").advanced(),
            ],
            example: r#"{"task": "Find the notes that mention glazes, and summarise them"}"#,
        }
    }

    fn needs(&self, _: Effect) -> Access {
        Access::Chat
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let report =
                context.turn.delegate(arguments.need("task")?.to_owned(), arguments.flag("background"));
            let work = async { context.include_report(report.await) };
            context.perform(Effect::Reversible, arguments, work).await
        })
    }
}
