//! The `job` tool: lists, reads and stops background work. The model gets it only once there is a job.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::jobs::Job;
use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo, commands};
use crate::base::protocol::{Content, Effect, short_id, wire_name};
use crate::base::text;

pub const NAME: &str = "job";

pub struct JobTool;

impl Tool for JobTool {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: NAME,
            description: "I list, read and stop my background commands and subagents.",
            detail: "I need not wait for one: its result comes to this conversation when it ends.",
            parameters: vec![commands(&["list", "read", "stop"]), Parameter::text("id", "")],
            example: r#"{"command": "list"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            match arguments.need("command")? {
                "list" => context.perform(Effect::Read, arguments, list(context)).await,
                "read" => {
                    context
                        .perform(Effect::Read, arguments, async { read(arguments.need("id")?, context) })
                        .await
                }
                _ => {
                    context
                        .perform(Effect::Reversible, arguments, async {
                            stop(arguments.need("id")?, context)
                        })
                        .await
                }
            }
        })
    }
}

fn describe(job: &Job) -> String {
    let info = job.info();
    format!("{} ({}, {}): {}", short_id(&info.id), wire_name(info.kind), wire_name(info.status), info.title)
}

async fn list(context: &Context) -> Output {
    let mut jobs = context.services.jobs.of(context.memory.agent());
    let remark = context.filter_private(&mut jobs, |job| job.provenance().is_private()).await;
    let lines = jobs.iter().rev().map(|job| Content::new(describe(job), job.provenance()));
    Ok(context.include_lines(lines, "There is no job.", "they are older") + remark)
}

fn find(id: &str, context: &Context) -> Result<Arc<Job>, String> {
    let job = context.services.jobs.find(context.memory.agent(), id).map_err(|error| error.to_string())?;
    if job.provenance().is_private() && !context.delegate.sees_private {
        return Err("That job is closed in this turn.".into());
    }
    Ok(job)
}

fn read(id: &str, context: &Context) -> Output {
    let job = find(id, context)?;
    let output = context.base.mask.apply(&job.output().text());
    context.add_provenance(&job.provenance());
    Ok(format!("{}\n{}", describe(&job), text::clip(&output, context.room)))
}

fn stop(id: &str, context: &Context) -> Output {
    let job = find(id, context)?;
    if !job.is_running() {
        return Ok("It had ended already.".into());
    }
    job.stop.cancel();
    Ok("It is stopping, and its report follows.".into())
}
