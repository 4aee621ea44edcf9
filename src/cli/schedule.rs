//! `remind` and `schedule`.

use anyhow::Result;
use serde_json::Value;

use super::client::Client;
use super::output::{self, local_time, table};
use super::surface::show_outcome;
use crate::bus::{Dict, RemindOptions, Schedule1Proxy};
use crate::protocol::{ActionOutcome, ScheduleInfo};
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
    /// List the reminders that are to come
    List,
    /// Remove one, by its name
    Cancel { name: String },
}

pub async fn remind(client: &Client, Remind { when, text, until_done }: Remind) -> Result<()> {
    let schedules = client.of_agent::<Schedule1Proxy<'_>>().await?;
    let outcome = schedules.remind(when, text.join(" "), Dict(RemindOptions { until_done })).await?;
    show(client, &outcome.0.into(), |receipt| {
        let notes = receipt["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let line = format!("Reminder {} is set: {}.", field(receipt, "name"), field(receipt, "first"));
        [line.as_str()].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
    })
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let schedules = client.of_agent::<Schedule1Proxy<'_>>().await?;
    match command {
        Command::Cancel { name } => show(client, &schedules.cancel(&name).await?.0.into(), |job| {
            format!("Cancelled: {}", field(job, "text"))
        }),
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

fn row(job: &ScheduleInfo) -> [String; 3] {
    let when = match job.next.map(local_time) {
        Some(next) if job.repeats => format!("{next}, {}", job.when),
        next => next.unwrap_or_else(|| job.when.clone()),
    };
    [job.name.clone(), when, text::headline(&job.text, 60)]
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
