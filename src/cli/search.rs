//! The `search` command, which searches memory and conversations.

use anyhow::Result;

use super::client::Client;
use super::output::{self, local_time, short_id};
use crate::api::bus::{Dict, Index1Proxy};
use crate::base::protocol::{Hit, SearchOptions};
use crate::store::recall;

#[derive(clap::Args)]
pub struct Options {
    /// What to search for, in any language; without any, the period is listed
    #[arg(required_unless_present_any = ["since", "until"])]
    query: Vec<String>,
    /// How many hits to show
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    /// Search from the start of this day, month or year, such as 2026-03-06 or yesterday
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Search up to the end of this day, month or year
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
}

pub async fn run(client: &Client, Options { query, limit, since, until }: Options) -> Result<()> {
    let query = query.join(" ");
    let hits = client.agent(None).await?.search(&query, Dict(SearchOptions { limit, since, until })).await?;
    let hits: Vec<_> = hits.into_iter().map(|hit| hit.0).collect();
    client.output.show(&hits, |hits| match hits.as_slice() {
        [] => "Nothing was found.".into(),
        all => all.iter().map(|hit| describe(hit, &query)).collect::<Vec<_>>().join("\n\n"),
    })?;
    if query.is_empty() {
        if hits.len() >= limit.unwrap_or(recall::DEFAULT_LIMIT) {
            output::note("\nThis may be a sample of the period. A shorter one, or --limit, shows more.");
        }
    } else if let Ok(status) = client.of_agent::<Index1Proxy<'_>>().await?.status().await
        && let Some(caveat) = status.0.caveat()
    {
        output::note(&format!("\n{caveat} `souveraine index` waits until all are indexed."));
    }
    Ok(())
}

fn describe(hit: &Hit, query: &str) -> String {
    let source = match (hit.speaker.as_ref().or(hit.role.as_ref()), &hit.entry) {
        (Some(who), Some(entry)) => {
            format!("{who}, in the conversation {} at {}", short_id(&hit.source), short_id(entry))
        }
        (None, Some(_)) => format!("the title of the conversation {}", short_id(&hit.source)),
        (_, None) => hit.source.clone(),
    };
    format!(
        "{}  {source}\n  {}",
        local_time(hit.time),
        recall::excerpt(&hit.text, query, 600).replace('\n', "\n  ")
    )
}
