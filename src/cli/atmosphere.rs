//! The `atmosphere` command, which shows, sets or holds the shell's colour theme.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output::wrapped;
use super::surface::show_outcome;
use crate::api::bus::{Atmosphere1Proxy, CallOptions, Dict};
use crate::base::protocol::{ActionOutcome, CallerRole};
use crate::base::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change to a preset, or to a palette made from a colour
    Set {
        #[arg(value_name = "NAME|#RRGGBB")]
        name: String,
        /// Set it with the permissions of this caller: agent, background, or app:SCOPE,SCOPE
        #[arg(long = "as", value_name = "CALLER")]
        role: Option<CallerRole>,
        /// When to undo the change, such as "noon" or "I plug in"
        #[arg(long, value_name = "WHEN")]
        until: Option<String>,
    },
    /// Lock the colours, so that only you can change them
    Hold,
    /// Unlock the colours, so that the agent can change them again
    Release,
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<()> {
    let atmosphere = client.root::<Atmosphere1Proxy<'_>>().await?;
    let mut hint = String::new();
    match command {
        Some(Command::Set { name, role, until }) => {
            let outcome =
                ActionOutcome::from(atmosphere.set(&name, Dict(CallOptions { role, until })).await?.0);
            if !outcome.went_ahead() {
                return show_outcome(client.output, &outcome);
            }
            hint =
                outcome.reason.map(|reason| format!("\n{}", text::capitalized(&reason))).unwrap_or_default();
        }
        Some(Command::Hold) => atmosphere.hold(true).await?,
        Some(Command::Release) => atmosphere.hold(false).await?,
        None => hint = wrapped(&format!("\nPresets: {}", text::list(atmosphere.presets().await?))),
    }
    let name = atmosphere.name().await?;
    let scheme = atmosphere.scheme().await?;
    let is_held = atmosphere.held().await?;
    let colors: BTreeMap<_, _> = atmosphere.colors().await?.into_iter().collect();
    client.output.show(&json!({"name": name, "colors": colors}), |_| {
        format!("The atmosphere is {name}, {scheme}{}.{hint}", if is_held { ", and held still" } else { "" })
    })
}
