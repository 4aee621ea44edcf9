//! The `agent` tool: asks another agent a question, lists the other agents, or renames this one.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::action::authority::{ActionSpec, Always};
use crate::base::protocol::{Access, Effect, RefusalCode};
use crate::base::text;

pub struct Agent;

impl Tool for Agent {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "agent",
            description: "I ask or list other agents, or rename myself.",
            detail: "Another agent answers from its own memory. With no name, I list them.",
            parameters: vec![
                Parameter::text("name", "").aliases(&["agent"]),
                Parameter::text("question", "").aliases(&["message"]),
                Parameter::text("rename", "A new name for me, if the person agrees")
                    .aliases(&["new_name"])
                    .advanced(),
            ],
            example: r#"{"name": "NAME", "question": "When is the market?"}"#,
        }
    }

    fn needs(&self, _: Effect) -> Access {
        Access::Chat
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            if let Some(name) = arguments.text("rename").filter(|name| !name.trim().is_empty()) {
                return rename(name, arguments, context).await;
            }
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

/// Asks each time, whatever the policy allows: the name signs notifications and consent requests, and apps
/// find the agent by it.
async fn rename(name: &str, arguments: &Arguments, context: &Context) -> Output {
    let checked = context.turn.check_name(name).map_err(|why| RefusalCode::InvalidArgument.because(why));
    let operation =
        checked.map(|name| {
            let spec = ActionSpec {
                always: Always::Never,
                needs_conversation: true,
                runs_when_locked: false,
                ..ActionSpec::new(Effect::Disruptive, format!("take the name {name:?}"))
            };
            (spec, async move {
                context.turn.rename(name.clone()).await.map(|()| format!("My name is now {name}."))
            })
        });
    context.perform_with(arguments, operation).await
}
