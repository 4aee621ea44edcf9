use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::client::Client;
use super::output::{Output, Reported};
use crate::bus::{Dict, Surfaces1Proxy};
use crate::protocol::{ActionOutcome, wire_name};
use crate::surfaces::Manifest;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the methods that exist now
    List,
    /// Print a surface's state
    State { surface: String },
    /// Call a method, as in: surface call dock.pin '{"app": "foot"}'
    Call {
        method: String,
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
    },
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let surfaces = client.root::<Surfaces1Proxy<'_>>().await?;
    match command {
        Command::List => {
            let by_name: BTreeMap<_, _> = surfaces.manifests().await?.into_iter().collect();
            let manifests =
                by_name.values().map(|json| Manifest::parse(json)).collect::<Result<Vec<_>, _>>()?;
            client.output.show(&manifests, |manifests| {
                manifests.iter().flat_map(Manifest::usage).collect::<Vec<_>>().join("\n")
            })
        }
        Command::State { surface } => {
            let state: serde_json::Value = serde_json::from_str(&surfaces.state(&surface).await?)?;
            client.output.show(&state, |state| format!("{state:#}"))
        }
        Command::Call { method, arguments } => {
            let outcome = surfaces.call(&method, &arguments.unwrap_or_default(), Dict::default()).await?;
            show_outcome(client.output, &outcome.0.into())
        }
    }
}

/// Fails unless the action went ahead.
pub fn show_outcome(output: Output, outcome: &ActionOutcome) -> Result<()> {
    let code = outcome.code.map(|code| format!(" ({})", wire_name(code))).unwrap_or_default();
    let reason = outcome.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let result = outcome.result.as_ref().map(|result| format!("\n{result:#}")).unwrap_or_default();
    let text = format!("{}{code}{reason}{result}", wire_name(outcome.status));
    match (outcome.went_ahead(), output.json) {
        (true, _) => output.show(outcome, |_| text),
        (false, true) => output.show(outcome, |_| text).and(Err(Reported(1).into())),
        (false, false) => bail!(text),
    }
}
