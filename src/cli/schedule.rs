//! The `remind` and `schedule` commands.

use anyhow::{Error, Result};
use serde_json::Value;

use super::client::Client;
use super::output::{self, local_time, table};
use super::remote_reminder;
use super::surface::show_outcome;
use crate::action::schedule::split_time_and_text;
use crate::api::bus::{Dict, HeartbeatOptions, RemindOptions, RuleOptions, Schedule1Proxy};
use crate::base::protocol::{ActionOutcome, Allowance, ScheduleInfo, ScheduleKind, wire_name};
use crate::base::text;

const TO_MANAGE: &str =
    "`souveraine schedule` lists your reminders, and `souveraine schedule cancel WORDS` cancels one.";

#[derive(clap::Args)]
#[command(after_help = TO_MANAGE)]
pub struct Remind {
    /// Such as "in 20 minutes", "tomorrow 8:00", "every weekday at 9" or "when I plug in"
    when: String,
    /// What the notification will say. A sentence works too: remind me to call the bank tomorrow at 5
    text: Vec<String>,
    /// Repeat it every 10 minutes until you press Done
    #[arg(long)]
    until_done: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the reminders, heartbeats and rules
    List,
    /// Wake the agent with a task; it stays silent unless it has something to tell you
    Heartbeat {
        /// A time or an event, in the same form as for `remind`
        when: String,
        /// The task for the agent
        #[arg(required = true)]
        prompt: Vec<String>,
        #[command(flatten)]
        allowed: Allowed,
    },
    /// Get a brief of your day: events, reminders, todos, and what was noticed or missed
    Brief {
        /// What else it should have, such as: the weather from https://wttr.in/Oslo?format=3
        wishes: Vec<String>,
        /// When it comes, if not at the first unlock of the day
        #[arg(long)]
        when: Option<String>,
        #[command(flatten)]
        allowed: Allowed,
    },
    /// Run a heartbeat, a brief or a rule now, to see whether it works
    Try {
        #[arg(required = true)]
        name: Vec<String>,
    },
    /// Make surface calls or run commands with no model, as in: schedule rule 'when I unplug' 'screen.brightness {"percent": 30}'
    Rule {
        /// A time or an event, in the same form as for `remind`
        when: String,
        /// Each is a method, then its arguments as JSON
        #[arg(required = true, value_name = "CALL")]
        calls: Vec<String>,
        /// When to undo the calls, such as "I plug in"
        #[arg(long, value_name = "WHEN")]
        until: Option<String>,
    },
    /// Enable an imported agent's schedules, which are held until you allow them
    Allow {
        #[arg(required_unless_present = "all", value_name = "NAME")]
        names: Vec<String>,
        /// Allow every schedule that is held
        #[arg(long, conflicts_with = "names")]
        all: bool,
    },
    /// Cancel a schedule, by its name or by words that match no other
    #[command(aliases = ["delete", "remove"])]
    Cancel {
        #[arg(required = true)]
        name: Vec<String>,
    },
}

/// What a heartbeat may use without asking.
#[derive(clap::Args)]
pub struct Allowed {
    /// A host that it may reach, besides those of the URLs in its task
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<String>,
    /// A whole command that it may run in the sandbox
    #[arg(long = "command", value_name = "COMMAND")]
    commands: Vec<String>,
    /// A tool that it may use, such as web.search or mcp.SERVER.TOOL
    #[arg(long = "tool", value_name = "TOOL")]
    tools: Vec<String>,
}

impl Allowed {
    fn into_options(self, brief: bool) -> Dict<HeartbeatOptions> {
        let Self { hosts, commands, tools } = self;
        Dict(HeartbeatOptions { brief, allowance: Allowance { hosts, commands, tools, folders: Vec::new() } })
    }
}

pub async fn remind(client: &Client, Remind { when, text, until_done }: Remind) -> Result<()> {
    let schedules = client.of_agent::<Schedule1Proxy<'_>>().await?;
    let is_verb = ["list", "ls", "show", "cancel", "delete", "remove"].contains(&when.as_str());
    let explain = |why| Error::msg(if is_verb { format!("{why}\n{TO_MANAGE}") } else { why });
    let (when, text) = split_time_and_text(when, &text).map_err(explain)?;
    let options = Dict(RemindOptions { until_done, copy_of: None });
    let mut outcome: ActionOutcome = schedules.remind(when.clone(), text, options).await?.0.into();
    let receipt = outcome.result.as_mut().filter(|receipt| receipt.is_object());
    if let Some((remote, receipt)) = client.remote.as_ref().zip(receipt) {
        remote_reminder::copy(client, remote, &when, receipt).await;
    }
    show(client, &outcome, describe_new_job)
}

