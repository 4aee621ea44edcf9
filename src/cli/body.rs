use anyhow::Result;

use super::client::Client;
use super::output::table;
use crate::body::describe;
use crate::bus::Body1Proxy;
use crate::plexus::Beliefs;
use crate::text;

pub async fn run(client: &Client) -> Result<()> {
    let beliefs = client.root::<Body1Proxy<'_>>().await?.beliefs().await?;
    let beliefs: Beliefs = beliefs.into_iter().map(|(key, belief)| (key, belief.0)).collect();
    client.output.show(&beliefs, |beliefs| {
        table(beliefs.iter().map(|(key, belief)| {
            let basis = belief.value.as_ref().map(|_| {
                format!("{:.0}% sure, from {}", belief.confidence * 100.0, text::list(&belief.sources))
            });
            [key.clone(), describe(key, belief), basis.unwrap_or_default()]
        }))
    })
}
