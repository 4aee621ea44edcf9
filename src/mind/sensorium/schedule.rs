//! The `schedule` tool: sets, lists and cancels reminders, heartbeats and rules.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo, commands};
use crate::action::Request;
use crate::action::schedule::{NewJob, Task, find_times};
use crate::base::protocol::{ActionOutcome, Allowance, Content, Effect, ScheduleInfo, wire_name};
use crate::base::{clock, text};

/// It must begin with a word. Otherwise a small model works out a date, and gets it wrong.
const WHEN: Field = Field::new("when", "the words that say when, copied from their message")
    .matching("^[A-Za-z][A-Za-z0-9 :.,%]+$")
    .chosen_among(find_times);

pub struct Schedule;

impl Tool for Schedule {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "schedule",
            description: "I set, list and cancel reminders. heartbeat wakes me, rule makes calls. Nothing is set without a receipt.",
            detail: "A reminder arrives just as I write it. when can also be \"every weekday at 9\", a cron line, \"next unlock\", \
                \"when I plug in\", \"battery under 15%\", \"when firefox opens\", \"when ~/x/*.iso is complete\", \"when process PID ends\", \"when unit NAME fails\" or \"10 minutes before each meeting\". \
                brief sums up each morning; its text adds wishes. A rule can call bash. cancel and try take a name, or words of the text.",
            parameters: vec![
                commands(&["remind", "heartbeat", "brief", "rule", "list", "cancel", "try"]),
                Parameter::text("when", "As the person said it: in 20 minutes, tomorrow 8:00"),
                Parameter::text("text", "The reminder, or my task")
                    .aliases(&["content", "message", "prompt", "name"]),
                Parameter::objects("calls", "For rule: [{\"method\": \"dock.pin\", \"args\": {…}}]"),
                Parameter::text("until", "For rule: when to put its calls back").advanced(),
                Parameter::text("rule", "Instead of when, an RFC 5545 rule: FREQ=WEEKLY;BYDAY=MO;BYHOUR=9")
                    .advanced(),
                Parameter::text("start", "The first or only time: 2027-03-01 09:00").advanced(),
                Parameter::text("end", "The last day of a repeat").advanced(),
                Parameter::text("zone", "Only if they name one: Asia/Tokyo").advanced(),
                Parameter::texts(
                    "hosts",
                    "For heartbeat and brief: hosts that it needs, besides URLs in text",
                )
                .advanced(),
                Parameter::texts("commands", "Likewise, exact shell commands").advanced(),
                Parameter::texts("tools", "Likewise: web.search, mcp.SERVER.TOOL").advanced(),
                Parameter::flag("until_done", "Repeat a reminder until they press Done").advanced(),
            ],
            example: r#"{"command": "remind", "when": "in 20 minutes", "text": "THE THING TO DO"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[
                Shortcut {
                    name: "set_reminder",
                    summary: "the person wants a new reminder, at a time or when something happens",
                    command: "remind",
                    parameters: &[WHEN, Field::new("text", "what to remind them of")],
                },
                Shortcut {
                    name: "start_morning_brief",
                    summary: "the person wants a brief of their day each morning",
                    command: "brief",
                    parameters: &[],
                },
                Shortcut {
                    name: "list_reminders",
                    summary: "see which reminders are set, and for when",
                    command: "list",
                    parameters: &[],
                },
                Shortcut {
                    name: "cancel_reminder",
                    summary: "stop a reminder that is no longer wanted",
                    command: "cancel",
                    parameters: &[Field::new("text", "one key word of it")],
                },
            ]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let agent = context.memory.agent();
            let are_heartbeats_off = context.turn.are_heartbeats_off();
            let request = match arguments.need("command")? {
                "list" => return context.perform(Effect::Read, arguments, list(context)).await,
                "cancel" => Request::CancelJob { agent, name: arguments.need("text")? },
                "try" => Request::TryJob { agent, name: arguments.need("text")?, are_heartbeats_off },
                command => Request::AddJob {
                    agent,
                    job: NewJob { are_heartbeats_off, ..new_job(command, arguments)? },
                },
            };
            let outcome = context.dispatch(request).await;
            // Show the user the scheduler's own confirmation, whatever the model goes on to say.
            if let Some(receipt) = &outcome.result
                && let (Some(kind), Some(first)) = (receipt["kind"].as_str(), receipt["first"].as_str())
            {
                context.turn.notify(format!("A {kind} is set: {first}.")).await;
            }
            context.report(&shorten(outcome))
        })
    }
}

