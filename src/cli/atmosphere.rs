use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::surface::show_outcome;
use crate::bus::{Atmosphere1Proxy, Dict};
use crate::protocol::ActionOutcome;
use crate::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change to a preset, or to a palette made from a colour
    Set {
        #[arg(value_name = "NAME|#RRGGBB")]
        name: String,
    },
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let atmosphere = client.root::<Atmosphere1Proxy<'_>>().await?;
    let mut hint = format!("\nPresets: {}", text::list(atmosphere.presets().await?));
    if let Some(Command::Set { name }) = command {
        let outcome = ActionOutcome::from(atmosphere.set(&name, Dict::default()).await?.0);
        if !outcome.went_ahead() {
            return show_outcome(client.output, &outcome);
        }
        hint.clear();
    }
    let (name, colors): (_, BTreeMap<_, _>) =
        (atmosphere.name().await?, atmosphere.colors().await?.into_iter().collect());
    client
        .output
        .show(&json!({"name": name, "colors": colors}), |_| format!("The atmosphere is {name}.{hint}"))
}
