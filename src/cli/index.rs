//! The `index` command, which waits until search has caught up.

use anyhow::{Result, bail};

use super::client::Client;
use super::output;
use crate::api::bus::Index1Proxy;
use crate::base::protocol::IndexStatus;

const COUNTS: &str = "{human_pos}/{human_len}";

pub async fn run(client: &Client) -> Result<()> {
    let index = client.of_agent::<Index1Proxy<'_>>().await?;
    let mut status = index.advance(true).await?.0;
    let sources = status.unread;
    let bar = output::progress_bar("Indexing words", COUNTS, sources as u64);
    while status.unread > 0 {
        status = index.advance(false).await?.0;
        bar.set_position(sources.saturating_sub(status.unread) as u64);
    }
    drop(bar);
    let passages = status.missing;
    let bar = output::progress_bar("Indexing by meaning", COUNTS, passages as u64);
    while status.missing + status.unread > 0 {
        if let Some(problem) = &status.problem {
            bail!("{} passages are not indexed by meaning: {problem}", status.missing);
        }
        bar.set_position(passages.saturating_sub(status.missing) as u64);
        status = index.advance(false).await?.0;
    }
    drop(bar);
    client.output.show(&status, describe)
}

fn describe(IndexStatus { model, passages, withheld, .. }: &IndexStatus) -> String {
    let Some(model) = model else {
        return "Search has caught up, by words. To search by meaning too, run `souveraine model install --for recall`.".into();
    };
    let private = match withheld {
        0 => String::new(),
        _ => format!(
            "\nPrivate passages are searched by words alone, since that server may not read them: {withheld}."
        ),
    };
    format!("Search has caught up, by words and by meaning: {passages} passages, with {model}.{private}")
}