fn new_job(command: &str, arguments: &Arguments) -> Result<NewJob, String> {
    let job = |text: &str, task| Ok::<_, String>(NewJob::new(when(arguments)?, text, task));
    let job = match command {
        "remind" => {
            job(arguments.need("text")?, Task::Reminder { until_done: arguments.flag("until_done") })?
        }
        "heartbeat" => job(arguments.need("text")?, Task::Heartbeat { by_subconscious: false })?,
        "brief" => {
            let has_time = ["when", "rule", "start"].iter().any(|field| arguments.text(field).is_some());
            NewJob::brief(
                &if has_time { when(arguments)? } else { String::new() },
                arguments.text("text").unwrap_or_default(),
            )
        }
        _ => job(&call_lines(arguments)?, Task::Rule { until: arguments.text("until").map(str::to_owned) })?,
    };
    let [hosts, commands, tools] = ["hosts", "commands", "tools"].map(|name| arguments.texts(name));
    Ok(NewJob {
        allowance: Allowance { hosts: hosts?, commands: commands?, tools: tools?, folders: Vec::new() },
        ..job
    })
}

/// Joins the fields that say when into one phrase. They let a model pass on a time that was said in any language.
fn when(arguments: &Arguments) -> Output {
    let start = arguments.text("start");
    let mut phrase = match (arguments.text("rule").or(arguments.text("when")), start) {
        (Some(repeat), Some(start)) => format!("{repeat} starting {start}"),
        (Some(time), None) | (None, Some(time)) => time.to_owned(),
        (None, None) => arguments.need("when")?.to_owned(),
    };
    phrase.extend(arguments.text("end").map(|end| format!(" until {end}")));
    phrase.extend(arguments.text("zone").map(|zone| format!(" {zone}")));
    Ok(phrase)
}

/// Formats the `calls` argument as the lines of a rule's file.
fn call_lines(arguments: &Arguments) -> Output {
    let line = |call: &Value| {
        let args = [&call["args"], &call["arguments"]].into_iter().find(|args| args.is_object());
        Some(format!(
            "{} {}",
            call["method"].as_str()?.trim(),
            args.map_or_else(|| "{}".into(), Value::to_string)
        ))
    };
    let lines: Option<Vec<_>> = arguments.list("calls").iter().map(line).collect();
    lines.filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).ok_or_else(|| {
        arguments.reject(r#"A rule needs calls, like this: {"command": "rule", "when": "when I unplug", "calls": [{"method": "screen.brightness", "args": {"percent": 30}}], "until": "when I plug in"}"#.into())
    })
}

/// Trims the outcome's receipt to the fields that the model needs.
pub fn shorten(mut outcome: ActionOutcome) -> ActionOutcome {
    if let Some(receipt) = outcome.result.as_mut().and_then(Value::as_object_mut) {
        receipt.retain(|field, _| ["name", "first", "then", "repeats", "notes"].contains(&field.as_str()));
    }
    outcome
}

pub async fn list(context: &Context) -> Output {
    let (mut jobs, _) = context.services.schedules.list(context.memory.agent()).await;
    let remark = context.filter_private(&mut jobs, |job| job.provenance.is_private()).await;
    let now = context.base.clock.now();
    let line = |job: &ScheduleInfo| {
        let next = job.next.map(|next| clock::format_time(next, &now));
        let phrase = (job.repeats || next.is_none()).then(|| {
            job.when.parse().map_or_else(|_| job.when.clone(), |time| clock::format_time(time, &now))
        });
        let about = text::list([wire_name(job.kind)].into_iter().chain(next).chain(phrase));
        let line = format!("{} ({about}): {}", job.name, text::headline(&job.text.replace('\n', "; "), 120));
        Content::new(line, job.provenance.clone())
    };
    Ok(context.include_lines(jobs.iter().map(line), "Nothing is scheduled.", "they come later") + remark)
}
