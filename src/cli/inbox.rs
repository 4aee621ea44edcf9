//! The `inbox` command, which lists and dismisses thoughts.

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output::{local_time, wrapped};
use crate::api::bus::Inbox1Proxy;
use crate::base::protocol::Thought;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// How many past thoughts to list, besides those that are waiting
    #[arg(long, short = 'n', default_value_t = 10)]
    limit: usize,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Discard a thought that has not been shown yet
    Dismiss { id: String },
}

pub async fn run(client: &Client, Options { command, limit }: Options) -> Result<()> {
    let inbox = client.of_agent::<Inbox1Proxy<'_>>().await?;
    if let Some(Command::Dismiss { id }) = command {
        inbox.dismiss(id.clone()).await?;
        return client.output.show(&json!({"id": id}), |_| "Dismissed.".into());
    }
    let (waiting, surfaced): (Vec<_>, Vec<_>) =
        inbox.list().await?.into_iter().map(|thought| thought.0).partition(|thought| thought.waiting);
    let shown: Vec<_> = waiting.into_iter().chain(surfaced.into_iter().take(limit)).collect();
    client.output.show(&shown, |shown| match shown.as_slice() {
        [] => "The inbox is empty.".into(),
        all => all.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
    })
}

fn describe(Thought { id, time, source, text, waiting, .. }: &Thought) -> String {
    format!(
        "{id}  {}  {source}{}\n{}",
        local_time(*time),
        if *waiting { "  [waiting]" } else { "" },
        wrapped(text)
    )
}
