//! The `schedule` tool for the subconscious, which can set and cancel only its own heartbeats.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo, commands, schedule};
use crate::action::Request;
use crate::action::schedule::{NewJob, Task};
use crate::base::protocol::Effect;

pub struct PassSchedule;

impl Tool for PassSchedule {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "schedule",
            description: "I set a heartbeat, which wakes the agent later to check on something, or cancel one of mine.",
            detail: "I can have three. Each comes at most once an hour, and ends after a week.",
            parameters: vec![
                commands(&["heartbeat", "list", "cancel"]),
                Parameter::text("when", "Such as: tomorrow 9:00, every 6 hours"),
                Parameter::text("text", "What to check then, and why").aliases(&["content", "prompt"]),
                Parameter::text("name", "For cancel"),
            ],
            example: r#"{"command": "heartbeat", "when": "tomorrow 9:00", "text": "WHAT TO CHECK"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let agent = context.memory.agent();
            let request = match arguments.need("command")? {
                "list" => return context.perform(Effect::Read, arguments, schedule::list(context)).await,
                "cancel" => Request::CancelOwnHeartbeat { agent, name: arguments.need("name")? },
                _ => {
                    let task = Task::Heartbeat { by_subconscious: true };
                    let job = NewJob::new(arguments.need("when")?, arguments.need("text")?, task);
                    let are_heartbeats_off = context.turn.are_heartbeats_off();
                    Request::AddJob { agent, job: NewJob { are_heartbeats_off, ..job } }
                }
            };
            context.report(&schedule::shorten(context.dispatch(request).await))
        })
    }
}
