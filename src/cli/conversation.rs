use anyhow::Result;

use super::client::Client;
use super::output::{local_time, table};
use super::talk::{call_line, ending_line, result_line};
use crate::bus::{Agent1Proxy, Dict, HistoryOptions};
use crate::protocol::{Entry, Kind, Object};

/// An id's end is random, and any ending that only one conversation has will name it.
const SHORT_ID: usize = 8;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List conversations, the latest first
    List,
    /// Print a conversation; with --json, every entry of its record
    Show {
        /// Its id, or the end of it; the default is the current one
        id: Option<String>,
    },
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let agent = client.agent(None).await?;
    match command {
        Command::List => {
            let all: Vec<_> = agent.list_conversations().await?.into_iter().map(|info| info.0).collect();
            client.output.show(&all, |all| {
                table(all.iter().map(|info| {
                    let id = &info.id[info.id.floor_char_boundary(info.id.len().saturating_sub(SHORT_ID))..];
                    [
                        format!("{} {id}", if info.is_current { "*" } else { " " }),
                        local_time(info.updated),
                        info.title.clone(),
                    ]
                }))
            })
        }
        Command::Show { id } => {
            let name = agent.name().await?;
            client.output.show(&whole(&agent, id.unwrap_or_default()).await?, |lines| {
                let entries =
                    lines.iter().filter_map(|line| serde_json::from_value(line.clone().into()).ok());
                entries
                    .filter_map(|entry| describe(&entry, &name))
                    .collect::<Vec<_>>()
                    .join("\n")
                    .trim_start()
                    .to_owned()
            })
        }
    }
}

async fn whole(agent: &Agent1Proxy<'_>, mut conversation: String) -> Result<Vec<Object>> {
    let (mut pages, mut before) = (Vec::new(), None);
    loop {
        let (page, state) =
            agent.history(&conversation, Dict(HistoryOptions { limit: None, before })).await?;
        before = page.first().and_then(|first| Some(first.0.get("id")?.as_str()?.to_owned()));
        conversation = state.0.conversation;
        pages.push(page);
        if before.is_none() {
            return Ok(pages.into_iter().rev().flatten().map(|line| line.0).collect());
        }
    }
}

fn describe(entry: &Entry, agent: &str) -> Option<String> {
    Some(match &entry.kind {
        Kind::User { text } => format!("\nYou, {}:\n{text}\n", local_time(entry.time)),
        Kind::Assistant { text, .. } => format!("{agent}:\n{}", text.trim()),
        Kind::Outside { source, text } => {
            format!("\n[{} lines attached from {source}]", text.lines().count())
        }
        Kind::Notice { text } => format!("[{text}]"),
        Kind::RaisedHand => "[You raised a hand]".into(),
        Kind::ToolCall(call) => call_line(call),
        Kind::ToolResult(result) => result_line(result),
        Kind::Finished { outcome, detail } => format!("[{}]", ending_line(*outcome, detail)?),
        _ => return None,
    })
}
