//! The `agent` tool: asks another agent a question, or lists the other agents.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::base::protocol::{Access, Effect};
use crate::base::text;

pub struct Agent;

impl Tool for Agent {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "agent",
            description: "I ask another agent. With no name, I list them.",
            detail: "It answers from its own memory.",
            parameters: vec![
                Parameter::text("name", "").aliases(&["agent"]),
                Parameter::text("question", "").aliases(&["message"]),
            ],
            example: r#"{"name": "NAME", "question": "When is the market?"}"#,
        }
    }

    fn needs(&self, _: Effect) -> Access {
        Access::Chat
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let Some(name) = arguments.text("name").filter(|name| !name.trim().is_empty()) else {
                let others = text::list(context.turn.other_agents());
                let list =
                    async { Ok(if others.is_empty() { "There is no other agent.".into() } else { others }) };
                return context.perform(Effect::Read, arguments, list).await;
            };
            let report = context.turn.consult(name.to_owned(), arguments.need("question")?.to_owned());
            let work = async {
                let answer = context.include_report(report.await);
                context.mark_outside(&format!("the agent {name}"));
                answer
            };
            context.perform(Effect::Reversible, arguments, work).await
        })
    }
}
