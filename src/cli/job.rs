//! The `job` command, which lists, reads and stops background commands and subagents.

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output::{local_time, short_id, table};
use crate::api::bus::Jobs1Proxy;
use crate::base::protocol::{JobInfo, wire_name};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the jobs that run, and the last that have ended
    List,
    /// Print a job's output so far, or its report
    Read { id: String },
    /// Stop a job, with all that it has started
    Stop { id: String },
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let jobs = client.of_agent::<Jobs1Proxy<'_>>().await?;
    match command.unwrap_or(Command::List) {
        Command::List => {
            let all: Vec<_> = jobs.list().await?.into_iter().map(|job| job.0).collect();
            client.output.show(&all, |all| {
                if all.is_empty() { "There is no job.".into() } else { table(all.iter().map(row)) }
            })
        }
        Command::Read { id } => {
            let output = jobs.read(&id).await?;
            client.output.show(&json!({"output": output}), |_| output.trim_end().to_owned())
        }
        Command::Stop { id } => client.output.show(&jobs.stop(&id).await?.0, |job| table([row(job)])),
    }
}

fn row(job: &JobInfo) -> [String; 5] {
    [
        short_id(&job.id).into(),
        local_time(job.started),
        wire_name(job.kind),
        wire_name(job.status),
        job.title.clone(),
    ]
}
