//! The `search` command, which searches memory and conversations.

use anyhow::Result;

use super::client::Client;
use super::output::{local_time, short_id};
use crate::api::bus::Dict;
use crate::base::protocol::{Hit, SearchOptions};
use crate::base::text;

#[derive(clap::Args)]
pub struct Options {
    /// The words to search for, in any language
    #[arg(required = true)]
    query: Vec<String>,
    /// How many hits to show
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    /// Search from the start of this day, month or year, such as 2026-03-06
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Search up to the end of this day, month or year
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
}

pub async fn run(client: &Client, Options { query, limit, since, until }: Options) -> Result<()> {
    let hits = client
        .agent(None)
        .await?
        .search(&query.join(" "), Dict(SearchOptions { limit, since, until }))
        .await?;
    let hits: Vec<_> = hits.into_iter().map(|hit| hit.0).collect();
    client.output.show(&hits, |hits| match hits.as_slice() {
        [] => "Nothing was found.".into(),
        all => all.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
    })
}

fn describe(hit: &Hit) -> String {
    let source = match hit.speaker.as_ref().or(hit.role.as_ref()) {
        Some(who) => format!("{who}, in the conversation {}", short_id(&hit.source)),
        None => hit.source.clone(),
    };
    format!(
        "{}  {source}\n  {}",
        local_time(hit.time),
        text::clip(hit.text.trim(), 600).replace('\n', "\n  ")
    )
}