fn describe_new_job(job: &Value) -> String {
    let notes = job["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let until = job["until"].as_str().map(|until| format!("; until: {until}")).unwrap_or_default();
    let line = format!(
        "{} {} is set: {}{until}.",
        text::capitalized(field(job, "kind")),
        field(job, "name"),
        field(job, "first")
    );
    let later: Vec<_> = job["then"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let later = (!later.is_empty()).then(|| format!("The next times: {}.", later.join("; ")));
    [line.as_str()].into_iter().chain(later.as_deref()).chain(notes).collect::<Vec<_>>().join("\n")
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let schedules = client.of_agent::<Schedule1Proxy<'_>>().await?;
    match command.unwrap_or(Command::List) {
        Command::Cancel { name } => {
            let outcome: ActionOutcome = schedules.cancel(&name.join(" ")).await?.0.into();
            if let Some((remote, job)) = client.remote.as_ref().zip(outcome.result.as_ref()) {
                remote_reminder::cancel(client, remote, field(job, "name")).await?;
            }
            show(client, &outcome, |job| format!("Cancelled: {}", field(job, "text")))
        }
        Command::Heartbeat { when, prompt, allowed } => {
            let (when, prompt) = split_time_and_text(when, &prompt).map_err(Error::msg)?;
            let outcome = schedules.add_heartbeat_with(when, prompt, allowed.into_options(false)).await?;
            show(client, &outcome.0.into(), describe_new_job)
        }
        Command::Brief { wishes, when, allowed } => {
            let outcome = schedules
                .add_heartbeat_with(when.unwrap_or_default(), wishes.join(" "), allowed.into_options(true))
                .await?;
            show(client, &outcome.0.into(), describe_new_job)
        }
        Command::Try { name } => {
            show(client, &schedules.run_trial(&name.join(" ")).await?.0.into(), |trial| {
                format!("Trying {}. {}", field(trial, "name"), trial["notes"][0].as_str().unwrap_or_default())
            })
        }
        Command::Rule { when, calls, until } => show(
            client,
            &schedules.add_rule(when, calls.join("\n"), Dict(RuleOptions { until })).await?.0.into(),
            describe_new_job,
        ),
        Command::Allow { mut names, all } => {
            let (jobs, _) = schedules.list().await?;
            if all {
                names.extend(jobs.into_iter().filter(|job| job.0.held).map(|job| job.0.name));
            }
            for name in &names {
                schedules.allow(name).await?;
            }
            client.output.show(&names, |names| match names.as_slice() {
                [] => "No schedule is held.".into(),
                names => format!("Allowed: {}", text::list(names)),
            })
        }
        Command::List => {
            let (jobs, faults) = schedules.list().await?;
            output::warn_each(&faults);
            let jobs: Vec<_> = jobs.into_iter().map(|job| job.0).collect();
            client.output.show(&jobs, |jobs| match jobs.as_slice() {
                [] => "Nothing is scheduled.".into(),
                all => table(all.iter().map(row)),
            })
        }
    }
}

fn row(job: &ScheduleInfo) -> [String; 4] {
    let phrase = job.when.parse().map_or_else(|_| job.when.clone(), local_time);
    let when = if job.held {
        format!("held: {phrase}")
    } else if job.backed_off {
        format!("{phrase}, but it skips runs until you are back")
    } else {
        match job.next.map(local_time) {
            Some(next) if job.repeats => format!("{next}, {phrase}"),
            Some(next) => next,
            None => phrase,
        }
    };
    let until = job.until.as_ref().map(|until| format!("; until: {until}")).unwrap_or_default();
    let text = match job.kind {
        ScheduleKind::Rule => job.text.replace('\n', "; "),
        ScheduleKind::Undo => format!("take back {}", job.text),
        _ => job.text.clone(),
    };
    let allows =
        if job.allows.is_empty() { String::new() } else { format!(" (may {})", text::list(&job.allows)) };
    [job.name.clone(), wire_name(job.kind), when + &until, text::headline(&text, 70) + &allows]
}

fn show(client: &Client, outcome: &ActionOutcome, for_people: impl FnOnce(&Value) -> String) -> Result<()> {
    match &outcome.result {
        Some(result) => client.output.show(result, for_people),
        None => show_outcome(client.output, outcome),
    }
}

fn field<'a>(result: &'a Value, name: &str) -> &'a str {
    result[name].as_str().unwrap_or_default()
}
