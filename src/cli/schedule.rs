//! `remind` and `schedule`.

use anyhow::Result;
use serde_json::Value;

use super::client::Client;
use super::output::{self, local_time, table};
use super::surface::show_outcome;
use crate::bus::{Dict, RemindOptions, RuleOptions, Schedule1Proxy};
use crate::protocol::{ActionOutcome, ScheduleInfo, ScheduleKind, wire_name};
use crate::text;

#[derive(clap::Args)]
pub struct Remind {
    /// Such as "in 20 minutes", "tomorrow 8:00", "every weekday at 9" or "when I plug in"
    when: String,
    /// What the notification will say
    #[arg(required = true)]
    text: Vec<String>,
    /// Repeat it every 10 minutes until you press Done
    #[arg(long)]
    until_done: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what is to come
    List,
    /// Wake the agent with a task; it stays silent unless it has something to tell you
    Heartbeat {
        /// As for `remind`
        when: String,
        /// What the agent is to do then
        #[arg(required = true)]
        prompt: Vec<String>,
    },
    /// Make surface calls with no model, as in: schedule rule 'when I unplug' 'screen.brightness {"percent": 30}'
    Rule {
        /// As for `remind`
        when: String,
        /// Each is a method, then its arguments as JSON
        #[arg(required = true, value_name = "CALL")]
        calls: Vec<String>,
        /// When to put the calls back, such as "I plug in"
        #[arg(long, value_name = "WHEN")]
        until: Option<String>,
    },
    /// Let schedules run that came with an imported agent
    Allow {
        #[arg(required_unless_present = "all", value_name = "NAME")]
        names: Vec<String>,
        /// Every one that is held
        #[arg(long, conflicts_with = "names")]
        all: bool,
    },
    /// Remove one, by its name or by words that only it has
    Cancel { name: String },
}

pub async fn remind(client: &Client, Remind { when, text, until_done }: Remind) -> Result<()> {
    let schedules = client.of_agent::<Schedule1Proxy<'_>>().await?;
    let (when, text) = part_time(when, &text);
    let outcome = schedules.remind(when, text, Dict(RemindOptions { until_done })).await?;
    show(client, &outcome.0.into(), receipt)
}

/// A time that was typed without quotes is as many of the words as can be read as one.
fn part_time(first: String, rest: &[String]) -> (String, String) {
    const MOST_WORDS: usize = 12;
    let time = |count: usize| format!("{first} {}", rest[..count].join(" "));
    let is_time = |count: &usize| {
        // An hour such as 4:30 is refused as ambiguous, which must not make it part of the text.
        let is_hour = rest[count - 1].get(1..2) == Some(":")
            && crate::schedule::is_time(&format!("{}pm", time(*count)));
        // "tomorrow 3 eggs" is about eggs.
        let is_amount = *count == 1 && rest[0].parse::<u32>().is_ok();
        let is_filler = ["on", "at", "the", "and"].contains(&rest[count - 1].to_lowercase().as_str());
        is_hour || !is_amount && !is_filler && crate::schedule::is_time(&time(*count))
    };
    match (1..rest.len().min(MOST_WORDS)).rfind(is_time).filter(|_| !first.contains(' ')) {
        Some(count) => (time(count), rest[count..].join(" ")),
        None => (first, rest.join(" ")),
    }
}

fn receipt(job: &Value) -> String {
    let notes = job["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let until = job["until"].as_str().map(|until| format!("; until: {until}")).unwrap_or_default();
    let line = format!(
        "{} {} is set: {}{until}.",
        text::capitalized(field(job, "kind")),
        field(job, "name"),
        field(job, "first")
    );
    [line.as_str()].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let schedules = client.of_agent::<Schedule1Proxy<'_>>().await?;
    match command {
        Command::Cancel { name } => show(client, &schedules.cancel(&name).await?.0.into(), |job| {
            format!("Cancelled: {}", field(job, "text"))
        }),
        Command::Heartbeat { when, prompt } => {
            let (when, prompt) = part_time(when, &prompt);
            show(client, &schedules.add_heartbeat(when, prompt).await?.0.into(), receipt)
        }
        Command::Rule { when, calls, until } => show(
            client,
            &schedules.add_rule(when, calls.join("\n"), Dict(RuleOptions { until })).await?.0.into(),
            receipt,
        ),
        Command::Allow { mut names, all } => {
            names.extend(
                schedules.list().await?.0.into_iter().filter(|job| all && job.0.held).map(|job| job.0.name),
            );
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
            for fault in &faults {
                output::warn(fault);
            }
            let jobs: Vec<_> = jobs.into_iter().map(|job| job.0).collect();
            client.output.show(&jobs, |jobs| match jobs.as_slice() {
                [] => "Nothing is scheduled.".into(),
                all => table(all.iter().map(row)),
            })
        }
    }
}

fn row(job: &ScheduleInfo) -> [String; 4] {
    let when = match job.next.map(local_time) {
        _ if job.held => format!("held: {}", job.when),
        Some(next) if job.repeats => format!("{next}, {}", job.when),
        next => next.unwrap_or_else(|| job.when.clone()),
    };
    let until = job.until.as_ref().map(|until| format!("; until: {until}")).unwrap_or_default();
    let text = if job.kind == ScheduleKind::Rule { job.text.replace('\n', "; ") } else { job.text.clone() };
    [job.name.clone(), wire_name(job.kind), when + &until, text::headline(&text, 70)]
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

#[cfg(test)]
#[test]
fn a_time_needs_no_quotes() {
    for (typed, time) in [
        ("tomorrow at 3pm dentist", "tomorrow at 3pm"),
        ("tomorrow 8:00 dentist", "tomorrow 8:00"),
        ("in 20 minutes take the bread out", "in 20 minutes"),
        ("tomorrow at 4:30 dentist", "tomorrow at 4:30"),
        ("tomorrow 3 eggs", "tomorrow"),
        ("tomorrow the dentist", "tomorrow"),
        ("when I plug in back up", "when I plug in"),
    ] {
        let words: Vec<_> = typed.split(' ').map(str::to_owned).collect();
        assert_eq!(part_time(words[0].clone(), &words[1..]), (time.into(), typed[time.len() + 1..].into()));
    }
}
