//! The `status` command, which shows the service's dependencies, passes and token usage.

use anyhow::Result;
use serde::Serialize;

use super::client::Client;
use super::output::{self, local_time, table};
use crate::base::protocol::{Pass, PassInfo, wire_name};
use crate::base::text;
use crate::service::Status;

#[derive(Serialize)]
struct Report {
    running: bool,
    #[serde(flatten)]
    status: Status,
}

pub async fn run(client: &Client) -> Result<()> {
    let status = client.service().await?.status(&client.agent).await?.0;
    // A running service may have read an older file, or be another machine's.
    output::warn_each(client.config_warnings.iter().filter(|warning| !status.warnings.contains(warning)));
    client.output.show(&Report { running: !client.is_in_process(), status }, describe)
}

fn describe(Report { running, status }: &Report) -> String {
    let (health, detail) = if *running {
        ("live", format!("version {}, process {}", status.version, status.pid))
    } else {
        ("absent", format!("commands run by themselves. {}", crate::base::protocol::HOW_TO_START))
    };
    let mut rows = vec![["service".to_owned(), health.to_owned(), detail]];
    for dependency in &status.neighbours {
        rows.push([dependency.name.clone(), wire_name(dependency.health), dependency.detail.clone()]);
    }
    let warnings: Vec<_> = status.warnings.iter().map(|warning| format!("\nwarning: {warning}")).collect();
    format!(
        "{} {}, in {}\n\n{}\n\n{}\n{}\n{}",
        status.agent.name,
        status.agent.glyphs,
        status.data_dir,
        table(rows),
        table(status.passes.iter().map(pass_row)),
        tokens(status),
        warnings.concat()
    )
}

fn pass_row(pass: &PassInfo) -> [String; 4] {
    let last =
        pass.last_success.map_or_else(|| "has not run".into(), |time| format!("ran {}", local_time(time)));
    let backlog =
        format!("{} {}", pass.backlog, if pass.name == Pass::Heartbeat { "due" } else { "to review" });
    let state = if !pass.enabled {
        "off".to_owned()
    } else if pass.running {
        "running".to_owned()
    } else {
        pass.waiting.as_ref().map(|reason| format!("waits: {reason}")).unwrap_or_default()
    };
    [wire_name(pass.name), last, backlog, state]
}

fn tokens(status: &Status) -> String {
    let kinds =
        text::list(status.tokens.iter().map(|(kind, tokens)| format!("{} {tokens}", wire_name(kind))));
    let kinds = if kinds.is_empty() { "none" } else { &kinds };
    format!("Tokens today: {kinds}. Background work may use {}.", status.daily_tokens)
}
